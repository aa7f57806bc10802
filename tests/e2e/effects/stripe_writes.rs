//! Refunds of rejected orders, and customer credit: each happens once.

use std::collections::BTreeSet;
use std::time::Duration;

use oncepaid_devkit::{System, assert_mentions, until};
use oncepaid_sim::{Checkout, Delivery, Fault, Sale, Sim};
use serde_json::Value;

use super::blocks;

const MANUAL: &str = include_str!("../../../docs/hooks.md");
const GIFT: &str = "[[product]]\nprice = 'price_gift'\ncustomer_credit = 500";

/// The manual's ticket shop, which also sells credit.
async fn ticket_shop(seats: u32, workers: usize) -> System {
    let shop = System::builder().config(blocks(MANUAL, "toml")[0]).config(GIFT).sql(blocks(MANUAL, "sql")[0]);
    shop.sql(&format!("update private.stock set seats_left = {seats}")).workers(workers).start().await
}

fn refunds(stripe: &Sim, sale: &Sale) -> Vec<Value> {
    stripe.list(&format!("/v1/refunds?charge={}", sale.charge.as_ref().unwrap()))
}

/// The changes of the customer's balance, oldest first.
fn balance_changes(stripe: &Sim, customer: &str) -> Vec<i64> {
    let changes = stripe.list(&format!("/v1/customers/{customer}/balance_transactions"));
    changes.iter().rev().map(|change| change["amount"].as_i64().unwrap()).collect()
}

async fn until_delivered(system: &System, count: u64) {
    let delivered = async || system.db.count("oncepaid.effects where state = 'delivered'").await == count;
    until(&format!("{count} writes are done"), delivered).await;
}

#[tokio::test]
async fn of_200_buyers_racing_for_50_tickets_150_are_refunded_once_each() {
    let system = ticket_shop(50, 3).await;
    let stripe = &system.stripe;
    let sales: Vec<_> = (0..200).map(|_| stripe.checkout(Checkout::of("price_ticket"))).collect();
    stripe.inject(Fault::Truncate.on("POST /v1/refunds").times(10));
    stripe.deliver_with(&system.endpoint(), &stripe.take_events(), Delivery::unruly(3)).await;
    until_delivered(&system, 150).await;

    // Stripe tells of the refunds, seats come free, and an operator replays: the rejections stand.
    assert_eq!(system.db.value("select seats_left from private.stock").await, 0);
    system.db.execute("update private.stock set seats_left = 10").await;
    system.deliver(&stripe.take_events()[..20]).await;
    let rejected = system.db.value("select id from oncepaid.orders where status = 'rejected'").await;
    system.cli(&["replay", rejected.as_str().unwrap(), "--yes"]).await.success();
    system.until_idle().await;

    assert_eq!(system.db.count("oncepaid.orders where status = 'fulfilled'").await, 50);
    assert_eq!(system.db.count("oncepaid.orders where status = 'rejected'").await, 150);
    assert_eq!(system.db.count("oncepaid.licenses").await, 50);
    for sale in &sales {
        let expected = usize::from(system.order(&sale.id).await["status"] == "rejected");
        assert_eq!(refunds(stripe, sale).len(), expected, "{}", sale.id);
    }
    assert_eq!(stripe.calls("POST /v1/refunds"), 150);
}

