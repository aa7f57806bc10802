//! The loads of a shop that sells subscriptions, in live mode and under Stripe's limits.

use std::time::{Duration, Instant};

use oncepaid_devkit::{Service, System, until_within};
use oncepaid_sim::{Checkout, Delivery, Limits, Price, Sale};
use tokio::time::sleep;

use super::loads::{deliver_all, pack, until_granted};
use super::measure::{Figures, Timings, time};
use super::print;

const MONTH: Duration = Duration::from_hours(31 * 24);
/// Each second of Stripe's clock sees this many, so 2,000 take about ten minutes.
const A_SECOND: usize = 3;
/// The limit fixes a slow entrant's rate, so this much of its run measures it.
const LONGEST_RUN: Duration = Duration::from_secs(30);
const BETWEEN_BUYERS: Duration = Duration::from_millis(500);

fn plan(user: &str) -> Checkout {
    Checkout::subscription("price_plan").user(user)
}

fn go_live(system: &mut System) {
    system.stripe = system.stripe.live();
    system.stripe.price(Price::monthly("price_plan", 1000));
    system.set_env("STRIPE_SECRET_KEY", &system.stripe.key());
}

/// Two workers with the default budget.
fn start_limited(system: &mut System, limits: Limits) -> [Service; 2] {
    system.stripe.limit(limits);
    system.stripe.take_requests();
    system.set_env("ONCEPAID_STRIPE_RPS", "");
    [system.spawn_worker(&[]), system.spawn_worker(&[])]
}

/// Runs `act` with rising numbers over a stretch of Stripe's time that ends `ago`.
fn in_the_past<T>(system: &System, ago: Duration, count: usize, act: impl Fn(usize) -> T) -> Vec<T> {
    system.stripe.rewind(ago + Duration::from_secs(count.div_ceil(A_SECOND) as u64));
    let tick = |number: usize| Duration::from_secs(number.is_multiple_of(A_SECOND).into());
    let made = (0..count).inspect(|number| system.stripe.advance(tick(*number))).map(act).collect();
    system.stripe.advance(ago);
    made
}

async fn granted(system: &System) -> usize {
    system.db.count("oncepaid.credit_entries").await as usize
}

/// Serves last month's subscribers, with Stripe unlimited.
async fn enrol(system: &mut System, count: usize) -> Vec<Sale> {
    go_live(system);
    let sales = in_the_past(system, MONTH, count, |number| system.stripe.checkout(plan(&format!("member_{number}"))));
    deliver_all(system, &Vec::from_iter(sales.iter().map(|sale| sale.event().clone()))).await;
    let mut worker = system.spawn_worker(&[]);
    until_within(Duration::from_mins(10), "all have subscribed", async || granted(system).await == count).await;
    worker.terminate().await;
    sales
}

async fn renew(system: &System, sales: &[Sale]) {
    let renew = |number: usize| system.stripe.renew(sales[number].subscription_id()).events;
    deliver_all(system, &in_the_past(system, Duration::ZERO, sales.len(), renew).concat()).await;
}

/// Renewals a second, from starting two workers to the last grant.
pub async fn renewals(system: &mut System, count: usize, limits: Limits) -> Figures {
    let sales = enrol(system, count).await;
    renew(system, &sales).await;
    let (began, workers) = (Instant::now(), start_limited(system, limits));
    let mut renewed = 0;
    while renewed < count && began.elapsed() < LONGEST_RUN {
        sleep(Duration::from_millis(50)).await;
        renewed = granted(system).await - count;
    }
    vec![
        ("renewals/s", renewed as f64 / began.elapsed().as_secs_f64()),
        ("Stripe calls each", system.stripe.take_requests().len() as f64 / renewed as f64),
        ("MiB a worker", workers[0].peak_mib()),
    ]
}

/// From sending a new subscriber's three events to their credits, for `count` buyers in turn while `is_busy`.
async fn newcomers(system: &System, count: usize, is_busy: impl AsyncFn() -> bool) -> Timings {
    let (mut times, at_once) = (Vec::new(), Delivery { concurrency: 3, ..Delivery::default() });
    while times.is_empty() || times.len() < count && is_busy().await {
        sleep(BETWEEN_BUYERS).await;
        let user = format!("new_{}", rand::random::<u64>());
        let sale = system.stripe.checkout(plan(&user));
        let buying = async {
            system.stripe.deliver_with(&system.endpoint(), &sale.events, at_once.clone()).await;
            until_granted(system, &user).await;
        };
        times.push(time(buying).await);
    }
    Timings::from_iter(times)
}

pub async fn subscribe(system: &mut System, limits: Limits) -> Figures {
    const BUYERS: usize = 20;
    go_live(system);
    let _workers = start_limited(system, limits);
    let waits = newcomers(system, BUYERS, async || true).await;
    let calls = system.stripe.take_requests().len() as f64 / BUYERS as f64;
    vec![("1/median s", 1000.0 / waits.millis(50)), ("median ms", waits.millis(50)), ("Stripe calls each", calls)]
}

/// How long a new subscriber waits behind each kind of backlog.
pub async fn priority(system: &mut System, count: usize, limits: Limits) {
    let sales = enrol(system, count).await;
    let _workers = start_limited(system, limits);
    let is_busy = async || system.db.count("oncepaid.jobs where run_at <= now()").await > 10;
    let report = |name: &str, waits: Timings| {
        let figures =
            [("buyers", waits.count() as f64), ("median ms", waits.millis(50)), ("worst ms", waits.millis(100))];
        print(&format!("priority, {name}"), &figures);
    };
    let settle = async || until_within(Duration::from_mins(10), "the backlog ends", async || !is_busy().await).await;
    report("idle", newcomers(system, 10, async || true).await);

    renew(system, &sales).await;
    report("during renewals", newcomers(system, 20, is_busy).await);
    settle().await;

    let buy = |number| system.stripe.checkout(pack(&format!("shopper_{number}"))).events;
    deliver_all(system, &in_the_past(system, Duration::ZERO, 2 * count, buy).concat()).await;
    report("during a sale", newcomers(system, 20, is_busy).await);
    settle().await;

    system.cli(&["replay", "--since", "1h", "--yes"]).await.success();
    report("during a replay", newcomers(system, 20, is_busy).await);
}
