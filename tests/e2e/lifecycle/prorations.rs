//! A change of plan gives the credits of the time that it bills, and takes those of the time that it gives back.

use oncepaid_sim::{Checkout, Proration};

use super::Shop;

#[tokio::test]
async fn each_change_moves_its_share_of_the_credits_and_keeps_the_keys() {
    let shop = Shop::open().await;
    let sale = shop.buy(Checkout::subscription("price_basic").user("ann")).await;
    let subscription = sale.subscription_id();
    let change = async |price, quantity, proration| {
        let changed = shop.after(|stripe| stripe.change_plan(subscription, price, quantity, proration)).await;
        (changed, shop.holdings("ann").await)
    };

    shop.stripe.pass_time(subscription, 0.5);
    let (upgrade, holdings) = change("price_pro", 1, Proration::Now).await;
    assert_eq!(holdings, "200 [basic pro] [active]");
    let keys = shop.active_keys("ann").await;
    shop.stripe.pass_time(subscription, 0.25);
    assert_eq!(change("price_basic", 1, Proration::Now).await.1, "150 [basic] []");
    assert_eq!(change("price_pro", 1, Proration::Now).await.1, "200 [basic pro] [active]");
    assert_eq!(shop.active_keys("ann").await, keys);

    assert_eq!(change("price_pro", 2, Proration::NextInvoice).await.1, "200 [basic pro] [active active]");
    let renewal = shop.after(|stripe| stripe.renew(subscription)).await;
    assert_eq!(shop.system.credit_entries(&renewal).await, [75 + 600]);

    assert_eq!(change("price_pro", 1, Proration::None).await.1, "875 [basic pro] [active]");
    assert_eq!(shop.active_keys("ann").await, keys);
    shop.after(|stripe| stripe.refund(&upgrade)).await;
    assert_eq!(shop.system.credit_entries(&upgrade).await, [100, -100]);
    shop.assert_nothing_needs_attention().await;
}

#[tokio::test]
async fn seats_that_are_added_for_a_minute_leave_a_debt_if_their_credits_were_spent() {
    let shop = Shop::open().await;
    let sale = shop.buy(Checkout::subscription("price_basic").quantity(5).user("ann")).await;
    shop.after(|stripe| stripe.change_plan(sale.subscription_id(), "price_basic", 200, Proration::Now)).await;
    shop.spend("ann", 20_000).await;
    shop.stripe.pass_time(sale.subscription_id(), 1.0 / (31.0 * 24.0 * 60.0));
    shop.after(|stripe| stripe.change_plan(sale.subscription_id(), "price_basic", 5, Proration::Now)).await;
    shop.after(|stripe| stripe.renew(sale.subscription_id())).await;
    assert_eq!(shop.system.balance("ann").await, 1000 - 20_000);
}

#[tokio::test]
async fn changing_the_interval_back_and_forth_earns_nothing_in_either_billing_mode() {
    let shop = Shop::open().await;
    let yearly = || Checkout::subscription("price_yearly");
    for (user, checkout) in [("flexible", yearly()), ("classic", yearly().classic())] {
        let sale = shop.buy(checkout.user(user)).await;
        for (price, credits) in [("price_basic", 100), ("price_yearly", 1200)].repeat(2) {
            shop.after(|stripe| stripe.change_plan(sale.subscription_id(), price, 1, Proration::Now)).await;
            assert_eq!(shop.holdings(user).await, format!("{credits} [basic] []"), "{user}");
        }
    }
    shop.assert_nothing_needs_attention().await;
}

#[tokio::test]
async fn unused_time_of_a_price_that_the_catalog_lacks_takes_nothing() {
    let shop = Shop::open().await;
    let sale = shop.buy(Checkout::subscription("price_basic").user("ann")).await;
    shop.stripe.change_plan(sale.subscription_id(), "price_retired", 1, Proration::None);
    shop.stripe.pass_time(sale.subscription_id(), 0.5);
    shop.after(|stripe| stripe.change_plan(sale.subscription_id(), "price_pro", 1, Proration::Now)).await;
    assert_eq!(shop.holdings("ann").await, "250 [basic pro] [active]");
}
