//! `audit`.

use oncepaid_devkit::System;
use oncepaid_sim::Checkout;

use super::{CATALOG, json, pack, problems, sell};

#[tokio::test]
async fn it_passes_a_busy_shop_and_finds_each_kind_of_damage() {
    let expiring = "[[product]]\nprice = 'price_metered'\ncredits = 50\nrollover = false";
    let mut system = System::builder().config(CATALOG).config(expiring).start().await;
    sell(&system, pack("ann").item("price_pro", 2), "fulfilled").await;
    sell(&system, pack("ann").unpaid(), "awaiting_payment").await;
    sell(&system, Checkout::of("price_new"), "held").await;
    let refunded = sell(&system, pack("bob").item("price_pro", 1), "fulfilled").await;
    let member =
        sell(&system, Checkout::subscription("price_metered").item("price_monthly", 1).user("cy"), "fulfilled").await;
    system.db.execute("select oncepaid.spend_credits('cy', 20, 'k'), oncepaid.spend_credits('bob', 30, 'k')").await;
    system.deliver(&system.stripe.renew(member.subscription_id()).events).await;
    system.until_idle().await;
    assert_eq!(system.db.count("oncepaid.credit_entries where kind = 'expire'").await, 1);
    json(&system, 0, &["audit"]).await;
    for sale in [&refunded, &member] {
        system.deliver(&system.stripe.refund(sale.charge.as_ref().unwrap()).events).await;
        system.wait_for_status(&sale.id, "revoked").await;
    }
    system.until_idle().await;
    json(&system, 0, &["audit"]).await;

    system.workers.clear();
    let mut expected = Vec::new();
    for (check, damage) in [
        (
            "one_grant",
            "drop index oncepaid.orders_by_payment_intent; update oncepaid.order_records set payment_intent_id = 'pi_same'",
        ),
        (
            "order_credits",
            "update oncepaid.order_records set terms = terms || '{\"credits\": 1}' where user_id = 'ann'",
        ),
        ("balances", "update oncepaid.users set balance = balance + 1 where id = 'bob'"),
        ("lots", "update oncepaid.lots set remaining = remaining + 1 where user_id = 'ann'"),
        ("entitlements", "delete from oncepaid.access_grants where user_id = 'cy'"),
        ("licenses", "update oncepaid.license_keys set status = 'active'"),
        ("unending", "update oncepaid.subscription_records set review_at = null"),
        ("stranded", "update oncepaid.jobs set subject = 'cs_other'"),
        ("stuck", "update oncepaid.jobs set lane = 'payments', run_at = now() - interval '1 hour'"),
    ] {
        system.db.execute(damage).await;
        expected.push(check);
        assert_eq!(problems(&json(&system, 3, &["audit"]).await), expected);
    }
}
