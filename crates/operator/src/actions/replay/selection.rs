//! From a replay's selectors to its jobs, a batch at a time, so that memory stays flat.

use std::collections::VecDeque;

use anyhow::Result;
use oncepaid_core::Source;
use oncepaid_core::order::Status;
use oncepaid_core::time::Period;
use oncepaid_store::PgConnection;
use oncepaid_store::operator::{Position, history, jobs, orders, subscriptions};
use serde::Serialize;

use super::named::job_of_event;
use crate::run::Work;
use crate::{BATCH, Operator};

/// `queued`, `held` and `skipped` add up; the reason and the period narrow them.
/// A period alone selects everything in it, and a reason alone whatever is queued, held or skipped for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Selection {
    pub queued: bool,
    pub held: bool,
    pub skipped: bool,
    pub reason_code: Option<String>,
    /// The price or hook that the reason is about.
    pub cause: Option<String>,
    #[serde(flatten)]
    pub period: Period,
}

#[derive(Clone)]
enum Stage {
    Named(Work),
    Jobs { filter: jobs::Filter, after: Option<i64> },
    Orders { filter: orders::Filter, last: Option<Position> },
    Subscriptions { filter: subscriptions::Filter, after: String },
    Events { types: Vec<String>, period: Period, last: Option<Position> },
}

#[derive(Clone, Default)]
pub struct Walk {
    /// What it names. A selection names nothing.
    pub subjects: Vec<String>,
    stages: VecDeque<Stage>,
}

impl Walk {
    pub fn of(batches: Vec<Work>) -> Self {
        let jobs = batches.iter().flat_map(|work| work.add.iter().chain(work.wake.iter().map(|job| &job.spec)));
        let subjects = jobs.map(|job| job.subject.id.clone()).collect();
        Self { subjects, stages: batches.into_iter().map(Stage::Named).collect() }
    }

    /// `types` are the event types that have a `stripe:` hook.
    pub fn through(selection: &Selection, types: Vec<String>) -> Self {
        let (reason_code, cause, period) =
            (|| selection.reason_code.clone(), || selection.cause.clone(), selection.period);
        let any_state = !(selection.queued || selection.held || selection.skipped);
        let everything = any_state && reason_code().is_none() && cause().is_none();
        let (queued, held) = (selection.queued || any_state, selection.held || any_state);
        let orders = |status| Stage::Orders {
            filter: orders::Filter { status, attention: false, reason_code: reason_code(), cause: cause(), period },
            last: None,
        };

        // Jobs come first, or the walk would meet the ones that it adds.
        let mut stages = VecDeque::new();
        if queued || held {
            let filter =
                jobs::Filter { queued, held, reason_code: reason_code(), cause: cause(), period, ..Default::default() };
            stages.push_back(Stage::Jobs { filter, after: None });
        }
        if everything {
            stages.push_back(orders(None));
            stages.extend((!types.is_empty()).then_some(Stage::Events { types, period, last: None }));
        } else {
            // Skipped before held, or an order that this replay turns from held to skipped would be met twice.
            stages.extend((selection.skipped || any_state).then(|| orders(Some(Status::Skipped))));
            stages.extend([Status::Held, Status::Rejected].into_iter().filter(|_| held).map(Some).map(orders));
        }
        if held {
            let filter =
                subscriptions::Filter { held: !everything, reason_code: reason_code(), cause: cause(), period };
            stages.push_back(Stage::Subscriptions { filter, after: String::new() });
        }
        Self { stages, ..Self::default() }
    }

    /// The next batch that has anything in it, or none at the end.
    pub async fn next(&mut self, operator: &Operator) -> Result<Option<Work>> {
        while !self.stages.is_empty() {
            let work = operator.db.run(async |db| self.page(db).await).await?;
            if !(work.add.is_empty() && work.wake.is_empty()) {
                return Ok(Some(work));
            }
        }
        Ok(None)
    }

    async fn page(&mut self, db: &mut PgConnection) -> Result<Work> {
        let (limit, mut work) = (BATCH as i64, Work::default());
        let rows = match &mut self.stages[0] {
            Stage::Named(batch) => {
                work = std::mem::take(batch);
                0
            }
            Stage::Jobs { filter, after } => {
                work.wake = jobs::page(db, filter, *after, limit).await?;
                *after = work.wake.last().map(|job| job.id);
                work.wake.len()
            }
            Stage::Orders { filter, last } => {
                let found = orders::replayable(db, filter, last.as_ref(), limit).await?;
                *last = found.last().map(|order| Position { at: order.created_at, id: order.job.subject.id.clone() });
                work.add.extend(found.into_iter().map(|order| order.job));
                work.add.len()
            }
            Stage::Subscriptions { filter, after } => {
                for found in subscriptions::page(db, filter, after, limit).await? {
                    *after = found.id.to_string();
                    work.add.push(found.job(Source::Replay));
                }
                work.add.len()
            }
            Stage::Events { types, period, last } => {
                let mut found = history::events_of_types(db, types, *period, last.as_ref(), limit).await?;
                for event in &found {
                    work.add.extend(job_of_event(db, &event.id, Source::Replay).await?);
                }
                let rows = found.len();
                *last = found.pop();
                rows
            }
        };
        // Only an empty page ends a stage: a short one may have lost rows to a worker.
        if rows == 0 {
            self.stages.pop_front();
        }
        Ok(work)
    }
}
