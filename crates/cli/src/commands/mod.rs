//! The commands, each in its own module with its `Args` and `run`.

mod acting;
mod adjust;
mod amend;
mod announce;
mod audit;
mod check;
mod completions;
mod console;
mod deactivate;
mod dev;
mod dismiss;
mod doctor;
mod erase;
mod give;
mod go_live;
mod history;
mod import;
mod init;
mod jobs;
mod link;
mod migrate;
mod orders;
mod reconcile;
mod redeliver;
mod replay;
mod serve;
mod show;
mod simulate;
mod status;
mod subscriptions;

use anyhow::Result;

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::Output;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write a commented oncepaid.toml and .env, keeping any that exist
    Init(init::Args),
    /// Migrate, take Stripe's webhooks and fulfil them, all in this process
    Serve(serve::Args),
    /// Try your config and your app against a simulated Stripe, with no account
    Dev(dev::Args),
    /// Buy, subscribe, refund and so on at the Stripe that `dev` simulates
    Simulate(simulate::Args),
    /// Create or update the `oncepaid` schema in Postgres
    Migrate(migrate::Args),
    /// End every grant from a test payment, so that this database can serve live ones
    GoLive(go_live::Args),
    /// Compare Stripe with the records, and queue whatever the webhooks missed
    Reconcile(reconcile::Args),
    /// Take over served orders, customers, balances, subscriptions and licence keys from a previous handler
    Import(import::Args),
    /// Show the workers, each lane's backlog, and what needs attention
    Status(status::Args),
    /// Tell the whole story of an order or a buyer, and the next step
    Show(show::Args),
    /// List orders, newest first
    Orders(orders::Args),
    /// List subscriptions
    Subscriptions(subscriptions::Args),
    /// List unfinished jobs, oldest first
    Jobs(jobs::Args),
    /// Read orders from Stripe again and grant what is missing; it never grants twice
    Replay(replay::Args),
    /// Send past HTTP deliveries or emails again
    Redeliver(redeliver::Args),
    /// Take orders or jobs off the list of what needs attention
    Dismiss(dismiss::Args),
    /// Give or take a user's credits
    Adjust(adjust::Args),
    /// Give a user a product without a payment
    Give(give::Args),
    /// Say which user a Stripe customer is, and serve what was held for want of that
    Link(link::Args),
    /// Move an order or a subscription, with its unspent credits, to another user
    Transfer(amend::TransferArgs),
    /// Move all that one user has to another
    Merge(amend::MergeArgs),
    /// Take back an order's grants, or one licence key, for good
    Revoke(amend::RevokeArgs),
    /// Free a device's place on a licence key
    Deactivate(deactivate::Args),
    /// Remove a buyer's email address and metadata from every record
    Erase(erase::Args),
    /// Tell a new hook of every user and subscription
    Announce(announce::Args),
    /// List what operators have done, newest first
    History(history::Args),
    /// Check the data: one grant an order, balances equal to the ledger, nothing stuck
    Audit(Connect),
    /// Check the database, broker, clock, Stripe key, endpoint, prices and hooks, with a fix for each fault
    Doctor(doctor::Args),
    /// Check a Stripe webhook endpoint that you own, with a few harmless requests
    Check(check::Args),
    /// Serve the web console on loopback, and print its link
    Console(console::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub async fn run(self, output: Output) -> Result<Verdict> {
        match self {
            Self::Init(args) => init::run(args, output).await,
            Self::Serve(args) => tokio::task::spawn_blocking(|| serve::run(args)).await?,
            Self::Dev(args) => dev::run(args, output).await,
            Self::Simulate(args) => simulate::run(args, output).await,
            Self::Migrate(args) => migrate::run(args, output).await,
            Self::GoLive(args) => go_live::run(args, output).await,
            Self::Reconcile(args) => reconcile::run(args, output).await,
            Self::Import(args) => import::run(args, output).await,
            Self::Status(args) => status::run(args, output).await,
            Self::Show(args) => show::run(args, output).await,
            Self::Orders(args) => orders::run(args, output).await,
            Self::Subscriptions(args) => subscriptions::run(args, output).await,
            Self::Jobs(args) => jobs::run(args, output).await,
            Self::Replay(args) => replay::run(args, output).await,
            Self::Redeliver(args) => redeliver::run(args, output).await,
            Self::Dismiss(args) => dismiss::run(args, output).await,
            Self::Adjust(args) => adjust::run(args, output).await,
            Self::Give(args) => give::run(args, output).await,
            Self::Link(args) => link::run(args, output).await,
            Self::Transfer(args) => args.run(output).await,
            Self::Merge(args) => args.run(output).await,
            Self::Revoke(args) => args.run(output).await,
            Self::Deactivate(args) => deactivate::run(args, output).await,
            Self::Erase(args) => erase::run(args, output).await,
            Self::Announce(args) => announce::run(args, output).await,
            Self::History(args) => history::run(args, output).await,
            Self::Audit(args) => audit::run(args, output).await,
            Self::Doctor(args) => doctor::run(args, output).await,
            Self::Check(args) => check::run(args, output).await,
            Self::Console(args) => console::run(args, output).await,
            Self::Completions(args) => completions::run(args),
        }
    }
}
