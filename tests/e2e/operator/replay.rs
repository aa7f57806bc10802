//! `replay`: its selectors, its preview, and that it never grants twice.

use oncepaid_devkit::{CLI, System, free_port, until};
use oncepaid_sim::{Checkout, Fault};
use serde_json::json;

use super::{CATALOG, assert_mentions, each, json, pack, sell};

#[tokio::test]
async fn replaying_by_every_id_and_selector_grants_nothing_twice() {
    let system = System::builder().config(CATALOG).workers(2).start().await;
    let sale = sell(&system, pack("ann"), "fulfilled").await;
    let member = sell(&system, Checkout::subscription("price_monthly").user("ann"), "fulfilled").await;
    let renewal = system.stripe.renew(member.subscription_id());
    system.deliver(&renewal.events).await;
    system.until_idle().await;
    let job = system.db.value("select min(job_id) from oncepaid.attempts").await.to_string();

    let intent = sale.payment_intent.as_ref().unwrap();
    for id in [&sale.id, &sale.event().id, intent, &renewal.id, member.subscription_id(), &job] {
        system.stripe.take_requests();
        json(&system, 0, &["replay", id, "--yes", "--wait"]).await;
        assert!(!system.stripe.requests().is_empty(), "{id} was read again");
    }
    let input = format!("\u{feff}{}\r\n\r\n\"{}\"\n{}\n", sale.id, member.id, sale.id);
    assert_eq!(
        system.run(CLI, &["replay", "-", "--yes", "--wait", "--json"], &[], &input).await.success().json()["orders"],
        2
    );
    let all = json(&system, 0, &["replay", "--since", "1h", "--yes", "--wait"]).await;
    assert_eq!(all["outcomes"], json!({ "fulfilled": 3, "done": 1 }));
    assert_eq!(json(&system, 0, &["replay", "--until", "1h", "--yes"]).await["orders"], 0);
    assert_eq!(system.balance("ann").await, 120);
}

#[tokio::test]
async fn a_dry_run_prints_the_grants_and_a_replay_makes_them() {
    let system = System::start(CATALOG).await;
    let granted = sell(&system, pack("bob"), "fulfilled").await;
    let sale = sell(&system, Checkout::of("price_pack").quantity(2).item("price_pro", 1), "held").await;
    let story = json(&system, 0, &["show", &sale.id]).await;
    assert_eq!(each(&story["next_steps"], "command"), [format!("oncepaid replay {} --user USER_ID", sale.id)]);

    let preview = system.cli(&["replay", &sale.id, "--user", "ann", "--dry-run"]).await.success().stdout;
    assert_mentions(&preview, &["held -> fulfilled", "+200 credits", "ann", "+pro", "1 licence key"]);
    let unchanged = json(&system, 0, &["replay", "--since", "1h", "--dry-run"]).await;
    assert_eq!((&unchanged["changes"], &unchanged["previewed"]), (&json!([]), &json!(2)));
    assert_eq!(system.db.count("oncepaid.jobs").await + system.db.count("oncepaid.operator_actions").await, 0);

    assert_eq!(json(&system, 3, &["replay", "--held", "--yes", "--wait"]).await["outcomes"], json!({ "held": 1 }));
    json(&system, 2, &["replay", &granted.id, "--user", "ann", "--yes"]).await;
    json(&system, 0, &["replay", &sale.id, "--user", "ann", "--note", "ticket 7", "--yes", "--wait"]).await;
    assert_eq!((system.balance("ann").await, system.entitlements("ann").await), (200, vec!["pro".to_owned()]));
    assert_mentions(&system.cli(&["show", &sale.id]).await.stdout, &["ran replay: ticket 7"]);

    system.stripe.refund(&sale.id);
    let preview = system.cli(&["replay", &sale.id, "--dry-run"]).await.success().stdout;
    assert_mentions(&preview, &["fulfilled -> revoked", "-200 credits", "-pro"]);
}

#[tokio::test]
async fn only_naming_an_order_overrides_the_cutover() {
    let system = System::start(CATALOG).await;
    let sale = sell(&system, pack("ann").paid_at(system.stripe.now() - 3600), "held").await;
    let job = system.db.value("select min(job_id) from oncepaid.attempts").await.to_string();
    let refunded = system.stripe.checkout(pack("bob").paid_at(system.stripe.now() - 3600));
    system.deliver(&system.stripe.refund_part(&refunded.id, 1).events).await;
    system.wait_for_status(&refunded.id, "skipped").await;
    for selector in [&["--held"][..], &[&job], &["--since", "1d"], &["--held", "--reason", "before_cutover"]] {
        json(&system, 3, &[&["replay", "--yes", "--wait"], selector].concat()).await;
    }
    assert_eq!(json(&system, 0, &["replay", "--held", "--reason", "no_user", "--yes"]).await["orders"], 0);
    assert_eq!(system.order(&refunded.id).await["status"], "skipped");
    assert_eq!(system.balance("ann").await, 0);
    json(&system, 0, &["replay", &sale.id, "--yes", "--wait"]).await;
    assert_eq!(system.balance("ann").await, 100);
}

