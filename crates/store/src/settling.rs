//! The one write that ends a batch of claims, with everything that was planned under them.

use std::collections::{BTreeMap, BTreeSet};

use oncepaid_core::effect::Effect;
use oncepaid_core::{Changes, NewJob, Wallets};
use serde::Serialize;
use sqlx::PgConnection;

use crate::{Error, Result, json};

/// What does not depend on the users' state.
#[derive(Default)]
pub struct Records<'a> {
    pub token: i64,
    /// Every claim that must still be held.
    pub subjects: Vec<String>,
    pub done_jobs: Vec<i64>,
    pub changes: &'a [Changes],
}

/// What follows from the changes' moves.
#[derive(Default)]
pub struct Grants<'a> {
    pub wallets: Wallets,
    pub effects: &'a [Effect],
    pub new_jobs: &'a [NewJob],
}

/// In all but the first case, nothing was written.
pub enum Settled {
    /// The new jobs' IDs, in the order given.
    Written(Vec<i64>),
    Fenced {
        still_held: BTreeSet<String>,
    },
    /// A user has spent or been granted something since their wallet was read.
    WalletChanged,
}

#[derive(Serialize)]
struct UserRow<'a> {
    id: &'a str,
    balance: i64,
    version: i64,
}

#[derive(Serialize)]
struct AccessRow<'a> {
    user_id: &'a str,
    entitlement: &'a str,
    source_id: &'a str,
    live: bool,
}

/// One statement, so it needs no transaction of its own. A transaction may also write the records, lock the users,
/// and then write the grants. Fails with [`Error::Conflict`] if an import got there first.
pub async fn write(connection: &mut PgConnection, records: &Records<'_>, grants: &Grants<'_>) -> Result<Settled> {
    let (changes, wallets) = (records.changes, &grants.wallets);
    let orders = || changes.iter().flat_map(|it| &it.order);
    // A payment that was recorded under both its invoice and its session keeps one row.
    let twins = orders().flat_map(|change| {
        let renamed = change.replaces.iter().flat_map(|old_id| [old_id, &change.order.id]);
        renamed.chain(&change.order.session_alias).map(String::as_str)
    });
    let users = wallets.users.iter();
    let access = wallets.access.iter().map(|(grant, &live)| AccessRow {
        user_id: &grant.user_id,
        entitlement: &grant.entitlement,
        source_id: &grant.source_id,
        live,
    });
    let row = sqlx::query!(
        "select * from oncepaid.settle(
             $1, $2, $3, $4::text::jsonb, $5::text::jsonb, $6::text::jsonb, $7::text::jsonb, $8::text::jsonb,
             $9::text::jsonb, $10, $11::text::jsonb, $12::text::jsonb, $13::text::jsonb, $14::text::jsonb,
             $15::text::jsonb, $16::text::jsonb)",
        records.token,
        &records.subjects,
        &records.done_jobs,
        object(users.clone().map(|(id, wallet)| (id, wallet.version_read))),
        array(users.map(|(id, wallet)| UserRow { id, balance: wallet.balance, version: wallet.version })),
        array(&wallets.entries),
        array(access),
        array(wallets.users.values().flat_map(|wallet| &wallet.allowances)),
        array(orders().map(|change| &change.order)),
        Vec::from_iter(twins) as _,
        array(changes.iter().flat_map(|it| &it.subscription)),
        // Reversed, so that a customer's first order in the batch is the one that stays in the map.
        object(changes.iter().rev().flat_map(|it| &it.link).map(|(customer, user)| (customer, user))),
        object(changes.iter().flat_map(|it| &it.lookup_keys)),
        array(changes.iter().flat_map(|it| &it.licenses)),
        array(grants.effects),
        array(grants.new_jobs),
    )
    .fetch_one(connection)
    .await?;
    match row.stale.as_deref() {
        None => Ok(Settled::Written(row.job_ids.unwrap_or_default())),
        Some("claims") => Ok(Settled::Fenced { still_held: row.still_held.into_iter().flatten().collect() }),
        Some("users") => Ok(Settled::WalletChanged),
        Some(_) => Err(Error::Conflict),
    }
}

fn array(rows: impl IntoIterator<Item = impl Serialize>) -> Option<String> {
    let rows = Vec::from_iter(rows);
    (!rows.is_empty()).then(|| json(&rows))
}

/// `jsonb` sorts the keys, so two batches take their locks in one order.
fn object<'a>(pairs: impl Iterator<Item = (&'a String, impl Serialize)>) -> Option<String> {
    let pairs = BTreeMap::from_iter(pairs);
    (!pairs.is_empty()).then(|| json(&pairs))
}
