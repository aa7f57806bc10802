//! A worker: a runner for each lane, fed by RabbitMQ and by the sweep, and the chores beside them.

mod chores;
mod context;
mod inbox;
mod listing;
mod membership;
mod metrics;
mod report;
mod runner;
mod window_bounds;
mod windows;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Result, bail};
use oncepaid_core::Lane;
use oncepaid_queue::Broker;
use oncepaid_service::Host;
use prometheus_client::registry::Registry;
use tokio::task::JoinSet;

use crate::context::Context;
pub use crate::context::Settings;
use crate::metrics::Metrics;

/// Work that has not ended by then is left to its lease.
const DRAIN: Duration = Duration::from_secs(20);

/// Runs until the host's shutdown, then lets the work in hand finish.
pub async fn run(settings: Settings, host: Host) -> Result<()> {
    let (shutdown, mut registry, ready) = (host.shutdown, Registry::default(), Arc::new(AtomicBool::new(false)));
    let metrics = Metrics::register(&mut registry);
    oncepaid_service::metrics::serve(&host.metrics, registry, ready.clone())?;
    let broker =
        settings.broker.amqp_url.as_ref().map(|url| Broker::new(url, &settings.broker.queue_prefix)).transpose()?;
    let Some(context) = shutdown.run_until_cancelled(Context::start(&settings, broker.clone(), metrics)).await else {
        return Ok(());
    };
    let context = Arc::new(context?);

    let mut loops = JoinSet::new();
    for lane in context.inboxes.keys() {
        loops.spawn(runner::run(context.clone(), lane.clone()));
    }
    for lane in Lane::LISTED {
        loops.spawn(windows::run(context.clone(), lane));
    }
    chores::spawn(&mut loops, &context, host.metrics.metrics_listen.is_some());
    if let Some(broker) = broker {
        let (context, shutdown) = (context.clone(), shutdown.clone());
        loops.spawn(async move { broker.consume(move |lane, ids| context.receive(&lane, ids), shutdown).await });
    }
    if context.writer.rules.config.is_empty() {
        tracing::warn!("the config has no [[product]] and no [[hook]], so paid orders are held");
    }
    tracing::info!(
        products = context.writer.rules.config.products.len(),
        live = context.stripe.is_live(),
        "worker started"
    );

    tokio::select! {
        biased;
        () = shutdown.cancelled() => {}
        Err(wrong_mode) = context.membership.keep(&context.writer.db, &ready) => {
            context.membership.leave(&context.writer.db).await;
            return Err(wrong_mode.into());
        }
        ended = loops.join_next() => bail!("one of the worker's loops ended: {ended:?}"),
    }
    loops.shutdown().await;
    context.in_hand.close();
    if tokio::time::timeout(DRAIN, context.in_hand.wait()).await.is_err() {
        tracing::warn!("some jobs were still running; other workers take them when their leases end");
    }
    context.membership.leave(&context.writer.db).await;
    tracing::info!("worker stopped");
    Ok(())
}
