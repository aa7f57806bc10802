//! Users' balances, access and licences: locked, read and written for a batch at a time.

use std::collections::{BTreeMap, BTreeSet};

use oncepaid_core::Wallets;
use oncepaid_core::order::License;
use oncepaid_core::wallet::{AccessGrant, Allowance, Wallet};
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;

/// Locks the users' rows, making any that are missing, and then reads them. The allowances are the unspent ones and
/// those of `order_ids`.
pub async fn lock(transaction: &mut PgConnection, user_ids: &BTreeSet<&str>, order_ids: &[&str]) -> Result<Wallets> {
    if user_ids.is_empty() {
        return Ok(Wallets::default());
    }
    // In one order, so that two batches cannot deadlock. `where false` locks a row without rewriting it.
    let user_ids = Vec::from_iter(user_ids.iter().copied());
    let created = sqlx::query_scalar!(
        "insert into oncepaid.users (id) select unnest($1::text[])
         on conflict (id) do update set version = 0 where false returning id",
        &user_ids as _,
    )
    .fetch_all(&mut *transaction)
    .await?;
    let mut users: BTreeMap<String, Wallet> = created.into_iter().map(|id| (id, Wallet::default())).collect();
    let existing: Vec<&str> = user_ids.into_iter().filter(|id| !users.contains_key(*id)).collect();
    if existing.is_empty() {
        return Ok(Wallets { users, ..Wallets::default() });
    }
    // A statement of its own, to see what the holders of the locks committed while we waited.
    let rows = sqlx::query!(
        r#"select id, balance, version,
                  (select json_object_agg(entitlement, sources) from (
                       select entitlement, count(*) as sources from oncepaid.access_grants
                       where user_id = u.id group by entitlement) counted) as "access: Json<BTreeMap<String, i64>>",
                  (select json_agg(a order by period_end, order_id) from (
                       select * from oncepaid.allowances where user_id = u.id and remaining > 0
                       union all
                       select * from (select * from oncepaid.allowances where order_id = any($2) offset 0) named
                       where user_id = u.id and remaining = 0) a) as "allowances: Json<Vec<Allowance>>"
           from oncepaid.users u where id = any($1)"#,
        &existing as _,
        order_ids as _,
    )
    .fetch_all(transaction)
    .await?;
    for row in rows {
        let access = row.access.map(|json| json.0).unwrap_or_default();
        let allowances = row.allowances.map(|json| json.0).unwrap_or_default();
        users.insert(row.id, Wallet { balance: row.balance, version: row.version, access, allowances });
    }
    Ok(Wallets { users, ..Wallets::default() })
}

pub async fn save(transaction: &mut PgConnection, wallets: &Wallets) -> Result<()> {
    if wallets.users.is_empty() {
        return Ok(());
    }
    let column = |field: fn(&Wallet) -> i64| wallets.users.values().map(field).collect::<Vec<_>>();
    sqlx::query!(
        "with entries as (
             insert into oncepaid.ledger (user_id, order_id, amount, kind)
             select user_id, order_id, amount, kind from json_populate_recordset(null::oncepaid.ledger, $4::text::json)
         )
         update oncepaid.users
         set balance = ($2::bigint[])[array_position($1, id)], version = ($3::bigint[])[array_position($1, id)]
         where id = any($1)",
        Vec::from_iter(wallets.users.keys().map(String::as_str)) as _,
        &column(|wallet| wallet.balance),
        &column(|wallet| wallet.version),
        crate::json(&wallets.entries),
    )
    .execute(&mut *transaction)
    .await?;
    save_access(transaction, &wallets.access).await?;

    let allowances: Vec<&Allowance> = wallets.users.values().flat_map(|wallet| &wallet.allowances).collect();
    if !allowances.is_empty() {
        sqlx::query!(
            "insert into oncepaid.allowances
             select * from json_populate_recordset(null::oncepaid.allowances, $1::text::json)
             on conflict (order_id, period_end) do update
                 set remaining = excluded.remaining, expired = excluded.expired, active = excluded.active",
            crate::json(&allowances),
        )
        .execute(transaction)
        .await?;
    }
    Ok(())
}

async fn save_access(transaction: &mut PgConnection, access: &BTreeMap<AccessGrant, bool>) -> Result<()> {
    if access.is_empty() {
        return Ok(());
    }
    let column = |field: fn(&AccessGrant) -> &str| access.keys().map(field).collect::<Vec<_>>();
    sqlx::query!(
        "with change as (
             select * from unnest($1::text[], $2::text[], $3::text[], $4::bool[])
                 as change(user_id, entitlement, source_id, live)
         ), lost as (
             delete from oncepaid.access_grants where ctid = any(array(
                 select (select ctid from oncepaid.access_grants
                         where user_id = change.user_id and entitlement = change.entitlement
                           and source_id = change.source_id)
                 from change where not live))
         )
         insert into oncepaid.access_grants select user_id, entitlement, source_id from change where live
         on conflict do nothing",
        column(|grant| &grant.user_id) as _,
        column(|grant| &grant.entitlement) as _,
        column(|grant| &grant.source_id) as _,
        &Vec::from_iter(access.values().copied()),
    )
    .execute(transaction)
    .await?;
    Ok(())
}

pub async fn save_licenses(transaction: &mut PgConnection, licenses: &[&License]) -> Result<()> {
    if licenses.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "insert into oncepaid.license_keys (key, source_id, order_id, user_id, status, entitlements)
         select key, source_id, order_id, user_id, status, entitlements
         from json_populate_recordset(null::oncepaid.license_keys, $1::text::json)
         on conflict (key) do update set order_id = excluded.order_id, user_id = excluded.user_id,
                                         status = excluded.status, entitlements = excluded.entitlements",
        crate::json(&licenses),
    )
    .execute(transaction)
    .await?;
    Ok(())
}
