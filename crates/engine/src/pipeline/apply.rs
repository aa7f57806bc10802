//! The only writer of grants. Everything here runs inside one transaction, behind the fence.

use std::collections::{BTreeMap, BTreeSet};

use chrono::Utc;
use oncepaid_core::facts::Facts;
use oncepaid_core::notice::UserData;
use oncepaid_core::wallet::Action;
use oncepaid_core::{Changes, Lane, NewJob, Outbox, Recorded, Request, Source, StripeEvent, Wallets, plan};
use oncepaid_store::{Db, Error, PgConnection, effects, hooks, jobs, orders, subscriptions, wallets};

use super::Unit;
use crate::worker::Context;

pub(super) enum Failure {
    Database(Error),
    Hook {
        name: String,
        error: Error,
    },
    /// These subjects' claims were lost, so the transaction was given up.
    Fenced(BTreeSet<String>),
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

#[derive(Default)]
pub(super) struct Applied {
    /// One for each reading.
    pub changes: Vec<Changes>,
    /// New jobs that are due at once.
    pub due: Vec<(Lane, i64)>,
}

/// What is recorded about each reading. Only a claim's holder changes that, so it may be read beside the fence.
pub(super) async fn recall(db: &Db, readings: &[Reading<'_>]) -> Result<Vec<Recorded>, Error> {
    if readings.is_empty() {
        return Ok(Vec::new());
    }
    let facts: Vec<&Facts> = readings.iter().map(|reading| reading.facts).collect();
    db.run(async |db| orders::recorded(db, &facts).await).await
}

/// Writes everything but the SQL hooks' own work, which [`call_hooks`] adds from the outbox.
pub(super) async fn write<'a>(
    transaction: &mut PgConnection,
    context: &'a Context,
    readings: &[Reading<'_>],
    recorded: &[Recorded],
    events: &[&StripeEvent],
) -> Result<(Applied, Outbox<'a>), Error> {
    let rules = &context.rules;
    let now = Utc::now();
    let mut outbox = Outbox::new(&rules.config, &rules.keys, now);
    let mut changes = Vec::new();
    if !readings.is_empty() {
        let planned = readings.iter().zip(recorded);
        changes.extend(planned.map(|(it, recorded)| plan(it.facts, recorded, &it.request, rules, now)));
        save_records(transaction, &changes).await?;
        let mut wallets = lock_users(transaction, &changes, !rules.config.hooks.is_empty()).await?;
        for (changes, recorded) in changes.iter().zip(recorded) {
            move_and_tell(changes, recorded, &mut wallets, &mut outbox);
        }
        wallets::save(transaction, &wallets).await?;
        wallets::save_licenses(transaction, &changes.iter().flat_map(|it| &it.licenses).collect::<Vec<_>>()).await?;
    }
    tell_events(transaction, context, events, &mut outbox).await?;
    effects::stage(transaction, &outbox.effects).await?;

    let streams: BTreeSet<_> = outbox.effects.iter().map(|effect| (&effect.hook, &effect.stream)).collect();
    let deliveries = streams.into_iter().map(|(hook, stream)| NewJob::deliver(hook, stream));
    let rechecks = readings.iter().zip(&changes).filter_map(|(reading, changes)| {
        Some(NewJob {
            account: reading.request.account.clone(),
            delay_secs: changes.recheck_secs? as f64,
            ..NewJob::new(Lane::Backfill, reading.unit.subject.clone(), Source::FollowUp)
        })
    });
    let follow_ups: Vec<NewJob> = deliveries.chain(rechecks).collect();
    let ids = jobs::add(transaction, &follow_ups).await?;
    let due = follow_ups.into_iter().zip(ids).filter(|(job, _)| job.delay_secs == 0.0).map(|(job, id)| (job.lane, id));
    Ok((Applied { changes, due: due.collect() }, outbox))
}

async fn save_records(transaction: &mut PgConnection, changes: &[Changes]) -> Result<(), Error> {
    orders::save(transaction, &changes.iter().flat_map(|it| &it.order).collect::<Vec<_>>()).await?;
    subscriptions::save(transaction, &changes.iter().flat_map(|it| &it.subscription).collect::<Vec<_>>()).await?;
    // Reversed, so that a customer's first order in the batch is the one that stays in the map.
    let links = changes.iter().rev().flat_map(|it| &it.link).map(|(customer, user)| (customer.as_str(), user.as_str()));
    orders::link_customers(transaction, &links.collect()).await?;
    let keys = changes.iter().flat_map(|it| &it.lookup_keys).map(|(price, key)| (price.as_str(), key.as_str()));
    orders::remember_lookup_keys(transaction, &keys.collect()).await
}

async fn lock_users(transaction: &mut PgConnection, changes: &[Changes], has_hooks: bool) -> Result<Wallets, Error> {
    let moves = || changes.iter().flat_map(|it| &it.moves);
    // A notice carries its order's user, even when nothing moves.
    let told = changes.iter().flat_map(|it| &it.order).filter(|change| has_hooks && !change.notices.is_empty());
    let user_ids =
        moves().map(|it| it.user_id.as_str()).chain(told.filter_map(|change| change.order.user_id.as_deref()));
    let reversed = moves().filter_map(|it| match &it.action {
        Action::TakeBack { order_id, .. } | Action::Restore { order_id, .. } => Some(order_id.as_str()),
        _ => None,
    });
    let (user_ids, reversed): (BTreeSet<_>, Vec<_>) = (user_ids.collect(), reversed.collect());
    wallets::lock(transaction, &user_ids, &reversed).await
}

fn move_and_tell(changes: &Changes, recorded: &Recorded, wallets: &mut Wallets, outbox: &mut Outbox) {
    let changed_users: Vec<UserData> = wallets.apply(&changes.moves);
    if let Some(change) = changes.order.as_ref().filter(|it| !it.notices.is_empty() || !it.refund_charges.is_empty()) {
        let user = change.order.user_id.as_deref().and_then(|id| wallets.user(id));
        outbox.order(change, changes.subscription.as_ref().or(recorded.subscription.as_ref()), user);
    }
    for user in changed_users {
        outbox.user_changed(&user, changes.order.as_ref().map(|change| change.order.id.as_str()));
    }
}

async fn tell_events<'a>(
    transaction: &mut PgConnection,
    context: &'a Context,
    events: &[&StripeEvent],
    outbox: &mut Outbox<'a>,
) -> Result<(), Error> {
    let mut wanted = Vec::new();
    for &event in events {
        let hooks = context.rules.config.hooks.iter().filter(|hook| hook.on.contains(&event.notice_type));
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
pub(super) async fn call_hooks(
    transaction: &mut PgConnection,
    context: &Context,
    outbox: &Outbox<'_>,
) -> Result<(), Failure> {
    let mut notices = BTreeMap::<&str, Vec<&str>>::new();
    for (name, notice) in &outbox.sql_calls {
        notices.entry(name).or_default().push(notice);
    }
    for (hook, function) in &context.sql_hooks {
        if let Some(notices) = notices.get(hook.name.as_str()) {
            let called = hooks::call(transaction, function, notices, hook.timeout).await;
            called.map_err(|error| Failure::Hook { name: hook.name.clone(), error })?;
        }
    }
    Ok(())
}
