//! Is every paid order fulfilled, and is the work moving?

use anyhow::Result;
use oncepaid_core::Lane;
use oncepaid_core::time::stamp;
use oncepaid_store::operator::jobs::{self, Job};
use oncepaid_store::operator::overview::{self, Backlog, Clocks, Trouble, Worker};
use oncepaid_store::verdict::Verdict;
use serde::Serialize;

use super::Operator;

const OTHER_CAUSES_NAMED: usize = 3;

#[derive(Clone, Debug)]
pub struct Status {
    /// Nothing needs attention, and there is no warning.
    pub healthy: bool,
    pub headline: Headline,
    pub warnings: Vec<String>,
    pub clocks: Clocks,
    pub workers: Vec<Worker>,
    pub lanes: Vec<Backlog>,
    pub oldest_waiting: Option<Job>,
    pub attention: Vec<Trouble>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Tone {
    Good,
    Busy,
    Warn,
    /// Payments are not being served.
    Bad,
}

/// The state of things in two sentences, which claim no more than was checked.
#[derive(Clone, Debug, Serialize)]
pub struct Headline {
    pub tone: Tone,
    pub title: String,
    pub detail: String,
}

impl Headline {
    fn of(verdict: &Verdict) -> Self {
        let causes = verdict.causes();
        if let [first, others @ ..] = &causes[..] {
            let named = others.iter().take(OTHER_CAUSES_NAMED).map(|cause| format!("{}. ", cause.headline));
            let more = others.len().saturating_sub(OTHER_CAUSES_NAMED);
            let rest = if more > 0 { format!("And {more} more. ") } else { String::new() };
            return Self {
                tone: if verdict.is_stalled() { Tone::Bad } else { Tone::Warn },
                title: first.headline.clone(),
                detail: format!("{}{rest}What is on record is kept until it can be done.", String::from_iter(named)),
            };
        }
        // A payment that was put off, as when Stripe throttles, is waiting too.
        let waiting = |it: &Backlog| it.due + if Lane::PAYING.contains(&it.lane) { it.scheduled } else { 0 };
        let (tone, title) = match verdict.lanes.iter().map(waiting).sum::<i64>() {
            0 => (Tone::Good, "No paid order on record is waiting".to_owned()),
            1 => (Tone::Busy, "1 job is in the queue".to_owned()),
            jobs => (Tone::Busy, format!("{jobs} jobs are in the queue")),
        };
        let compared = verdict
            .clocks
            .last_reconcile_at
            .map_or("has not run yet".into(), |at| format!("last ran at {}", stamp(at)));
        let detail = format!(
            "A worker is running, and no order, subscription or delivery is held or failing. \
             A payment whose webhook never came shows only after a reconcile, which {compared}."
        );
        Self { tone, title, detail }
    }
}

impl Operator {
    pub async fn status(&self) -> Result<Status> {
        self.db
            .run(async |db| {
                let verdict = Verdict::read(db).await?;
                let (healthy, headline) = (verdict.is_healthy(), Headline::of(&verdict));
                let Verdict { clocks, workers, lanes, troubles, warnings } = verdict;
                let first = match lanes.iter().filter(|lane| lane.due > 0).min_by_key(|lane| lane.oldest_due_at) {
                    Some(slowest) => overview::first_due(db, &slowest.lane).await?,
                    None => None,
                };
                let oldest_waiting = jobs::load(db, first.as_slice(), &[]).await?.pop();
                let warnings = warnings.iter().map(|it| format!("{}. {}.", it.headline, it.remedy)).collect();
                Ok(Status { healthy, headline, warnings, clocks, workers, lanes, oldest_waiting, attention: troubles })
            })
            .await
    }
}
