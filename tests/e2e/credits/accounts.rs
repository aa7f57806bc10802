//! What an account page reads, and what the API refuses.

use chrono::DateTime;
use oncepaid_devkit::{Receiver, send};
use oncepaid_sim::{Checkout, Proration};
use reqwest::Method;
use serde_json::{Value, json};

use super::Shop;

#[tokio::test]
async fn a_subscription_reads_the_same_by_route_view_and_hook_as_it_changes() {
    let app = Receiver::start();
    let shop = Shop::open(&app.hook("app", &["subscription.changed"])).await;
    let sale = shop.sell(Checkout::subscription("price_basic").quantity(8).user("ann")).await;
    let id = sale.subscription_id();
    shop.stripe.change_plan(id, "price_pro", 8, Proration::Declined);
    shop.sync().await;
    shop.stripe.cancel_at_period_end(id);
    shop.sync().await;
    shop.cli(&["replay", id, "--yes", "--wait"]).await.success();

    let at_stripe = shop.stripe.get(&format!("/v1/subscriptions/{id}"));
    let end = DateTime::from_timestamp(at_stripe["cancel_at"].as_i64().unwrap(), 0);
    let expected = json!({
        "id": id, "user_id": "ann", "status": "past_due", "has_access": true, "version": 3,
        "items": [{"product": "basic", "price_id": "price_basic", "quantity": 8}],
        "current_period_end": end, "cancel_at": end, "trial_end": null,
    });
    let user = shop.user("ann").await;
    assert_eq!((&user["subscriptions"], &user["customer_id"]), (&json!([expected]), &at_stripe["customer"]));
    assert_eq!(user["limits"], json!({"projects": 10, "seats": 2}), "the upgrade is unpaid");
    shop.until_idle().await;
    let told: Vec<_> = app.accepted().iter().map(|call| call.json()["data"].clone()).collect();
    assert_eq!((told.len(), &told[2]), (3, &expected));

    shop.sell(Checkout::subscription("price_pro").user("ann")).await;
    assert_eq!(shop.user("ann").await["limits"], json!({"projects": 50, "seats": 2}));
    shop.stripe.cancel(id);
    shop.sync().await;
    assert_eq!(shop.db.column("select name || '=' || value from oncepaid.limits").await, ["projects=50"]);
    assert_eq!(shop.db.column("select has_access from oncepaid.subscriptions order by 1").await, [false, true]);
    shop.audit().await;
}

#[tokio::test]
async fn linking_a_customer_replaces_the_link_and_serves_what_was_held() {
    let shop = Shop::open("").await;
    let sale = shop.sell(Checkout::of("price_pack").customer("cus_1")).await;
    shop.add("bob", json!({"customer_id": "cus_1"})).await;
    shop.wait_for_status(&sale.id, "fulfilled").await;
    assert_eq!(shop.add("ann", json!({"customer_id": "cus_1"})).await.1["customer_id"], "cus_1");
    shop.sell(Checkout::of("price_pack").customer("cus_1").quantity(2)).await;
    assert_eq!((shop.balance("bob").await, shop.balance("ann").await), (100, 200));
    assert_eq!(send(shop.api(Method::PUT, "/v1/users/bob")).await.1["customer_id"], Value::Null);
}

#[tokio::test]
async fn the_ledger_is_paged_newest_first() {
    let shop = Shop::open("").await;
    for (user, amount) in [("ann", 5), ("anna", 9), ("ann", -7), ("an", 9), ("ann", 20)] {
        for _repeat in 0..2 {
            let body = json!({"amount": amount, "reason": "why"});
            assert_eq!(shop.keyed(&format!("{user}/credits/adjust"), &amount.to_string(), body).await.0, 200);
        }
    }
    shop.keyed("ann/credits/spend", "job", json!({"amount": 3, "reason": "a render"})).await;
    let (_, first) = shop.get("/v1/users/ann/credits/entries?limit=3").await;
    let (_, last) = shop.get(&format!("/v1/users/ann/credits/entries?after={}", first["next"])).await;
    let amounts =
        |page: &Value| Vec::from_iter(page["entries"].as_array().unwrap().iter().map(|it| it["amount"].clone()));
    assert_eq!(
        (amounts(&first), amounts(&last), &last["next"]),
        (vec![json!(-3), json!(20), json!(-7)], vec![json!(5)], &Value::Null)
    );
    assert_eq!(first["entries"][0]["reason"], "a render");
}

