//! Products without a payment.

use chrono::DateTime;
use futures_util::future::join_all;
use oncepaid_devkit::{Receiver, assert_mentions};
use serde_json::json;

use super::{DAY, Shop, months_after};

#[tokio::test]
async fn a_gift_is_one_order_whose_months_and_access_end_by_themselves() {
    let app = Receiver::start();
    let shop = Shop::open(&app.hook("app", &["order.fulfilled", "order.revoked"])).await;
    let given = shop.stripe.now();
    let gift = json!({"product": "pro", "until": DateTime::from_timestamp(given + 70 * DAY, 0)});
    let answers = join_all((0..4).map(|_| shop.keyed("ann/gifts", "review", gift.clone()))).await;
    let (status, order) = &answers[0];
    assert!(answers.iter().all(|answer| answer == &answers[0]));
    assert_eq!(
        (*status, &order["credits_granted"], &order["user"]["limits"]),
        (200, &json!(500), &json!({"projects": 50}))
    );
    assert_eq!(shop.keyed("ann/gifts", "review", json!({"product": "pack"})).await.1["code"], "key_reused");

    shop.wait_until(months_after(given, 5)).await;
    let user = shop.user("ann").await;
    assert_eq!([&user["credits"], &user["entitlements"], &user["limits"]], [&json!(1500), &json!([]), &json!({})]);
    let id = order["id"].as_str().unwrap();
    shop.cli(&["replay", id, "--yes", "--wait"]).await.success();
    assert_eq!(shop.order(id).await["reason_code"], "gift_ended");
    let told: Vec<_> = app.wait_for_accepted(2).await.iter().map(|call| call.json()["type"].clone()).collect();
    assert_eq!(told, ["order.fulfilled", "order.revoked"]);
    assert_eq!(shop.keyed("ann/gifts", "review", gift).await.0, 200, "a repeat, though its end is past");
    assert_eq!((shop.stripe.calls(""), shop.db.count("oncepaid.orders").await), (0, 1));
    shop.audit().await;
}

#[tokio::test]
async fn an_operator_gives_with_a_preview_and_a_record() {
    let shop = Shop::open("").await;
    let give = async |more: &[&str]| {
        shop.cli(&[&["give", "ann", "metered", "--key", "ticket"], more].concat()).await.success().stdout
    };
    assert_mentions(&give(&["--dry-run"]).await, &["Would give metered to ann, with no end", "check the ID"]);
    assert_eq!(shop.db.count("oncepaid.gifts").await, 0);
    assert_mentions(&give(&["--yes", "--wait", "--note", "a reviewer"]).await, &["Its order is gift_", "fulfilled"]);
    assert_mentions(&give(&["--yes"]).await, &["nothing changes"]);

    shop.wait_until(months_after(shop.stripe.now(), 30) + DAY).await;
    assert_eq!(shop.balance("ann").await, 300, "an allowance, month after month");
    assert_mentions(&shop.cli(&["show", "ann"]).await.success().stdout, &["300 of 300", "ran give: a reviewer"]);
    for (wrong, cause) in
        [(&["gold"][..], "It has: pack, price_fresh, pro"), (&["pro", "--until", "2020-01-01"], "in the past")]
    {
        assert_mentions(&shop.cli(&[&["give", "ann", "--yes"], wrong].concat()).await.expect_code(2).stderr, &[cause]);
    }
    // A gift is no payment, so the database may still become a live one without `go-live`.
    assert_eq!(shop.db.count("oncepaid.installation where served_test").await, 0);
    shop.audit().await;
}
