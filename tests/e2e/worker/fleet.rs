//! Workers whose config or key differs from the one that the shop needs.

use oncepaid_devkit::{Receiver, System, assert_mentions, until};
use oncepaid_sim::{Checkout, Delivery, Sim};

use super::{PACK, expect, pack};

const PLAN: &str = "[[product]]\nprice = 'price_plan'\ncredits = 10\nentitlements = ['pro']\n";

async fn restart_with(system: &mut System, config: &str) {
    system.workers.pop().unwrap().terminate().await;
    system.write_config(config);
    system.start_worker(&[]).await;
}

#[tokio::test]
async fn an_empty_config_holds_paid_orders_and_leaves_subscriptions_as_they_are() {
    let mut system = System::start(PLAN).await;
    let subscribed = system.buy(Checkout::subscription("price_plan").user("ann")).await;
    system.until_idle().await;

    restart_with(&mut system, "").await;
    let renewal = system.stripe.renew(subscribed.subscription_id());
    system.deliver(&renewal.events).await;
    let (bought, new) =
        (system.buy(pack("bob")).await, system.buy(Checkout::subscription("price_plan").user("cy")).await);
    for order in [&renewal.id, &bought.id, &new.id] {
        expect(&system, order, "held empty_config").await;
    }
    assert_eq!(system.entitlements("ann").await, ["pro"]);

    restart_with(&mut system, &format!("{PLAN}{PACK}")).await;
    for order in [&renewal.id, &bought.id, &new.id] {
        expect(&system, order, "fulfilled").await;
    }
    assert_eq!((system.balance("ann").await, system.balance("bob").await), (20, 100));
    assert_eq!(system.entitlements("cy").await, ["pro"]);
}

#[tokio::test]
async fn a_refund_waits_while_the_key_is_another_accounts() {
    let mut system = System::start(&format!("{PLAN}{PACK}")).await;
    let sales = [system.buy(pack("ann")).await, system.buy(Checkout::subscription("price_plan").user("ann")).await];
    system.until_idle().await;

    let other_account = Sim::start().unwrap();
    let other_key = other_account.key().replace("sk_", "rk_");
    system.workers.pop().unwrap().terminate().await;
    system.start_worker(&[("STRIPE_API_BASE", &other_account.url()), ("STRIPE_SECRET_KEY", &other_key)]).await;
    for sale in &sales {
        system.deliver(&system.stripe.refund(&sale.id).events).await;
    }
    system.until_idle().await;
    assert_mentions(&system.cli(&["status", "--check"]).await.expect_code(3).stdout, &["STRIPE_SECRET_KEY"]);

    system.workers.pop().unwrap().terminate().await;
    system.start_worker(&[]).await;
    until("both are taken back", async || system.balance("ann").await == 0).await;
}

#[tokio::test]
async fn in_a_rolling_deploy_only_the_newest_config_plans() {
    let (app, old) = (Receiver::start(), format!("unmatched = 'skip'\n{PACK}"));
    let mut system = System::builder().config(&old).workers(2).start().await;
    let new_product = "[[product]]\nprice = 'price_new'\ncredits = 1\n";
    system.write_config(&format!("{old}{new_product}{}", app.hook("app", &["order.fulfilled"])));
    system.start_worker(&[]).await;

    for _ in 0..30 {
        system.stripe.checkout(Checkout::of("price_new").user("ann"));
        system.stripe.checkout(pack("ann"));
    }
    system.stripe.deliver_with(&system.endpoint(), &system.stripe.take_events(), Delivery::unruly(1)).await;
    system.until_idle().await;
    assert_eq!((system.balance("ann").await, app.accepted().len()), (30 * 101, 60));
    let warnings = system.cli(&["status", "--json"]).await.json()["warnings"].to_string();
    assert_eq!(warnings.matches("waits, since a newer worker").count(), 2);
}

#[tokio::test]
async fn after_a_rollback_the_older_worker_serves_what_the_newer_one_held() {
    let mut system = System::start(PACK).await;
    system.write_config(PLAN);
    system.start_worker(&[]).await;
    let sale = system.buy(pack("ann")).await;
    expect(&system, &sale.id, "held unknown_price").await;

    system.workers.pop().unwrap().kill();
    expect(&system, &sale.id, "fulfilled").await;
}
