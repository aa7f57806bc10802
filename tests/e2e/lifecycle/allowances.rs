//! Credits with `rollover = false` last for one billing period.

use oncepaid_devkit::quote;
use oncepaid_sim::{Checkout, Proration};

use super::Shop;

impl Shop {
    async fn spend(&self, user: &str, amount: i64) {
        let spend =
            format!("select spent from oncepaid.spend_credits({}, {amount}, gen_random_uuid()::text)", quote(user));
        assert_eq!(self.system.db.value(&spend).await, true);
    }
}

#[tokio::test]
async fn the_allowance_is_spent_before_packs_and_its_rest_expires() {
    let shop = Shop::open().await;
    shop.buy(Checkout::of("price_pack").user("ann")).await;
    let first = shop.buy(Checkout::subscription("price_small").user("ann")).await;
    let subscription = first.subscription_id();

    shop.spend("ann", 30).await;
    let second = shop.after(|stripe| stripe.renew(subscription)).await;
    assert_eq!(shop.system.credit_entries(&first.id).await, [50, -20]);
    assert_eq!(shop.system.balance("ann").await, 100 + 50);

    shop.spend("ann", 60).await;
    shop.after(|stripe| stripe.renew(subscription)).await;
    assert_eq!(shop.system.credit_entries(&second).await, [50], "nothing was left to expire");
    assert_eq!(shop.system.balance("ann").await, 90 + 50);

    shop.after(|stripe| stripe.change_plan(subscription, "price_large", 1, Proration::Now)).await;
    shop.after(|stripe| stripe.cancel_at_period_end(subscription)).await;
    assert_eq!(shop.system.balance("ann").await, 90 + 200);
    shop.spend("ann", 70).await;
    shop.after(|stripe| stripe.cancel(subscription)).await;
    assert_eq!(shop.holdings("ann").await, "90 [] []");
}

#[tokio::test]
async fn reversals_leave_out_what_has_expired() {
    let shop = Shop::open().await;
    let [refunded, disputed] =
        ["ann", "bob"].map(|user| shop.stripe.checkout(Checkout::subscription("price_small").user(user)));
    shop.catch_up().await;

    shop.spend("ann", 30).await;
    shop.after(|stripe| stripe.renew(refunded.subscription_id())).await;
    let refund = shop.after(|stripe| stripe.refund(&refunded.id)).await;
    assert_eq!(shop.system.balance("ann").await, 50 - 30);
    shop.after(|stripe| stripe.fail_refund(&refund)).await;
    assert_eq!(shop.system.credit_entries(&refunded.id).await, [50, -20, -30, 30]);

    shop.spend("bob", 30).await;
    let dispute = shop.after(|stripe| stripe.dispute(&disputed.id, "needs_response")).await;
    shop.after(|stripe| stripe.renew(disputed.subscription_id())).await;
    assert_eq!(shop.system.balance("bob").await, 50 - 30);
    shop.after(|stripe| stripe.set_dispute_status(&dispute, "won")).await;
    assert_eq!(shop.system.balance("bob").await, 50, "winning does not revive a past period's allowance");
}

#[tokio::test]
async fn an_allowance_ends_with_its_period_even_if_the_next_is_unpaid() {
    let shop = Shop::open().await;
    let sale = shop.buy(Checkout::subscription("price_small").trial().user("ann")).await;
    assert_eq!(shop.system.balance("ann").await, 3);

    let missed = shop.after(|stripe| stripe.fail_renewal(sale.subscription_id())).await;
    assert_eq!(shop.holdings("ann").await, "0 [api] []");
    shop.after(|stripe| stripe.renew(sale.subscription_id())).await;
    shop.after(|stripe| stripe.pay_invoice(&missed)).await;
    assert_eq!(shop.system.credit_entries(&missed).await, [50, -50]);
    assert_eq!(shop.system.balance("ann").await, 50);
}
