//! From the IDs that a replay names to its jobs.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use oncepaid_core::{AccountId, Kind, Lane, NewJob, Source, Subject};
use oncepaid_store::operator::jobs::{self, Job};
use oncepaid_store::operator::orders::{self, Order};
use oncepaid_store::operator::{deliveries, history, subscriptions};
use oncepaid_store::{PgConnection, events};
use oncepaid_stripe::Error;
use oncepaid_webhook::Envelope;

use super::Request;
use crate::run::Work;
use crate::story::{PATIENCE, find};
use crate::{BATCH, Operator, Refusal, ids};

/// Typed IDs are checked for slips; a long list came from a program.
const MAX_IDS_TO_VERIFY: usize = 10;

/// Refuses a replay that names an ID which neither we nor Stripe know. If Stripe cannot say, the workers will.
pub async fn refuse_typos(operator: &Operator, replay: &Request) -> Result<()> {
    let Ok(stripe) = operator.planning.stripe.client() else { return Ok(()) };
    let stripe = stripe.as_account(replay.account.as_ref());
    let mut unknown = Vec::new();
    for id in ids::tidy(&replay.ids).into_iter().filter(|_| replay.ids.len() <= MAX_IDS_TO_VERIFY) {
        if operator.story(&id).await?.is_empty()
            && let Ok(Err(Error::NotFound)) = tokio::time::timeout(PATIENCE, find(&stripe, &id)).await
        {
            unknown.push(id);
        }
    }
    let problem = "unknown here and at Stripe. Check the ID and the key's mode; a connected account's is replayed on the command line, with --account";
    Ok(ids::refuse_unknown(&unknown, problem)?)
}

/// The work for `replay.ids`, in batches. Every ID is resolved before any is replayed.
pub async fn resolve(db: &mut PgConnection, replay: &Request) -> Result<Vec<Work>> {
    let (mut batches, mut unknown) = (Vec::new(), Vec::new());
    for chunk in ids::tidy(&replay.ids).chunks(BATCH) {
        batches.push(resolve_batch(db, chunk, replay, &mut unknown).await?);
    }
    ids::refuse_unknown(
        &unknown,
        "not a stored event or job, nor the ID of a Checkout Session, invoice, subscription or payment. \
         `oncepaid show` finds a buyer's orders, and `oncepaid reconcile` fetches missed events",
    )?;
    Ok(batches)
}

async fn resolve_batch(
    db: &mut PgConnection,
    batch: &[String],
    replay: &Request,
    unknown: &mut Vec<String>,
) -> Result<Work> {
    let known_orders = orders::named(db, batch).await?;
    let order_by_name: HashMap<&str, &Order> =
        known_orders.iter().flat_map(|order| order.names().map(move |name| (name, order))).collect();
    let known_subscriptions = subscriptions::named(db, batch, i64::MAX).await?;
    let stored = jobs::load(db, &ids::of_jobs(batch), batch).await?;

    let mut work = Work::default();
    for id in batch {
        if let Some(order) = order_by_name.get(id.as_str()) {
            work.add.push(order.job(Source::Named));
        } else if let Some(found) = known_subscriptions.iter().find(|subscription| *subscription.id == **id) {
            work.add.push(found.job(Source::Named));
        } else if let Some(job) = id.parse().ok().and_then(|id: i64| stored.iter().find(|job| job.id == id)) {
            work.wake.push(job.clone());
            // A user rides on a job of its own.
            if replay.user.is_some() && job.subject.kind != Kind::Stream {
                work.add.push(job_about(job.subject.clone(), job.account.clone(), Source::Replay));
            }
        } else if let Some(job) = job_of_other(db, id, &stored, replay).await? {
            work.add.push(job);
        } else {
            unknown.push(id.clone());
        }
    }
    let mut seen = HashSet::new();
    work.add.retain(|job| seen.insert((job.subject.clone(), job.event_id.clone())));

    let mut subjects: Vec<String> = work.add.iter().map(|job| job.subject.id.clone()).collect();
    if let Some(user) = &replay.user {
        refuse_change_of_user(db, &subjects, user.trim()).await?;
        work.add.iter_mut().for_each(|job| job.user_override = Some(user.trim().into()));
    }
    // What is stuck about the same orders goes again too, deliveries included.
    subjects.extend(deliveries::pending_streams(db, &subjects).await?);
    subjects.extend(order_by_name.into_keys().map(str::to_owned));
    work.wake.extend(jobs::load(db, &[], &subjects).await?.into_iter().filter(|job| job.is_troubled));
    work.wake.sort_by_key(|job| job.id);
    work.wake.dedup_by_key(|job| job.id);
    Ok(work)
}

