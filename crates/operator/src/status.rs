//! Is every paid order fulfilled, and is the work moving?

use anyhow::Result;
use oncepaid_store::operator::jobs::{self, Job};
use oncepaid_store::operator::overview::{self, Backlog, Clocks, Trouble, Worker};
use oncepaid_store::verdict::Verdict;

use super::Operator;

#[derive(Clone, Debug)]
pub struct Status {
    /// Nothing needs attention, and there is no warning.
    pub healthy: bool,
    pub warnings: Vec<String>,
    pub clocks: Clocks,
    pub workers: Vec<Worker>,
    pub lanes: Vec<Backlog>,
    pub oldest_waiting: Option<Job>,
    pub attention: Vec<Trouble>,
}

impl Operator {
    pub async fn status(&self) -> Result<Status> {
        self.db
            .run(async |db| {
                let verdict = Verdict::read(db).await?;
                let healthy = verdict.is_healthy();
                let Verdict { clocks, workers, lanes, troubles, warnings } = verdict;
                let first = match lanes.iter().filter(|lane| lane.due > 0).min_by_key(|lane| lane.oldest_due_at) {
                    Some(slowest) => overview::first_due(db, &slowest.lane).await?,
                    None => None,
                };
                let oldest_waiting = jobs::load(db, first.as_slice(), &[]).await?.pop();
                let warnings = warnings.iter().map(|it| format!("{}. {}.", it.headline, it.remedy)).collect();
                Ok(Status { healthy, warnings, clocks, workers, lanes, oldest_waiting, attention: troubles })
            })
            .await
    }
}
