//! The loads that any implementation of the main job can be timed under.

use std::ops::Range;
use std::time::{Duration, Instant};

use oncepaid_devkit::{System, send};
use oncepaid_sim::{Checkout, Delivery, Event, Format, Limits};
use reqwest::Method;
use serde_json::json;

use super::measure::{Figures, Timings, time};

const CONNECTIONS: usize = 64;
const LONGEST_DRAIN: Duration = Duration::from_mins(20);

pub fn pack(user: &str) -> Checkout {
    Checkout::of("price_pack").user(user)
}

/// A real delivery's body, and the IDs in it that make it another event about another session.
pub struct Template {
    body: String,
    event_id: String,
    session_id: String,
}

impl Template {
    pub fn new(system: &System, checkout: Checkout) -> Self {
        let sale = system.stripe.checkout(checkout);
        let body = String::from_utf8(system.stripe.payload(sale.event(), Format::Snapshot)).expect("JSON");
        Self { body, event_id: sale.event().id.clone(), session_id: sale.id }
    }

    pub fn body(&self, suffix: &str) -> String {
        let renamed = self.body.replacen(&self.event_id, &format!("evt_{suffix}"), 1);
        renamed.replacen(&self.session_id, &format!("cs_test_{suffix}"), 1)
    }

    pub fn fresh_body(&self) -> String {
        self.body(&format!("{:032x}", rand::random::<u128>()))
    }
}

/// Delivers bodies over 64 connections for `length`. Every answer must be a 200.
pub async fn flood(system: &System, length: Duration, body: impl Fn() -> String) -> Timings {
    let endpoint = system.endpoint();
    Timings::of(CONNECTIONS, usize::MAX, length, async |_| {
        let body = body();
        time(async { assert_eq!(endpoint.post(body.as_bytes()).await, Some(200)) }).await
    })
    .await
}

/// Durable 2xx answers a second.
pub async fn ack(system: &mut System) -> Figures {
    let before = system.db.count("oncepaid.events").await as usize;
    let template = Template::new(system, pack("buyer"));
    let warm_up = flood(system, Duration::from_secs(1), || template.fresh_body()).await;
    let answers = flood(system, Duration::from_secs(5), || template.fresh_body()).await;
    let stored = system.db.count("oncepaid.events").await as usize - before;
    assert_eq!(stored, warm_up.count() + answers.count(), "a 2xx was not stored");
    vec![("answers/s", answers.per_second()), ("p99 ms", answers.millis(99)), ("MiB", system.ingests[0].peak_mib())]
}

pub async fn deliver_all(system: &System, events: &[Event]) {
    let delivery = Delivery { concurrency: CONNECTIONS, ..Delivery::default() };
    assert_eq!(system.stripe.deliver_with(&system.endpoint(), events, delivery).await.acknowledged.len(), events.len());
}

pub async fn until_granted(system: &System, user: &str) {
    until_balance_leaves(system, user, 0).await;
}

pub async fn until_balance_leaves(system: &System, user: &str, before: i64) {
    while system.balance(user).await == before {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

/// Durable spends a second, over 64 connections and among so many `users`.
pub async fn spend(system: &mut System, users: usize) -> Figures {
    const STOCK: usize = 1_000_000_000;
    let stock = format!("oncepaid.adjust_credits('user_' || n, {STOCK}, 'stock', 'benchmark')");
    system.db.execute(&format!("select count({stock}) from generate_series(1, {users}) n")).await;
    let spend = async |_| {
        let request =
            system.api(Method::POST, &format!("/v1/users/user_{}/credits/spend", rand::random_range(1..=users)));
        let request = request.header("Idempotency-Key", rand::random::<u64>()).json(&json!({"amount": 1}));
        time(async { assert_eq!(send(request).await.0, 200) }).await
    };
    let warm_up = Timings::of(CONNECTIONS, usize::MAX, Duration::from_secs(1), spend).await;
    let spends = Timings::of(CONNECTIONS, usize::MAX, Duration::from_secs(5), spend).await;
    let left = system.db.value("select sum(balance) from oncepaid.credit_balances").await;
    assert_eq!(left, users * STOCK - warm_up.count() - spends.count(), "a spend was lost or doubled");
    vec![("spends/s", spends.per_second()), ("p99 ms", spends.millis(99)), ("MiB", system.ingests[0].peak_mib())]
}

/// Orders a second, from starting two workers to the last grant of a backlog.
/// The sessions were created at random `seconds_ago`, so their events arrive out of order.
pub async fn drain(
    system: &mut System,
    orders: usize,
    seconds_ago: Range<i64>,
    checkout: impl Fn(&str) -> Checkout,
) -> Figures {
    let (run, now) = (rand::random::<u32>(), system.stripe.now());
    let user = |number: usize| format!("buyer_{run}_{number}");
    system.stripe.take_events();
    for number in 0..orders {
        system.stripe.checkout(checkout(&user(number)).created(now - rand::random_range(seconds_ago.clone())));
    }
    deliver_all(system, &system.stripe.take_events()).await;
    system.stripe.take_requests();

    // Counted from the ledger's newest rows, so that watching costs the same however long the history is.
    let mut seen = system.db.value("select coalesce(max(id), 0) from oncepaid.credit_entries").await;
    let first = seen.clone();
    let began = Instant::now();
    let mut workers = [system.spawn_worker(&[]), system.spawn_worker(&[])];
    let target = first.as_u64().expect("an ID") + orders as u64;
    while seen.as_u64() < Some(target)
        || system.db.count(&format!("oncepaid.credit_entries where id > {first}")).await < orders as u64
    {
        assert!(began.elapsed() < LONGEST_DRAIN, "the backlog did not drain");
        tokio::time::sleep(Duration::from_millis(20)).await;
        seen = system.db.value("select max(id) from oncepaid.credit_entries").await;
    }
    let rate = orders as f64 / began.elapsed().as_secs_f64();
    let granted = format!("(select distinct user_id from oncepaid.credit_entries where id > {first}) users");
    assert_eq!(system.db.count(&granted).await, orders as u64, "an order was lost or doubled");
    let calls = system.stripe.take_requests().len() as f64 / orders as f64;
    let memory = workers[0].peak_mib();
    // Killed, they would leave claims for the next load to wait out.
    for worker in &mut workers {
        worker.terminate().await;
    }
    vec![("orders/s", rate), ("Stripe calls an order", calls), ("MiB a worker", memory)]
}

/// A backlog under Stripe's rate limit, with the default budget.
pub async fn sale(system: &mut System, orders: usize, limits: Limits) -> Figures {
    system.stripe.limit(limits);
    system.set_env("ONCEPAID_STRIPE_RPS", "");
    drain(system, orders, 0..600, pack).await
}

/// From sending the webhook to a visible grant, one order at a time.
pub async fn latency(system: &mut System) -> Figures {
    let _worker = system.spawn_worker(&[]);
    let buy = async |round: &str, number: usize| {
        tokio::time::sleep(Duration::from_millis(10)).await;
        let user = format!("{round}_{number}");
        let sale = system.stripe.checkout(pack(&user));
        time(async {
            system.deliver(&sale.events).await;
            until_granted(system, &user).await;
        })
        .await
    };
    Timings::of(1, 100, LONGEST_DRAIN, async |number| buy("warm", number).await).await;
    let grants = Timings::of(1, 200, LONGEST_DRAIN, async |number| buy("timed", number).await).await;
    vec![("1/median s", 1000.0 / grants.millis(50)), ("median ms", grants.millis(50)), ("p99 ms", grants.millis(99))]
}
