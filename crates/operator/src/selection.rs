//! From a replay's selectors to its jobs, a batch at a time, so that memory stays flat.

use std::collections::VecDeque;

use anyhow::Result;
use oncepaid_core::{Kind, Lane, NewJob, Source, Subject};
use oncepaid_store::PgConnection;
use oncepaid_store::operator::{Period, Position, history, jobs, orders, overview, subscriptions};
use serde::{Deserialize, Serialize};

use super::BATCH;
use super::dispatch::Work;
use super::named::job_of_event;

/// `queued`, `held` and `skipped` add up; the reason and the period narrow them.
/// A period alone selects everything in it, and a reason alone whatever is queued, held or skipped for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    pub queued: bool,
    pub held: bool,
    pub skipped: bool,
    pub reason_code: Option<String>,
    #[serde(flatten)]
    pub period: Period,
}

enum Stage {
    Jobs { filter: jobs::Filter, after: Option<i64> },
    Orders { status: Option<&'static str>, last: Option<Position> },
    Subscriptions { only_held: bool, after: String },
    Events { types: Vec<String>, last: Option<Position> },
}

pub struct Walk {
    reason_code: Option<String>,
    period: Period,
    stages: VecDeque<Stage>,
}

pub fn backfill(subject: Subject, source: Source, account: Option<String>, livemode: Option<bool>) -> NewJob {
    NewJob { account, livemode, ..NewJob::new(Lane::Backfill, subject, source) }
}

impl Walk {
    /// `hooked_types` are the event types that have a `stripe:` hook.
    pub async fn start(db: &mut PgConnection, selection: &Selection, hooked_types: &[String]) -> Result<Self> {
        let period = overview::clocks(db).await?.close(selection.period);
        let reason_code = selection.reason_code.clone();
        let any_state = !(selection.queued || selection.held || selection.skipped);
        let everything = any_state && reason_code.is_none();
        let (queued, held) = (selection.queued || any_state, selection.held || any_state);
        let orders = |status| Stage::Orders { status, last: None };

        // Jobs come first, or the walk would meet the ones that it adds.
        let mut stages = VecDeque::new();
        if queued || held {
            let filter = jobs::Filter { queued, held, reason_code: reason_code.clone(), period, ..Default::default() };
            stages.push_back(Stage::Jobs { filter, after: None });
        }
        if everything {
            stages.push_back(orders(None));
            let types = hooked_types.to_vec();
            stages.extend((!hooked_types.is_empty()).then_some(Stage::Events { types, last: None }));
        } else {
            // Skipped before held, or an order that this replay turns from held to skipped would be met twice.
            stages.extend((selection.skipped || any_state).then(|| orders(Some("skipped"))));
            stages.extend(["held", "rejected"].into_iter().filter(|_| held).map(Some).map(orders));
        }
        if held {
            stages.push_back(Stage::Subscriptions { only_held: !everything, after: String::new() });
        }
        Ok(Self { reason_code, period, stages })
    }

    /// The next batch, or none at the end.
    pub async fn next(&mut self, db: &mut PgConnection) -> Result<Option<Work>> {
        let (reason_code, period, limit) = (self.reason_code.as_deref(), self.period, BATCH as i64);
        let Some(stage) = self.stages.front_mut() else { return Ok(None) };
        let mut work = Work::default();
        let rows = match stage {
            Stage::Jobs { filter, after } => {
                work.wake = jobs::page(db, filter, *after, limit).await?;
                *after = work.wake.last().map(|job| job.id);
                work.wake.len()
            }
            Stage::Orders { status, last } => {
                let found = orders::pointers(db, *status, reason_code, period, last.as_ref(), limit).await?;
                *last = found.last().map(|order| Position { at: order.created_at, id: order.id.clone() });
                work.add.extend(found.into_iter().map(|order| {
                    let subject = Subject::new(if order.is_invoice { Kind::Invoice } else { Kind::Session }, order.id);
                    backfill(subject, Source::Replay, order.account, order.livemode)
                }));
                work.add.len()
            }
            Stage::Subscriptions { only_held, after } => {
                for found in subscriptions::page(db, *only_held, reason_code, period, after, limit).await? {
                    after.clone_from(&found.id);
                    work.add.push(backfill(
                        Subject::new(Kind::Subscription, found.id),
                        Source::Replay,
                        found.account,
                        found.livemode,
                    ));
                }
                work.add.len()
            }
            Stage::Events { types, last } => {
                let mut found = history::events_of_types(db, types, period, last.as_ref(), limit).await?;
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
        Ok(Some(work))
    }
}
