//! What a worker does on a timer.

mod alerting;
mod alone;
mod pruning;
mod reconciling;

use std::sync::Arc;
use std::time::Duration;

use oncepaid_core::Code;
use oncepaid_core::config::UserSource;
use oncepaid_service::Throttle;
use oncepaid_store::{fleet, holds, jobs};
use tokio::task::JoinSet;

use crate::context::Context;

pub fn spawn(loops: &mut JoinSet<()>, context: &Arc<Context>, report_gauges: bool) {
    loops.spawn(alerting::run(context.clone()));
    loops.spawn(every(
        Duration::from_secs(10),
        "check of a refused webhook",
        context.clone(),
        alerting::confirm_refusal,
    ));
    loops.spawn(every(Duration::from_secs(30), "search for stray jobs", context.clone(), hold_strays));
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

async fn hold_strays(context: Arc<Context>) -> anyhow::Result<()> {
    let (lanes, digest, reason) = (context.lane_names(), &context.writer.rules.digest, Code::HookMissing.reason());
    Ok(context.writer.db.run(async |db| jobs::hold_strays(db, &lanes, digest, &reason).await).await?)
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
    Ok(context.metrics.refresh(&context.chore_db, context.lane_names()).await?)
}
