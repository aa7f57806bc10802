//! Refunds and disputes.

use oncepaid_devkit::{Receiver, System, until};
use oncepaid_sim::{Checkout, Format};

use super::{HOOK, Shop};

const GRANTED: &str = "110 [pro] [active]";
const SUSPENDED: &str = "0 [] [suspended]";
const REVOKED: &str = "0 [] []";

/// 60.00 USD for 110 credits, `pro` and a licence.
fn bundle(user: &str) -> Checkout {
    Checkout::of("price_pack").item("price_lifetime", 1).user(user)
}

#[tokio::test]
async fn partial_refunds_add_up_to_a_revocation_that_a_failed_refund_undoes() {
    let mut shop = Shop::open().await;
    for (format, user) in [(Format::Snapshot, "new"), (Format::OldSnapshot, "old"), (Format::Thin, "thin")] {
        shop.format = format;
        let order = shop.buy(bundle(user)).await.id;
        let keys = shop.active_keys(user).await;

        shop.after(|stripe| stripe.refund_part(&order, 1000)).await;
        shop.after(|stripe| stripe.refund_part(&order, 4999)).await;
        assert_eq!(shop.holdings(user).await, GRANTED);
        assert_eq!(shop.system.order(&order).await["amount_refunded"], 5999);

        let last = shop.after(|stripe| stripe.refund_part(&order, 1)).await;
        assert_eq!(shop.status(&order).await, "revoked");
        assert_eq!(shop.holdings(user).await, REVOKED);

        shop.after(|stripe| stripe.fail_refund(&last)).await;
        assert_eq!(shop.status(&order).await, "fulfilled");
        assert_eq!(shop.holdings(user).await, GRANTED);
        assert_eq!(shop.active_keys(user).await, keys);
        assert_eq!(shop.system.credit_entries(&order).await, [110, -110, 110]);
        let told = ["fulfilled", "partially_refunded", "partially_refunded", "revoked", "restored"];
        assert_eq!(shop.notices(&order).await, told);
    }
    assert!(shop.system.db.try_execute("delete from oncepaid.ledger").await.is_err(), "the ledger only gains rows");
}

#[tokio::test]
async fn each_refund_and_dispute_status_has_its_effect_and_an_unknown_one_holds() {
    let shop = Shop::open().await;
    let refunds = [
        ("pending", "revoked", REVOKED),
        ("requires_action", "revoked", REVOKED),
        ("succeeded", "revoked", REVOKED),
        ("failed", "fulfilled", GRANTED),
        ("canceled", "fulfilled", GRANTED),
        ("teleported", "held", GRANTED),
    ];
    let disputes = [
        ("warning_needs_response", "fulfilled", GRANTED),
        ("warning_under_review", "fulfilled", GRANTED),
        ("warning_closed", "fulfilled", GRANTED),
        ("prevented", "fulfilled", GRANTED),
        ("won", "fulfilled", GRANTED),
        ("needs_response", "suspended", SUSPENDED),
        ("under_review", "suspended", SUSPENDED),
        ("appeal_needs_response", "suspended", SUSPENDED),
        ("appeal_under_review", "suspended", SUSPENDED),
        ("lost", "revoked", REVOKED),
        ("in_arbitration", "held", GRANTED),
    ];
    let cases = [&refunds[..], &disputes].concat();
    let orders: Vec<_> = cases.iter().map(|(status, ..)| shop.stripe.checkout(bundle(status)).id).collect();
    shop.catch_up().await;
    for (position, (order, (status, ..))) in orders.iter().zip(&cases).enumerate() {
        if position < refunds.len() {
            shop.stripe.refund_as(order, None, status);
        } else {
            shop.stripe.dispute(order, status);
        }
    }
    shop.catch_up().await;

    for (order, (status, outcome, holdings)) in orders.iter().zip(cases) {
        assert_eq!(shop.status(order).await, outcome, "{status}");
        assert_eq!(shop.holdings(status).await, holdings, "{status}");
        if outcome == "held" {
            assert!(shop.system.order(order).await["reason"].as_str().unwrap().contains(status));
        }
    }
}