#[tokio::test]
async fn bad_input_gets_a_documented_problem_and_changes_nothing() {
    let shop = Shop::open("").await;
    shop.sell(Checkout::of("price_pack").user("ann")).await;
    shop.spend("ann", "job", 10, None).await;
    shop.db
        .execute("select oncepaid.adjust_credits('rich', 999999999999999, n::text, '') from generate_series(1, 9) n")
        .await;
    let state =
        "select u.*, (select count(*) from oncepaid.ledger) as entries, (select count(*) from oncepaid.gifts) as gifts
                 from oncepaid.users u order by id";
    let before = shop.db.rows(state).await;
    let (_, document) = shop.get("/v1/openapi.json").await;

    let adjust = |amount: Value| json!({"amount": amount, "reason": "why"});
    let gift = |until: &str| json!({"product": "pro", "until": until});
    let long_user = "u".repeat(501);
    for (method, route, user, body, code) in [
        ("post", "/credits/spend", "ann", json!({"amount": i64::MAX}), "invalid_amount"),
        ("post", "/credits/spend", "ann", json!({"amount": i64::MIN}), "invalid_amount"),
        ("post", "/credits/spend", "ann", json!({"amount": 1, "hold": "soon"}), "invalid_hold"),
        ("post", "/credits/spend", "ann", json!({"amount": 1, "hold": "0s"}), "invalid_hold"),
        ("post", "/credits/spend", "ann", json!({"amount": 1, "hold": "9999999y"}), "invalid_hold"),
        ("post", "/credits/spend", "ann", json!({"amount": 1, "reason": "x".repeat(1001)}), "invalid_body"),
        ("post", "/credits/spend", "ann", json!({"amount": 91}), "insufficient_credits"),
        ("post", "/spends/{key}/settle", "ann", json!({"amount": 11}), "invalid_amount"),
        ("post", "/spends/{key}/settle", "ann", json!({"amount": -1}), "invalid_amount"),
        ("post", "/spends/{key}/settle", "ann", json!({"amount": 0.5}), "invalid_body"),
        ("post", "/spends/{key}/settle", "bob", json!({"amount": 0}), "no_such_spend"),
        ("post", "/credits/adjust", "ann", adjust(json!(0)), "invalid_amount"),
        ("post", "/credits/adjust", "ann", adjust(json!(i64::MIN)), "invalid_amount"),
        ("post", "/credits/adjust", "ann", adjust(json!(1.5)), "invalid_body"),
        ("post", "/credits/adjust", "rich", adjust(json!(999_999_999_999_999_i64)), "invalid_amount"),
        ("post", "/credits/adjust", &long_user, adjust(json!(1)), "invalid_user_id"),
        ("post", "/gifts", "ann", json!({"product": "gold"}), "unknown_product"),
        ("post", "/gifts", "ann", json!({"product": "top_up"}), "unknown_product"),
        ("post", "/gifts", "ann", json!({"product": "pro", "untill": "2030-01-01T00:00:00Z"}), "invalid_body"),
        ("post", "/gifts", "ann", gift("2020-01-01T00:00:00Z"), "invalid_until"),
        ("post", "/gifts", "ann", gift("9999-01-01T00:00:00Z"), "invalid_until"),
        ("post", "/gifts", "ann", gift("-9999-01-01T00:00:00Z"), "invalid_until"),
        ("post", "/gifts", "ann", gift("tomorrow"), "invalid_body"),
        ("put", "", "bob", json!({"customer_id": "sub_1"}), "invalid_body"),
        ("put", "", &long_user, json!({}), "invalid_user_id"),
        ("get", "/credits/entries?limit=0", "ann", json!({}), "invalid_query"),
        ("get", "/credits/entries?after=x", "ann", json!({}), "invalid_query"),
    ] {
        let path = format!("/v1/users/{user}{}", route.replace("{key}", "job"));
        let request = shop.api(method.to_uppercase().parse().unwrap(), &path).header("idempotency-key", "new");
        let (status, problem) = send(request.json(&body)).await;
        assert_eq!((status / 100, &problem["code"]), (4, &json!(code)), "{route} {body}: {problem}");
        let operation = &document["paths"][format!("/v1/users/{{id}}{}", route.split('?').next().unwrap())][method];
        let schema = &operation["responses"][status.to_string()]["content"]["application/problem+json"]["schema"];
        assert!(
            schema["allOf"][1]["properties"]["code"]["enum"].as_array().unwrap().contains(&json!(code)),
            "{route} {code}"
        );
    }
    assert_eq!(shop.db.rows(state).await, before);
}
