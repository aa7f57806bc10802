//! A credit note on a paid invoice counts as a refund, once.

use oncepaid_sim::{Checkout, Format, Repayment};

use super::Shop;

#[tokio::test]
async fn it_revokes_however_the_invoice_was_paid_and_however_it_repays() {
    let mut shop = Shop::open().await;
    for (user, format, repayment) in [
        ("ann", Format::Snapshot, Repayment::Refund),
        ("bob", Format::OldSnapshot, Repayment::Balance),
        ("cy", Format::Thin, Repayment::OutOfBand),
    ] {
        shop.format = format;
        let invoice = shop.stripe.subscribe(Checkout::subscription("price_basic").user(user).sent()).id;
        shop.after(|stripe| match repayment {
            Repayment::Refund => stripe.pay_invoice(&invoice),
            _ => stripe.pay_invoice_out_of_band(&invoice),
        })
        .await;
        shop.after(|stripe| stripe.credit_note(&invoice, 600, repayment)).await;
        assert_eq!(shop.system.order(&invoice).await["amount_refunded"], 600, "{user}");
        assert_eq!(shop.holdings(user).await, "100 [basic] []");
        shop.after(|stripe| stripe.credit_note(&invoice, 400, repayment)).await;
        assert_eq!(shop.holdings(user).await, "0 [basic] []");
        assert_eq!(shop.notices(&invoice).await, ["fulfilled", "partially_refunded", "revoked"]);
    }
    shop.assert_nothing_needs_attention().await;
}

#[tokio::test]
async fn one_on_a_one_time_order_outlasts_later_events_and_voiding_it_restores() {
    let shop = Shop::open().await;
    let sale = shop.buy(Checkout::of("price_pack").user("ann").invoiced()).await;
    let invoice = sale.invoice.as_deref().unwrap();
    let note = shop.after(|stripe| stripe.credit_note(invoice, 1000, Repayment::OutOfBand)).await;
    shop.stripe.emit_about("checkout.session.completed", &sale.id);
    shop.catch_up().await;
    assert_eq!(shop.status(&sale.id).await, "revoked");

    shop.after(|stripe| stripe.void_credit_note(&note)).await;
    assert_eq!(shop.system.credit_entries(&sale.id).await, [100, -100, 100]);
}

#[tokio::test]
async fn reconcile_finds_one_whose_event_never_came() {
    let shop = Shop::open().await;
    let pack = shop.buy(Checkout::of("price_pack").user("ann").invoiced()).await;
    let plan = shop.buy(Checkout::subscription("price_basic").user("ann")).await;
    for sale in [pack, plan] {
        shop.stripe.credit_note(&sale.invoice.unwrap(), 1000, Repayment::Balance);
    }
    shop.system.cli(&["reconcile", "--yes"]).await.success();
    shop.system.until_idle().await;
    assert_eq!(shop.holdings("ann").await, "0 [basic] []");
}
