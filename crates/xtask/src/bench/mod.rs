//! `cargo xtask bench`: times oncepaid beside a Node implementation of the same shape, on one Postgres and RabbitMQ.

mod accounts;
mod baseline;
mod breadth;
mod loads;
mod measure;
mod subscribers;

use std::{path::PathBuf, time::Duration};

use anyhow::Result;
use clap::ValueEnum;
use measure::{Figures, median};
use oncepaid_devkit::{Binaries, Postgres, Proxy, RabbitMq, System};
use oncepaid_sim::Limits;

use crate::{cargo, servers};

const CATALOG: &str = "[[product]]\nprice = 'price_pack'\ncredits = 100\n\
                       [[product]]\nprice = 'price_plan'\ncredits = 100\nentitlements = ['pro']\n";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Bench {
    /// Durable 2xx answers a second.
    Ack,
    /// A backlog, with Stripe unlimited.
    Drain,
    /// From webhook to grant, when idle.
    Latency,
    /// A backlog under Stripe's rate limit.
    Sale,
    /// Many subscriptions renew at once, under that limit.
    Renewals,
    /// From a new subscription's events to its credits.
    Subscribe,
    /// Spends over HTTP, among 10,000 users.
    Spend,
    /// The same for one user.
    SpendOne,
    /// A new subscriber's wait during renewals, a sale and a replay, for oncepaid alone.
    Priority,
    /// Large accounts, licences and the free plan, for oncepaid alone.
    Accounts,
    /// Everything else that users touch, for oncepaid alone.
    Breadth,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_enum, default_values = ["ack", "drain", "latency", "sale", "renewals", "subscribe", "spend", "spend-one"])]
    benches: Vec<Bench>,
    /// Each figure is the median of this many.
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..=20))]
    rounds: u32,
    /// The backlog for `drain` (15,000), `sale` (5,000), `renewals` and `priority` (2,000), the history for `breadth`
    /// (1,000), or the free users for `accounts` (100,000).
    #[arg(long, value_parser = clap::value_parser!(u32).range(100..=5_000_000))]
    orders: Option<u32>,
    /// Adds this to each direction of the link to Postgres, such as 1ms.
    #[arg(long, value_parser = humantime::parse_duration)]
    link_delay: Option<Duration>,
    /// How long the simulated Stripe takes over a request, where it is limited.
    #[arg(long, default_value = "100ms", value_parser = humantime::parse_duration)]
    stripe_delay: Duration,
    /// How much longer it takes for each expanded row of a list.
    #[arg(long, default_value = "10ms", value_parser = humantime::parse_duration)]
    stripe_row_delay: Duration,
    /// How many lists it serves at once.
    #[arg(long, default_value_t = 5)]
    stripe_lists: usize,
    /// A line for postgresql.conf, such as "shared_buffers = 2GB".
    #[arg(long, value_name = "LINE")]
    postgres_setting: Vec<String>,
    /// Leave the baseline out.
    #[arg(long)]
    alone: bool,
    /// Use the programs in this folder instead of making a release build.
    #[arg(long, value_name = "FOLDER")]
    binaries: Option<PathBuf>,
}

struct Stage {
    postgres: Postgres,
    rabbitmq: RabbitMq,
    link_delay: Option<Duration>,
}

impl Stage {
    /// A fresh database and one ingest. The proxy must be kept for as long as the system.
    async fn set(&self, binaries: &Binaries) -> (System, Option<Proxy>) {
        let builder = System::builder().postgres(&self.postgres.url()).rabbitmq(&self.rabbitmq.url());
        let builder = builder.binaries(binaries.clone()).config(CATALOG).env("ONCEPAID_STRIPE_RPS", "100000");
        let mut system = builder.cutover("2020-01-01").idle().start().await;
        system.db.execute("checkpoint").await;
        let mut link = None;
        if let Some(delay) = self.link_delay {
            let proxy = link.insert(Proxy::start(&system.db.url).await);
            proxy.delay(delay);
            system.set_env("DATABASE_URL", proxy.url());
        }
        system.start_ingest(&[]).await;
        (system, link)
    }
}

pub async fn run(options: Options) -> Result<()> {
    let Some(folder) = &options.binaries else { return cargo::repeat_in_release().await };
    let product = Binaries(std::path::absolute(folder)?);
    let (mut postgres, rabbitmq) = servers::private(RabbitMq::launch_for_benchmarks()).await?;
    if !options.postgres_setting.is_empty() {
        postgres.configure(&options.postgres_setting.join("\n"))?;
        postgres.crash();
        postgres.start().await?;
    }
    let stage = Stage { postgres, rabbitmq, link_delay: options.link_delay };
    let orders = |default: usize| options.orders.map_or(default, |orders| orders as usize);
    let limits = Limits {
        concurrent_lists: Some(options.stripe_lists),
        latency: options.stripe_delay,
        latency_per_expanded_object: options.stripe_row_delay,
        ..Limits::live()
    };
    for &bench in &options.benches {
        if matches!(bench, Bench::Priority | Bench::Accounts | Bench::Breadth) {
            let (mut system, _link) = stage.set(&product).await;
            match bench {
                Bench::Priority => subscribers::priority(&mut system, orders(2000), limits).await,
                Bench::Accounts => accounts::run(&mut system, orders(100_000)).await,
                _ => breadth::run(&mut system, orders(1000)).await,
            }
            continue;
        }
        let mut entrants = vec![("oncepaid", product.clone(), Vec::<Figures>::new())];
        if !options.alone {
            entrants.push((
                "baseline",
                baseline::install(&cargo::workspace().join("target/baseline")).await?,
                Vec::new(),
            ));
        }
        for _ in 0..options.rounds {
            for (name, binaries, rounds) in &mut entrants {
                let (mut system, _link) = stage.set(binaries).await;
                rounds.push(match bench {
                    Bench::Ack => loads::ack(&mut system).await,
                    Bench::Drain => loads::drain(&mut system, orders(15_000), 0..3600, loads::pack).await,
                    Bench::Latency => loads::latency(&mut system).await,
                    Bench::Renewals => subscribers::renewals(&mut system, orders(2000), limits).await,
                    Bench::Subscribe => subscribers::subscribe(&mut system, limits).await,
                    Bench::Spend => loads::spend(&mut system, 10_000).await,
                    Bench::SpendOne => loads::spend(&mut system, 1).await,
                    // The limit fixes the baseline's rate, so a short backlog measures it as well as a long one.
                    _ => loads::sale(&mut system, if *name == "baseline" { 500 } else { orders(5000) }, limits).await,
                });
            }
        }
        let bench = bench.to_possible_value().expect("none is hidden").get_name().to_owned();
        for (name, _, rounds) in &entrants {
            let middle =
                |(place, (label, _)): (usize, &(_, _))| (*label, median(rounds.iter().map(|it| it[place].1).collect()));
            print(&format!("{bench}, {name}"), &rounds[0].iter().enumerate().map(middle).collect::<Figures>());
        }
        if let [(.., ours), (.., theirs)] = &entrants[..] {
            print(
                &bench,
                &[("times the baseline", median(ours.iter().zip(theirs).map(|(a, b)| a[0].1 / b[0].1).collect()))],
            );
        }
    }
    Ok(())
}

fn print(name: &str, figures: &[(&str, f64)]) {
    let figure = |(label, value): &(&str, f64)| format!("{value:.0$} {label}", if *value < 100.0 { 2 } else { 0 });
    println!("{name:<36}{}", figures.iter().map(figure).collect::<Vec<_>>().join(", "));
}
