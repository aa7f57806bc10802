//! A subscription's access needs payment as well as a live status.

use oncepaid_devkit::{System, assert_mentions, until};
use oncepaid_sim::{Checkout, Fault, Proration, Sale};

use super::Shop;

const PAID: &str = "300 [basic pro] [active]";
const LAPSED: &str = "300 [] [suspended]";
const NOTHING: &str = "0 [] []";
const DAY_SECS: i64 = 24 * 60 * 60;

fn pro(user: &str) -> Checkout {
    Checkout::subscription("price_pro").user(user)
}

#[tokio::test]
async fn it_begins_when_the_first_payment_arrives() {
    let shop = Shop::open().await;
    let [pays, fails] = ["ann", "bob"].map(|user| shop.stripe.checkout(pro(user).unpaid()));
    let declined = shop.stripe.subscribe(pro("cy").declined());
    shop.catch_up().await;
    for user in ["ann", "bob", "cy"] {
        assert_eq!(shop.holdings(user).await, NOTHING, "{user}");
    }
    assert_mentions(&shop.system.cli(&["show", "ann"]).await.stdout, &["no access until its first invoice is paid"]);

    shop.stripe.clear_debit(&pays.id);
    shop.stripe.fail(&fails.id);
    shop.after(|stripe| stripe.pay_invoice(&declined.id)).await;
    for (user, holdings) in [("ann", PAID), ("bob", NOTHING), ("cy", PAID)] {
        assert_eq!(shop.holdings(user).await, holdings, "{user}");
    }
    assert_eq!(shop.status(&fails.id).await, "payment_failed");
}

#[tokio::test]
async fn a_sent_invoice_gives_access_until_it_is_due_and_credits_once_it_is_paid() {
    let shop = Shop::open_with(System::builder().cutover("2020-01-01")).await;
    shop.stripe.subscribe(pro("ann").sent());
    let overdue = shop.stripe.subscribe(pro("bob").sent().paid_at(shop.stripe.now() - 31 * DAY_SECS));
    shop.catch_up().await;
    assert_eq!(shop.holdings("ann").await, "0 [basic pro] [active]");
    assert_eq!(shop.holdings("bob").await, NOTHING);
    shop.after(|stripe| stripe.pay_invoice(&overdue.id)).await;
    assert_eq!(shop.holdings("bob").await, PAID);
}

#[tokio::test]
async fn a_declined_change_adds_nothing_until_it_is_paid() {
    let shop = Shop::open().await;
    let sale = shop.buy(Checkout::subscription("price_basic").user("ann")).await;
    let upgrade =
        shop.after(|stripe| stripe.change_plan(sale.subscription_id(), "price_pro", 1, Proration::Declined)).await;
    assert_eq!(shop.holdings("ann").await, "100 [basic] []");
    assert_mentions(&shop.system.cli(&["show", "ann"]).await.stdout, &["is unpaid"]);
    shop.after(|stripe| stripe.pay_invoice(&upgrade)).await;
    assert_eq!(shop.holdings("ann").await, PAID);
}

#[tokio::test]
async fn it_ends_when_renewals_go_unpaid_whatever_the_status_and_payment_brings_it_back() {
    let shop = Shop::open().await;
    let [declined, paused] = ["ann", "bob"].map(|user| shop.stripe.checkout(pro(user)));
    shop.stripe.pause_collection(paused.subscription_id(), true);
    for holdings in [PAID, LAPSED, LAPSED] {
        shop.stripe.fail_renewal(declined.subscription_id());
        shop.after(|stripe| stripe.renew(paused.subscription_id())).await;
        assert_eq!([shop.holdings("ann").await, shop.holdings("bob").await], [holdings; 2]);
    }
    shop.stripe.pause_collection(paused.subscription_id(), false);
    shop.after(|stripe| stripe.renew(paused.subscription_id())).await;
    assert_eq!(shop.holdings("bob").await, "600 [basic pro] [active]");

    // A downgrade costs nothing, so its invoice counts as paid.
    shop.after(|stripe| stripe.change_plan(declined.subscription_id(), "price_basic", 1, Proration::Now)).await;
    assert_eq!(shop.system.entitlements("ann").await, [""; 0]);
}

/// A trial that was over so long ago that the default grace ends in a few seconds, and whose first bill was declined.
async fn nearly_out_of_grace(shop: &Shop, user: &str) -> (Sale, String) {
    let sale = shop.stripe.checkout(pro(user).trial().paid_at(shop.stripe.now() - (14 + 21) * DAY_SECS + 8));
    let invoice = shop.after(|stripe| stripe.fail_renewal(sale.subscription_id())).await;
    (sale, invoice)
}

#[tokio::test]
async fn the_grace_runs_out_with_no_event_but_only_after_one_more_read() {
    let shop = Shop::open_with(System::builder().cutover("2020-01-01")).await;
    let (_, invoice) = nearly_out_of_grace(&shop, "pays").await;
    shop.stripe.pay_invoice(&invoice);
    shop.stripe.take_events();
    let (unread, _) = nearly_out_of_grace(&shop, "unread").await;
    shop.stripe.inject(Fault::Status(500).on(unread.subscription_id()));
    nearly_out_of_grace(&shop, "lapses").await;

    until("the grace is over", async || shop.system.entitlements("lapses").await.is_empty()).await;
    shop.system.wait_for_job(&format!("subject = '{}' and failures > 0", unread.subscription_id())).await;
    assert_eq!(shop.system.entitlements("unread").await, ["basic", "pro"]);
    shop.stripe.heal();
    until("Stripe has been read", async || shop.system.entitlements("unread").await.is_empty()).await;
    assert_eq!(shop.system.entitlements("pays").await, ["basic", "pro"]);
}

#[tokio::test]
async fn a_dispute_of_the_payment_for_the_present_interrupts_it_and_a_refund_does_not() {
    let shop = Shop::open().await;
    let sale = shop.buy(pro("ann")).await;
    let dispute = shop.after(|stripe| stripe.dispute(&sale.id, "needs_response")).await;
    assert_eq!(shop.holdings("ann").await, "0 [] [suspended]");
    shop.after(|stripe| stripe.set_dispute_status(&dispute, "lost")).await;
    assert_eq!(shop.holdings("ann").await, NOTHING);

    let renewal = shop.after(|stripe| stripe.renew(sale.subscription_id())).await;
    assert_eq!(shop.holdings("ann").await, PAID);
    shop.after(|stripe| stripe.refund(&renewal)).await;
    assert_eq!(shop.holdings("ann").await, "0 [basic pro] [active]");
    shop.assert_nothing_needs_attention().await;
}
