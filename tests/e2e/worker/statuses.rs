//! What Stripe says now decides an order's status, whatever its events say and however often they come.

use oncepaid_devkit::System;
use oncepaid_sim::{API_VERSION, Checkout, Delivery, Format};
use serde_json::json;

use super::{PACK, expect, pack};

#[tokio::test]
async fn each_state_of_a_session_has_its_status_and_only_payment_grants() {
    let system = System::start(PACK).await;
    let stripe = &system.stripe;
    let session = |checkout| stripe.checkout(checkout).id;
    let patched = |fields| {
        let id = session(pack("nobody"));
        stripe.patch(&id, fields);
        id
    };
    let open = session(pack("nobody").open());
    stripe.emit_about("checkout.session.completed", &open);
    let only_its_event_is_paid = stripe.checkout(pack("nobody"));
    stripe.patch(&only_its_event_is_paid.id, json!({"payment_status": "unpaid"}));
    stripe.patch(only_its_event_is_paid.payment_intent.as_ref().unwrap(), json!({"status": "processing"}));
    let table = [
        (session(pack("ann")), "fulfilled"),
        (session(pack("ann").free()), "fulfilled"),
        (session(pack("ann").invoiced()), "fulfilled"),
        (open, "awaiting_payment"),
        (session(pack("nobody").unpaid()), "awaiting_payment"),
        (only_its_event_is_paid.id, "awaiting_payment"),
        (stripe.fail(&session(pack("nobody").unpaid())).id, "payment_failed"),
        (stripe.expire(&session(pack("nobody").open())).id, "expired"),
        (session(Checkout::setup().user("nobody")), "skipped setup_mode"),
        (patched(json!({"status": "under_review"})), "held unknown_status"),
        (patched(json!({"payment_status": "partly_paid"})), "held unknown_status"),
        (session(pack("nobody").item("price_new", 1)), "held unknown_price"),
        (session(Checkout::of("price_pack")), "held no_user"),
    ];
    system.deliver(&stripe.take_events()).await;
    system.until_idle().await;

    for (order, expected) in &table {
        expect(&system, order, expected).await;
    }
    assert_eq!(system.db.count("oncepaid.orders").await, table.len() as u64);
    assert_eq!((system.balance("ann").await, system.balance("nobody").await), (300, 0));
    assert_eq!(system.db.count("oncepaid.orders where (status = 'fulfilled') = (fulfilled_at is null)").await, 0);
}

#[tokio::test]
async fn an_event_of_the_other_mode_is_skipped_or_held_until_the_key_is_right() {
    let mut system = System::start(PACK).await;
    let live = system.stripe.live();
    let real = live.checkout(pack("ann"));
    system.deliver(&real.events).await;
    expect(&system, &real.id, "held live_event").await;

    system.workers.pop().unwrap().terminate().await;
    system.start_worker(&[("STRIPE_SECRET_KEY", &live.key())]).await;
    expect(&system, &real.id, "fulfilled").await;
    expect(&system, &system.buy(pack("ann")).await.id, "skipped test_event").await;
    assert_eq!(system.balance("ann").await, 100);
}

#[tokio::test]
async fn a_payment_that_succeeds_while_an_unpaid_read_is_in_flight_is_fulfilled() {
    let system = System::builder().config(PACK).workers(2).start().await;
    let sale = system.stripe.checkout(pack("ann").unpaid());
    let stale_read = system.stripe.gate(&sale.id);
    system.deliver(&sale.events).await;
    stale_read.reached().await;
    system.deliver(&system.stripe.clear_debit(&sale.id).events).await;
    stale_read.open();

    system.until_idle().await;
    assert_eq!(system.credit_entries(&sale.id).await, [100]);
}

#[tokio::test]
async fn a_payment_that_sends_no_event_is_found_by_the_slow_schedule() {
    let system = System::start(PACK).await;
    let sale = system.buy(pack("ann").manual_capture()).await;
    expect(&system, &sale.id, "awaiting_payment").await;
    system.wait_for_job("run_at > now() + interval '30 seconds'").await;

    system.stripe.clear_debit(&sale.id);
    system.db.execute("update oncepaid.jobs set run_at = now()").await;
    expect(&system, &sale.id, "fulfilled").await;
    assert_eq!(system.db.count("oncepaid.jobs").await, 0);
}

#[tokio::test]
async fn repeated_and_reordered_events_on_three_workers_grant_once() {
    let config = format!("{PACK}entitlements = ['pro']\nlicense = {{ prefix = 'PRO' }}");
    let system = System::builder().config(&config).ingests(2).workers(3).start().await;
    for n in 0..60 {
        let sale = system.stripe.checkout(pack(&format!("u_{}", n % 3)).quantity(2).unpaid());
        system.stripe.clear_debit(&sale.id);
    }
    system.stripe.deliver_with(&system.endpoint(), &system.stripe.take_events(), Delivery::unruly(11)).await;
    system.until_idle().await;

    assert_eq!(system.db.column("select balance from oncepaid.credit_balances").await, [4000; 3]);
    assert_eq!(system.db.count("oncepaid.credit_entries").await, 60);
    assert_eq!(system.db.count("oncepaid.licenses where key like 'PRO-%' and status = 'active'").await, 120);
    assert_eq!(system.entitlements("u_0").await, ["pro"]);
}

