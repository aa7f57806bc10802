//! Taking orders, subscriptions and jobs off the list of what needs attention.

use std::collections::HashSet;

use anyhow::Result;
use oncepaid_core::{Kind, Source, Subject};
use oncepaid_store::PgConnection;
use oncepaid_store::operator::subscriptions::Subscription;
use oncepaid_store::operator::{jobs, orders, subscriptions};
use serde::Serialize;

use super::selection::backfill;
use super::{Operator, Refusal, ids, required};

/// What is, or would be, dismissed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Dismissal {
    pub orders: Vec<String>,
    pub subscriptions: Vec<String>,
    pub jobs: Vec<i64>,
    /// The subjects of those jobs.
    #[serde(skip)]
    subjects: Vec<String>,
}

const MAX_NOTE_CHARS: usize = 1000;

impl Operator {
    /// Says what [`Operator::dismiss`] would do, and refuses what it would refuse.
    pub async fn dismissal(&self, ids: &[String], note: &str) -> Result<Dismissal> {
        required("note", note, MAX_NOTE_CHARS)?;
        self.db.run(async |db| find(db, &ids::tidy(ids)).await).await
    }

    /// All or nothing. An order's own held jobs go with it; a delivery job takes its unsent deliveries along.
    pub async fn dismiss(&self, ids: &[String], note: &str) -> Result<Dismissal> {
        let note = required("note", note, MAX_NOTE_CHARS)?;
        self.db
            .transact(async |db| {
                let found = find(db, &ids::tidy(ids)).await?;
                let done = Dismissal {
                    orders: orders::dismiss(db, &found.orders, note).await?,
                    subscriptions: subscriptions::dismiss(db, &found.subscriptions).await?,
                    jobs: jobs::dismiss(db, &found.jobs, note).await?,
                    subjects: found.subjects,
                };
                let targets = ids::tidy(&[&done.orders[..], &done.subscriptions, &done.subjects].concat());
                // A subscription has no access while the order that began it is dismissed.
                let sync = |it: Subscription| {
                    backfill(Subject::new(Kind::Subscription, it.id), Source::FollowUp, it.account, it.livemode)
                };
                let syncs: Vec<_> = subscriptions::begun_by(db, &targets).await?.into_iter().map(sync).collect();
                oncepaid_store::jobs::add(db, &syncs).await?;
                self.record(db, "dismiss", &targets, Some(note), serde_json::json!({})).await?;
                Ok(done)
            })
            .await
    }
}

async fn find(db: &mut PgConnection, given: &[String]) -> Result<Dismissal> {
    if given.is_empty() {
        return Err(Refusal::Invalid("name the orders, subscriptions or jobs to dismiss".into()).into());
    }
    let mut found = Dismissal::default();
    let mut matched: HashSet<String> = HashSet::new();
    for order in orders::named(db, given).await?.into_iter().filter(|order| order.needs_attention) {
        matched.extend(order.names().cloned());
        found.orders.push(order.id);
    }
    let held = subscriptions::named(db, given, i64::MAX).await?.into_iter().filter(|found| found.reason_code.is_some());
    found.subscriptions = held.map(|subscription| subscription.id).filter(|id| given.contains(id)).collect();
    matched.extend(found.subscriptions.iter().cloned());

    let subjects = [given, &found.orders].concat();
    for job in jobs::load(db, &ids::of_jobs(given), &subjects).await?.into_iter().filter(jobs::Job::is_troubled) {
        matched.extend([job.id.to_string(), job.subject.clone()]);
        found.jobs.push(job.id);
        found.subjects.push(job.subject);
    }
    let unknown: Vec<String> = given.iter().filter(|id| !matched.contains(*id)).cloned().collect();
    ids::refuse_unknown(&unknown, "not an order, subscription or job that needs attention (see `oncepaid status`)")?;
    Ok(found)
}