#[tokio::test]
async fn a_lost_reply_a_replayed_500_and_an_expired_key_repeat_no_write() {
    let system = ticket_shop(0, 1).await;
    let stripe = &system.stripe;
    let faults = [Fault::Truncate, Fault::Stored500AfterWrite, Fault::Stored500BeforeWrite, Fault::Status(503)];
    let sell = |fault: Fault, customer: &str| {
        let ticket = stripe.checkout(Checkout::of("price_ticket"));
        stripe.checkout(Checkout::of("price_gift").customer(customer));
        stripe.inject(fault.on(&format!("POST /v1/refunds?charge={}", ticket.charge.as_ref().unwrap())).times(1));
        stripe.inject(fault.on(&format!("POST /v1/customers/{customer}/")).times(1));
        (ticket, customer.to_owned())
    };
    let mut sold: Vec<_> = faults.iter().enumerate().map(|(n, &fault)| sell(fault, &format!("cus_{n}"))).collect();
    system.deliver(&stripe.take_events()).await;
    until_delivered(&system, 8).await;
    let keys = |text: &str| {
        let requests = stripe.requests().into_iter().filter(|request| request.line.starts_with(text));
        requests.map(|request| request.idempotency_key.unwrap()).collect::<BTreeSet<_>>()
    };
    assert_eq!(keys("POST /v1/customers/cus_2/").len(), 2, "a stored failure needs a new key");
    assert_eq!(keys("POST /v1/customers/cus_3/").len(), 1, "a passing failure keeps its key");

    // The replies are lost only after Stripe has forgotten the keys.
    let gates = [stripe.gate("POST /v1/refunds"), stripe.gate("POST /v1/customers")];
    sold.push(sell(Fault::Truncate, "cus_late"));
    system.deliver(&stripe.take_events()).await;
    for gate in &gates {
        gate.reached().await;
    }
    stripe.advance(Duration::from_hours(25));
    drop(gates);
    until_delivered(&system, 10).await;

    for (ticket, customer) in &sold {
        assert_eq!((refunds(stripe, ticket).len(), balance_changes(stripe, customer)), (1, vec![-500]), "{customer}");
    }
}

#[tokio::test]
async fn customer_credit_follows_its_order_on_the_orders_account() {
    let system = System::start(GIFT).await;
    let stripe = system.stripe.account("acct_shop");
    let sale = stripe.checkout(Checkout::of("price_gift").quantity(2).customer("cus_ann"));
    let expect = async |changes: &[i64]| {
        system.deliver(&stripe.take_events()).await;
        until_delivered(&system, changes.len() as u64).await;
        assert_eq!(balance_changes(&stripe, "cus_ann"), changes);
    };
    expect(&[-1000]).await;
    let dispute = stripe.dispute(&sale.id, "needs_response").id;
    expect(&[-1000, 1000]).await;
    stripe.set_dispute_status(&dispute, "won");
    expect(&[-1000, 1000, -1000]).await;
    stripe.refund(&sale.id);
    expect(&[-1000, 1000, -1000, 1000]).await;
}

#[tokio::test]
async fn a_write_that_needs_a_person_is_held_and_one_already_made_is_done() {
    let system = ticket_shop(0, 1).await;
    let stripe = &system.stripe;
    stripe.inject(Fault::Status(403).on("POST /v1/refunds").times(1));
    stripe.inject(Fault::Status(400).on("POST /v1/customers").times(1));
    let ticket = system.buy(Checkout::of("price_ticket")).await;
    let gift = system.buy(Checkout::of("price_gift").customer("cus_ann")).await;
    system.buy(Checkout::of("price_gift")).await;
    let held = async |code: &str| system.wait_for_job(&format!("run_at is null and reason_code = '{code}'")).await;
    assert_mentions(held("no_customer").await["reason"].as_str().unwrap(), &["customer_creation"]);

    // The seller refunds the ticket by hand, and gives up on the credit.
    let refund_job = held("stripe_write_refused").await["id"].to_string();
    stripe.refund(&ticket.id);
    let credit_job = held("stripe_rejected").await["id"].to_string();
    system.cli(&["dismiss", &credit_job, "--note", "not wanted", "--yes"]).await.success();
    system.deliver(&stripe.refund(&gift.id).events).await;
    system.cli(&["replay", &refund_job, "--yes"]).await.success();

    until_delivered(&system, 2).await;
    assert_eq!(refunds(stripe, &ticket).len(), 1);
    assert!(balance_changes(stripe, "cus_ann").is_empty(), "a credit that was never given is not taken back");
}
