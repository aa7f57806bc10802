//! The only writer of grants: reads the record, plans a batch, and writes it behind the fence.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chrono::Utc;
use oncepaid_core::config::Hook;
use oncepaid_core::facts::Facts;
use oncepaid_core::notice::AttentionData;
use oncepaid_core::{
    Amendment, Changes, Kind, Lane, NewJob, Outbox, Recorded, Request, Rules, Source, StripeEvent, Subject, Wallets,
    likely_user, plan, wallet,
};
use oncepaid_service::crash;
use oncepaid_store::writing::{self, Grants, Records, Written};
use oncepaid_store::{Db, Error, PgConnection, erased, hooks, orders, wallets};
use tokio::sync::Semaphore;

use super::{Amended, Step, Unit, telling};
use crate::lease::Lease;

/// How long a write without a slow turn may wait for a SQL hook. `oncepaid.write_batch` waits as long for a lock.
pub const BRIEF: Duration = Duration::from_millis(250);
const BRIEF_A_NOTICE: Duration = Duration::from_millis(10);
const TIMED_OUT: &str = "57014";

/// What a batch is planned by, and written through.
pub struct Writer {
    /// For short statements: claims, leases, the budget. A slow SQL hook cannot use up these connections.
    pub db: Db,
    /// For the transactions that write orders.
    pub writing_db: Db,
    /// A turn to wait for a locked user, or to give a SQL hook its whole time. There are fewer than connections.
    pub slow_turns: Semaphore,
    pub rules: Rules,
    pub sql_hooks: Vec<(Hook, hooks::Function)>,
    pub key_is_live: bool,
}

pub(super) enum Failure {
    Database(Error),
    Hook {
        name: String,
        error: Error,
    },
    /// These subjects' claims were lost, so nothing was written.
    Fenced(BTreeSet<String>),
    /// The fleet plans by another config now, so nothing was written.
    Superseded,
    /// Nothing was written. With the users locked before they are read, this cannot happen.
    WalletChanged,
    /// Nothing was written. It needs a slow turn.
    Slow,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Database(error)
    }
}

pub(super) struct Reading<'a> {
    pub unit: &'a Unit,
    pub facts: &'a Facts,
    pub request: Request,
}

pub(super) struct Batch<'a> {
    pub writer: &'a Writer,
    pub lease: &'a Lease,
    pub units: &'a [(Unit, Step)],
    pub readings: Vec<Reading<'a>>,
    events: Vec<&'a StripeEvent>,
    /// Whether it has a slow turn.
    pub may_be_slow: bool,
}

pub(super) struct Applied {
    /// One for each reading.
    pub changes: Vec<Changes>,
    /// New jobs that are due at once.
    pub due: Vec<(Lane, i64)>,
}

impl<'a> Batch<'a> {
    pub fn new(writer: &'a Writer, lease: &'a Lease, units: &'a [(Unit, Step)], rejection: Option<String>) -> Self {
        let (mut readings, mut events) = (Vec::new(), Vec::new());
        for (unit, step) in units {
            match step {
                Step::Apply(facts) => {
                    let request = Request { rejection: rejection.clone(), ..unit.request.clone() };
                    readings.push(Reading { unit, facts, request });
                }
                Step::Announce(event, _) => events.push(&**event),
                _ => {}
            }
        }
        Self { writer, lease, units, readings, events, may_be_slow: false }
    }

    /// Whether it writes in a single statement, which needs no transaction around it.
    pub fn is_one_write(&self) -> bool {
        self.events.is_empty()
            && (self.readings.is_empty() || self.writer.sql_hooks.is_empty())
            && self.units.iter().all(|(_, step)| step.is_done() && !matches!(step, Step::Amend(_)))
    }

