//! Activations and offline tokens.

use std::path::Path;
use std::process::Command;

use futures_util::future::join_all;
use oncepaid_devkit::{Output, assert_mentions, send};
use oncepaid_sim::Checkout;
use reqwest::Method;
use serde_json::{Value, json};

use super::{call, call_at, checkout, key_of, reason, shop};
use crate::console::browser::Browser;

#[tokio::test]
async fn the_limit_holds_when_devices_race_at_two_ingests() {
    let system = shop().ingests(2).start().await;
    for _ in 0..5 {
        let key = key_of(&system, &system.buy(checkout()).await.id).await;
        let racers =
            (0..40).map(|n| call_at(&system, n % 2, "activate", json!({"key": key, "device": format!("d{}", n / 2)})));
        let mut statuses = Vec::from_iter(join_all(racers).await.into_iter().map(|(status, _)| status));
        statuses.sort();
        assert_eq!(statuses, [&[200; 6][..], &[409; 34]].concat(), "three devices, each of which asked twice");
    }
    assert_eq!(system.db.count("oncepaid.devices").await, 15);
}

#[tokio::test]
async fn what_happens_to_the_payment_happens_on_every_device() {
    let system = shop().config("[[product]]\nprice = 'price_sub'\nlicense = { activations = 1 }").start().await;
    let sale = system.buy(checkout()).await;
    let key = key_of(&system, &sale.id).await;
    assert_eq!(call_at(&system, 0, "validate", json!({"key": key})).await.1["reason"], "not_activated");
    for device in ["a", "b"] {
        assert_eq!(call(&system, "activate", &key.to_lowercase(), device).await.1["valid"], true);
    }
    system.deliver(&system.stripe.dispute(&sale.id, "needs_response").events).await;
    system.wait_for_status(&sale.id, "suspended").await;
    assert_eq!([reason(&system, &key, "a").await, reason(&system, &key, "b").await], ["suspended"; 2]);
    assert_eq!(call(&system, "activate", &key, "a").await.1["code"], "key_suspended");

    let plan = system.buy(Checkout::subscription("price_sub").email("ann@example.com")).await;
    let key = key_of(&system, &plan.id).await;
    assert_eq!(
        [call(&system, "activate", &key, "a").await.0, call(&system, "activate", &key, "b").await.0],
        [200, 409]
    );
    system.deliver(&system.stripe.cancel(plan.subscription_id()).events).await;
    oncepaid_devkit::until("it has ended", async || reason(&system, &key, "a").await == "revoked").await;
}

#[tokio::test]
async fn the_clients_check_takes_a_token_for_its_own_device_only() {
    let mut system = shop().env("ONCEPAID_LICENSE_TOKEN_LIFE", "7d").start().await;
    let sale = system.buy(checkout()).await;
    let key = key_of(&system, &sale.id).await;
    let token = call(&system, "activate", &key, "laptop").await.1["token"].take();
    system.ingests[0].restart().await;
    let jwks = send(system.http.get(format!("{}/v1/licenses/jwks.json", system.ingests[0].url))).await.1;

    let check = async |token: &str, device: &str| {
        let script = format!(
            "import {{ checkLicense }} from 'oncepaid/license';
             import {{ decodeJwt }} from 'jose';
             const {{ valid }} = await checkLicense({token:?}, {{ jwks: {jwks}, device: {device:?} }});
             console.log(JSON.stringify(valid ? decodeJwt({token:?}) : null))"
        );
        let mut node = Command::new("node");
        node.arg("--input-type=module").current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../client"));
        Output::of(node, &script).await.success().json()
    };
    let token = token.as_str().unwrap();
    let claims = check(token, "laptop").await;
    assert_eq!((&claims["sub"], &claims["entitlements"]), (&json!(key), &json!(["desktop"])));
    assert_eq!(claims["exp"].as_i64().unwrap() - claims["iat"].as_i64().unwrap(), 7 * 86_400);
    let a_year_on = "select extract(epoch from paid_at + interval '8760 hours')::bigint from oncepaid.orders";
    assert_eq!(claims["updates_until"], system.db.value(a_year_on).await);
    assert_eq!(check(token, "desktop").await, Value::Null);
    assert_eq!(check(&token.replacen(".ey", ".eY", 1), "laptop").await, Value::Null);
}

#[tokio::test]
async fn bad_input_is_named_and_a_browser_may_read_the_answer() {
    let system = shop().start().await;
    let (key, long) = (key_of(&system, &system.buy(checkout()).await.id).await, "é".repeat(256));
    for (body, status, code) in [
        (json!({"key": long, "device": "d"}), 400, "invalid_key"),
        (json!({"key": key, "device": long}), 400, "invalid_device"),
        (json!({"key": key, "device": " "}), 400, "invalid_device"),
        (json!({"key": key, "device": "a\0"}), 400, "invalid_device"),
        (json!({"key": key, "device": "d", "label": long}), 400, "invalid_label"),
        (json!({"key": key}), 400, "invalid_body"),
        (json!({"key": "DESK-NONE", "device": "d"}), 404, "unknown_key"),
    ] {
        for action in ["activate", "deactivate"] {
            let (answered, problem) = call_at(&system, 0, action, body.clone()).await;
            assert_eq!((answered, &problem["code"]), (status, &json!(code)), "{action} {body}");
        }
    }
    assert_eq!(system.db.count("oncepaid.devices").await, 0);
    for (method, status) in [(Method::OPTIONS, 204), (Method::POST, 400)] {
        let answer = system
            .http
            .request(method, format!("{}/v1/licenses/activate", system.ingests[0].url))
            .send()
            .await
            .unwrap();
        assert_eq!(
            (answer.status().as_u16(), answer.headers()["access-control-allow-origin"].to_str().unwrap()),
            (status, "*")
        );
    }
}

#[tokio::test]
async fn an_operator_sees_and_frees_devices_and_erasing_drops_their_labels() {
    let system = shop().start().await;
    let key = key_of(&system, &system.buy(checkout()).await.id).await;
    for device in ["d1", "d2", "d3"] {
        call_at(&system, 0, "activate", json!({"key": key, "device": device, "label": "<b>Ann's</b>"})).await;
    }
    assert_mentions(
        &system.cli(&["show", &key]).await.success().stdout,
        &["3 of 3", "d2", "<b>Ann's</b>", "updates until"],
    );
    assert_mentions(&system.cli(&["deactivate", &key, "d9", "--yes"]).await.stderr, &["not active on \"d9\""]);
    system.cli(&["deactivate", &key, "d3", "--yes"]).await.success();
    assert_eq!(reason(&system, &key, "d3").await, "not_activated");

    let ((_console, link), browser) = (system.start_console(&[]).await.unwrap(), Browser::start().await);
    browser.go(&link).await;
    browser.go(&format!("{}/search?q={key}", reqwest::Url::parse(&link).unwrap().origin().ascii_serialization())).await;
    browser.wait_for_text("main", "<b>Ann's</b>").await;
    browser.click("a[href^='./deactivate']").await;
    browser.click("#confirm").await;
    browser.wait_for_text("main", "On 1 of 3 devices").await;

    system.cli(&["erase", "ann@example.com", "--yes"]).await.success();
    assert_eq!(
        system.db.rows("select device, label from oncepaid.devices").await,
        [json!({"device": "d2", "label": null})]
    );
    assert_eq!(reason(&system, &key, "d2").await, "active");
}
