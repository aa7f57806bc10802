//! `oncepaid`: the operator's command line.

mod commands;
mod connect;
mod console;
mod exit;
mod terminal;
mod wording;

use std::process::ExitCode;

use clap::CommandFactory;

use crate::commands::Command;
use crate::terminal::Output;

/// Operate oncepaid, which fulfils each Stripe payment exactly once
#[derive(Debug, clap::Parser)]
#[command(
    name = "oncepaid",
    version,
    after_help = "Settings are read from flags, the environment and ./.env.\n\
                  Exit codes: 0 success, 1 failure, 2 a wrong call, 3 a finding."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

fn main() -> ExitCode {
    let started = oncepaid_service::parse::<Cli>(Cli::command);
    let output = started.as_ref().map_or(Output { json: false }, |cli| cli.output);
    let result = started.and_then(|cli| tokio::runtime::Runtime::new()?.block_on(cli.command.run(output)));
    if let Err(error) = &result {
        output.error(error);
    }
    exit::code(&result)
}
