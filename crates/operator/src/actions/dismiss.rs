//! Taking orders, subscriptions and jobs off the list of what needs attention.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use oncepaid_core::order::{Order, Status};
use oncepaid_core::{Kind, NewJob, OrderId, Source};
use oncepaid_store::PgConnection;
use oncepaid_store::operator::deliveries::{self, Unsent};
use oncepaid_store::operator::{jobs, orders, subscriptions};
use serde::Serialize;
use serde_json::json;

use crate::run::{Action, Record, Run, Work};
use crate::{Operator, Refusal, ids, required};

pub struct Request {
    pub ids: Vec<String>,
    pub note: String,
}

/// All or nothing. An order's own held jobs go with it; a delivery job takes its unsent deliveries along.
#[derive(Default, Serialize)]
pub struct Dismissal {
    pub orders: Vec<OrderId>,
    pub subscriptions: Vec<String>,
    pub jobs: Vec<i64>,
    /// The orders that are never granted, unless a replay names them.
    pub never_granted: Vec<OrderId>,
    /// What the jobs were to read from Stripe, or to change here, besides those orders.
    pub never_done: Vec<String>,
    #[serde(skip)]
    pub never_sent: Vec<Unsent>,
    /// Those orders, and the ones that the jobs had yet to decide, as they are to be written.
    #[serde(skip)]
    records: Vec<Order>,
    #[serde(skip)]
    subjects: Vec<String>,
    #[serde(skip)]
    note: String,
}

impl Action for Dismissal {
    const NAME: &str = "dismiss";
    type Request = Request;

    async fn prepare(request: Request, operator: &Operator) -> Result<Self> {
        let (given, note) = (ids::tidy(&request.ids), required("note", &request.note, 1000)?);
        ensure!(!given.is_empty(), Refusal::Invalid("name the orders, subscriptions or jobs to dismiss".into()));
        let mut plan = Self { note: note.to_owned(), ..operator.db.run(async |db| find(db, &given).await).await? };
        plan.records.iter_mut().for_each(|order| order.dismiss(note));
        Ok(plan)
    }

    fn record(&self) -> Record {
        let unsent: u64 = self.never_sent.iter().map(|it| it.count).sum();
        Record {
            subjects: ids::tidy(&self.subjects),
            note: Some(self.note.clone()),
            detail: json!({ "never_granted": self.never_granted.len(), "never_sent": unsent }),
        }
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        let dismissing = run.commit(self, async |plan, db| {
            ensure!(orders::save(db, &plan.records).await?, Refusal::Stale);
            subscriptions::dismiss(db, &plan.subscriptions).await?;
            plan.jobs = jobs::dismiss(db, &plan.jobs, &plan.note).await?;
            // A subscription has no access while the order that began it is dismissed.
            let begun = subscriptions::begun_by(db, &plan.subjects).await?;
            Ok(Work { add: begun.iter().map(|it| it.job(Source::FollowUp)).collect(), ..Work::default() })
        });
        dismissing.await
    }
}

async fn find(db: &mut PgConnection, given: &[String]) -> Result<Dismissal> {
    let (mut found, mut matched) = (Dismissal::default(), HashSet::new());
    for order in orders::named(db, given).await?.into_iter().filter(|order| order.needs_attention) {
        matched.extend(order.names().map(str::to_owned));
        found.subjects.push(order.id.to_string());
        found.orders.push(order.id.clone());
        found.records.push(order.record);
    }
    let mut troubled = jobs::load(db, &ids::of_jobs(given), &[given, &found.subjects].concat()).await?;
    troubled.retain(|job| job.is_troubled);
    let held = subscriptions::named(db, given, i64::MAX).await?.into_iter().filter(|found| found.reason_code.is_some());
    found.subscriptions = held.map(|it| it.id.to_string()).filter(|id| given.contains(id)).collect();
    found.jobs = troubled.iter().map(|job| job.id).collect();
    found.subjects.extend(found.subscriptions.iter().chain(troubled.iter().map(|job| &job.subject.id)).cloned());
    matched.extend(found.subjects.iter().cloned().chain(found.jobs.iter().map(i64::to_string)));
    let unknown: Vec<String> = given.iter().filter(|id| !matched.contains(*id)).cloned().collect();
    ids::refuse_unknown(&unknown, "not an order, subscription or job that needs attention (see `oncepaid status`)")?;
    let (streams, others): (Vec<_>, Vec<_>) =
        troubled.into_iter().map(|job| job.spec).partition(|job| job.subject.kind == Kind::Stream);
    let subjects = |jobs: &[NewJob]| ids::tidy(&Vec::from_iter(jobs.iter().map(|job| job.subject.id.clone())));
    found.never_sent = deliveries::unsent(db, &subjects(&streams)).await?;
    found.never_done = subjects(&others);
    found.records.extend(undecided_by(db, others).await?);
    found.never_granted = found.records.iter().filter(|it| !it.was_served()).map(|it| it.id.clone()).collect();
    let ungranted: HashSet<&str> = found.never_granted.iter().map(|id| &**id).collect();
    found.never_done.retain(|subject| !ungranted.contains(subject.as_str()));
    Ok(found)
}

/// The orders that these jobs were to decide, recorded or not.
async fn undecided_by(db: &mut PgConnection, mut jobs: Vec<NewJob>) -> Result<Vec<Order>> {
    jobs.retain(|job| job.subject.kind.is_order());
    let recorded = orders::named(db, &Vec::from_iter(jobs.iter().map(|job| job.subject.id.clone()))).await?;
    let mut known: HashSet<String> = recorded.iter().flat_map(|order| order.names().map(str::to_owned)).collect();
    jobs.retain(|job| known.insert(job.subject.id.clone()));
    let unrecorded = jobs.into_iter().map(|NewJob { subject, account, livemode, .. }| {
        let invoice_id = (subject.kind == Kind::Invoice).then(|| subject.id.clone().into());
        Order { id: subject.id.into(), kind: subject.kind, invoice_id, account, livemode, ..Order::default() }
    });
    let awaited = recorded.into_iter().map(|it| it.record).filter(|it| it.status == Status::AwaitingPayment);
    Ok(awaited.filter(Order::is_undecided).chain(unrecorded).collect())
}
