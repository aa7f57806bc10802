//! `oncepaid reconcile` and the scheduled run: the grants come right with no webhook at all.

use std::time::Duration;

use oncepaid_devkit::{Builder, Receiver, System, quote, until};
use oncepaid_sim::{Checkout, Delivery, Fault, Format, Proration};
use serde_json::{Value, json};

const CATALOG: &str = "[[product]]\nprice = 'price_pack'\ncredits = 100\n\
                       [[product]]\nprice = 'price_plan'\ncredits = 30\nentitlements = ['pro']\n\
                       [[product]]\nprice = 'price_team'\nentitlements = ['team']\n";
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);

fn shop() -> Builder {
    System::builder().config(CATALOG).cutover("100d")
}

fn pack(user: &str) -> Checkout {
    Checkout::of("price_pack").user(user)
}

fn plan(user: &str) -> Checkout {
    Checkout::subscription("price_plan").user(user)
}

/// Makes it as if Stripe had made no event for what has happened so far: those in its list seem to have been handled.
async fn without_events(system: &System) {
    let rows: Vec<_> = system.stripe.take_events().iter().map(|event| format!("({}, '')", quote(&event.id))).collect();
    let rows = rows.join(",");
    system.db.execute(&format!("insert into oncepaid.event_log (id, type) values {rows} on conflict do nothing")).await;
}

async fn reconcile(system: &System, flags: &[&str]) -> Value {
    let report = system.cli(&[&["reconcile", "--yes", "--json"], flags].concat()).await.success().json();
    system.until_idle().await;
    report
}

/// Makes the scheduled run due, and waits for it and its jobs.
async fn scheduled_run(system: &System) {
    system.db.execute("update oncepaid.installation set reconciled_at = now() - interval '1 day'").await;
    let has_run =
        async || system.db.count("oncepaid.installation where reconciled_at > now() - interval '1 hour'").await;
    until("the scheduled reconcile has run", async || has_run().await == 1).await;
    system.until_idle().await;
}

async fn balances<const N: usize>(system: &System, users: [&str; N]) -> Vec<i64> {
    futures_util::future::join_all(users.map(|user| system.balance(user))).await
}

#[tokio::test]
async fn the_scheduled_run_alone_makes_the_grants_right() {
    let receiver = Receiver::start();
    let hook = receiver.hook("app", &["stripe:customer.updated"]);
    let system = shop().config(&hook).cutover("2h").ingests(0).workers(2).start().await;
    let stripe = &system.stripe;
    stripe.rewind(HOUR);
    let before_cutover = stripe.checkout(pack("old").paid_at(stripe.now() - 7200));
    stripe.checkout(pack("slow").created(stripe.now() - 20 * 3600));
    stripe.refund(&stripe.checkout(pack("refunded")).id);
    stripe.cancel(stripe.checkout(plan("cancelled")).subscription_id());
    without_events(&system).await;
    stripe.renew(stripe.checkout(plan("renewed")).subscription_id());
    stripe.dispute(&stripe.checkout(pack("disputed")).id, "needs_response");
    for _ in 0..120 {
        stripe.checkout(pack("many"));
    }
    let for_hook = stripe.emit("customer.updated", json!({"id": "cus_1", "object": "customer"}));
    stripe.advance(HOUR);
    stripe.checkout(pack("fresh"));
    assert_eq!(stripe.calls(""), 0, "nothing runs until one interval after migrate");

    scheduled_run(&system).await;
    assert_eq!(balances(&system, ["slow", "many", "renewed", "cancelled"]).await, [100, 12_000, 60, 30]);
    assert_eq!(balances(&system, ["old", "refunded", "disputed", "fresh"]).await, [0; 4]);
    assert_eq!(system.entitlements("renewed").await, ["pro"]);
    assert_eq!(system.entitlements("cancelled").await, [""; 0]);
    assert_eq!(system.order(&before_cutover.id).await["status"], "skipped");
    assert_eq!(receiver.wait_for_accepted(1).await[0].json()["data"]["id"], *for_hook.id);
    assert_eq!(stripe.calls("/v1/disputes?created"), 1, "only one of the workers ran it");

    let jobs_ended = system.db.count("oncepaid.attempts").await;
    scheduled_run(&system).await;
    assert_eq!(system.db.count("oncepaid.attempts").await, jobs_ended, "a second run finds nothing");
    system.cli(&["audit"]).await.success();
}

