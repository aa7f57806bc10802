//! The free plan.

use oncepaid_devkit::{Receiver, until};
use oncepaid_sim::Checkout;
use serde_json::json;

use super::{CATALOG, DAY, FREE, Shop, months_after};

#[tokio::test]
async fn free_credits_come_once_a_month_and_give_way_to_a_subscription() {
    let app = Receiver::start();
    let shop = Shop::open(&format!("{}{FREE}", app.hook("app", &["user.changed"]))).await;
    let added = shop.stripe.now();
    for _repeat in 0..2 {
        let (status, user) = shop.add("ann", json!({})).await;
        assert_eq!((status, &user["credits"], &user["entitlements"]), (200, &json!(10), &json!(["basic"])));
    }
    shop.spend("ann", "job", 4, None).await;
    shop.wait_until(months_after(added, 1) + DAY).await;
    assert_eq!(shop.balance("ann").await, 10, "nothing is carried over");
    shop.spend("ann", "all", 10, None).await;
    assert_eq!(shop.stripe.calls(""), 0);

    let plan = shop.sell(Checkout::subscription("price_basic").user("ann")).await;
    shop.stripe.cancel(plan.subscription_id());
    shop.sync().await;
    assert_eq!(shop.balance("ann").await, 200, "this month has had its own");
    let told = app.wait_for_accepted(3).await;
    let limits: Vec<_> = told.iter().map(|call| call.json()["data"]["limits"].clone()).collect();
    assert_eq!(limits, [json!({"projects": 3}), json!({"projects": 10, "seats": 2}), json!({"projects": 3})]);
    shop.wait_until(months_after(added, 2) + DAY).await;
    assert_eq!(shop.balance("ann").await, 210);
    shop.audit().await;
}

#[tokio::test]
async fn a_new_free_plan_reaches_every_known_user_and_so_does_its_removal() {
    let mut shop = Shop::open("").await;
    shop.sell(Checkout::subscription("price_pro").user("subscriber")).await;
    shop.db.execute("select oncepaid.add_user('u' || n) from generate_series(1, 4500) n").await;

    for (config, entitled) in [(format!("{CATALOG}{FREE}"), 4500), (CATALOG.to_owned(), 0)] {
        shop.stop_worker().await;
        shop.write_config(&config);
        shop.start_worker(&[]).await;
        until("all have it", async || {
            shop.db.count("oncepaid.entitlements where entitlement = 'basic'").await == entitled
        })
        .await;
        shop.until_caught_up().await;
        assert_eq!(shop.db.count("oncepaid.credit_balances where balance = 10").await, 4500);
        shop.audit().await;
    }
}

#[tokio::test]
async fn a_subscription_that_began_while_no_worker_ran_gets_no_later_free_month() {
    let mut shop = Shop::open(FREE).await;
    let added = shop.stripe.now();
    shop.add("ann", json!({})).await;
    shop.stop_worker().await;
    assert_eq!(shop.add("bob", json!({})).await.0, 202);
    shop.buy(Checkout::subscription("price_basic").user("ann")).await;
    shop.move_clock_to(months_after(added, 3) + DAY).await;
    shop.start_worker(&[]).await;
    shop.until_caught_up().await;
    assert_eq!((shop.balance("ann").await, shop.balance("bob").await), (4 * 200, 10));
    shop.audit().await;
}
