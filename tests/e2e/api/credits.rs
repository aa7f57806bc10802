//! Reading a user, and spending their credits.

use futures_util::future::join_all;
use oncepaid_devkit::{System, send};
use oncepaid_sim::Checkout;
use reqwest::Method;
use serde_json::{Value, json};

use super::CATALOG;

async fn with_100_credits() -> System {
    let gift = "select oncepaid.adjust_credits('u_1', 100, 'gift', 'welcome')";
    System::builder().workers(0).sql(gift).start().await
}

async fn spend(system: &System, key: &str, body: impl ToString) -> (u16, Value) {
    let request = system.api(Method::POST, "/v1/users/u_1/credits/spend");
    send(request.header("idempotency-key", key).body(body.to_string())).await
}

#[tokio::test]
async fn a_user_of_any_name_has_what_they_bought_and_a_stranger_has_nothing() {
    let system = System::start(CATALOG).await;
    let user_id = "auth0|zoë/1 +%";
    let sale = system.buy(Checkout::of("price_pack").item("price_pro", 1).user(user_id)).await;
    system.wait_for_status(&sale.id, "fulfilled").await;

    let key = system.db.value("select key from oncepaid.licenses").await;
    let licenses = json!([{"key": key, "status": "active", "order_id": sale.id}]);
    let version = system.db.value("select version from oncepaid.credit_balances").await;
    let user = json!({
        "id": user_id, "credits": 100, "entitlements": ["pro"], "licenses": licenses, "version": version,
        "customer_id": null, "limits": {}, "expiring": [], "subscriptions": [],
    });
    assert_eq!(system.get("/v1/users/auth0%7Czo%C3%AB%2F1%20+%25").await, (200, user));
    let stranger = json!({
        "id": "u_2", "credits": 0, "entitlements": [], "licenses": [], "version": 0,
        "customer_id": null, "limits": {}, "expiring": [], "subscriptions": [],
    });
    assert_eq!(system.get("/v1/users/u_2").await, (200, stranger));
    assert_eq!(system.get("/v1/users/a%00b").await.0, 400);
}

#[tokio::test]
async fn racing_spends_neither_repeat_nor_overdraw() {
    let system = with_100_credits().await;
    for answer in join_all((0..10).map(|_| spend(&system, "same", json!({"amount": 10})))).await {
        assert_eq!(answer, (200, json!({"spent": true, "balance": 90})));
    }
    assert_eq!(spend(&system, "same", json!({"amount": 20})).await.0, 409);

    let keys: Vec<_> = (0..10).map(|n| format!("key {n}")).collect();
    let answers = join_all(keys.iter().map(|key| spend(&system, key, json!({"amount": 30})))).await;
    assert_eq!(answers.iter().filter(|(status, _)| *status == 200).count(), 3);
    assert_eq!(answers.iter().filter(|(status, problem)| *status == 402 && problem["balance"] == 0).count(), 7);
    assert_eq!(system.balance("u_1").await, 0);
}

#[tokio::test]
async fn a_spend_that_was_short_can_be_tried_again_under_its_key() {
    let system = with_100_credits().await;
    assert_eq!(spend(&system, "k", json!({"amount": 999_999_999_999_999_i64})).await.0, 402);
    assert_eq!(spend(&system, "k", json!({"amount": 150})).await.0, 402);
    system.db.execute("select oncepaid.adjust_credits('u_1', 50, 'more', 'top-up')").await;
    assert_eq!(spend(&system, "k", json!({"amount": 150})).await, (200, json!({"spent": true, "balance": 0})));
}

#[tokio::test]
async fn a_malformed_spend_is_refused_and_spends_nothing() {
    let system = with_100_credits().await;
    let amounts = ["0", "-5", "1.5", "\"5\"", "null", "9223372036854775808"].map(|n| format!(r#"{{"amount":{n}}}"#));
    for body in amounts.into_iter().chain(["".into(), "{}".into(), "[5]".into(), "[".repeat(10_000)]) {
        let (status, problem) = spend(&system, "k", &body).await;
        assert!(status == 400 && problem["detail"].as_str().unwrap().contains("amount"), "{body:.40}: {problem}");
    }
    for key in [String::new(), "k".repeat(256)] {
        assert_eq!(spend(&system, &key, json!({"amount": 1})).await.1["code"], "invalid_idempotency_key");
    }
    assert_eq!(system.post("/v1/users/u_1/credits/spend", &json!({"amount": 1})).await.0, 400);
    assert_eq!(spend(&system, "k", " ".repeat(20_000)).await.0, 413);
    assert_eq!(system.balance("u_1").await, 100);
}
