//! What the binaries share: settings, logs, traces, metrics and shutdown.

pub mod crash;
mod env_file;
pub mod logging;
pub mod metrics;
pub mod settings;
pub mod shutdown;
pub mod traces;

use std::path::Path;

use clap::{Arg, Command, Parser};

/// Reads `.env` from the current folder, chooses the TLS provider and parses the command line. Call it first in `main`.
///
/// A wrong call ends the process with clap's message and exit code 2.
pub fn start<Settings: Parser>() -> anyhow::Result<Settings> {
    env_file::load(Path::new(".env"))?;
    // This fails only when a provider is already installed.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let mut matches = with_variable_rules(Settings::command()).get_matches();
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