    /// Releases the claims, finishes the jobs that are done, and writes the grants and what they must tell.
    pub async fn apply(&self, db: &mut PgConnection, lock_users: bool) -> Result<Applied, Failure> {
        let rules = &self.writer.rules;
        let mut outbox = Outbox::new(&rules.config, &rules.keys, Utc::now());
        if let [(_, Step::Amend(amendment))] = self.units {
            return self.amend(db, amendment, outbox).await;
        }
        telling::events(db, &rules.config, &self.events, &mut outbox).await?;

        let (recorded, likely_wallets) = self.recall(db).await?;
        let planned = self.readings.iter().zip(&recorded);
        let changes: Vec<Changes> =
            planned.map(|(it, recorded)| plan(it.facts, recorded, &it.request, rules)).collect();
        self.readings.iter().for_each(|reading| crash::bug(&reading.unit.subject.id));

        let mut records = self.records(&changes);
        if lock_users {
            // Everyone locks orders before users.
            self.write(db, &records, &Grants::default()).await?;
            records = records.written();
        }
        let mut wallets = self.wallets_for(db, &changes, likely_wallets, lock_users).await?;
        for ((changes, recorded), reading) in changes.iter().zip(&recorded).zip(&self.readings) {
            let changed_users = wallets.apply(&changes.moves, rules.config.free.as_ref(), recorded.now);
            telling::records(changes, recorded, &wallets, &mut outbox);
            let order_id = changes.order.as_ref().map(|change| &change.order.id);
            changed_users.iter().for_each(|user| outbox.user_changed(user, order_id));
            telling::announce(&reading.request, changes, recorded, &wallets, &mut outbox);
            for event_id in
                reading.unit.specs().filter_map(|job| job.event_id.as_ref()).filter(|_| recorded.stand_in().is_some())
            {
                erased::strip_event(db, event_id).await?;
            }
        }
        let due = self.conclude(db, &records, wallets, &outbox, self.rereads(&changes)).await?;
        Ok(Applied { changes, due })
    }

    async fn amend(
        &self,
        db: &mut PgConnection,
        amendment: &Amendment,
        mut outbox: Outbox<'_>,
    ) -> Result<Applied, Failure> {
        let amended = Amended::seize(db, amendment, &self.writer.rules).await?;
        for (recorded, changes) in &amended.records {
            telling::records(changes, recorded, &amended.wallets, &mut outbox);
        }
        amended.tell_users(&mut outbox);
        let retries = amended.retries().collect();
        let changes: Vec<Changes> = amended.records.into_iter().map(|(_, changes)| changes).collect();
        let due = self.conclude(db, &self.records(&changes), amended.wallets, &outbox, retries).await?;
        Ok(Applied { changes: Vec::new(), due })
    }

    /// For a batch of no units.
    pub async fn tell_attention(
        &self,
        db: &mut PgConnection,
        data: &AttentionData,
    ) -> Result<Vec<(Lane, i64)>, Failure> {
        let rules = &self.writer.rules;
        let mut outbox = Outbox::new(&rules.config, &rules.keys, Utc::now());
        outbox.attention_changed(data);
        self.conclude(db, &self.records(&[]), Wallets::default(), &outbox, Vec::new()).await
    }

    /// Gives the new jobs that are due at once.
    async fn conclude(
        &self,
        db: &mut PgConnection,
        records: &Records<'_>,
        wallets: Wallets,
        outbox: &Outbox<'_>,
        mut new_jobs: Vec<NewJob>,
    ) -> Result<Vec<(Lane, i64)>, Failure> {
        let streams: BTreeSet<_> = outbox.effects.iter().map(|effect| (&effect.hook, &effect.stream)).collect();
        new_jobs.extend(streams.into_iter().map(|(hook, stream)| NewJob::deliver(hook, stream)));
        let ids = self.write(db, records, &Grants { wallets, effects: &outbox.effects, new_jobs: &new_jobs }).await?;
        self.call_hooks(db, outbox).await?;
        Ok(new_jobs
            .into_iter()
            .zip(ids)
            .filter(|(job, _)| job.delay_secs == 0.0)
            .map(|(job, id)| (job.lane, id))
            .collect())
    }

    /// What is recorded about each reading, which only a claim's holder changes, so it may be read before the fence.
    /// The wallets that come with it are usually all that the plans will need.
    async fn recall(&self, db: &mut PgConnection) -> Result<(Vec<Recorded>, Wallets), Error> {
        if self.readings.is_empty() {
            return Ok(Default::default());
        }
        let config = &self.writer.rules.config;
        let (facts, users): (Vec<_>, Vec<_>) =
            self.readings.iter().map(|it| (it.facts, likely_user(it.facts, &it.request, config))).collect();
        orders::recorded(db, &facts, &users).await
    }

