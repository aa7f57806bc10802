//! The one write that ends a batch of claims, with everything that was planned under them.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use oncepaid_core::effect::Effect;
use oncepaid_core::order::{License, Order};
use oncepaid_core::subscription::Subscription;
use oncepaid_core::wallet::{Entry, Lot, UserPlan};
use oncepaid_core::{Changes, CustomerId, NewJob, OrderId, UserId, Wallets};
use serde::Serialize;
use sqlx::PgConnection;

use crate::rows::json;
use crate::{Error, Result};

/// What does not depend on the users' state.
pub struct Records<'a> {
    pub token: i64,
    /// The config that the changes were planned by, which must still be the fleet's.
    pub config_digest: &'a str,
    pub key_is_live: bool,
    /// Every claim that must still be held.
    pub subjects: Vec<String>,
    pub done_jobs: Vec<i64>,
    pub changes: &'a [Changes],
}

impl Records<'_> {
    /// For a later write in the transaction that has written these.
    pub fn written(self) -> Self {
        Self { subjects: Vec::new(), done_jobs: Vec::new(), changes: &[], ..self }
    }
}

/// What follows from the changes' moves.
#[derive(Default)]
pub struct Grants<'a> {
    pub wallets: Wallets,
    pub effects: &'a [Effect],
    pub new_jobs: &'a [NewJob],
}

/// In all but the first case, nothing was written.
pub enum Written {
    /// The new jobs' IDs, in the order given.
    Committed(Vec<i64>),
    Fenced {
        still_claimed: BTreeSet<String>,
    },
    /// The fleet plans by another config now.
    Superseded,
    /// A user has spent or been granted something since their wallet was read.
    WalletChanged,
}

#[derive(Serialize)]
struct UserRow<'a> {
    id: &'a str,
    balance: i64,
    version: i64,
    lots_made: i32,
    added_at: DateTime<Utc>,
    due_at: Option<DateTime<Utc>>,
    plan: &'a UserPlan,
}

#[derive(Serialize)]
struct AccessRow<'a> {
    user_id: &'a str,
    entitlement: &'a str,
    source_id: &'a str,
    live: bool,
}

/// The argument of `oncepaid.write_batch`. A test holds the two to the same parts and fields.
#[derive(Serialize)]
pub struct Batch<'a> {
    token: i64,
    config_digest: &'a str,
    subjects: &'a [String],
    done_jobs: &'a [i64],
    serves_live: Option<bool>,
    orders: Vec<&'a Order>,
    twins: Vec<&'a OrderId>,
    subscriptions: Vec<&'a Subscription>,
    trials: BTreeMap<&'a OrderId, &'a UserId>,
    links: BTreeMap<&'a CustomerId, &'a UserId>,
    lookup_keys: BTreeMap<&'a String, &'a String>,
    licenses: Vec<&'a License>,
    versions_read: BTreeMap<&'a UserId, i64>,
    wallets: Vec<UserRow<'a>>,
    entries: &'a [Entry],
    access: Vec<AccessRow<'a>>,
    lots: Vec<&'a Lot>,
    effects: &'a [Effect],
    jobs: &'a [NewJob],
}

impl<'a> Batch<'a> {
    pub fn new(records: &'a Records, grants: &'a Grants) -> Self {
        let (changes, wallets) = (records.changes, &grants.wallets);
        let orders = || changes.iter().flat_map(|it| &it.order);
        // A payment that was recorded under both its invoice and its session keeps one row.
        let twins = orders().flat_map(|change| {
            let renamed = change.replaces.iter().flat_map(|old_id| [old_id, &change.order.id]);
            renamed.chain(&change.order.session_alias)
        });
        let users = wallets.users.iter().map(|(id, wallet)| UserRow {
            id,
            balance: wallet.balance,
            version: wallet.version,
            lots_made: wallet.lots_made,
            added_at: wallet.added_at.unwrap_or_else(Utc::now),
            due_at: wallet.due_at,
            plan: &wallet.plan,
        });
        let access = wallets.access.iter().map(|(grant, &live)| AccessRow {
            user_id: &grant.user_id,
            entitlement: &grant.entitlement,
            source_id: &grant.source_id,
            live,
        });
        Self {
            token: records.token,
            config_digest: records.config_digest,
            subjects: &records.subjects,
            done_jobs: &records.done_jobs,
            serves_live: changes.iter().any(Changes::serves).then_some(records.key_is_live),
            orders: orders().map(|change| &change.order).collect(),
            twins: twins.collect(),
            subscriptions: changes.iter().flat_map(|it| &it.subscription).collect(),
            trials: changes.iter().flat_map(|it| &it.trial).map(|(user, order)| (order, user)).collect(),
            // Reversed, so that a customer's first order in the batch is the one that stays in the map.
            links: changes.iter().rev().flat_map(|it| &it.link).map(|(customer, user)| (customer, user)).collect(),
            lookup_keys: changes.iter().flat_map(|it| &it.lookup_keys).collect(),
            licenses: changes.iter().flat_map(|it| &it.licenses).collect(),
            versions_read: wallets.users.iter().map(|(id, wallet)| (id, wallet.version_read)).collect(),
            wallets: users.collect(),
            entries: &wallets.entries,
            access: access.collect(),
            lots: wallets.users.values().flat_map(|wallet| &wallet.lots).filter(|lot| lot.changed).collect(),
            effects: grants.effects,
            jobs: grants.new_jobs,
        }
    }
}

/// One statement, so it needs no transaction of its own. A transaction may also write the records, lock the users,
/// and then write the grants. Fails with [`Error::Conflict`] if an import got there first.
pub async fn write(connection: &mut PgConnection, records: &Records<'_>, grants: &Grants<'_>) -> Result<Written> {
    let row = sqlx::query!("select * from oncepaid.write_batch($1::text::jsonb)", json(&Batch::new(records, grants)))
        .fetch_one(connection)
        .await?;
    match row.stale.as_deref() {
        None => Ok(Written::Committed(row.job_ids.unwrap_or_default())),
        Some("claims") => Ok(Written::Fenced { still_claimed: row.still_claimed.into_iter().flatten().collect() }),
        Some("config") => Ok(Written::Superseded),
        Some("users") => Ok(Written::WalletChanged),
        Some(_) => Err(Error::Conflict),
    }
}
