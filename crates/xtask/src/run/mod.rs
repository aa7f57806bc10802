//! `cargo xtask run`: the whole system on this machine.

mod tour;

use std::{env, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures_util::future::OptionFuture;
use oncepaid_core::Config;
use oncepaid_dev::{Counter, Shop};
use oncepaid_devkit::{API_TOKEN, Binaries, Builder, RabbitMq, System, WEBHOOK_SECRET};

use crate::{cargo, servers};

/// The private system's own, whatever the user's environment says.
const OUR_VARIABLES: [&str; 6] = [
    "DATABASE_URL",
    "ONCEPAID_API_TOKEN",
    "AMQP_URL",
    "ONCEPAID_QUEUE_PREFIX",
    "ONCEPAID_METRICS_LISTEN",
    "ONCEPAID_CONFIG",
];

#[derive(clap::Args)]
pub struct Options {
    /// Exit after the tour, with a failure if the ledger is wrong. Always simulates Stripe.
    #[arg(long)]
    pub once: bool,
    /// Use the programs in this folder instead of building them.
    #[arg(long, value_name = "FOLDER")]
    binaries: Option<PathBuf>,
}

pub async fn run(options: Options) -> Result<()> {
    let stripe_key = env::var("STRIPE_SECRET_KEY").ok().filter(|key| !key.trim().is_empty() && !options.once);
    if let Some(key) = &stripe_key {
        ensure!(
            ["sk_test_", "rk_test_"].iter().any(|prefix| key.trim().starts_with(prefix)),
            "STRIPE_SECRET_KEY is not a test key, and this command's database is thrown away. \
             Set a key that starts with sk_test_ or rk_test_, or unset it to simulate Stripe"
        );
    }
    let binaries = match options.binaries {
        Some(folder) => Binaries(std::path::absolute(folder)?),
        None => {
            cargo::run(&mut cargo::command("build")).await?;
            Binaries::beside_this_program()
        }
    };

    println!("Starting Postgres, RabbitMQ, ingest and two workers on loopback...");
    let (postgres, rabbitmq) = servers::private(RabbitMq::launch()).await?;
    let builder = System::builder().postgres(&postgres.url()).rabbitmq(&rabbitmq.url()).binaries(binaries).idle();
    let builder = if stripe_key.is_some() { with_own_account(builder)? } else { builder.config(tour::CONFIG) };
    let mut system = builder.start().await;
    system.ingests = vec![system.spawn_ingest(&[])];
    system.workers = vec![system.spawn_worker(&[]), system.spawn_worker(&[])];
    for service in system.services() {
        service.ready().await?;
    }

    let mut shop = None;
    if stripe_key.is_none() {
        let opened =
            Shop::open(system.stripe.clone(), Config::parse(tour::CONFIG)?, &system.db.url, system.endpoint())?;
        tour::show(&mut system, shop.insert(Arc::new(opened))).await?;
    }
    if options.once {
        return Ok(());
    }
    let (_console, link) = system.start_console(&[]).await?;
    println!("\nConsole   {link}");
    println!("Webhooks  {}/webhooks/stripe", system.ingests[0].url);
    println!("App API   {}/v1 (bearer token {API_TOKEN})", system.ingests[0].url);
    println!("Database  {}", system.db.url);
    println!("Logs      {}", system.dir().display());
    let (counter, mut serving) = (Counter::bind()?, None);
    if let Some(shop) = shop {
        println!("\nIn another terminal, make more payments:");
        println!("  cargo run --bin oncepaid -- simulate buy u_5 pack --repeat --simulator {}", counter.url);
        serving = Some(counter.open(shop)?);
    } else {
        explain_stripe_listen(&system);
    }
    println!("\nPress Ctrl-C to stop everything and remove its data.");
    tokio::select! {
        ended = watch(&mut system) => ended,
        Some(ended) = OptionFuture::from(serving) => Ok(ended?),
    }
}

/// Passes on the user's environment, where their hooks' secrets are too, and their config if they have one.
fn with_own_account(builder: Builder) -> Result<Builder> {
    let mut builder = builder.env("STRIPE_API_BASE", "").env("ONCEPAID_STRIPE_RPS", "").env("HOOK_SECRET", "");
    for (name, value) in env::vars_os() {
        let pair = name.to_str().zip(value.to_str());
        if let Some((name, value)) = pair.filter(|(name, value)| !OUR_VARIABLES.contains(name) && !value.is_empty()) {
            builder = builder.env(name, value);
        }
    }
    let default = || Some(PathBuf::from("oncepaid.toml")).filter(|path| path.exists());
    let Some(config) = env::var_os("ONCEPAID_CONFIG").map(PathBuf::from).or_else(default) else {
        println!("There is no oncepaid.toml here, so paid orders are held until there is one.");
        return Ok(builder);
    };
    Ok(builder.env("ONCEPAID_CONFIG", std::path::absolute(config)?.to_str().context("the config's path is not UTF-8")?))
}

fn explain_stripe_listen(system: &System) {
    println!("\nIn another terminal, forward your account's events:");
    println!("  stripe listen --all-snapshot --forward-to {}/webhooks/stripe", system.ingests[0].url);
    if system.env("STRIPE_WEBHOOK_SECRET") == WEBHOOK_SECRET {
        println!("\nThey will be refused until ingest has their signing secret. Set it, then run this again:");
        println!("  export STRIPE_WEBHOOK_SECRET=$(stripe listen --print-secret)");
    }
}

/// Ends only if a service does.
async fn watch(system: &mut System) -> Result<()> {
    loop {
        for service in system.services() {
            ensure!(service.is_running(), "{} stopped:\n{}", service.name, service.log_tail());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