#[tokio::test]
async fn a_dispute_that_is_lost_appealed_and_won_tells_the_hooks_in_order() {
    let receiver = Receiver::start();
    let hook = receiver.hook("app", &["order.fulfilled", "order.suspended", "order.revoked", "order.restored"]);
    let shop = Shop::open_with(System::builder().config(&hook)).await;
    let order = shop.buy(bundle("ann")).await.id;
    let keys = shop.active_keys("ann").await;

    let dispute = shop.after(|stripe| stripe.dispute(&order, "warning_needs_response")).await;
    let steps = [
        ("needs_response", SUSPENDED),
        ("under_review", SUSPENDED),
        ("lost", REVOKED),
        ("unheard_of", REVOKED),
        ("appeal_under_review", SUSPENDED),
        ("won", GRANTED),
    ];
    for (status, holdings) in steps {
        shop.after(|stripe| stripe.set_dispute_status(&dispute, status)).await;
        assert_eq!(shop.holdings("ann").await, holdings, "{status}");
    }

    assert_eq!(shop.active_keys("ann").await, keys);
    assert_eq!(shop.system.credit_entries(&order).await, [110, -110, 110]);
    let told = ["fulfilled", "suspended", "revoked", "suspended", "restored"];
    assert_eq!(shop.notices(&order).await, told);
    let calls = receiver.wait_for_accepted(told.len()).await;
    for ((call, notice), revision) in calls.iter().zip(told).zip(1..) {
        assert_eq!(call.json()["type"], format!("order.{notice}"));
        assert_eq!(call.json()["data"]["revision"], revision);
    }
}

#[tokio::test]
async fn a_refund_takes_back_the_frozen_terms_even_if_they_were_spent() {
    let mut shop = Shop::open().await;
    let order = shop.buy(bundle("ann")).await.id;
    shop.system.db.execute("select oncepaid.spend_credits('ann', 40, 'render')").await;

    shop.system.workers[0].kill();
    shop.system.write_config(&format!("[[product]]\nprice = 'price_pack'\ncredits = 999\n{HOOK}"));
    shop.system.start_worker(&[]).await;
    let refund = shop.after(|stripe| stripe.refund(&order)).await;
    assert_eq!(shop.holdings("ann").await, "-40 [] []");
    assert_eq!(shop.system.db.value("select spent from oncepaid.spend_credits('ann', 1, 'more')").await, false);

    shop.after(|stripe| stripe.fail_refund(&refund)).await;
    assert_eq!(shop.holdings("ann").await, "70 [pro] [active]");
}

#[tokio::test]
async fn a_refund_ends_the_same_whether_it_follows_overtakes_or_races_the_fulfilment() {
    let shop = Shop::open_with(System::builder().workers(2)).await;
    let (system, stripe) = (&shop.system, &shop.stripe);

    let followed = shop.buy(bundle("follows")).await;
    let mut refunds = vec![shop.after(|stripe| stripe.refund(&followed.id)).await];

    let overtaken = stripe.checkout(bundle("overtakes"));
    let refund = stripe.refund(&overtaken.id);
    system.deliver(&refund.events).await;
    system.wait_for_status(&overtaken.id, "revoked").await;
    system.deliver(&overtaken.events).await;
    refunds.push(refund.id);

    // A worker holds an answer that says "paid" while the refund is made, delivered and traced.
    let raced = stripe.checkout(bundle("races"));
    let stale_read = stripe.gate(&raced.id);
    system.deliver(&raced.events).await;
    stale_read.reached().await;
    let refund = stripe.refund(&raced.id);
    system.deliver(&refund.events).await;
    let traced = format!("payment_intent={}", raced.payment_intent.as_deref().unwrap());
    until("the refund is traced", async || stripe.calls(&traced) > 0).await;
    stale_read.open();
    refunds.push(refund.id);
    shop.catch_up().await;

    let cases = [("follows", &followed.id), ("overtakes", &overtaken.id), ("races", &raced.id)];
    for (user, order) in cases {
        assert_eq!(shop.status(order).await, "revoked", "{user}");
        assert_eq!(shop.holdings(user).await, REVOKED, "{user}");
    }
    assert_eq!(shop.notices(&overtaken.id).await, [""; 0]);

    for refund in refunds {
        stripe.fail_refund(&refund);
    }
    shop.catch_up().await;
    for (user, _) in cases {
        assert_eq!(shop.holdings(user).await, GRANTED, "{user}");
    }
    assert_eq!(shop.notices(&overtaken.id).await, ["fulfilled"]);
}

