//! `dismiss`.

use oncepaid_devkit::{Answer, Receiver, System, until};
use oncepaid_sim::{Checkout, Price};
use serde_json::json;

use super::{CATALOG, assert_mentions, json, pack, sell};

#[tokio::test]
async fn a_dismissed_order_stays_so_until_a_replay_names_it() {
    let system = System::start(CATALOG).await;
    let fulfilled = sell(&system, pack("bob"), "fulfilled").await;
    let sale = sell(&system, Checkout::of("price_pack"), "held").await;
    json(&system, 1, &["dismiss", &sale.id, &fulfilled.id, "--note", "both", "--yes"]).await;
    json(&system, 0, &["dismiss", &sale.id, "--note", "served by hand", "--dry-run"]).await;
    assert_eq!(system.order(&sale.id).await["status"], "held");

    json(&system, 0, &["dismiss", &sale.id, "--note", "served by hand", "--yes"]).await;
    assert_eq!(json(&system, 0, &["status"]).await["attention"], json!([]));
    system.stripe.patch(&sale.id, json!({ "client_reference_id": "ann" }));
    system.deliver(&[system.stripe.emit_about("checkout.session.completed", &sale.id)]).await;
    json(&system, 0, &["replay", "--since", "1h", "--yes", "--wait"]).await;
    system.until_idle().await;
    assert_eq!(system.order(&sale.id).await["reason_code"], "dismissed");
    assert_mentions(&system.cli(&["show", &sale.id]).await.stdout, &["ran dismiss: served by hand"]);

    json(&system, 0, &["replay", &sale.id, "--yes", "--wait"]).await;
    assert_eq!(system.balance("ann").await, 100);
    assert!(json(&system, 0, &["show", &sale.id]).await["orders"][0]["dismissed"].is_null());
}

#[tokio::test]
async fn a_dismissed_delivery_stops_and_can_be_sent_later() {
    let receiver = Receiver::start();
    receiver.answer(Answer::status(500));
    let mut system = System::start(&format!("{CATALOG}{}", receiver.hook("app", &["order.fulfilled"]))).await;
    let sale = system.buy(pack("ann")).await;
    until("the delivery has failed", async || system.db.count("oncepaid.jobs where failures > 0").await == 1).await;
    system.workers[0].terminate().await;
    let job = json(&system, 0, &["jobs", "--failing"]).await["items"][0]["id"].to_string();
    json(&system, 0, &["dismiss", &job, "--note", "the app is gone", "--yes"]).await;
    assert_eq!(system.db.count("oncepaid.jobs").await, 0);
    assert_eq!(json(&system, 0, &["show", &job]).await["deliveries"][0]["state"], "dismissed");
    json(&system, 0, &["audit"]).await;

    receiver.answer(Answer::status(200));
    system.start_worker(&[]).await;
    json(&system, 0, &["redeliver", &sale.id, "--yes", "--wait"]).await;
    assert_eq!(receiver.accepted().len(), 1);
}

#[tokio::test]
async fn a_job_that_is_only_waiting_cannot_be_dismissed() {
    let system = System::builder().workers(0).start().await;
    let sale = system.buy(pack("ann")).await;
    let job = system.db.value("select id from oncepaid.jobs").await.to_string();
    for id in [&job, &sale.id] {
        json(&system, 1, &["dismiss", id, "--note", "tidying", "--yes"]).await;
    }
    assert_eq!(system.db.count("oncepaid.jobs").await, 1);
}

#[tokio::test]
async fn a_payment_whose_hook_kept_failing_is_not_fulfilled_after_its_dismissal() {
    let hook = |body| {
        format!("create or replace function serve(jsonb) returns void language plpgsql as $$ begin {body} end $$")
    };
    let config = format!("{CATALOG}[[hook]]\nname = 'serve'\nsql = 'public.serve'\non = ['order.fulfilled']");
    let mut system = System::builder().sql(&hook("raise 'broken';")).config(&config).start().await;
    let delayed = sell(&system, pack("ann").unpaid(), "awaiting_payment").await;
    system.deliver(&system.stripe.clear_debit(&delayed.id).events).await;
    let sale = system.buy(pack("ann")).await;
    let failing = "(select distinct subject from oncepaid.jobs where failures > 0) failing";
    until("the hook has failed for both", async || system.db.count(failing).await == 2).await;
    system.workers[0].terminate().await;
    json(&system, 0, &["dismiss", &sale.id, &delayed.id, "--note", "served by hand", "--yes"]).await;

    system.db.execute(&hook("")).await;
    system.start_worker(&[]).await;
    for id in [&sale.id, &delayed.id] {
        system.deliver(&[system.stripe.emit_about("checkout.session.completed", id)]).await;
        system.until_idle().await;
        assert_eq!(system.order(id).await["reason_code"], "dismissed");
    }
    assert_eq!(system.balance("ann").await, 0);
    json(&system, 0, &["replay", &sale.id, &delayed.id, "--yes", "--wait"]).await;
    assert_eq!(system.balance("ann").await, 200);
    json(&system, 0, &["audit"]).await;
}

#[tokio::test]
async fn a_subscription_whose_order_is_dismissed_gives_nothing_until_a_later_payment() {
    let system = System::start(CATALOG).await;
    system.stripe.price(Price::one_time("price_setup", 500));
    let sale = sell(&system, Checkout::subscription("price_monthly").item("price_setup", 1).user("ann"), "held").await;
    json(&system, 0, &["dismiss", &sale.id, "--note", "a fraud", "--yes"]).await;
    system.until_idle().await;
    assert_eq!(system.entitlements("ann").await, [""; 0]);

    system.deliver(&system.stripe.renew(sale.subscription_id()).events).await;
    system.until_idle().await;
    assert_eq!((system.entitlements("ann").await, system.balance("ann").await), (vec!["member".to_owned()], 10));
}