    async fn wallets_for(
        &self,
        db: &mut PgConnection,
        changes: &[Changes],
        mut likely: Wallets,
        lock_users: bool,
    ) -> Result<Wallets, Error> {
        // A notice carries its order's user, even when nothing moves.
        let has_hooks = !self.writer.rules.config.hooks.is_empty();
        let told = changes.iter().flat_map(|it| &it.order).filter(|change| has_hooks && !change.notices.is_empty());
        let (mut user_ids, reached) = wallet::needed_by(changes.iter().flat_map(|it| &it.moves));
        user_ids.extend(told.filter_map(|change| change.order.user_id.as_deref()));
        likely.users.retain(|id, _| user_ids.contains(&**id));
        if lock_users {
            wallets::lock(db, &user_ids, (!self.may_be_slow).then_some(BRIEF)).await?;
        } else if likely.users.len() == user_ids.len() && reached.is_empty() {
            return Ok(likely);
        }
        wallets::read(db, &user_ids, &reached).await
    }

    fn rereads(&self, changes: &[Changes]) -> Vec<NewJob> {
        let mut jobs = Vec::new();
        for (Reading { unit, facts, .. }, changes) in self.readings.iter().zip(changes) {
            let livemode = facts.order.as_ref().map(|order| order.livemode);
            let job = |subject| NewJob::backfill(subject, Source::FollowUp, unit.request.account.clone(), livemode);
            jobs.extend(
                changes.recheck_secs.map(|secs| NewJob { delay_secs: secs as f64, ..job(unit.subject.clone()) }),
            );
            jobs.extend(changes.invoices.iter().map(|id| job(Subject::new(Kind::Invoice, id))));
        }
        jobs
    }

    fn records<'c>(&'c self, changes: &'c [Changes]) -> Records<'c> {
        let subjects = self.units.iter().flat_map(|(unit, _)| self.lease.claims_of(&unit.subject.id)).collect();
        let done = self.units.iter().filter(|(_, step)| step.is_done());
        let answered = self.readings.iter().flat_map(|it| self.lease.answered_by(&it.unit.subject.id, it.facts));
        Records {
            token: self.lease.token,
            config_digest: &self.writer.rules.digest,
            key_is_live: self.writer.key_is_live,
            subjects,
            done_jobs: done.flat_map(|(unit, _)| unit.job_ids()).chain(answered).collect(),
            changes,
        }
    }

    /// Gives the new jobs' IDs.
    async fn write(
        &self,
        db: &mut PgConnection,
        records: &Records<'_>,
        grants: &Grants<'_>,
    ) -> Result<Vec<i64>, Failure> {
        if !self.readings.is_empty() {
            crash::point("before_order_write");
        }
        match writing::write(db, records, grants).await? {
            Written::Committed(ids) => Ok(ids),
            Written::Superseded => Err(Failure::Superseded),
            Written::WalletChanged => Err(Failure::WalletChanged),
            Written::Fenced { still_claimed } => {
                let is_lost =
                    |subject: &String| !self.lease.claims_of(subject).iter().all(|it| still_claimed.contains(it));
                Err(Failure::Fenced(
                    self.units.iter().map(|(unit, _)| unit.subject.id.clone()).filter(is_lost).collect(),
                ))
            }
        }
    }

    /// Last in the transaction, so that a hook sees the order's grants in the public views.
    async fn call_hooks(&self, transaction: &mut PgConnection, outbox: &Outbox<'_>) -> Result<(), Failure> {
        let mut notices = BTreeMap::<&str, Vec<&str>>::new();
        for (name, notice) in &outbox.sql_calls {
            notices.entry(name).or_default().push(notice);
        }
        for (hook, function) in &self.writer.sql_hooks {
            let Some(notices) = notices.get(hook.name.as_str()) else { continue };
            let brief = BRIEF + BRIEF_A_NOTICE * notices.len() as u32;
            let limit = if self.may_be_slow { hook.timeout } else { hook.timeout.min(brief) };
            hooks::call(transaction, function, notices, limit).await.map_err(|error| {
                if limit < hook.timeout && error.has_sqlstate(TIMED_OUT) {
                    return Failure::Slow;
                }
                Failure::Hook { name: hook.name.clone(), error }
            })?;
        }
        Ok(())
    }
}
