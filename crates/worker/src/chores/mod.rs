//! What a worker does on a timer.

mod alone;
mod pruning;
mod reconciling;

use std::sync::Arc;
use std::time::Duration;

use oncepaid_core::Lane;
use oncepaid_core::config::UserSource;
use oncepaid_service::Throttle;
use oncepaid_store::{due, fleet, holds, jobs};
use tokio::task::JoinSet;

use crate::context::Context;

/// With a broker, the sweep is for retries and lost messages. Without one, a buyer waits for it.
const SWEEP_WITH_BROKER: Duration = Duration::from_millis(200);
const SWEEP_ALONE: Duration = Duration::from_millis(50);
const BETWEEN_TOP_UPS: Duration = Duration::from_millis(100);

pub fn spawn(loops: &mut JoinSet<()>, context: &Arc<Context>, report_gauges: bool) {
    let sweep_every = if context.has_broker { SWEEP_WITH_BROKER } else { SWEEP_ALONE };
    loops.spawn(every(sweep_every, "sweep", context.clone(), sweep));
    loops.spawn(every(Duration::from_secs(1), "search for what is due", context.clone(), queue_due));
    loops.spawn(every(Duration::from_secs(5), "retry of holds", context.clone(), retry_holds));
    loops.spawn(every(Duration::from_mins(10), "clean-up", context.clone(), forget_dead));
    loops.spawn(every(Duration::from_secs(5), "reconcile", context.clone(), reconciling::reconcile_if_due));
    loops.spawn(every(Duration::from_mins(1), "pruning", context.clone(), pruning::prune_if_due));
    if report_gauges {
        loops.spawn(every(Duration::from_secs(5), "reading of gauges", context.clone(), refresh_gauges));
    }
}

/// Runs `chore` now, and again each time that `pause` has passed since it ended, while this worker leads.
async fn every<Done: Future<Output = anyhow::Result<()>>>(
    pause: Duration,
    name: &'static str,
    context: Arc<Context>,
    chore: impl Fn(Arc<Context>) -> Done,
) {
    let log = Throttle::default();
    loop {
        context.membership.until_leading().await;
        if let Err(error) = chore(context.clone()).await
            && let Some(suppressed) = log.admit()
        {
            tracing::warn!(suppressed, "the {name} failed, and will run again: {error:#}");
        }
        tokio::time::sleep(pause).await;
    }
}

async fn sweep(context: Arc<Context>) -> anyhow::Result<()> {
    let lanes: Vec<String> = context.inboxes.keys().map(Lane::to_string).collect();
    let lanes = context.writer.db.run(async |db| jobs::lanes_with_work(db, &lanes).await).await?;
    lanes.into_iter().flat_map(Lane::try_from).for_each(|lane| context.sweep(&lane));
    Ok(())
}

/// Keeps the clock's lane fed for as long as users are due.
async fn queue_due(context: Arc<Context>) -> anyhow::Result<()> {
    let db = &context.writer.db;
    loop {
        let has_more = db.run(due::queue_ends).await? > 0;
        if !(db.transact(due::queue_users).await? || has_more) {
            return Ok(());
        }
        context.sweep(&Lane::Clock);
        tokio::time::sleep(BETWEEN_TOP_UPS).await;
    }
}

async fn retry_holds(context: Arc<Context>) -> anyhow::Result<()> {
    let use_links = context.writer.rules.config.user_from.contains(&UserSource::Customer);
    let retried =
        context.chore_db.run(async |db| holds::retry_stale(db, &context.writer.rules.digest, use_links).await).await?;
    if retried > 0 {
        tracing::info!(count = retried, "retrying what was held under another config, or for want of a user");
    }
    Ok(())
}

async fn forget_dead(context: Arc<Context>) -> anyhow::Result<()> {
    Ok(context.chore_db.run(fleet::forget_dead).await?)
}

async fn refresh_gauges(context: Arc<Context>) -> anyhow::Result<()> {
    let lanes: Vec<Lane> = context.inboxes.keys().cloned().collect();
    Ok(context.metrics.refresh(&context.chore_db, &lanes).await?)
}
