//! Ends a batch's jobs: one fenced write for all of them, and one each if that fails.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use oncepaid_core::{Changes, Code, Lane, Outcome};
use oncepaid_service::crash;
use oncepaid_store::{PgConnection, claims, jobs};

use super::apply::{Applied, Batch, Failure, Writer};
use super::{Step, Unit};
use crate::lease::Lease;

/// As long as Stripe itself retries a webhook.
const PATIENCE: Duration = Duration::from_hours(72);
const LONGEST_BACKOFF_SECS: f64 = 3600.0;
/// Leaves connections for other batches while a failed one is retried.
const SINGLY_AT_ONCE: usize = 4;
const REJECTED: &str = "OPREJ";

type Finishing = (Unit, Step);

/// What became of a unit's jobs.
pub enum Ended {
    Done,
    Moved(Vec<Lane>),
    Snoozed,
    Retrying,
    Held,
}

/// Hears of each commit as soon as it is made.
pub trait Witness: Sync {
    /// Of new jobs that are due at once.
    fn added(&self, jobs: Vec<(Lane, i64)>);
    fn ended(&self, unit: &Unit, step: &Step, ended: Ended);
    fn changed(&self, unit: &Unit, changes: &Changes);
    /// The fleet plans by another config now.
    fn superseded(&self);
}

struct Finisher<'a> {
    writer: &'a Writer,
    lease: &'a Lease,
    witness: &'a dyn Witness,
}

/// Whatever cannot be recorded here is left to its lease, and taken again when that ends.
pub async fn finish(writer: &Writer, lease: &Lease, mut batch: Vec<Finishing>, witness: &dyn Witness) {
    let finisher = Finisher { writer, lease, witness };
    let subjects: Vec<String> = batch.iter().map(|(unit, _)| unit.subject.id.clone()).collect();
    let amendments: Vec<_> = batch.extract_if(.., |(_, step)| matches!(step, Step::Amend(_))).collect();
    while batch.len() > 1 {
        match finisher.commit(&batch, None).await {
            Ok(()) => batch.clear(),
            Err(Some(Failure::Fenced(lost))) => {
                let (stale, intact) = batch.into_iter().partition(|(unit, _)| lost.contains(&unit.subject.id));
                batch = intact;
                finisher.abandon(stale).await;
            }
            Err(Some(Failure::Superseded)) => finisher.abandon(std::mem::take(&mut batch)).await,
            Err(_) => break,
        }
    }
    stream::iter(batch).for_each_concurrent(SINGLY_AT_ONCE, |one| finisher.alone(one)).await;
    stream::iter(amendments).for_each(|one| finisher.alone(one)).await;
    subjects.iter().for_each(|subject| lease.let_go(subject));
}

impl Finisher<'_> {
    async fn alone(&self, one: Finishing) {
        let mut batch = [one];
        let mut result = self.commit(&batch, None).await;
        if let Err(Some(Failure::Hook { error, .. } | Failure::Database(error))) = &result
            && let Some((_, message)) = error.refusal().filter(|(state, _)| state == REJECTED)
        {
            result = self.commit(&batch, Some(message.to_owned())).await;
        }
        batch[0].1 = match result {
            Ok(()) => return,
            Err(Some(Failure::Fenced(_) | Failure::Superseded)) => return self.abandon(batch.into()).await,
            Err(Some(Failure::Database(error))) => error.into(),
            Err(Some(Failure::WalletChanged)) => oncepaid_store::Error::Conflict.into(),
            Err(Some(Failure::Hook { name, error })) => Step::End(Outcome::Retry(
                Code::HookFailed.as_in(format_args!("SQL hook {name:?} failed: {error}. Mend the function")),
            )),
            Err(None) => Step::panicked(),
        };
        if let Err(Some(Failure::Database(error))) = self.commit(&batch, None).await {
            let unit = &batch[0].0;
            tracing::warn!(subject = unit.subject.id, event_id = unit.event_id(), %error, "left until its lease ends");
        }
    }

    /// These jobs are another worker's now. A claim that is still ours would only delay it.
    async fn abandon(&self, stale: Vec<Finishing>) {
        let subjects: Vec<String> = stale.iter().flat_map(|(unit, _)| self.lease.claims_of(&unit.subject.id)).collect();
        tracing::debug!(?subjects, "claims were taken over; nothing was written");
        if let Err(error) =
            self.writer.db.run(async |db| claims::release(db, &subjects, self.lease.token, &[]).await).await
        {
            tracing::debug!(%error, "left claims until their lease ends");
        }
    }

    /// Fails with none if the work panicked.
    async fn commit(&self, units: &[Finishing], rejection: Option<String>) -> Result<(), Option<Failure>> {
        let batch = Batch::new(self.writer, self.lease, units, rejection);
        let writing = async {
            // A user seldom changes in the moment between a read and its write. One who does may be spending nonstop.
            match write(&batch, false).await {
                Err(Failure::WalletChanged) => write(&batch, true).await,
                Err(Failure::Superseded) => {
                    self.witness.superseded();
                    Err(Failure::Superseded)
                }
                outcome => outcome,
            }
        };
        let (Applied { changes, due }, ended) =
            AssertUnwindSafe(writing).catch_unwind().await.map_err(|_| None)?.map_err(Some)?;
        if !batch.readings.is_empty() {
            crash::point("after_order_commit");
        }
        self.witness.added(due);
        for ((unit, step), ended) in units.iter().zip(ended) {
            self.witness.ended(unit, step, ended);
        }
        for (reading, changes) in batch.readings.iter().zip(&changes) {
            self.witness.changed(reading.unit, changes);
        }
        Ok(())
    }
}

async fn write(batch: &Batch<'_>, lock_users: bool) -> Result<(Applied, Vec<Ended>), Failure> {
    let work = async |db: &mut PgConnection| Ok((batch.apply(db, lock_users).await?, end_jobs(db, batch.units).await?));
    let db = &batch.writer.writing_db;
    if batch.is_one_write() && !lock_users { db.run(work).await } else { db.transact(work).await }
}

async fn end_jobs(transaction: &mut PgConnection, batch: &[Finishing]) -> oncepaid_store::Result<Vec<Ended>> {
    let jitter = |delay: Duration| delay.mul_f64(rand::random_range(0.75..1.25));
    let mut ended = Vec::new();
    for (unit, step) in batch {
        let ids = unit.job_ids();
        ended.push(match step {
            Step::Apply(_) | Step::Amend(_) | Step::Announce(_) | Step::End(Outcome::Done) => Ended::Done,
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
