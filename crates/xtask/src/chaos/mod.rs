//! `cargo xtask chaos`: sells through every fault that we know how to cause, then counts the grants.

mod checker;
mod faults;
mod shop;
mod spenders;

use std::{
    cell::Cell,
    path::PathBuf,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, bail, ensure};
use checker::{Books, Findings, Flaw, Inbox};
use faults::{Links, Schedule};
use oncepaid_devkit::{Binaries, Postgres, Proxy, RabbitMq, Receiver, Subscriber, System};
use serde_json::Value;
use shop::Shop;
use spenders::App;

use crate::{cargo, servers};

/// Long enough for each part's first round of faults to meet traffic.
const SHORTEST_STORM: Duration = Duration::from_secs(20);
const ORDERS_PER_SPEND: usize = 50;
const ORDERS_PER_SECOND: f64 = 1_000.0;
/// The share of the orders that is made after the backup, and so lost by the restore.
const AFTER_BACKUP: f64 = 0.05;
/// An event this much older than the backup may still have been on its way.
const LONGEST_DELIVERY: Duration = Duration::from_mins(3);
/// The backlog must shrink at least this often.
const STALL: Duration = Duration::from_secs(90);
/// Leaves out the slow rechecks of unpaid orders.
const UNFINISHED: &str = "oncepaid.jobs where run_at <= now() or reason_code is not null";
/// For all the services together, as on Supabase.
const CONNECTIONS: u32 = 15;
/// The longest that the services' session settings let a dead connection take up one of those.
const POSTGRES_KEEPALIVE: Duration = Duration::from_secs(11);
const EXAMPLES: usize = 5;

#[derive(clap::Args)]
pub struct Options {
    /// Decides the purchases and the order of the faults, though not their timing. An odd one adds a SQL hook.
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[arg(long, default_value_t = 2_000, value_parser = clap::value_parser!(u32).range(100..=1_000_000))]
    orders: u32,
    /// Run three of `oncepaid serve`, in place of two ingests and three workers.
    #[arg(long)]
    serve: bool,
    /// Use the programs in this folder instead of making a release build.
    #[arg(long, value_name = "FOLDER")]
    binaries: Option<PathBuf>,
}

pub async fn run(options: Options) -> Result<()> {
    let Some(binaries) = options.binaries else { return cargo::repeat_in_release().await };
    let (started, orders) = (Instant::now(), options.orders as usize);
    let (mut postgres, mut rabbitmq) = servers::private(RabbitMq::launch()).await?;
    let receiver = Receiver::start();
    let binaries = Binaries(std::path::absolute(binaries)?);
    let (mut system, links) =
        start(&postgres, &rabbitmq, &receiver, binaries, options.seed % 2 == 1, options.serve).await;
    let (refunds, refund_requests) = std::sync::mpsc::channel();
    let mut shop = Shop::new(system.stripe.clone(), system.endpoint(), options.seed, orders, refund_requests);
    let time_to_sell = |orders: usize| Duration::from_secs_f64(orders as f64 / ORDERS_PER_SECOND);
    let late_orders = (orders as f64 * AFTER_BACKUP) as usize;

    let schedule = Schedule::new(options.seed);
    let app = App::new(system.ingests.iter().map(|ingest| ingest.url.clone()).collect(), shop.users);
    let is_sold = Cell::new(false);
    let sell = async {
        shop.sell_until(orders - late_orders, time_to_sell(orders - late_orders).max(SHORTEST_STORM)).await;
        // A large sale outruns its grants, and there is nothing to spend until they come.
        let sold_at = Instant::now();
        while app.accepted.get() < orders / ORDERS_PER_SPEND && sold_at.elapsed() < STALL {
            shop.sell_until(orders - late_orders, Duration::from_secs(1)).await;
        }
        is_sold.set(true);
        schedule.end();
        Ok(())
    };
    let spend = async { Ok(app.spend_until(options.seed, || is_sold.get()).await) };
    // The first ingest and the first worker must live through everything without a restart.
    let ([_, ingest], [steady @ .., sleeper]) = (&mut system.ingests[..], &mut system.workers[..]) else {
        unreachable!("two ingests, and a worker or three")
    };
    let kill_a_worker = async {
        match steady.get_mut(1) {
            Some(worker) => schedule.kill("worker", worker).await,
            None => Ok(()),
        }
    };
    (shop.history.spends, ..) = tokio::try_join!(
        spend,
        sell,
        schedule.kill("ingest", ingest),
        kill_a_worker,
        schedule.freeze(sleeper, &system.stripe, &refunds),
        schedule.postgres(&mut postgres, &links),
        async { if options.serve { Ok(()) } else { schedule.rabbitmq(&mut rabbitmq, &system.db.name, &links).await } },
        schedule.stripe(&system.stripe, &links),
        schedule.receiver(&receiver),
    )?;

    // A backup that held the storm's backlog would have all of it worked through twice.
    drain(&mut system).await?;
    let backed_up_at = SystemTime::now();
    postgres.back_up().await?;
    let sell_the_rest = async {
        shop.sell_until(orders, time_to_sell(late_orders).max(Duration::from_secs(1))).await;
        shop.close().await;
        Ok(())
    };
    // Once more with nothing else wrong, so that the other workers are sure to overtake the frozen one.
    tokio::try_join!(
        sell_the_rest,
        faults::freeze(system.workers.last_mut().expect("the sleeper"), &system.stripe, &refunds)
    )?;
    let history = &shop.history;
    ensure!(history.undelivered == 0, "ingest never acknowledged {} deliveries", history.undelivered);
    drain(&mut system).await?;
    let (books, inbox) = (Books::read(&system.db).await?, Inbox::read(&receiver.calls())?);

    println!(
        "\nSeed {}: {} orders and {} subscription histories, {} deliveries of {} events.",
        options.seed,
        history.orders.len(),
        history.restless.len(),
        history.deliveries,
        history.acknowledged.len()
    );
    println!("{} spends, of which {} gave credits back.", books.spends.len(), books.returns());
    println!(
        "{} faults of {} kinds.",
        schedule.counts.borrow().values().sum::<usize>(),
        schedule.counts.borrow().len()
    );
    println!("{} effects delivered, and {} repeats under the same key.", inbox.accepted, inbox.repeats);
    // Judged first, because the reconcile below would repair whatever was lost.
    judge("After the faults", &checker::check(history, &books, &inbox), started)?;

    postgres.restore().await?;
    let since = humantime::format_rfc3339_seconds(backed_up_at - LONGEST_DELIVERY).to_string();
    system.cli(&["reconcile", "--since", &since, "--yes"]).await.success();
    // A debit that failed since the backup is left to its order's next recheck, so time is moved on to that.
    system.db.execute("update oncepaid.jobs set run_at = now() where run_at > now()").await;
    drain(&mut system).await?;
    let (restored, inbox) = (Books::read(&system.db).await?, Inbox::read(&receiver.calls())?);
    judge("After a restore and reconcile", &checker::check_after_restore(history, &books, &restored, &inbox), started)
}

