//! A worker: a runner for each lane, fed by RabbitMQ and by the sweep, and the chores beside them.

mod chores;
mod context;
mod inbox;
mod membership;
mod runner;
mod window_bounds;
mod windows;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Result, bail};
use oncepaid_queue::Broker;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub(crate) use context::Context;
pub use context::WorkerSettings;

use crate::metrics::Metrics;

/// Work that has not ended by then is left to its lease.
const DRAIN: Duration = Duration::from_secs(20);

/// Runs until `shutdown`, then lets the work in hand finish.
pub async fn run(
    settings: WorkerSettings,
    metrics: Metrics,
    report_gauges: bool,
    ready: Arc<AtomicBool>,
    shutdown: CancellationToken,
) -> Result<()> {
    let broker =
        settings.broker.amqp_url.as_ref().map(|url| Broker::new(url, &settings.broker.queue_prefix)).transpose()?;
    let Some(context) = shutdown.run_until_cancelled(Context::start(&settings, broker.clone(), metrics)).await else {
        return Ok(());
    };
    let context = Arc::new(context?);

    // These stop at shutdown; the budgets must outlast the work in hand.
    let mut loops = JoinSet::new();
    let mut pacers = JoinSet::new();
    for budget in [context.budget.clone(), context.probe_budget.clone()] {
        let db = context.db.clone();
        pacers.spawn(async move { budget.run(&db).await });
    }
    for lane in context.inboxes.keys() {
        loops.spawn(runner::run(context.clone(), lane.clone()));
    }
    loops.spawn(windows::run(context.clone()));
    chores::spawn(&mut loops, &context, report_gauges);
    if let Some(broker) = broker {
        let (context, shutdown) = (context.clone(), shutdown.clone());
        loops.spawn(async move { broker.consume(move |lane, ids| context.receive(&lane, ids), shutdown).await });
    }
    if context.rules.config.is_empty() {
        tracing::warn!("the config has no [[product]] and no [[hook]], so paid orders are held");
    }
    tracing::info!(products = context.rules.config.products.len(), live = context.stripe.is_live(), "worker started");

    tokio::select! {
        biased;
        () = shutdown.cancelled() => {}
        Err(wrong_mode) = context.membership.keep(&context.db, &ready) => {
            context.membership.leave(&context.db).await;
            return Err(wrong_mode.into());
        }
        ended = loops.join_next() => bail!("one of the worker's loops ended: {ended:?}"),
        ended = pacers.join_next() => bail!("the Stripe budget's loop ended: {ended:?}"),
    }
    loops.shutdown().await;
    context.in_hand.close();
    if tokio::time::timeout(DRAIN, context.in_hand.wait()).await.is_err() {
        tracing::warn!("some jobs were still running; other workers take them when their leases end");
    }
    context.membership.leave(&context.db).await;
    tracing::info!("worker stopped");
    Ok(())
}
