//! `redeliver`.

use oncepaid_devkit::{HOOK_SECRET, Receiver, System};
use oncepaid_sim::Checkout;
use serde_json::json;

use super::{CATALOG, json, pack, sell};

#[tokio::test]
async fn past_deliveries_go_again_in_order_under_the_same_or_a_new_key() {
    let (app, other) = (Receiver::start(), Receiver::start());
    let hooks = app.hook("app", &["order.fulfilled", "order.revoked"]) + &other.hook("other", &["order.fulfilled"]);
    let system = System::start(&format!("{CATALOG}{hooks}")).await;
    let sale = sell(&system, pack("ann"), "fulfilled").await;
    system.deliver(&system.stripe.refund(&sale.id).events).await;
    let first = app.wait_for_accepted(2).await;
    sell(&system, pack("bob"), "fulfilled").await;

    let preview = json(&system, 0, &["redeliver", "--since", "1h", "--dry-run"]).await;
    assert_eq!(preview["by_hook"], json!({ "app": 3, "other": 2 }));
    json(&system, 3, &["redeliver", &sale.id, "--hook", "typo", "--yes"]).await;
    json(&system, 0, &["redeliver", &sale.id, "--hook", "app", "--yes", "--wait"]).await;
    json(&system, 0, &["redeliver", &sale.id, "--hook", "app", "--new-key", "--yes", "--wait"]).await;

    let calls = app.calls();
    assert_eq!((calls.len(), other.calls().len()), (7, 2));
    for (index, original) in first.iter().enumerate() {
        let (same, renewed) = (&calls[3 + index], &calls[5 + index]);
        assert_eq!((same.key(), &same.body), (original.key(), &original.body));
        assert_ne!(renewed.key(), original.key());
        assert_eq!((&renewed.json()["id"], &renewed.json()["data"]), (&json!(renewed.key()), &original.json()["data"]));
        assert!(renewed.is_signed_with(HOOK_SECRET));
    }
    json(&system, 0, &["redeliver", "--since", "1h", "--hook", "other", "--yes", "--wait"]).await;
    assert_eq!((other.calls().len(), system.balance("bob").await), (4, 100));
}

#[tokio::test]
async fn a_write_to_stripe_is_never_sent_again() {
    let system = System::start("[[product]]\nprice = 'price_gift'\ncustomer_credit = 500").await;
    let sale = sell(&system, Checkout::of("price_gift").customer("cus_ann"), "fulfilled").await;
    assert_eq!(json(&system, 3, &["redeliver", &sale.id, "--new-key", "--yes"]).await["deliveries"], 0);
    assert_eq!(system.stripe.list("/v1/customers/cus_ann/balance_transactions").len(), 1);
}
