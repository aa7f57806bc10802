//! Ends a batch's jobs: one fenced transaction for all of them, and one each if that fails.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use chrono::Utc;
use futures_util::{FutureExt, StreamExt, stream};
use oncepaid_core::notice::OrderNotice;
use oncepaid_core::order::Status;
use oncepaid_core::{Changes, Lane, Outcome, Reason, Request};
use oncepaid_service::{crash, traces};
use oncepaid_store::{PgConnection, claims, jobs};

use super::apply::{self, Applied, Failure, Reading};
use super::{Step, Unit};
use crate::lease::Lease;
use crate::worker::Context;

/// As long as Stripe itself retries a webhook.
const PATIENCE: Duration = Duration::from_hours(72);
const LONGEST_BACKOFF_SECS: f64 = 3600.0;
/// Leaves connections for other batches while a failed one is retried.
const SINGLY_AT_ONCE: usize = 4;
const REJECTED: &str = "OPREJ";

type Settling = (Unit, Step);

/// Whatever cannot be recorded here is left to its lease, and taken again when that ends.
pub(crate) async fn settle(context: &Context, lease: &Lease, mut batch: Vec<Settling>) {
    let subjects: Vec<String> = batch.iter().map(|(unit, _)| unit.subject.id.clone()).collect();
    while batch.len() > 1 {
        match commit(context, lease, &batch, None).await {
            Ok(()) => batch.clear(),
            Err(Some(Failure::Fenced(lost))) => {
                let (stale, intact) = batch.into_iter().partition(|(unit, _)| lost.contains(&unit.subject.id));
                batch = intact;
                abandon(context, lease, stale).await;
            }
            Err(_) => break,
        }
    }
    stream::iter(batch).for_each_concurrent(SINGLY_AT_ONCE, |one| settle_alone(context, lease, one)).await;
    subjects.iter().for_each(|subject| lease.let_go(subject));
}

async fn settle_alone(context: &Context, lease: &Lease, one: Settling) {
    let mut batch = [one];
    let mut result = commit(context, lease, &batch, None).await;
    if let Err(Some(Failure::Hook { error, .. } | Failure::Database(error))) = &result
        && let Some((_, message)) = error.refusal().filter(|(state, _)| state == REJECTED)
    {
        result = commit(context, lease, &batch, Some(message.to_owned())).await;
    }
    batch[0].1 = match result {
        Ok(()) => return,
        Err(Some(Failure::Fenced(_))) => return abandon(context, lease, batch.into()).await,
        Err(Some(Failure::Database(error))) => error.into(),
        Err(Some(Failure::Hook { name, error })) => {
            let text = format!("SQL hook {name:?} failed: {error}. Mend the function.");
            Step::End(Outcome::Retry(Reason::new("hook_failed", text)))
        }
        Err(None) => Step::panicked(),
    };
    if let Err(Some(Failure::Database(error))) = commit(context, lease, &batch, None).await {
        let unit = &batch[0].0;
        tracing::warn!(subject = unit.subject.id, event_id = unit.event_id(), %error, "left until its lease ends");
    }
}

/// Another worker has these jobs now. A subscription's claim that is still ours would only delay it.
async fn abandon(context: &Context, lease: &Lease, stale: Vec<Settling>) {
    let subjects: Vec<String> = stale.iter().flat_map(|(unit, _)| lease.claims_of(&unit.subject.id)).collect();
    tracing::debug!(?subjects, "claims were taken over; nothing was written");
    if let Err(error) = context.db.run(async |db| claims::release(db, &subjects, lease.token, &[]).await).await {
        tracing::debug!(%error, "left claims until their lease ends");
    }
}

/// Fails with none if the work panicked.
async fn commit(
    context: &Context,
    lease: &Lease,
    batch: &[Settling],
    rejection: Option<String>,
) -> Result<(), Option<Failure>> {
    let mut readings = Vec::new();
    let mut events = Vec::new();
    for (unit, step) in batch {
        match step {
            Step::Apply(facts) => {
                readings.push(Reading {
                    unit,
                    facts,
                    request: Request { rejection: rejection.clone(), ..unit.request.clone() },
                });
            }
            Step::Announce(event) => events.push(&**event),
            _ => {}
        }
    }
    let writing = context.writing_db.transact(async |transaction| {
        let (fenced, recorded) = tokio::join!(fence(transaction, lease, batch), apply::recall(&context.db, &readings));
        fenced?;
        let ended = end_jobs(transaction, batch).await?;
        let (applied, outbox) = apply::write(transaction, context, &readings, &recorded?, &events).await?;
        readings.iter().for_each(|reading| crash::bug(&reading.unit.subject.id));
        apply::call_hooks(transaction, context, &outbox).await?;
        if !readings.is_empty() {
            crash::point("before_order_commit");
        }
        Ok::<_, Failure>((ended, applied))
    });
    let (ended, Applied { changes, due }) =
        AssertUnwindSafe(writing).catch_unwind().await.map_err(|_| None)?.map_err(Some)?;
    if !readings.is_empty() {
        crash::point("after_order_commit");
    }
    context.announce(due);
    for ((unit, step), ended) in batch.iter().zip(ended) {
        report(context, unit, step, ended);
    }
    for (reading, changes) in readings.iter().zip(&changes) {
        report_changes(context, reading.unit, changes);
    }
    Ok(())
}

