//! Payments that a plain webhook handler would get wrong.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use oncepaid_dev::{Act, Choice, Purchase, Report, Request, Shop, Target};
use oncepaid_devkit::System;
use oncepaid_sim::Checkout;
use serde_json::json;

pub const CONFIG: &str = "
[[product]]
name = 'basic'
price = 'price_basic'
credits = 100
entitlements = ['basic']

[[product]]
name = 'pack'
price = 'price_pack'
credits = 100

[[product]]
name = 'pro'
price = 'price_pro'
credits = 300
entitlements = ['pro']";

pub async fn show(system: &mut System, shop: &Shop) -> Result<()> {
    println!("\nStripe is simulated. The shop sells a pack of 100 credits, and two monthly plans:");
    println!("Basic at $10 for 100 credits, and Pro at $30 for 300.");
    let mut owed = vec![
        ("u_1", 100, repeated_delivery(shop).await?),
        ("u_2", 100, delayed_payment(system).await),
        ("u_3", 100, killed_worker(system).await),
    ];
    let [first, upgrade, renewal] = upgrade_and_renewal(shop).await?;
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

fn choice(user: &str, product: &str) -> Choice {
    Choice { user: user.into(), product: product.into(), quantity: None, interval: None }
}

fn purchase(user: &str, product: &str) -> Purchase {
    Purchase { choice: choice(user, product), metadata: Vec::new() }
}

/// Gives the order.
async fn perform(shop: &Shop, request: Request) -> Result<String> {
    let Report { id, status, deliveries, user, .. } = shop.perform(request).await?;
    let access = String::from_iter(user.entitlements.iter().map(|name| format!(" and {name}")));
    let status = status.context("it made no order")?;
    println!(
        "   Webhooks answered: {deliveries}. The order is {status}, and {} has {} credits{access}.",
        user.id, user.credits
    );
    Ok(id)
}

async fn repeated_delivery(shop: &Shop) -> Result<String> {
    println!("\n1. Stripe delivers one purchase five times at once.");
    perform(shop, Request { repeat: 5, ..Act::Buy(purchase("u_1", "pack")).into() }).await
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

async fn upgrade_and_renewal(shop: &Shop) -> Result<[String; 3]> {
    println!("\n4. A buyer subscribes to Basic.");
    let first = perform(shop, Act::Subscribe { purchase: purchase("u_4", "basic"), trial: false }.into()).await?;

    println!("\n5. Halfway through the month they upgrade to Pro, and pay $10 for the difference.");
    let upgrade = perform(shop, Act::Change { choice: choice("u_4", "pro"), after: 50 }.into()).await?;

    println!("\n6. The subscription renews, and its events arrive shuffled and repeated.");
    let act = Act::Renew(Target { user: "u_4".into(), product: None });
    Ok([first, upgrade, perform(shop, Request { act, repeat: 3, shuffle: true }).await?])
}

async fn tell_when(system: &System, order: &str, status: &str, user: &str) {
    system.wait_for_status(order, status).await;
    println!("   The order is {status}, and {user} has {} credits.", system.balance(user).await);
}