async fn start(
    postgres: &Postgres,
    rabbitmq: &RabbitMq,
    receiver: &Receiver,
    binaries: Binaries,
    with_sql_hook: bool,
    serve: bool,
) -> (System, Links) {
    let builder = System::builder().postgres(&postgres.url()).rabbitmq(&rabbitmq.url()).binaries(binaries).idle();
    let sql_hook = format!("[[hook]]\nname = 'notices'\non = {:?}\nsql = 'public.note'", checker::HOOK_TYPES);
    let mut system = builder
        .config(shop::CATALOG)
        .config(&Subscriber::catalog())
        .config(if with_sql_hook { &sql_hook } else { "" })
        .config(&format!("{}timeout = '2s'", receiver.hook("app", &checker::HOOK_TYPES)))
        .sql(checker::HOOK_SQL)
        .env("ONCEPAID_LOG", "warn")
        .env("ONCEPAID_STRIPE_RPS", "10000")
        .start()
        .await;
    if !with_sql_hook {
        system.db.execute(checker::TRIGGER_SQL).await;
    }
    let limited = system.db.limited_to(CONNECTIONS).await;
    let links = Links {
        worker_commit: if with_sql_hook { b"COMMIT\0" } else { Proxy::ANSWER_TO_A_WORKERS_WRITE },
        ingest_to_postgres: Proxy::start(&limited).await.with_server_keepalive(POSTGRES_KEEPALIVE),
        worker_to_postgres: Proxy::start(&limited).await.with_server_keepalive(POSTGRES_KEEPALIVE),
        to_rabbitmq: Proxy::start(&system.amqp_url).await,
        to_stripe: Proxy::start(&system.stripe.url()).await,
    };
    system.set_env("AMQP_URL", links.to_rabbitmq.url());
    system.set_env("STRIPE_API_BASE", links.to_stripe.url());
    let [as_ingest, as_worker] =
        [&links.ingest_to_postgres, &links.worker_to_postgres].map(|link| [("DATABASE_URL", link.url())]);
    if serve {
        system.set_env("ONCEPAID_DB_CONNECTIONS", "5");
        system.ingests = vec![system.spawn_serve(&as_ingest), system.spawn_serve(&as_worker)];
        system.workers = vec![system.spawn_serve(&as_worker)];
    } else {
        system.ingests = (0..2).map(|_| system.spawn_ingest(&as_ingest)).collect();
        system.workers = (0..3).map(|_| system.spawn_worker(&as_worker)).collect();
    }
    system.ready().await;
    (system, links)
}

/// Waits for the jobs and holds, and sees that every service has recovered by itself.
async fn drain(system: &mut System) -> Result<()> {
    let (mut fewest, mut shrank_at) = (u64::MAX, Instant::now());
    for poll in 0.. {
        let left = system.db.count(UNFINISHED).await + system.db.count("oncepaid.holds").await;
        if left == 0 {
            break;
        }
        if poll % 20 == 0 {
            let lanes = format!(
                "select concat_ws(' ', count(*), lane, reason_code) from {UNFINISHED} group by lane, reason_code"
            );
            println!("Jobs left: {}", Value::from(system.db.column(&lanes).await));
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
        if left < fewest {
            (fewest, shrank_at) = (left, Instant::now());
        }
        if shrank_at.elapsed() > STALL {
            bail!("{left} jobs are stuck, such as {:#}", Value::from(system.jobs().await));
        }
    }
    for service in system.services() {
        service.ready().await?;
    }
    Ok(())
}

fn judge(when: &str, findings: &Findings, started: Instant) -> Result<()> {
    let [lost, doubled, wrong] = [Flaw::Lost, Flaw::Doubled, Flaw::Wrong].map(|flaw| findings.count(flaw));
    println!("{when}: {lost} lost, {doubled} doubled, {wrong} wrong ({} s).", started.elapsed().as_secs());
    for (flaw, examples) in &findings.0 {
        examples.iter().take(EXAMPLES).for_each(|example| println!("  {flaw:?}: {example}"));
    }
    ensure!(findings.0.is_empty(), "the books do not match what the buyers did");
    Ok(())
}
