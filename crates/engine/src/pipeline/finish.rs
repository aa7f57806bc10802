//! Ends a batch's jobs: one fenced write for all of them, and one each if that fails.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use oncepaid_core::notice::AttentionData;
use oncepaid_core::{Changes, Code, Lane, Outcome};
use oncepaid_service::crash;
use oncepaid_store::{PgConnection, claims, jobs};
use tokio::time::timeout;

use super::apply::{Applied, Batch, Failure, Writer};
use super::{Step, Unit};
use crate::lease::Lease;

/// As long as Stripe itself retries a webhook.
const PATIENCE: Duration = Duration::from_hours(72);
const LONGEST_BACKOFF_SECS: f64 = 3600.0;
/// After each wait that gives it no slow turn, a write tries again without one: it may only have been unlucky.
const WAITS_FOR_A_SLOW_TURN: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(8)];
/// Then it gives its slot to another for this long.
const SNOOZE_WHEN_SLOW: Duration = Duration::from_secs(10);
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
        match finisher.commit(&batch, None, false).await {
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
    stream::iter(batch).for_each_concurrent(None, |one| finisher.alone(one)).await;
    stream::iter(amendments).for_each(|one| finisher.alone(one)).await;
    subjects.iter().for_each(|subject| lease.let_go(subject));
}

impl Finisher<'_> {
    async fn alone(&self, one: Finishing) {
        let mut batch = [one];
        // Taken at once if it is free, so that a slow hook need not start twice.
        let mut turn = self.writer.slow_turns.try_acquire().ok();
        let mut result = self.commit(&batch, None, turn.is_some()).await;
        for wait in WAITS_FOR_A_SLOW_TURN {
            if matches!(result, Err(Some(Failure::Slow))) {
                turn = timeout(wait, self.writer.slow_turns.acquire()).await.ok().and_then(Result::ok);
                result = self.commit(&batch, None, turn.is_some()).await;
            }
        }
        if let Err(Some(Failure::Hook { error, .. } | Failure::Database(error))) = &result
            && let Some((_, message)) = error.refusal().filter(|(state, _)| state == REJECTED)
        {
            result = self.commit(&batch, Some(message.to_owned()), turn.is_some()).await;
        }
        drop(turn);
        batch[0].1 = match result {
            Ok(()) => return,
            Err(Some(Failure::Fenced(_) | Failure::Superseded)) => return self.abandon(batch.into()).await,
            Err(Some(Failure::Database(error))) => error.into(),
            Err(Some(Failure::WalletChanged)) => oncepaid_store::Error::Conflict.into(),
            Err(Some(Failure::Slow)) => Step::End(Outcome::Snooze(
                SNOOZE_WHEN_SLOW,
                Code::Database.as_in("It waits behind other orders whose user is locked, or whose SQL hook is slow"),
            )),
            Err(Some(Failure::Hook { name, error })) => Step::End(Outcome::Retry(
                Code::HookFailed.as_in(format_args!("SQL hook {name:?} failed: {error}. Mend the function")),
            )),
            Err(None) => Step::panicked(),
        };
        if let Err(Some(Failure::Database(error))) = self.commit(&batch, None, true).await {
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
    async fn commit(
        &self,
        units: &[Finishing],
        rejection: Option<String>,
        may_be_slow: bool,
    ) -> Result<(), Option<Failure>> {
        let mut batch = Batch::new(self.writer, self.lease, units, rejection);
        batch.may_be_slow = may_be_slow;
        let writing = async {
            // A user seldom changes in the moment between a read and its write. One who does may be spending nonstop.
            let written = match write(&batch, false).await {
                Err(Failure::WalletChanged) => write(&batch, true).await,
                Err(Failure::Database(error)) if error.is_locked_out() && may_be_slow => write(&batch, true).await,
                written => written,
            };
            match written {
                Err(Failure::Database(error)) if error.is_locked_out() && !may_be_slow => Err(Failure::Slow),
                Err(Failure::Superseded) => {
                    self.witness.superseded();
                    Err(Failure::Superseded)
                }
                written => written,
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

/// Tells the hooks that want `attention.changed`, in the caller's transaction. Gives the new jobs.
pub async fn tell_attention(
    writer: &Writer,
    transaction: &mut PgConnection,
    data: &AttentionData,
) -> anyhow::Result<Vec<(Lane, i64)>> {
    let lease = Lease::default();
    let mut batch = Batch::new(writer, &lease, &[], None);
    batch.may_be_slow = true;
    batch.tell_attention(transaction, data).await.map_err(|failure| match failure {
        Failure::Database(error) => error.into(),
        Failure::Hook { name, error } => anyhow::anyhow!("SQL hook {name:?} failed: {error}"),
        _ => anyhow::anyhow!("the fleet plans by another config now"),
    })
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
            Step::Apply(_) | Step::Amend(_) | Step::Announce(..) | Step::End(Outcome::Done) => Ended::Done,
            Step::Forget => jobs::forget(transaction, &ids).await.map(|()| Ended::Done)?,
            Step::Redirect(subject) => Ended::Moved(jobs::redirect(transaction, &ids, subject).await?),
            Step::End(Outcome::Snooze(delay, reason)) => {
                jobs::snooze(transaction, &ids, jitter(*delay), reason).await.map(|()| Ended::Snoozed)?
            }
            Step::End(outcome @ (Outcome::Retry(reason) | Outcome::RetryAfter(_, reason) | Outcome::Held(reason))) => {
                let failures = unit.jobs.iter().map(|job| job.failures).min().unwrap_or(0);
                let backoff = Duration::from_secs_f64(2f64.powi(failures).min(LONGEST_BACKOFF_SECS));
                let retry_in = match outcome {
                    Outcome::Held(_) => None,
                    Outcome::RetryAfter(asked, _) => Some(jitter(backoff).max(*asked)),
                    _ => Some(jitter(backoff)),
                };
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