/// For a finished job, an event, or an object that has no record here.
/// A job's number does not name its order: the job may have come from a refund of one served before the cutover.
async fn job_of_other(db: &mut PgConnection, id: &str, stored: &[Job], replay: &Request) -> Result<Option<NewJob>> {
    if let Ok(job_id) = id.parse() {
        let Some(attempt) = history::attempts(db, &[job_id], &[], 1).await?.pop() else { return Ok(None) };
        return match (attempt.subject.kind, &attempt.event_id) {
            (Kind::Event, Some(event_id)) => job_of_event(db, event_id, Source::Replay).await,
            (Kind::Stream, _) => {
                let problem =
                    format!("job {id} was a delivery, and has ended. Send it again with `oncepaid redeliver`");
                Err(Refusal::Invalid(problem).into())
            }
            _ => Ok(Some(job_about(attempt.subject, attempt.account, Source::Replay))),
        };
    }
    match Kind::of_typed(id) {
        None | Some(Kind::Event) => job_of_event(db, id, Source::Named).await,
        Some(kind) => {
            let queued_as = stored.iter().find(|job| job.subject.id == id).and_then(|job| job.account.clone());
            Ok(Some(job_about(Subject::new(kind, id), replay.account.clone().or(queued_as), Source::Named)))
        }
    }
}

/// A refund or a dispute does not name its order, so replaying one cannot override the cutover.
fn job_about(subject: Subject, account: Option<AccountId>, source: Source) -> NewJob {
    let source = if subject.kind.is_reversal() { Source::Reversal } else { source };
    NewJob::backfill(subject, source, account, None)
}

/// The job that the event first caused, which carries the event to its `stripe:` hooks. None if its body is gone.
pub async fn job_of_event(db: &mut PgConnection, id: &str, source: Source) -> Result<Option<NewJob>> {
    let Some(body) = events::body(db, id).await? else { return Ok(None) };
    let job = Envelope::parse(&body)?.job();
    let source = match job.source {
        Source::Reversal => Source::Reversal,
        _ if job.subject.kind.is_order() => source,
        _ => Source::Replay,
    };
    Ok(Some(NewJob { lane: Lane::Backfill, source, subject_created: None, ..job }))
}

async fn refuse_change_of_user(db: &mut PgConnection, ids: &[String], user: &str) -> Result<()> {
    let orders = orders::named(db, ids).await?;
    // A subscription's orders are its user's.
    let names: Vec<String> = ids
        .iter()
        .cloned()
        .chain(orders.iter().flat_map(|order| order.subscription_id.clone().map(Into::into)))
        .collect();
    let subscriptions = subscriptions::named(db, &names, i64::MAX).await?;
    let of_orders = orders.iter().filter(|order| order.standing.is_some()).map(|order| (&*order.id, &order.user_id));
    for (id, owner) in
        of_orders.chain(subscriptions.iter().map(|subscription| (&*subscription.id, &subscription.user_id)))
    {
        if let Some(owner) = owner.as_deref().filter(|owner| *owner != user) {
            let problem = format!("{id} already belongs to {owner}, and a replay never moves grants");
            return Err(Refusal::Invalid(format!("{problem}. `oncepaid transfer` does")).into());
        }
    }
    Ok(())
}
