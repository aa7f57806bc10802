//! Payments that a plain webhook handler would get wrong.

use std::time::Instant;

use anyhow::{Result, ensure};
use oncepaid_devkit::System;
use oncepaid_sim::{Checkout, Delivery, Item, Price, Proration};
use serde_json::json;

pub const CONFIG: &str = "
    [[product]]
    price = 'price_pack'
    credits = 100

    [[product]]
    price = 'price_basic'
    credits = 100
    entitlements = ['basic']

    [[product]]
    price = 'price_pro'
    credits = 300
    entitlements = ['pro']";

pub async fn show(system: &mut System) -> Result<()> {
    println!("\nStripe is simulated. The shop sells a pack of 100 credits, and two monthly plans:");
    println!("Basic at $10 for 100 credits, and Pro at $30 for 300.");
    let mut owed = vec![
        ("u_1", 100, repeated_delivery(system).await),
        ("u_2", 100, delayed_payment(system).await),
        ("u_3", 100, killed_worker(system).await),
    ];
    let [first, upgrade, renewal] = upgrade_and_renewal(system).await;
    owed.extend([("u_4", 100, first), ("u_4", 100, upgrade), ("u_4", 300, renewal)]);

    println!("\nThe ledger, from oncepaid.credit_entries:");
    let entries = system.db.rows("select user_id, amount, order_id from oncepaid.credit_entries order by id").await;
    for entry in &entries {
        let text = |column: &str| entry[column].as_str().unwrap_or_default();
        println!("   {}  +{}  {}", text("user_id"), entry["amount"], text("order_id"));
    }
    let expected =
        owed.iter().map(|(user, amount, order)| json!({"user_id": user, "amount": amount, "order_id": order}));
    ensure!(expected.eq(entries), "the ledger is wrong: it should have one entry for each of {owed:?}");
    ensure!(system.entitlements("u_4").await == ["pro"], "u_4 should have Pro, and nothing else");
    println!("Six payments, six grants.");
    Ok(())
}

async fn repeated_delivery(system: &System) -> String {
    println!("\n1. Stripe delivers one purchase five times at once.");
    let sale = system.stripe.checkout(Checkout::of("price_pack").user("u_1"));
    let five_at_once = Delivery { copies: 5, concurrency: 5, ..Delivery::default() };
    let report = system.stripe.deliver_with(&system.endpoint(), &sale.events, five_at_once).await;
    println!("   Ingest answered 200 to {} deliveries.", report.acknowledged.len());
    tell_when(system, &sale.id, "fulfilled", "u_1").await;
    sale.id
}

async fn delayed_payment(system: &System) -> String {
    println!("\n2. A buyer checks out with a bank debit, which has not cleared.");
    let sale = system.buy(Checkout::of("price_pack").user("u_2").unpaid()).await;
    tell_when(system, &sale.id, "awaiting_payment", "u_2").await;
    println!("   The money arrives.");
    system.deliver(&system.stripe.clear_debit(&sale.id).events).await;
    tell_when(system, &sale.id, "fulfilled", "u_2").await;
    sale.id
}

async fn killed_worker(system: &mut System) -> String {
    println!("\n3. A worker is killed in the middle of an order.");
    // With the second worker away, it is certain which one takes the order.
    system.workers[1].terminate().await;
    let sale = system.stripe.checkout(Checkout::of("price_pack").user("u_3"));
    let gate = system.stripe.gate(&sale.id);
    system.deliver(&sale.events).await;
    gate.reached().await;
    system.workers[0].kill();
    let killed_at = Instant::now();
    println!("   It had claimed the order and was reading it from Stripe. Its lease now has to run out...");
    system.workers[1].restart().await;
    tell_when(system, &sale.id, "fulfilled", "u_3").await;
    println!("   The other worker finished it {} s after the kill.", killed_at.elapsed().as_secs());
    system.workers[0].restart().await;
    sale.id
}

async fn upgrade_and_renewal(system: &System) -> [String; 3] {
    let stripe = &system.stripe;
    stripe.price(Price::monthly("price_basic", 1000));
    stripe.price(Price::monthly("price_pro", 3000));
    let tell = async |order: &str| {
        tell_when(system, order, "fulfilled", "u_4").await;
        system.until_idle().await;
        println!("   Their access: {}.", system.entitlements("u_4").await.join(", "));
    };

    println!("\n4. A buyer subscribes to Basic.");
    let sale = system.buy(Checkout::subscription("price_basic").user("u_4")).await;
    tell(&sale.id).await;

    println!("\n5. Halfway through the month they upgrade to Pro, and pay $10 for the difference.");
    stripe.pass_time(sale.subscription_id(), 0.5);
    let upgrade = stripe.change_items(sale.subscription_id(), &[Item::new("price_pro", 1)], Proration::Now);
    system.deliver(&upgrade.events).await;
    tell(&upgrade.id).await;

    println!("\n6. The subscription renews, and its events arrive shuffled and repeated.");
    let renewal = stripe.renew(sale.subscription_id());
    stripe.deliver_with(&system.endpoint(), &renewal.events, Delivery::unruly(1)).await;
    tell(&renewal.id).await;
    [sale.id, upgrade.id, renewal.id]
}

async fn tell_when(system: &System, order: &str, status: &str, user: &str) {
    system.wait_for_status(order, status).await;
    println!("   The order is {status}, and {user} has {} credits.", system.balance(user).await);
}
