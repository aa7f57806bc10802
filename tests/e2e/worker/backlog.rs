//! A backlog under Stripe's rate limit is read from the list, and singly whenever that does not pay.

use std::time::Duration;

use oncepaid_devkit::{System, until};
use oncepaid_sim::{Checkout, Delivery, Fault, Sale};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::{PACK, expect, pack};

const LISTS: &str = "expand[]=data.line_items";
const RETRIEVES: &str = "expand[]=line_items";

async fn shop(stripe_rps: &str) -> System {
    System::builder().config(PACK).env("ONCEPAID_STRIPE_RPS", stripe_rps).workers(0).start().await
}

/// Sessions created in no order over ten minutes.
fn sell(system: &System, count: usize, checkout: impl Fn(usize) -> Checkout) -> Vec<Sale> {
    let (mut random, now) = (StdRng::seed_from_u64(count as u64), system.stripe.now());
    (0..count).map(|n| system.stripe.checkout(checkout(n).created(now - random.random_range(0..600)))).collect()
}

async fn deliver(system: &System, sales: &[Sale]) {
    let events: Vec<_> = sales.iter().flat_map(|sale| sale.events.clone()).collect();
    let delivery = Delivery { concurrency: 16, ..Delivery::default() };
    assert!(system.stripe.deliver_with(&system.endpoint(), &events, delivery).await.failed.is_empty());
}

async fn assert_each_granted_once(system: &System, orders: u64) {
    system.until_idle().await;
    assert_eq!(system.db.count("oncepaid.credit_balances where user_id like 'buyer%' and balance = 100").await, orders);
}

fn buyer(number: usize) -> Checkout {
    pack(&format!("buyer{number}"))
}

#[tokio::test]
async fn a_backlog_is_listed_and_what_a_list_cannot_settle_is_retrieved() {
    let mut system = shop("20").await;
    let mut sales = sell(&system, 700, buyer);
    sell(&system, 1000, |_| pack("gone").open());
    let long = sell(&system, 1, |_| (1..25).fold(pack("long"), |checkout, _| checkout.item("price_pack", 1)));
    let refunded = sell(&system, 2, |_| pack("refunded"));
    let unpaid = sell(&system, 3, |_| pack("unpaid").unpaid());
    refunded.iter().for_each(|sale| drop(system.stripe.refund(&sale.id)));
    sales.extend([&long[..], &refunded, &unpaid].concat());
    deliver(&system, &sales).await;

    system.workers = vec![system.spawn_worker(&[]), system.spawn_worker(&[])];
    assert_each_granted_once(&system, 700).await;
    assert_eq!(system.balance("long").await, 2500);
    expect(&system, &refunded[0].id, "revoked refunded").await;
    expect(&system, &unpaid[0].id, "awaiting_payment").await;
    assert_eq!((system.balance("refunded").await, system.balance("unpaid").await), (0, 0));
    assert!(system.stripe.calls(RETRIEVES) < 175, "most sessions come from the list");
}

#[tokio::test]
async fn events_that_keep_arriving_out_of_order_among_abandoned_checkouts_are_all_fulfilled() {
    let mut system = shop("100").await;
    let sales = sell(&system, 900, buyer);
    sell(&system, 1500, |_| pack("gone").open());
    deliver(&system, &sales[..400]).await;
    system.workers = vec![system.spawn_worker(&[]), system.spawn_worker(&[])];
    deliver(&system, &sales[400..]).await;
    assert_each_granted_once(&system, 900).await;
    assert!(system.stripe.calls(LISTS) > 0);
    assert!(system.stripe.requests().len() < 900, "listing saved calls");
}

#[tokio::test]
async fn a_refused_throttled_or_slow_list_gives_way_to_single_reads() {
    let attempt = async |fault: Fault| {
        let mut system = shop("100").await;
        deliver(&system, &sell(&system, 300, buyer)).await;
        system.stripe.inject(fault.on(LISTS));
        system.start_worker(&[]).await;
        assert_each_granted_once(&system, 300).await;
        assert!((1..=12).contains(&system.stripe.calls(LISTS)), "the list is tried, and then left alone");
        assert_eq!(system.db.count("oncepaid.attempts where outcome <> 'done'").await, 0);
    };
    let slow = Fault::Slow(Duration::from_secs(7));
    tokio::join!(attempt(Fault::RefuseListExpansion), attempt(Fault::Status(429)), attempt(slow));
}

#[tokio::test]
async fn a_window_of_other_peoples_sessions_is_left() {
    let mut system = shop("60").await;
    sell(&system, 3000, |_| pack("another_app"));
    deliver(&system, &sell(&system, 100, buyer)).await;
    system.start_worker(&[]).await;
    assert_each_granted_once(&system, 100).await;
    assert_eq!(system.stripe.calls(LISTS), 1);
    assert_eq!(system.balance("another_app").await, 0);
}