#[tokio::test]
async fn skipped_orders_and_past_events_meet_a_new_config() {
    let mut system = System::builder()
        .config("unmatched = 'skip'\n[[product]]\nprice = 'price_other'")
        .sql("create table seen (type text);
              create function note(notice jsonb) returns void language sql as 'insert into seen values (notice ->> ''type'')'")
        .start()
        .await;
    let connected = system.stripe.account("acct_1").checkout(pack("ann"));
    system.deliver(&connected.events).await;
    system.wait_for_status(&connected.id, "skipped").await;
    system.deliver(&[system.stripe.emit("payout.paid", json!({ "id": "po_1" }))]).await;
    system.until_idle().await;

    system.workers.clear();
    system.write_config(&format!("{CATALOG}[[hook]]\nname = 'h'\non = ['stripe:payout.paid']\nsql = 'public.note'"));
    system.start_worker(&[]).await;
    json(&system, 0, &["replay", "--skipped", "--yes", "--wait"]).await;
    assert_eq!(system.balance("ann").await, 100);
    for _ in 0..2 {
        assert_eq!(json(&system, 0, &["replay", "--since", "1h", "--yes", "--wait"]).await["events"], 1);
    }
    assert_eq!(system.db.column("select type from seen").await, ["stripe:payout.paid"]);
}

#[tokio::test]
async fn a_held_job_is_replayed_with_its_attempts_reset() {
    let system = System::start(CATALOG).await;
    system.stripe.inject(Fault::Status(400));
    let sale = system.buy(pack("ann")).await;
    until("the job is held", async || system.db.count("oncepaid.jobs where run_at is null").await == 1).await;
    let job = json(&system, 0, &["jobs", "--held"]).await["items"][0]["id"].to_string();
    system.stripe.heal();
    assert_eq!(
        each(&json(&system, 0, &["show", &sale.id]).await["next_steps"], "command"),
        [format!("oncepaid replay {job}")]
    );
    assert_eq!(json(&system, 0, &["replay", "--held", "--yes", "--wait"]).await["jobs"], 1);
    assert_eq!(system.balance("ann").await, 100);
}

#[tokio::test]
async fn a_replay_is_published_paced_and_stored_even_without_the_broker() {
    let mut system = System::builder().config(CATALOG).idle().start().await;
    let ids: Vec<String> = (0..3).map(|_| system.stripe.checkout(pack("ann")).id).collect();
    let down = format!("amqp://guest:guest@127.0.0.1:{}/%2f", free_port());
    let arguments = ["replay", &ids[0], &ids[1], &ids[2], "--rate", "0.01", "--yes"];
    let output = system.run(CLI, &arguments, &[("AMQP_URL", &down)], "").await.success();
    assert_mentions(&output.stderr, &["workers will take them from Postgres", "no worker is running"]);
    let delays = "select round(extract(epoch from run_at - created_at) / 100)::int from oncepaid.jobs order by id";
    assert_eq!(system.db.column(delays).await, [0, 1, 2]);

    assert_eq!(json(&system, 3, &["replay", "--queued", "--yes", "--wait=1ms"]).await["unfinished"], 3);
    let queues = system.queues().await;
    until("it is in RabbitMQ", async || queues.inspect("payments").await.unwrap().message_count() > 0).await;
    system.start_worker(&[]).await;
    until("all three are granted", async || system.balance("ann").await == 300).await;
}

#[tokio::test]
async fn one_unknown_id_stops_the_whole_replay() {
    let system = System::builder().config(CATALOG).idle().start().await;
    let sale = system.stripe.checkout(pack("ann"));
    for unknown in ["ann@example.com", "evt_missing", "999", "cs_test_typo"] {
        let output = system.cli(&["replay", &sale.id, unknown, "--yes"]).await.expect_code(1);
        assert_mentions(&output.stderr, &[unknown, "Nothing was changed"]);
    }
    system.run(CLI, &["replay", "-", "--yes"], &[], "\n").await.success();
    assert_eq!(system.db.count("oncepaid.jobs").await, 0);
}

#[tokio::test]
async fn it_refuses_to_give_a_subscription_to_another_user() {
    let system = System::start(CATALOG).await;
    let sale = sell(&system, Checkout::subscription("price_monthly").user("ann"), "fulfilled").await;
    let refused = system.cli(&["replay", sale.subscription_id(), "--user", "bob", "--yes"]).await.expect_code(2);
    assert_mentions(&refused.stderr, &["already belongs to ann"]);
}
