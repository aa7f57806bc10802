//! Holds, and credits that return.

use futures_util::future::join_all;
use oncepaid_devkit::until;
use oncepaid_sim::Checkout;
use serde_json::json;

use super::{DAY, Shop};

#[tokio::test]
async fn a_spend_is_settled_once_whoever_races() {
    let shop = Shop::open("").await;
    shop.sell(Checkout::of("price_pack").user("ann")).await;
    assert_eq!(shop.spend("ann", "a/b c", 60, Some("15m")).await, 200);
    let answers = join_all((0..12).map(|caller| shop.settle("ann", "a%2Fb%20c", 10 + caller % 2))).await;
    let cost = 100 - shop.balance("ann").await;
    for (caller, (status, answer)) in (0..).zip(answers) {
        let expected = if 10 + caller % 2 == cost { (200, json!(null)) } else { (409, json!("already_settled")) };
        assert_eq!((status, answer["code"].clone()), expected);
    }
    assert_eq!(shop.spend("ann", "a/b c", 60, Some("15m")).await, 200, "a repeat of the spend");
    assert_eq!(shop.balance("ann").await, 100 - cost);
    shop.audit().await;
}

#[tokio::test]
async fn a_hold_that_runs_out_comes_back_by_a_worker_or_before_the_next_spend() {
    let mut shop = Shop::open("").await;
    shop.sell(Checkout::of("price_pack").user("ann")).await;
    assert_eq!(shop.spend("ann", "short", 30, Some("1s")).await, 200);
    assert_eq!(shop.spend("ann", "long", 70, Some("1h")).await, 200);
    until("the short hold is back", async || shop.balance("ann").await == 30).await;
    assert_eq!(shop.settle("ann", "short", 5).await.1["code"], "spend_closed");
    assert_eq!((shop.settle("ann", "short", 0).await.0, shop.spend("ann", "short", 30, None).await), (200, 409));
    shop.audit().await;

    shop.stop_worker().await;
    shop.move_clock_to(shop.stripe.now() + DAY).await;
    assert_eq!(shop.settle("ann", "long", 70).await.0, 409);
    assert_eq!(shop.spend("ann", "all", 100, None).await, 200);
    shop.audit().await;
}

#[tokio::test]
async fn a_return_mints_nothing_in_a_lot_that_has_expired_or_been_refunded() {
    let shop = Shop::open("").await;
    let buy = async |price, user| shop.sell(Checkout::of(price).user(user)).await.id;
    buy("price_fresh", "expired").await;
    let refunds =
        [buy("price_pack", "refunded").await, buy("price_fresh", "both").await, buy("price_pack", "covered").await];
    let users = ["expired", "refunded", "both", "covered"];
    for user in users {
        assert_eq!(shop.spend(user, "job", 40, None).await, 200);
    }
    // These credits cover the refund, and then run out.
    buy("price_fresh", "covered").await;
    for order in [&refunds[0], &refunds[2]] {
        shop.stripe.refund(order);
    }
    shop.sync().await;
    shop.wait_until(shop.stripe.now() + 41 * DAY).await;
    shop.stripe.refund(&refunds[1]);
    shop.sync().await;

    for user in users {
        assert_eq!(shop.settle(user, "job", 0).await, (200, json!({"balance": 0})), "{user}");
    }
    shop.audit().await;
}

#[tokio::test]
async fn a_spend_that_returns_during_a_dispute_is_whole_again_when_that_is_won() {
    let shop = Shop::open("").await;
    let sale = shop.sell(Checkout::of("price_pack").user("ann")).await;
    shop.spend("ann", "job", 40, Some("1h")).await;
    let dispute = shop.stripe.dispute(&sale.id, "needs_response");
    shop.sync().await;
    assert_eq!(shop.settle("ann", "job", 15).await.1["balance"], -15);
    shop.stripe.set_dispute_status(&dispute.id, "won");
    shop.sync().await;
    assert_eq!(shop.balance("ann").await, 85);
    shop.audit().await;
}