#[tokio::test]
async fn a_window_skips_a_stretch_in_which_nothing_waits() {
    let mut system = shop("20").await;
    let now = system.stripe.now();
    let sell_from = |ago: i64, count: i64, checkout: &dyn Fn(i64) -> Checkout| -> Vec<Sale> {
        (0..count).map(|n| system.stripe.checkout(checkout(n).created(now - ago + n / 5))).collect()
    };
    let mut sales = sell_from(500, 45, &|n| buyer(n as usize));
    sell_from(400, 600, &|_| pack("another_app"));
    sales.extend(sell_from(100, 5, &|n| buyer(45 + n as usize)));
    deliver(&system, &sales).await;
    system.start_worker(&[]).await;
    assert_each_granted_once(&system, 50).await;
    assert_eq!(system.stripe.calls(LISTS), 2);
    assert!(system.stripe.calls(RETRIEVES) < 20);
}

#[tokio::test]
async fn a_buyer_takes_their_session_from_a_window_that_is_waiting_for_its_page() {
    let mut system = shop("20").await;
    let sales = sell(&system, 150, buyer);
    deliver(&system, &sales).await;
    let page = system.stripe.gate(LISTS);
    system.start_worker(&[]).await;
    page.reached().await;

    let (status, order) = system.post(&format!("/v1/checkout-sessions/{}/fulfill", sales[149].id), &().into()).await;
    assert_eq!((status, order["status"].as_str()), (200, Some("fulfilled")));
    page.open();
    assert_each_granted_once(&system, 150).await;
}

#[tokio::test]
async fn orders_are_claimed_and_settled_without_reading_the_rows_of_others() {
    const OTHERS: u64 = 40_000;
    let mut system = shop("100").await;
    let others = format!(
        "insert into oncepaid.jobs (lane, kind, subject, source, run_at)
         select 'backfill', 'session', 'cs_' || n, 'follow_up', now() + interval '1 day' from generate_series(1, {OTHERS}) n;
         insert into oncepaid.order_records (id, status) select 'cs_' || n, 'expired' from generate_series(1, {OTHERS}) n;
         insert into oncepaid.users select 'other' || n from generate_series(1, {OTHERS}) n"
    );
    system.db.execute(&others).await;
    deliver(&system, &sell(&system, 300, buyer)).await;
    system.start_worker(&[]).await;
    until("the backlog is granted", async || system.db.count("oncepaid.credit_entries").await == 300).await;
    system.buy(buyer(300)).await;
    until("a lone order is granted", async || system.db.count("oncepaid.credit_entries").await == 301).await;

    // A session reports its counts as it ends.
    system.workers[0].terminate().await;
    let sessions = "pg_stat_activity where datname = current_database() and application_name = 'oncepaid-worker'";
    until("its sessions have ended", async || system.db.count(sessions).await == 0).await;
    // The pipeline has sequential scans turned off, so a bad plan of its own walks a whole index.
    let read_whole = format!("select indexrelname from pg_stat_user_indexes where idx_tup_read >= {OTHERS}");
    assert_eq!(system.db.column(&read_whole).await, [""; 0]);
}

#[tokio::test]
async fn an_order_that_panics_harms_no_other_in_its_batch() {
    let mut system = shop("20").await;
    let sales = sell(&system, 60, buyer);
    deliver(&system, &sales).await;
    system.start_worker(&[("ONCEPAID_PANIC_ON", &sales[59].id)]).await;
    assert_eq!(system.wait_for_job("reason_code = 'panic'").await["subject"], sales[59].id);
    until("the others are granted", async || system.db.count("oncepaid.credit_entries").await == 59).await;
    assert!(system.workers[0].is_running());
    assert_eq!(system.balance("buyer59").await, 0);

    system.workers.clear();
    system.start_worker(&[]).await;
    expect(&system, &sales[59].id, "fulfilled").await;
    assert_each_granted_once(&system, 60).await;
}

#[tokio::test]
async fn a_subscriber_is_served_and_a_refund_is_seen_while_stripe_has_no_list_to_spare() {
    let system = System::start("[[product]]\nprice = 'price_plan'\ncredits = 100").await;
    system.stripe.inject(Fault::Status(429).on("GET /v1/invoice_payments"));
    let sale = system.buy(Checkout::subscription("price_plan").user("ann")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    system.deliver(&system.stripe.refund(&sale.id).events).await;
    system.wait_for_status(&sale.id, "revoked").await;
}
