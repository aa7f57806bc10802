//! Three purchases that a plain webhook handler would get wrong.

use std::time::Instant;

use anyhow::{Result, ensure};
use oncepaid_devkit::System;
use oncepaid_sim::{Checkout, Delivery};
use serde_json::json;

pub const CONFIG: &str = "[[product]]\nprice = 'price_pack'\ncredits = 100";

pub async fn show(system: &mut System) -> Result<()> {
    println!("\nStripe is simulated. The shop sells one pack of 100 credits.");
    let orders = [repeated_delivery(system).await, delayed_payment(system).await, killed_worker(system).await];
    system.settle().await;

    println!("\nThe ledger, from oncepaid.credit_entries:");
    let entries = system.db.rows("select user_id, amount, order_id from oncepaid.credit_entries order by id").await;
    for entry in &entries {
        let text = |column: &str| entry[column].as_str().unwrap_or_default();
        println!("   {}  +{}  {}", text("user_id"), entry["amount"], text("order_id"));
    }
    let expected = orders.iter().zip(["u_1", "u_2", "u_3"]);
    let expected = expected.map(|(order, user)| json!({"user_id": user, "amount": 100, "order_id": order}));
    ensure!(expected.eq(entries), "the ledger is wrong: each of the three orders should have one entry of 100");
    println!("Three payments, three grants.");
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
    system.deliver(&system.stripe.settle(&sale.id).events).await;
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

async fn tell_when(system: &System, order: &str, status: &str, user: &str) {
    system.wait_for_status(order, status).await;
    println!("   The order is {status}, and {user} has {} credits.", system.balance(user).await);
}
