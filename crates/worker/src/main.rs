//! Fulfils the payments that ingest records.

use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::Parser;
use oncepaid_engine::Metrics;
use oncepaid_engine::worker::{self, WorkerSettings};
use oncepaid_service::logging::{self, LogArgs};
use oncepaid_service::metrics::{self, MetricsArgs};
use oncepaid_service::shutdown;
use prometheus_client::registry::Registry;

/// Fulfils the payments that oncepaid-ingest records. Run as many as you like
#[derive(Parser)]
#[command(name = "oncepaid-worker", version)]
struct Settings {
    #[command(flatten)]
    worker: WorkerSettings,
    #[command(flatten)]
    metrics: MetricsArgs,
    #[command(flatten)]
    log: LogArgs,
}

fn main() -> ExitCode {
    match start() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn start() -> anyhow::Result<()> {
    let settings: Settings = oncepaid_service::start()?;
    let _logs = logging::init(&settings.log, "oncepaid-worker")?;
    // A worker mostly waits, and waking a second thread costs more than it saves. For more CPU, run more workers.
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let stop = shutdown::on_signal();
        let mut registry = Registry::default();
        let counters = Metrics::register(&mut registry);
        let ready = Arc::new(AtomicBool::new(false));
        metrics::serve(&settings.metrics, registry, ready.clone())?;
        worker::run(settings.worker, counters, settings.metrics.metrics_listen.is_some(), ready, stop).await
    })
}
