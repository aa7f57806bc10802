//! The commands, each in its own module with its `Args` and `run`.

mod completions;
mod import;
mod init;
mod migrate;

use anyhow::Result;

use crate::exit::Verdict;
use crate::terminal::Output;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Write a commented oncepaid.toml and .env, keeping any that exist
    Init(init::Args),
    /// Create or update the `oncepaid` schema in Postgres
    Migrate(migrate::Args),
    /// Take over served orders, customers, balances and subscriptions from a previous handler
    Import(import::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

impl Command {
    pub async fn run(self, output: Output) -> Result<Verdict> {
        match self {
            Self::Init(args) => init::run(args, output),
            Self::Migrate(args) => migrate::run(args, output).await,
            Self::Import(args) => import::run(args, output).await,
            Self::Completions(args) => completions::run(args),
        }
    }
}
