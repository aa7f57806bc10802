//! Removes history that is past its retention.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use chrono::DateTime;
use oncepaid_core::config::Retention;
use oncepaid_store::Db;
use oncepaid_store::pruning::{self, History};

use super::alone::alone;
use crate::context::Context;

const EVERY: Duration = Duration::from_hours(1);
/// Longer than any history, and within what Postgres can subtract from now.
const LONGEST_RETENTION: Duration = Duration::from_hours(24 * 365 * 100);

/// Prunes, unless some worker has in the last hour.
pub async fn prune_if_due(context: Arc<Context>) -> Result<()> {
    let pruning = prune(&context.chore_db, &context.writer.rules.config.retention);
    alone(&context.writer.db, "chore:prune", EVERY, pruning).await
}

async fn prune(db: &Db, retention: &Retention) -> Result<()> {
    for (history, age) in [
        (History::EventBodies, retention.events),
        (History::EventRepeats, retention.events),
        (History::Attempts, retention.attempts),
        (History::Deliveries, retention.deliveries),
    ] {
        let age_secs = age.min(LONGEST_RETENTION).as_secs_f64();
        let (mut rows, mut reached) = (0, Some(DateTime::UNIX_EPOCH));
        while let Some(after) = reached {
            let began = Instant::now();
            let batch = db.run(async |db| pruning::prune_batch(db, history, after, age_secs).await).await?;
            (rows, reached) = (rows + batch.pruned, batch.reached);
            // Resting as long as it worked, it yields more the busier Postgres is.
            tokio::time::sleep(began.elapsed()).await;
        }
        if rows > 0 {
            tracing::info!(?history, rows, "pruned");
        }
    }
    Ok(())
}
