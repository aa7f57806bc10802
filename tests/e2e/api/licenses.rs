//! `POST /v1/licenses/validate`.

use oncepaid_devkit::{API_TOKEN, System, send};
use oncepaid_sim::Checkout;
use reqwest::RequestBuilder;
use serde_json::json;

use super::CATALOG;

fn validate(system: &System, key: &str) -> RequestBuilder {
    system.http.post(format!("{}/v1/licenses/validate", system.ingests[0].url)).json(&json!({"key": key}))
}

#[tokio::test]
async fn a_key_is_valid_as_typed_until_its_order_is_refunded() {
    let system = System::start(CATALOG).await;
    let sale = system.buy(Checkout::of("price_pro").user("u_1").email("ann@example.com")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    let key = system.db.value("select key from oncepaid.licenses").await.as_str().unwrap().to_owned();

    for typed in [key.clone(), format!(" {}\n", key.to_lowercase())] {
        let valid = json!({"valid": true, "reason": "active", "entitlements": ["pro"]});
        let (status, mut answer) = send(validate(&system, &typed)).await;
        assert!(answer.as_object_mut().unwrap().remove("token").is_some());
        assert_eq!((status, answer), (200, valid));
    }
    let invalid = |reason| (200, json!({"valid": false, "reason": reason, "entitlements": []}));
    for unknown in ["", "%", "PRO-\0", &key[1..], &"é".repeat(255)] {
        assert_eq!(send(validate(&system, unknown)).await, invalid("unknown"));
    }

    system.deliver(&system.stripe.refund(sale.payment_intent.as_ref().unwrap()).events).await;
    system.wait_for_status(&sale.id, "revoked").await;
    assert_eq!(send(validate(&system, &key)).await, invalid("revoked"));
}

#[tokio::test]
async fn each_client_is_limited_by_itself_unless_it_has_the_token() {
    let system = System::builder().workers(0).env("ONCEPAID_LICENSE_CHECKS_PER_MINUTE", "2").start().await;
    let from = |forwarded_for: &str| validate(&system, "K").header("x-forwarded-for", forwarded_for);
    for _ in 0..2 {
        assert_eq!(send(from("192.0.2.1")).await.0, 200);
    }
    let limited = from("198.51.100.7, 192.0.2.1").bearer_auth("wrong").send().await.unwrap();
    assert_eq!(limited.status(), 429, "an entry that the client wrote does not count");
    assert!(limited.headers().contains_key("retry-after"));

    assert_eq!(send(from("192.0.2.2")).await.0, 200);
    assert_eq!(send(from("192.0.2.1").bearer_auth(API_TOKEN)).await.0, 200);
}
