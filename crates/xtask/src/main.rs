//! Development tasks: `cargo xtask --help`.

mod bench;
mod cargo;
mod chaos;
mod dist;
mod prepare;
mod run;
mod servers;
mod test;

use anyhow::{Result, bail};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};

/// Development tasks. Each finds or installs Postgres and RabbitMQ, and runs private instances of them.
///
/// ONCEPAID_POSTGRES_BIN and ONCEPAID_RABBITMQ_BIN name the program folders of other installations.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Start the whole system and show a short tour, with Stripe simulated.
    ///
    /// With a test key in STRIPE_SECRET_KEY, it waits for your Stripe account's events instead.
    Run(run::Options),
    /// Run every test.
    ///
    /// ONCEPAID_TEST_DATABASE_URL and ONCEPAID_TEST_AMQP_URL name running servers to use instead of private ones.
    Test {
        /// Passed to `cargo test`, such as a filter.
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Sell through crashes and outages, then count what was granted.
    Chaos(chaos::Options),
    /// Time oncepaid, beside a Node implementation of the same shape.
    Bench(bench::Options),
    /// Check the SQL against the migrations and rewrite crates/store/.sqlx.
    Prepare,
    /// Build a release archive in target/dist: the three binaries, shell completions, deploy/ and the manual.
    Dist,
}

#[tokio::main]
async fn main() -> Result<()> {
    let task = Task::parse();
    let runs_until_stopped = matches!(task, Task::Run(run::Options { once: false, .. }));
    let task = async {
        match task {
            Task::Test { arguments } => test::run(&arguments).await,
            Task::Run(options) => run::run(options).await,
            Task::Chaos(options) => chaos::run(options).await,
            Task::Bench(options) => bench::run(options).await,
            Task::Prepare => prepare::run().await,
            Task::Dist => dist::run().await,
        }
    };
    // Dropping the task ends its processes and removes its files.
    tokio::select! {
        biased;
        result = task => result,
        result = stop_requested() => result.and_then(|()| if runs_until_stopped { Ok(()) } else { bail!("interrupted") }),
    }
}

async fn stop_requested() -> Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}
