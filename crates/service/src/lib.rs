//! What the binaries share: settings, logs, traces, metrics and shutdown.

mod batcher;
pub mod crash;
mod env_file;
mod logging;
pub mod metrics;
pub mod settings;
pub mod shutdown;
mod throttle;
pub mod traces;

use std::path::Path;
use std::process::ExitCode;

use clap::{Arg, Args, Command, CommandFactory, FromArgMatches, Parser};
use tokio_util::sync::CancellationToken;

pub use crate::batcher::Batcher;
pub use crate::throttle::Throttle;

/// What a process gives each service that it runs.
#[derive(Clone)]
pub struct Host {
    pub metrics: metrics::Exporter,
    pub shutdown: CancellationToken,
}

#[derive(Clone, Debug, Args)]
pub struct HostArgs {
    #[command(flatten)]
    metrics: metrics::MetricsArgs,
    #[command(flatten)]
    log: logging::LogArgs,
}

#[derive(Parser)]
struct CommandLine<Own: Args> {
    #[command(flatten)]
    own: Own,
    #[command(flatten)]
    host: HostArgs,
}

pub fn main<Own: Args>(
    name: &'static str,
    about: &'static str,
    serve: impl AsyncFnOnce(Own, Host) -> anyhow::Result<()>,
) -> ExitCode {
    let command = || {
        let command = CommandLine::<Own>::command().name(name).about(about).version(env!("CARGO_PKG_VERSION"));
        command.after_help("Each flag is also a variable, and variables are also read from ./.env.")
    };
    let served =
        parse(command).and_then(|CommandLine { own, host }| host.run(name, async |host| serve(own, host).await));
    served.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

impl HostArgs {
    pub fn run(&self, name: &'static str, serve: impl AsyncFnOnce(Host) -> anyhow::Result<()>) -> anyhow::Result<()> {
        logging::init(&self.log, name)?;
        let served = on_this_thread(async {
            serve(Host { metrics: metrics::Exporter::start(&self.metrics)?, shutdown: shutdown::on_signal() }).await
        });
        traces::stop();
        served
    }
}

/// A service has one thread: it mostly waits, and waking a second costs more than it saves.
pub fn on_this_thread(service: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(service)
}

/// Reads `.env` from the current folder, chooses the TLS provider and parses the command line. Call it first in `main`.
///
/// A wrong call ends the process with clap's message and exit code 2.
pub fn parse<Settings: FromArgMatches>(command: impl FnOnce() -> Command) -> anyhow::Result<Settings> {
    env_file::load(Path::new(".env"))?;
    // This fails only when a provider is already installed.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    // Only now, since clap reads the variables as it builds the command.
    let mut matches = with_variable_rules(command()).get_matches();
    Ok(Settings::from_arg_matches_mut(&mut matches).unwrap_or_else(|error| error.exit()))
}

/// `--help` never shows a variable's value, and a blank variable, as Compose and templates leave them, is unset.
fn with_variable_rules(command: Command) -> Command {
    let apply = |arg: Arg| match arg.get_env() {
        Some(name) if std::env::var(name).is_ok_and(|value| value.trim().is_empty()) => arg.env(None),
        Some(_) => arg.hide_env_values(true),
        None => arg,
    };
    command.mut_args(apply).mut_subcommands(with_variable_rules)
}