/// Releases the claims and finishes the jobs that are done, or fails.
async fn fence(transaction: &mut PgConnection, lease: &Lease, batch: &[Settling]) -> Result<(), Failure> {
    let needed: Vec<Vec<String>> = batch.iter().map(|(unit, _)| lease.claims_of(&unit.subject.id)).collect();
    let done: Vec<i64> = batch.iter().filter(|(_, step)| step.is_done()).flat_map(|(unit, _)| unit.job_ids()).collect();
    let held = BTreeSet::from_iter(claims::release(transaction, &needed.concat(), lease.token, &done).await?);
    let lost = batch.iter().zip(&needed).filter(|(_, claims)| !claims.iter().all(|claim| held.contains(claim)));
    let lost: BTreeSet<String> = lost.map(|((unit, _), _)| unit.subject.id.clone()).collect();
    if lost.is_empty() { Ok(()) } else { Err(Failure::Fenced(lost)) }
}

/// What became of a unit's jobs.
enum Ended {
    Done,
    Moved(Vec<String>),
    Snoozed,
    Retrying,
    Held,
}

async fn end_jobs(transaction: &mut PgConnection, batch: &[Settling]) -> oncepaid_store::Result<Vec<Ended>> {
    let jitter = |delay: Duration| delay.mul_f64(rand::random_range(0.75..1.25));
    let mut ended = Vec::new();
    for (unit, step) in batch {
        let ids = unit.job_ids();
        ended.push(match step {
            Step::Apply(_) | Step::Announce(_) | Step::End(Outcome::Done) => Ended::Done,
            Step::Forget => jobs::forget(transaction, &ids).await.map(|()| Ended::Done)?,
            Step::Redirect(subject) => Ended::Moved(jobs::redirect(transaction, &ids, subject).await?),
            Step::End(Outcome::Snooze(delay, reason)) => {
                jobs::snooze(transaction, &ids, jitter(*delay), reason).await.map(|()| Ended::Snoozed)?
            }
            Step::End(outcome @ (Outcome::Retry(reason) | Outcome::Held(reason))) => {
                let failures = unit.jobs.iter().map(|job| job.failures).min().unwrap_or(0);
                let backoff = Duration::from_secs_f64(2f64.powi(failures).min(LONGEST_BACKOFF_SECS));
                let retry_in = matches!(outcome, Outcome::Retry(_)).then(|| jitter(backoff));
                if jobs::fail(transaction, &ids, retry_in, PATIENCE, reason).await? {
                    Ended::Held
                } else {
                    Ended::Retrying
                }
            }
        });
    }
    Ok(ended)
}

fn report(context: &Context, unit: &Unit, step: &Step, ended: Ended) {
    let outcome = match ended {
        Ended::Done => "done",
        Ended::Snoozed => "snooze",
        Ended::Retrying => "retry",
        Ended::Held => "held",
        Ended::Moved(lanes) => return lanes.into_iter().flat_map(Lane::try_from).for_each(|lane| context.sweep(&lane)),
    };
    let (subject, event_id) = (unit.subject.id.as_str(), unit.event_id());
    match step {
        Step::End(Outcome::Snooze(_, reason)) if !reason.code.ends_with("refused") => {
            tracing::debug!(subject, event_id, reason = reason.text, "job snoozed");
        }
        Step::End(Outcome::Snooze(_, reason)) => {
            if let Some(suppressed) = context.refusal_log.admit() {
                tracing::error!(subject, event_id, suppressed, reason = reason.text, "jobs are waiting");
            }
        }
        Step::End(Outcome::Retry(reason) | Outcome::Held(reason)) => {
            tracing::warn!(subject, event_id, outcome, reason_code = reason.code, reason = reason.text, "job failed");
        }
        _ => tracing::debug!(subject, event_id, "job done"),
    }
    for job in unit.specs() {
        context.metrics.jobs_ended(&job.lane, outcome, 1);
        if let Some(event_id) = &job.event_id {
            traces::step("sync", event_id, unit.taken_at.elapsed(), &[("subject", subject), ("outcome", outcome)]);
        }
    }
}

fn report_changes(context: &Context, unit: &Unit, changes: &Changes) {
    let event_id = unit.event_id();
    if let Some(change) = &changes.order {
        let (order_id, status, reason) = (&change.order.id, change.order.status, change.order.reason.as_deref());
        if matches!(status, Status::Held | Status::Rejected) {
            tracing::warn!(order_id, event_id, reason, "order {status}");
        } else {
            tracing::info!(order_id, event_id, reason, "order {status}");
        }
        if let Some(told_at) = unit.request.event_created.filter(|_| change.notices.contains(&OrderNotice::Fulfilled)) {
            let millis = Utc::now().timestamp_millis().saturating_sub(told_at.saturating_mul(1000));
            context.metrics.granted_after(Duration::from_millis(millis.max(0) as u64));
        }
    }
    if let Some(subscription) = &changes.subscription {
        let (subscription_id, status) = (&subscription.id, subscription.status.as_deref());
        match &subscription.reason {
            Some(reason) => tracing::warn!(subscription_id, event_id, reason, "subscription held"),
            None => tracing::info!(subscription_id, event_id, status, "subscription synced"),
        }
    }
}
