//! `POST /v1/checkout-sessions/{id}/fulfill`.

use futures_util::future::join_all;
use oncepaid_devkit::{System, send, until};
use oncepaid_sim::{Checkout, Fault};
use reqwest::Method;
use serde_json::{Value, json};

use super::CATALOG;

async fn ask(system: &System, id: &str) -> (u16, Value) {
    send(system.api(Method::POST, &format!("/v1/checkout-sessions/{id}/fulfill"))).await
}

/// Asks again after a 202, as a page does, since a busy test machine may outlast the wait.
async fn fulfill(system: &System, id: &str) -> (u16, Value) {
    let mut answer = (202, Value::Null);
    until("the answer is not a 202", async || {
        answer = ask(system, id).await;
        answer.0 != 202
    })
    .await;
    answer
}

#[tokio::test]
async fn racing_callers_get_the_same_order_before_the_webhook_and_it_is_granted_once() {
    let system = System::builder().config(CATALOG).workers(2).start().await;
    let sale = system.stripe.checkout(Checkout::of("price_pack").item("price_pro", 1).user("u_1"));

    let answers = join_all((0..20).map(|_| fulfill(&system, &sale.id))).await;
    let (status, order) = &answers[0];
    assert!(answers.iter().all(|answer| answer == &answers[0]), "{answers:#?}");
    assert_eq!((*status, &order["id"], &order["status"]), (200, &json!(sale.id), &json!("fulfilled")));
    assert_eq!((&order["credits_granted"], &order["user"]["entitlements"]), (&json!(100), &json!(["pro"])));
    assert_eq!(system.db.column("select key from oncepaid.licenses").await, [order["licenses"][0]["key"].clone()]);

    system.deliver(&sale.events).await;
    system.until_idle().await;
    assert_eq!(system.credit_entries(&sale.id).await, [100]);
}

#[tokio::test]
async fn a_fulfilled_order_answers_with_no_worker_and_no_stripe_call() {
    let mut system = System::start(CATALOG).await;
    let sale = system.buy(Checkout::of("price_pack").user("u_1")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    system.workers.clear();

    let (status, order) = ask(&system, &sale.id).await;
    assert_eq!((status, &order["status"]), (200, &json!("fulfilled")));
    assert_eq!(system.db.count("oncepaid.jobs").await, 0);
}

#[tokio::test]
async fn an_unpaid_order_is_read_afresh_and_a_held_one_says_why() {
    let system = System::start(CATALOG).await;
    let sale = system.stripe.checkout(Checkout::of("price_pack").user("u_1").unpaid());
    assert_eq!(fulfill(&system, &sale.id).await.1["status"], "awaiting_payment");
    system.stripe.clear_debit(&sale.id);
    assert_eq!(fulfill(&system, &sale.id).await.1["status"], "fulfilled");

    let unknown_price = system.stripe.checkout(Checkout::of("price_new").user("u_1"));
    let (status, order) = fulfill(&system, &unknown_price.id).await;
    assert_eq!((status, &order["status"], &order["credits_granted"]), (200, &json!("held"), &json!(0)));
    assert!(order["reason_code"].is_string());
}

#[tokio::test]
async fn made_up_ids_get_404_and_leave_nothing_to_attend_to() {
    let system = System::start(CATALOG).await;
    let too_long = format!("cs_{}", "a".repeat(300));
    for id in ["%7BCHECKOUT_SESSION_ID%7D", "pi_1", "cs_a%00", "cs_a%2F..%2Fb", "cs_%FF", &too_long] {
        assert_eq!(ask(&system, id).await.1["code"], "no_such_session", "{id}");
    }
    assert_eq!(system.stripe.calls("/checkout/sessions"), 0, "a malformed ID costs no Stripe call");

    assert_eq!(fulfill(&system, "cs_test_madeup").await.0, 404);
    system.until_idle().await;
    assert_eq!(system.db.count("oncepaid.jobs").await + system.db.count("oncepaid.orders").await, 0);
}

#[tokio::test]
async fn without_a_worker_the_answer_is_202_and_abandoned_jobs_are_bounded() {
    let mut system = System::builder().config(CATALOG).workers(0).start().await;
    let sale = system.stripe.account("acct_1").checkout(Checkout::of("price_pack").user("u_1"));
    system.deliver(&sale.events).await;

    let ids: Vec<_> = (0..80).map(|n| format!("cs_test_madeup{n}")).chain(vec![sale.id.clone(); 5]).collect();
    let answers = join_all(ids.iter().map(|id| ask(&system, id))).await;
    assert!(answers.iter().all(|(status, body)| *status == 202 && body["status"] == "pending"), "{answers:?}");
    assert!((1..=50).contains(&system.db.count("oncepaid.jobs where lane = 'probe'").await));
    assert_eq!(system.db.column("select account from oncepaid.jobs where lane = 'buyer'").await, ["acct_1"]);

    system.start_worker(&[]).await;
    assert_eq!(fulfill(&system, &sale.id).await.1["status"], "fulfilled");
}

#[tokio::test]
async fn a_stripe_outage_is_a_202_and_not_a_404() {
    let system = System::start(CATALOG).await;
    let sale = system.stripe.checkout(Checkout::of("price_pack").user("u_1"));
    system.stripe.inject(Fault::Status(500));
    assert_eq!(ask(&system, &sale.id).await.0, 202);
    system.stripe.heal();
    system.wait_for_status(&sale.id, "fulfilled").await;
}

#[tokio::test]
async fn a_buyer_goes_ahead_of_a_backlog() {
    let mut system = System::builder().config(CATALOG).workers(0).env("ONCEPAID_STRIPE_RPS", "5").start().await;
    // Lists would drain the backlog before the buyer could be seen to pass it.
    system.stripe.inject(Fault::RefuseListExpansion);
    for _ in 0..15 {
        join_all((0..20).map(|_| system.buy(Checkout::of("price_pack").user("u_1")))).await;
    }
    let last = system.db.value("select subject from oncepaid.jobs order by id desc limit 1").await;
    system.start_worker(&[]).await;
    until("the backlog is being worked on", async || system.balance("u_1").await > 0).await;

    let without_webhook = system.stripe.checkout(Checkout::of("price_pack").user("u_2"));
    for id in [last.as_str().unwrap(), &without_webhook.id] {
        assert_eq!(fulfill(&system, id).await.1["status"], "fulfilled");
    }
    assert!(system.db.count("oncepaid.orders").await < 75, "most of the 300 are still waiting");
}

#[tokio::test]
async fn a_flood_of_made_up_ids_leaves_payments_their_share_of_the_budget() {
    let system = System::builder().config(CATALOG).env("ONCEPAID_STRIPE_RPS", "10").start().await;
    let ids: Vec<_> = (0..120).map(|n| format!("cs_test_madeup{n}")).collect();
    let payments = async {
        until("the flood has reached Stripe", async || system.stripe.calls("madeup") > 0).await;
        join_all((0..5).map(|_| system.buy(Checkout::of("price_pack").user("u_1")))).await;
        until("the payments are fulfilled", async || system.balance("u_1").await == 500).await;
        system.stripe.calls("madeup")
    };
    let (_, probes_meanwhile) = tokio::join!(join_all(ids.iter().map(|id| ask(&system, id))), payments);
    assert!(probes_meanwhile < 30, "{probes_meanwhile} made-up IDs went before 5 payments");
}