#[tokio::test]
async fn it_finds_changes_that_came_long_after_creation_and_with_no_event() {
    let system = shop().start().await;
    let stripe = &system.stripe;
    stripe.rewind(20 * DAY);
    let refund = stripe.refund(&stripe.checkout(pack("refund_failed")).id);
    let dispute = stripe.dispute(&stripe.checkout(pack("won")).id, "lost");
    let partly = stripe.checkout(pack("partly"));
    stripe.refund_part(&partly.id, 1);
    let [paid_late, moved, cancelled] = ["paid_late", "moved", "cancelled"].map(|user| stripe.checkout(plan(user)));
    let invoice = stripe.fail_renewal(paid_late.subscription_id());
    system.deliver(&stripe.take_events()).await;
    system.until_idle().await;
    stripe.advance(20 * DAY);
    assert_eq!(reconcile(&system, &[]).await["found"], 0);

    stripe.fail_refund(&refund.id);
    stripe.set_dispute_status(&dispute.id, "won");
    stripe.refund_part(&partly.id, 1);
    stripe.pay_invoice(&invoice.id);
    stripe.change_plan(moved.subscription_id(), "price_team", 1, Proration::None);
    stripe.cancel(cancelled.subscription_id());
    without_events(&system).await;

    assert_ne!(reconcile(&system, &["--since", "1h", "--dry-run"]).await["found"], 0);
    assert_eq!(balances(&system, ["refund_failed", "won", "paid_late"]).await, [0, 0, 30]);
    reconcile(&system, &["--since", "1h"]).await;
    assert_eq!(balances(&system, ["refund_failed", "won", "paid_late"]).await, [100, 100, 60]);
    assert_eq!(system.order(&partly.id).await["amount_refunded"], 2);
    assert_eq!(system.entitlements("moved").await, ["team"]);
    assert_eq!(system.entitlements("cancelled").await, [""; 0]);
    assert_eq!(reconcile(&system, &["--since", "1h"]).await["found"], 0);
}

#[tokio::test]
async fn what_is_not_ours_is_read_once_and_what_came_before_the_cutover_is_held() {
    let system = shop().cutover("1h").ingests(0).start().await;
    let stripe = &system.stripe;
    stripe.rewind(HOUR / 2);
    stripe.refund(&stripe.direct_payment(Checkout::of("price_other")).id);
    stripe.checkout(Checkout::setup());
    let early = stripe.checkout(pack("ann").paid_at(stripe.now() - 3 * 24 * 3600));
    stripe.advance(HOUR / 2);

    assert_ne!(reconcile(&system, &[]).await["found"], 0);
    assert_eq!(reconcile(&system, &[]).await["found"], 0);
    system.cli(&["status", "--check"]).await.success();

    reconcile(&system, &["--since", "7d"]).await;
    assert_eq!(system.order(&early.id).await["reason_code"], "before_cutover");
    assert_eq!((&system.order(&early.id).await["status"], system.balance("ann").await), (&json!("held"), 0));
}

#[tokio::test]
async fn it_covers_known_connect_accounts_and_gets_past_faults() {
    let system = shop().start().await;
    let connected = system.stripe.account("acct_1");
    system.deliver(&connected.checkout(pack("ann")).events).await;
    system.until_idle().await;
    connected.checkout(pack("ann"));
    system.stripe.account("acct_2").checkout(pack("bob"));

    system.stripe.inject(Fault::Status(429).on("/v1/events").times(1));
    system.stripe.inject(Fault::Status(500).on("/v1/invoices").times(1));
    system.stripe.inject(Fault::Status(403).on("/v1/disputes"));
    let partial = system.cli(&["reconcile", "--yes"]).await.expect_code(3);
    assert!(partial.text().contains("disputes of acct_1: Stripe refused the key"), "{}", partial.text());
    system.stripe.heal();
    system.until_idle().await;
    assert_eq!(balances(&system, ["ann", "bob"]).await, [200, 0]);

    reconcile(&system, &["--account", "acct_2"]).await;
    assert_eq!(system.balance("bob").await, 100);
    system.stripe.inject(Fault::Status(401));
    assert!(system.cli(&["reconcile", "--yes"]).await.expect_code(1).stderr.contains("STRIPE_SECRET_KEY"));
}

#[tokio::test]
async fn the_twin_of_a_thin_event_is_not_taken_for_a_missed_one() {
    let system = shop().start().await;
    let delivered = system.stripe.checkout(pack("ann"));
    system.stripe.deliver_with(&system.endpoint(), &delivered.events, Delivery::in_format(Format::Thin)).await;
    system.until_idle().await;
    system.stripe.checkout(pack("ann"));

    assert_eq!(reconcile(&system, &[]).await["found"], 1);
    assert_eq!((system.balance("ann").await, system.db.count("oncepaid.events").await), (200, 1));
}

#[tokio::test]
async fn the_command_needs_no_worker_and_queues_each_job_once() {
    let system = shop().idle().start().await;
    system.stripe.checkout(pack("ann"));
    system.cli(&["reconcile"]).await.expect_code(2);
    for _ in 0..2 {
        system.cli(&["reconcile", "--yes"]).await.success();
        assert_eq!(system.db.column("select lane from oncepaid.jobs").await, ["backfill"]);
    }
}

#[tokio::test]
async fn the_watermark_waits_for_an_unread_list_and_a_failed_run_counts_its_reads() {
    let system = shop().ingests(0).start().await;
    let held_back = "oncepaid.installation where reconcile_reads > 0
                     and reconciled_up_to between now() - interval '31 days' and now() - interval '29 days'";
    system.stripe.inject(Fault::Status(403).on("/v1/disputes"));
    scheduled_run(&system).await;
    assert_eq!(system.db.count(held_back).await, 1);

    system.db.execute("update oncepaid.installation set reconcile_reads = 0").await;
    system.stripe.inject(Fault::Status(403).on("/v1/checkout/sessions"));
    scheduled_run(&system).await;
    assert_eq!(system.db.count(held_back).await, 1);
}
