//! One-off invoices and bare PaymentIntents.

use oncepaid_devkit::{System, assert_mentions};
use oncepaid_sim::{Checkout, Delivery, Repayment};
use serde_json::json;

use super::Shop;

const TOP_UPS: &str = "payment_intents = true\n[[product]]\nmetadata = { kind = 'top_up' }\ncredits = 7";

fn top_up(user: &str) -> Checkout {
    Checkout::of("price_any").user(user).metadata("kind", "top_up")
}

#[tokio::test]
async fn only_what_matches_the_catalog_is_an_order_and_it_follows_its_money() {
    let shop = Shop::open(TOP_UPS).await;
    let invoice = shop.stripe.manual_invoice(Checkout::of("price_pack").item("price_fee", 1).user("ann")).id;
    let intent = shop.stripe.direct_payment(top_up("bob")).id;
    let consulting = shop.stripe.manual_invoice(Checkout::of("price_fee").user("ann")).id;
    shop.stripe.refund(&shop.stripe.direct_payment(Checkout::of("price_pack").user("bob")).id);
    shop.sync().await;
    assert_eq!(shop.db.column("select id from oncepaid.orders order by 1").await, [invoice.as_str(), &intent]);
    assert_eq!((shop.balance("ann").await, shop.balance("bob").await), (100, 7));
    assert_mentions(&shop.cli(&["show", &consulting]).await.stdout, &["only if a line matches"]);
    assert_mentions(&shop.cli(&["show", &intent]).await.stdout, &["fulfilled", "+7 for bob"]);

    shop.stripe.credit_note(&invoice, 2000, Repayment::OutOfBand);
    let dispute = shop.stripe.dispute(&intent, "needs_response").id;
    shop.sync().await;
    assert_eq!((shop.balance("ann").await, shop.balance("bob").await), (0, 0));
    shop.stripe.set_dispute_status(&dispute, "won");
    shop.sync().await;
    shop.operate(&["replay", &intent, &invoice]).await;
    assert_eq!((shop.balance("ann").await, shop.balance("bob").await), (0, 7));
}

#[tokio::test]
async fn a_session_its_invoice_and_its_intent_are_one_order_among_three_workers() {
    let shop = Shop::open_with(System::builder().config(TOP_UPS).workers(3)).await;
    let tagged =
        |checkout: Checkout| checkout.user("ann").payment_metadata("kind", "top_up").payment_metadata("user_id", "ann");
    for _ in 0..15 {
        shop.stripe.checkout(tagged(Checkout::of("price_pack").invoiced()));
        shop.stripe.checkout(Checkout::of("price_pack").user("ann").invoiced().free());
        shop.stripe.checkout(tagged(Checkout::subscription("price_pro")));
    }
    shop.stripe.deliver_with(&shop.endpoint(), &shop.stripe.take_events(), Delivery::unruly(1)).await;
    shop.audit().await;
    let sessions = shop.db.count("oncepaid.orders where id like 'cs%' and status = 'fulfilled'").await;
    assert_eq!((sessions, shop.db.count("oncepaid.orders").await, shop.balance("ann").await), (45, 45, 15 * 500));
}

#[tokio::test]
async fn an_intent_that_was_served_before_stripe_named_its_session_stays_the_one_order() {
    let shop = Shop::open(TOP_UPS).await;
    let intent = shop.stripe.direct_payment(top_up("ann")).id;
    let sale = shop.stripe.checkout(Checkout::of("price_pack").user("ann"));
    shop.deliver(&shop.stripe.take_events()[..1]).await;
    shop.wait_for_status(&intent, "fulfilled").await;
    shop.stripe.patch(&sale.id, json!({"payment_intent": intent}));
    shop.deliver(&sale.events).await;
    shop.audit().await;
    assert_eq!((shop.db.count("oncepaid.orders").await, shop.balance("ann").await), (1, 7));
}

#[tokio::test]
async fn reconcile_finds_both_but_serves_nothing_from_before_the_upgrade() {
    let shop = Shop::open_with(System::builder().config(TOP_UPS).cutover("2020-01-01")).await;
    shop.db.execute("update oncepaid.installation set one_offs_since = now() - interval '1 hour'").await;
    for (user, paid_at) in [("early", shop.stripe.now() - 7200), ("ann", shop.stripe.now())] {
        shop.stripe.manual_invoice(Checkout::of("price_pack").user(user).paid_at(paid_at));
        shop.stripe.direct_payment(top_up(user).paid_at(paid_at));
    }
    shop.stripe.inject(oncepaid_sim::Fault::Status(403).on("/v1/events"));
    shop.cli(&["reconcile", "--yes"]).await;
    shop.audit().await;
    assert_eq!((shop.balance("ann").await, shop.balance("early").await), (107, 0));
    assert_eq!(shop.db.count("oncepaid.orders where reason_code = 'before_cutover'").await, 2);
}
