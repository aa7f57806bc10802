//! Structured logs on standard error.

use std::io::{IsTerminal, stderr};

use anyhow::{Context, Result};
use tracing_subscriber::{EnvFilter, Layer, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use crate::traces::{self, TraceArgs};

/// These libraries repeat what we report ourselves, or log once for each bad request.
const QUIET_LIBRARIES: &str = "lapin=off,amq_protocol_tcp=off,actix_http=off,actix_server=warn,sqlx=error";

#[derive(Clone, Debug, clap::Args)]
pub struct LogArgs {
    /// What to log: a level such as debug, or a filter such as info,oncepaid_queue=debug
    #[arg(long, env = "ONCEPAID_LOG", default_value = "info")]
    pub log: String,
    /// How to write log lines
    #[arg(long, env = "ONCEPAID_LOG_FORMAT", value_enum, ignore_case = true, default_value_t = LogFormat::Text)]
    pub log_format: LogFormat,
    #[command(flatten)]
    traces: TraceArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub(crate) fn init(args: &LogArgs, service_name: &'static str) -> Result<()> {
    // The leading level keeps errors visible when a mistyped level is read as a module's name.
    let filter = EnvFilter::try_new(format!("warn,{QUIET_LIBRARIES},{}", args.log.trim()))
        .context("ONCEPAID_LOG is not a level (error, warn, info, debug) or a filter (info,oncepaid_queue=debug)")?;
    let lines = fmt::layer().with_writer(stderr).with_target(false);
    let lines = match args.log_format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(lines.with_filter(filter)).try_init()?;
    traces::start(&args.traces, service_name)
}
