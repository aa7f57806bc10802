//! Is every paid order fulfilled, and is the work moving?

use anyhow::Result;
use chrono::TimeDelta;
use oncepaid_core::Lane;
use oncepaid_store::operator::jobs::{self, Job};
use oncepaid_store::operator::overview::{self, Backlog, Clocks, Trouble, Worker};

use super::Operator;

/// Longer than a restart or a dead worker's lease, and than a buyer will wait.
const LATE_AFTER: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Debug)]
pub struct Status {
    /// Nothing needs attention, and there is no warning.
    pub healthy: bool,
    pub warnings: Vec<String>,
    pub clocks: Clocks,
    pub workers: Vec<Worker>,
    /// The fixed lanes, then each hook's that has work.
    pub lanes: Vec<Backlog>,
    pub oldest_waiting: Option<Job>,
    pub attention: Vec<Trouble>,
}

impl Operator {
    pub async fn status(&self) -> Result<Status> {
        self.db
            .run(async |db| {
                let clocks = overview::clocks(db).await?;
                let workers = overview::live_workers(db).await?;
                let lanes = with_idle_lanes(overview::backlogs(db).await?);
                let slowest = lanes.iter().filter(|lane| lane.due > 0).min_by_key(|lane| lane.oldest_due_at);
                let first = match slowest {
                    Some(slowest) => overview::first_due(db, &slowest.lane).await?,
                    None => None,
                };
                let oldest_waiting = jobs::load(db, first.as_slice(), &[]).await?.pop();
                let attention = overview::troubles(db).await?;

                let mut warnings = Vec::new();
                if workers.is_empty() {
                    warnings.push("No worker is running, so nothing is being fulfilled. Start oncepaid-worker.".into());
                }
                warnings.extend(workers.iter().filter(|worker| worker.waiting).map(|Worker { name, .. }| {
                    format!("Worker {name} waits, since a newer worker has another config or key. Restart or stop it.")
                }));
                let is_late = |lane: &&Backlog| lane.oldest_due_at.is_some_and(|due| clocks.now - due > LATE_AFTER);
                warnings.extend(lanes.iter().filter(is_late).map(|Backlog { lane, .. }| {
                    let minutes = LATE_AFTER.num_minutes();
                    format!("Lane {lane} is over {minutes} minutes behind. See `oncepaid jobs --lane {lane}`.")
                }));
                let healthy = warnings.is_empty() && attention.is_empty();
                Ok(Status { healthy, warnings, clocks, workers, lanes, oldest_waiting, attention })
            })
            .await
    }
}

fn with_idle_lanes(mut lanes: Vec<Backlog>) -> Vec<Backlog> {
    lanes.extend(Lane::FIXED.map(|lane| Backlog { lane, due: 0, scheduled: 0, held: 0, oldest_due_at: None }));
    lanes.sort_by_key(|backlog| backlog.lane.clone());
    lanes.dedup_by_key(|backlog| backlog.lane.clone());
    lanes
}
