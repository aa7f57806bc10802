//! Waiting to see what the workers make of an action's jobs.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use oncepaid_core::progress::TroubleState;
use oncepaid_store::PgConnection;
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
    /// As things stand now.
    pub(crate) async fn of(db: &mut PgConnection, job_ids: &[i64]) -> oncepaid_store::Result<Self> {
        let mut seen = Self::default();
        seen.unfinished = seen.tally(job_ids, jobs::outcomes(db, job_ids).await?).len();
        Ok(seen)
    }

    /// Counts the jobs that have been tried, and gives the others.
    fn tally(&mut self, job_ids: &[i64], outcomes: Vec<String>) -> Vec<i64> {
        let (waiting, tried): (Vec<_>, Vec<_>) = job_ids.iter().zip(outcomes).partition(|it| it.1 == jobs::WAITING);
        tried.into_iter().for_each(|(_, outcome)| *self.outcomes.entry(outcome).or_default() += 1);
        waiting.into_iter().map(|(id, _)| *id).collect()
    }

    pub fn needs_attention(&self) -> bool {
        self.unfinished > 0 || self.outcomes.keys().any(|outcome| outcome.parse::<TroubleState>().is_ok())
    }
}

/// `2 fulfilled, 1 still waiting`. Empty if there were no jobs.
impl fmt::Display for Outcomes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let tried = self.outcomes.iter().map(|(outcome, jobs)| format!("{jobs} {}", outcome.replace('_', " ")));
        let waiting = (self.unfinished > 0).then(|| format!("{} still waiting", self.unfinished));
        formatter.write_str(&Vec::from_iter(tried.chain(waiting)).join(", "))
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
                let outcomes = self.db.run(async |db| jobs::outcomes(db, &untried).await).await?;
                untried = seen.tally(&untried, outcomes);
                progress((index * BATCH + chunk.len() - untried.len()) as u64);
                if untried.is_empty() || began.elapsed() >= limit {
                    break;
                }
                tokio::time::sleep(POLL_EVERY).await;
            }
            seen.unfinished += untried.len();
        }
        Ok(seen)
    }
}
