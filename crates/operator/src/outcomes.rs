//! Waiting to see what the workers make of an action's jobs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use oncepaid_core::progress::TroubleState;
use oncepaid_store::operator::jobs;
use serde::Serialize;

use super::{BATCH, Operator};

const POLL_EVERY: Duration = Duration::from_millis(200);

/// What became of dispatched jobs.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Outcomes {
    /// Jobs by their order's status, or else `done`, `retrying` or `held`.
    pub outcomes: BTreeMap<String, i64>,
    /// Jobs that no worker had ended in time.
    pub unfinished: usize,
}

impl Outcomes {
    pub fn needs_attention(&self) -> bool {
        self.unfinished > 0 || self.outcomes.keys().any(|outcome| outcome.parse::<TroubleState>().is_ok())
    }
}

impl Operator {
    /// Waits until each job has been tried once, or `limit` has passed. `progress` gets the number tried.
    pub async fn await_jobs(&self, job_ids: &[i64], limit: Duration, progress: impl Fn(u64)) -> Result<Outcomes> {
        let began = Instant::now();
        let mut seen = Outcomes::default();
        for (index, chunk) in job_ids.chunks(BATCH).enumerate() {
            let mut untried = chunk.to_vec();
            loop {
                untried = self.db.run(async |db| jobs::untried(db, &untried).await).await?;
                progress((index * BATCH + chunk.len() - untried.len()) as u64);
                if untried.is_empty() || began.elapsed() >= limit {
                    break;
                }
                tokio::time::sleep(POLL_EVERY).await;
            }
            seen.unfinished += untried.len();
            let tried: Vec<i64> = chunk.iter().copied().filter(|id| !untried.contains(id)).collect();
            for outcome in self.db.run(async |db| jobs::outcomes(db, &tried).await).await? {
                *seen.outcomes.entry(outcome).or_default() += 1;
            }
        }
        Ok(seen)
    }
}