#[tokio::test]
async fn a_reversal_of_a_payment_that_was_never_ours_grants_nothing_and_alerts_nobody() {
    let shop = Shop::open_with(System::builder().config("only_metadata = { app = 'shop' }")).await;
    let stripe = &shop.stripe;
    let last_year = stripe.now() - 365 * 24 * 3600;
    let payments = [
        stripe.direct_payment(Checkout::of("price_other")).id,
        stripe.manual_invoice(Checkout::of("price_other").customer("cus_1")).id,
        stripe.checkout(bundle("ann").metadata("app", "another")).id,
        stripe.checkout(Checkout::subscription("price_pro").user("ann").metadata("app", "another")).id,
        stripe.checkout(bundle("ann").metadata("app", "shop").paid_at(last_year)).id,
        stripe.checkout(Checkout::subscription("price_pro").user("ann").metadata("app", "shop").paid_at(last_year)).id,
    ];
    stripe.take_events();
    for payment in &payments {
        stripe.refund_part(payment, 100);
        stripe.dispute(payment, "won");
    }
    shop.catch_up().await;

    assert_eq!(shop.holdings("ann").await, REVOKED);
    assert_eq!(shop.system.db.count("oncepaid.orders where status <> 'skipped'").await, 0);
    assert_eq!(shop.system.db.count("notices").await, 0);
    shop.assert_nothing_needs_attention().await;
}

#[tokio::test]
async fn a_refund_of_a_subscription_payment_takes_back_only_that_payment() {
    let mut shop = Shop::open().await;
    for (format, account) in [(Format::OldSnapshot, "acct_old"), (Format::Thin, "acct_thin")] {
        (shop.format, shop.stripe) = (format, shop.stripe.account(account));
        let first = shop.buy(Checkout::subscription("price_basic").item("price_lifetime", 1).user(account)).await;
        let renewal = shop.after(|stripe| stripe.renew(first.subscription_id())).await;
        assert_eq!(shop.holdings(account).await, "210 [basic pro] [active]");

        shop.after(|stripe| stripe.refund(&first.id)).await;
        assert_eq!(shop.status(&first.id).await, "revoked");
        assert_eq!(shop.holdings(account).await, "100 [basic] []");

        shop.after(|stripe| stripe.dispute(&renewal, "needs_response")).await;
        assert_eq!(shop.status(&renewal).await, "suspended");
        assert_eq!(shop.holdings(account).await, "0 [] []");
    }
    assert_eq!(shop.system.db.count("oncepaid.orders").await, 4);
}

#[tokio::test]
async fn a_dispute_that_was_resolved_by_repaying_the_buyer_revokes() {
    let shop = Shop::open().await;
    let order = shop.buy(bundle("ann")).await.id;
    shop.after(|stripe| stripe.resolve_dispute(&order)).await;
    assert_eq!(shop.holdings("ann").await, REVOKED);
}

#[tokio::test]
async fn a_partial_capture_is_paid_and_its_refund_is_a_full_one() {
    let shop = Shop::open().await;
    let order = shop.buy(bundle("ann").manual_capture()).await.id;
    shop.after(|stripe| stripe.capture(&order, 4000)).await;
    assert_eq!(shop.holdings("ann").await, GRANTED);
    shop.after(|stripe| stripe.refund(&order)).await;
    assert_eq!(shop.holdings("ann").await, REVOKED);
}

#[tokio::test]
async fn with_prorate_a_partial_refund_takes_back_its_share_of_the_credits() {
    let shop = Shop::open_with(System::builder().config("partial_refunds = 'prorate'")).await;
    let order = shop.buy(bundle("ann")).await.id;
    let half = shop.after(|stripe| stripe.refund_part(&order, 3000)).await;
    assert_eq!(shop.holdings("ann").await, "55 [pro] [active]");
    shop.after(|stripe| stripe.refund(&order)).await;
    shop.after(|stripe| stripe.fail_refund(&half)).await;
    assert_eq!(shop.system.credit_entries(&order).await, [110, -55, -55, 55]);
    shop.assert_nothing_needs_attention().await;
}