#[tokio::test]
async fn without_a_broker_a_thin_event_is_fulfilled_by_the_sweep_in_one_pinned_call() {
    let system = System::builder().config(PACK).env("AMQP_URL", "").start().await;
    let sale = system.stripe.checkout(pack("ann"));
    system.stripe.deliver_with(&system.endpoint(), &sale.events, Delivery::in_format(Format::Thin)).await;
    expect(&system, &sale.id, "fulfilled").await;

    let requests = system.stripe.requests();
    assert_eq!(requests.iter().filter(|request| request.line.contains(&sale.id)).count(), 1);
    assert_eq!(system.stripe.calls(sale.payment_intent.as_ref().unwrap()), 0);
    assert!(requests.iter().all(|request| request.api_version.as_deref() == Some(API_VERSION)));
}

#[tokio::test]
async fn a_connect_event_is_read_as_its_account_on_every_page_and_replay() {
    let system = System::start(PACK).await;
    let checkout = (0..11).fold(pack("ann"), |checkout, _| checkout.item("price_pack", 1));
    let sale = system.stripe.account("acct_shop").checkout(checkout);
    system.deliver(&sale.events).await;
    expect(&system, &sale.id, "fulfilled").await;
    system.cli(&["replay", &sale.id, "--yes"]).await.success();
    system.until_idle().await;

    assert_eq!(system.credit_entries(&sale.id).await, [1200]);
    let about_it = system.stripe.requests().into_iter().filter(|request| request.line.contains(&sale.id));
    let accounts: Vec<_> = about_it.map(|request| request.account).collect();
    assert!(accounts.len() >= 3 && accounts.iter().all(|it| it.as_deref() == Some("acct_shop")), "{accounts:?}");
}

#[tokio::test]
async fn what_was_paid_before_the_cutover_waits_for_a_replay_that_names_it() {
    const CUTOVER: i64 = 1_767_225_600;
    let system = System::builder().config(PACK).cutover("2026-01-01T00:00:00Z").start().await;
    let before = system.buy(pack("early").paid_at(CUTOVER - 1)).await;
    let free_before = system.buy(pack("early").free().paid_at(CUTOVER - 1)).await;
    let at = system.buy(pack("ann").paid_at(CUTOVER)).await;
    let opened_before = system.buy(pack("ann").created(CUTOVER - 600).paid_at(CUTOVER + 1)).await;
    system.until_idle().await;
    system.cli(&["replay", "--held", "--yes"]).await.success();
    system.until_idle().await;
    for (sale, expected) in [
        (&before, "held before_cutover"),
        (&free_before, "held before_cutover"),
        (&at, "fulfilled"),
        (&opened_before, "fulfilled"),
    ] {
        expect(&system, &sale.id, expected).await;
    }

    system.cli(&["replay", &before.id, "--yes"]).await.success();
    expect(&system, &before.id, "fulfilled").await;
    assert_eq!(system.balance("early").await, 100);
}

#[tokio::test]
async fn a_capture_during_the_first_read_is_not_missed() {
    let system = System::start(PACK).await;
    let sale = system.stripe.checkout(pack("ann").manual_capture());
    let read = system.stripe.gate(&sale.id);
    system.deliver(&sale.events).await;
    read.reached().await;
    system.deliver(&system.stripe.clear_debit(&sale.id).events).await;
    let handled = "oncepaid.attempts where kind = 'payment_intent'";
    oncepaid_devkit::until("the capture has been handled", async || system.db.count(handled).await > 0).await;
    read.open();
    expect(&system, &sale.id, "fulfilled").await;
}

#[tokio::test]
async fn a_payment_intent_event_costs_a_fulfilled_order_no_read() {
    let system = System::start(PACK).await;
    let sale = system.buy(pack("ann")).await;
    expect(&system, &sale.id, "fulfilled").await;
    system.deliver(&[system.stripe.emit_about("payment_intent.succeeded", &sale.payment_intent.unwrap())]).await;
    system.until_idle().await;
    assert_eq!(system.stripe.requests().len(), 1);
}

#[tokio::test]
async fn live_subscription_events_under_a_test_key_are_served_once_the_key_is_live() {
    let mut system = System::start("[[product]]\nprice = 'price_plan'\ncredits = 100\nentitlements = ['pro']").await;
    let live = system.stripe.live();
    let sale = live.checkout(Checkout::subscription("price_plan").user("ann"));
    system.deliver(&sale.events).await;
    expect(&system, &sale.id, "held live_event").await;
    system.until_idle().await;

    system.workers.clear();
    system.start_worker(&[("STRIPE_SECRET_KEY", &live.key())]).await;
    expect(&system, &sale.id, "fulfilled").await;
    system.until_idle().await;
    assert_eq!((system.db.count("oncepaid.jobs").await, system.db.count("oncepaid.orders").await), (0, 1));
    assert_eq!(system.balance("ann").await, 100);
}
