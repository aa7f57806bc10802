//! Credits with `rollover = false` last until the next period's are granted.

use oncepaid_sim::{Checkout, Proration};

use super::Shop;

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
async fn an_allowance_outlasts_a_draft_a_decline_and_a_free_month() {
    let shop = Shop::open().await;
    let sale = shop.buy(Checkout::subscription("price_small").user("ann")).await;
    let subscription = sale.subscription_id();

    let draft = shop.after(|stripe| stripe.draft_renewal(subscription)).await;
    shop.spend("ann", 10).await;
    shop.after(|stripe| stripe.finalize_invoice(&draft)).await;
    assert_eq!(shop.system.credit_entries(&sale.id).await, [50, -40]);

    let declined = shop.after(|stripe| stripe.fail_renewal(subscription)).await;
    shop.spend("ann", 10).await;
    shop.after(|stripe| stripe.pay_invoice(&declined)).await;
    assert_eq!(shop.system.balance("ann").await, 50);

    shop.spend("ann", 10).await;
    shop.after(|stripe| stripe.renew_for_free(subscription)).await;
    assert_eq!(shop.holdings("ann").await, "50 [api] []");
}

#[tokio::test]
async fn an_allowance_ends_with_the_access_and_a_late_payment_does_not_revive_a_past_one() {
    let shop = Shop::open().await;
    let sale = shop.buy(Checkout::subscription("price_small").trial().user("ann")).await;
    let missed = shop.after(|stripe| stripe.fail_renewal(sale.subscription_id())).await;
    assert_eq!(shop.holdings("ann").await, "3 [api] []");
    let latest = shop.after(|stripe| stripe.fail_renewal(sale.subscription_id())).await;
    assert_eq!(shop.holdings("ann").await, "0 [] []");

    shop.after(|stripe| stripe.pay_invoice(&latest)).await;
    shop.after(|stripe| stripe.pay_invoice(&missed)).await;
    assert_eq!(shop.system.credit_entries(&missed).await, [50, -50]);
    assert_eq!(shop.holdings("ann").await, "50 [api] []");
}

#[tokio::test]
async fn changes_billed_with_the_next_invoice_join_its_credits_or_come_out_of_the_last() {
    let shop = Shop::open().await;
    let sale = shop.buy(Checkout::subscription("price_small").user("ann")).await;
    let change_halfway_and_renew = async |price| {
        shop.stripe.pass_time(sale.subscription_id(), 0.5);
        shop.stripe.change_plan(sale.subscription_id(), price, 1, Proration::NextInvoice);
        shop.after(|stripe| stripe.renew(sale.subscription_id())).await;
        shop.system.balance("ann").await
    };
    assert_eq!(change_halfway_and_renew("price_large").await, 75 + 200);
    assert_eq!(change_halfway_and_renew("price_small").await, 50, "the unused time's credits had not been spent");
    shop.assert_nothing_needs_attention().await;
}

#[tokio::test]
async fn what_repaid_a_debt_cannot_expire() {
    let shop = Shop::open().await;
    shop.system.db.execute("select oncepaid.adjust_credits('ann', -30, 'debt', null)").await;
    let sale = shop.buy(Checkout::subscription("price_small").user("ann")).await;
    shop.buy(Checkout::of("price_pack").user("ann")).await;
    shop.after(|stripe| stripe.cancel(sale.subscription_id())).await;
    assert_eq!(shop.system.credit_entries(&sale.id).await, [50, -20]);
    assert_eq!(shop.system.balance("ann").await, 100);
}

/// A spend takes its lots in SQL, and a worker takes them in Rust when it takes back credits that were spent.
#[tokio::test]
async fn a_spend_and_a_refund_draw_from_the_lots_in_the_same_order() {
    let shop = Shop::open().await;
    for amount in [20, 60, 90, 150] {
        let mut remainders = Vec::new();
        for user in ["spends", "refunds"].map(|way| format!("{way}{amount}")) {
            let spent = shop.buy(Checkout::of("price_lifetime").quantity(amount / 10).user(&user)).await;
            shop.spend(&user, amount).await;
            shop.buy(Checkout::of("price_pack").user(&user)).await;
            let later = shop.buy(Checkout::subscription("price_small").user(&user)).await;
            shop.after(|stripe| stripe.renew(later.subscription_id())).await;
            shop.buy(Checkout::subscription("price_small").user(&user)).await;
            shop.buy(Checkout::of("price_pack").user(&user)).await;
            match user.starts_with("spends") {
                true => shop.spend(&user, amount).await,
                false => drop(shop.after(|stripe| stripe.refund(&spent.id)).await),
            }
            let lots = format!("select remaining from oncepaid.lots where user_id = '{user}' order by number");
            remainders.push(shop.system.db.column(&lots).await);
        }
        assert_eq!(remainders[0], remainders[1], "{amount}");
    }
}
