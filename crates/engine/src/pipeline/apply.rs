//! The only writer of grants: reads the record, plans a batch, and writes it behind the fence.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use oncepaid_core::config::Hook;
use oncepaid_core::facts::Facts;
use oncepaid_core::notice::UserData;
use oncepaid_core::{
    Changes, Lane, NewJob, Outbox, Recorded, Request, Rules, Source, StripeEvent, Wallets, likely_user, plan, wallet,
};
use oncepaid_service::crash;
use oncepaid_store::writing::{self, Grants, Records, Written};
use oncepaid_store::{Db, Error, PgConnection, hooks, orders, wallets};

use super::{Step, Unit};
use crate::lease::Lease;

/// What a batch is planned by, and written through.
pub struct Writer {
    /// For short statements: claims, leases, the budget. A slow SQL hook cannot use up these connections.
    pub db: Db,
    /// For the transactions that write orders.
    pub writing_db: Db,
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
                Step::Announce(event) => events.push(&**event),
                _ => {}
            }
        }
        Self { writer, lease, units, readings, events }
    }

    /// Whether it writes in a single statement, which needs no transaction around it.
    pub fn is_one_write(&self) -> bool {
        self.events.is_empty()
            && (self.readings.is_empty() || self.writer.sql_hooks.is_empty())
            && self.units.iter().all(|(_, step)| step.is_done())
    }

    /// Releases the claims, finishes the jobs that are done, and writes the grants and what they must tell.
    pub async fn apply(&self, db: &mut PgConnection, lock_users: bool) -> Result<Applied, Failure> {
        let (writer, rules) = (self.writer, &self.writer.rules);
        let mut outbox = Outbox::new(&rules.config, &rules.keys, Utc::now());
        tell_events(db, writer, &self.events, &mut outbox).await?;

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
        for (changes, recorded) in changes.iter().zip(&recorded) {
            move_and_tell(changes, recorded, rules, &mut wallets, &mut outbox);
        }
        let follow_ups = self.follow_ups(&changes, &outbox);
        let ids =
            self.write(db, &records, &Grants { wallets, effects: &outbox.effects, new_jobs: &follow_ups }).await?;
        call_hooks(db, writer, &outbox).await?;
        let due = follow_ups.into_iter().zip(ids).filter(|(job, _)| job.delay_secs == 0.0);
        Ok(Applied { changes, due: due.map(|(job, id)| (job.lane, id)).collect() })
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
            wallets::lock(db, &user_ids).await?;
        } else if likely.users.len() == user_ids.len() && reached.is_empty() {
            return Ok(likely);
        }
        wallets::read(db, &user_ids, &reached).await
    }

    fn follow_ups(&self, changes: &[Changes], outbox: &Outbox) -> Vec<NewJob> {
        let streams: BTreeSet<_> = outbox.effects.iter().map(|effect| (&effect.hook, &effect.stream)).collect();
        let deliveries = streams.into_iter().map(|(hook, stream)| NewJob::deliver(hook, stream));
        let rechecks = self.readings.iter().zip(changes).filter_map(|(reading, changes)| {
            let (unit, livemode) = (reading.unit, reading.facts.order.as_ref().map(|order| order.livemode));
            let job = NewJob::backfill(unit.subject.clone(), Source::FollowUp, unit.request.account.clone(), livemode);
            Some(NewJob { delay_secs: changes.recheck_secs? as f64, ..job })
        });
        deliveries.chain(rechecks).collect()
    }

    fn records<'c>(&'c self, changes: &'c [Changes]) -> Records<'c> {
        let subjects = self.units.iter().flat_map(|(unit, _)| self.lease.claims_of(&unit.subject.id)).collect();
        let done = self.units.iter().filter(|(_, step)| step.is_done());
        Records {
            token: self.lease.token,
            config_digest: &self.writer.rules.digest,
            key_is_live: self.writer.key_is_live,
            subjects,
            done_jobs: done.flat_map(|(unit, _)| unit.job_ids()).collect(),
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
}

fn move_and_tell(changes: &Changes, recorded: &Recorded, rules: &Rules, wallets: &mut Wallets, outbox: &mut Outbox) {
    let changed_users: Vec<UserData> = wallets.apply(&changes.moves, rules.config.free.as_ref(), recorded.now);
    if let Some(change) = changes.order.as_ref().filter(|it| !it.notices.is_empty() || !it.refund_charges.is_empty()) {
        let user = change.order.user_id.as_ref().and_then(|id| wallets.user(id));
        outbox.order(change, changes.subscription.as_ref().or(recorded.subscription.as_ref()), user);
    }
    let told = recorded.subscription.as_ref().and_then(|before| before.summary.as_ref());
    if let Some(summary) =
        changes.subscription.as_ref().and_then(|it| it.summary.as_ref()).filter(|it| Some(*it) != told)
    {
        outbox.subscription_changed(summary);
    }
    for user in changed_users {
        outbox.user_changed(&user, changes.order.as_ref().map(|change| &change.order.id));
    }
}

async fn tell_events<'a>(
    transaction: &mut PgConnection,
    writer: &'a Writer,
    events: &[&StripeEvent],
    outbox: &mut Outbox<'a>,
) -> Result<(), Error> {
    let mut wanted = Vec::new();
    for &event in events {
        let hooks = writer.rules.config.hooks.iter().filter(|hook| hook.on.contains(&event.notice_type));
        wanted.extend(hooks.map(|hook| (outbox.event_key(hook, event), hook, event)));
    }
    if wanted.is_empty() {
        return Ok(());
    }
    let keys: Vec<String> = wanted.iter().map(|(key, ..)| key.clone()).collect();
    let mut untold = BTreeSet::from_iter(hooks::note_event_notices(transaction, &keys).await?);
    for (key, hook, event) in wanted {
        if untold.remove(&key) {
            outbox.event(hook, event);
        }
    }
    Ok(())
}

/// Last in the transaction, so that a hook sees the order's grants in the public views.
async fn call_hooks(transaction: &mut PgConnection, writer: &Writer, outbox: &Outbox<'_>) -> Result<(), Failure> {
    let mut notices = BTreeMap::<&str, Vec<&str>>::new();
    for (name, notice) in &outbox.sql_calls {
        notices.entry(name).or_default().push(notice);
    }
    for (hook, function) in &writer.sql_hooks {
        if let Some(notices) = notices.get(hook.name.as_str()) {
            let called = hooks::call(transaction, function, notices, hook.timeout).await;
            called.map_err(|error| Failure::Hook { name: hook.name.clone(), error })?;
        }
    }
    Ok(())
}
