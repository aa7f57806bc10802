//! Users' balances and access, read and locked for a batch at a time. [`crate::writing`] writes them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use oncepaid_core::wallet::{Lot, Origin, Wallet};
use oncepaid_core::{UserId, Wallets};
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;
use crate::rows::column;

/// A user with no row has an empty wallet. One who is in `reached` comes with all their open lots and those of the
/// origin there; the others with only those that time can change.
pub async fn read(
    connection: &mut PgConnection,
    user_ids: &BTreeSet<&str>,
    reached: &[(&str, &Origin)],
) -> Result<Wallets> {
    if user_ids.is_empty() {
        return Ok(Wallets::default());
    }
    let rows = sqlx::query!(
        r#"select id as "id!", to_json(w) as "wallet!: Json<Wallet>",
                  (select json_agg(l) from oncepaid.lots l
                   where w.id = any($2) and user_id = w.id
                     and (is_open or order_id = any($3) or subscription_id = any($4))) as "lots: Json<Vec<Lot>>"
           from oncepaid.wallet_states w where id = any($1)"#,
        Vec::from_iter(user_ids.iter().copied()) as _,
        column(reached, |(user_id, _)| *user_id) as _,
        column(reached, |(_, origin)| &*origin.order_id) as _,
        column(reached, |(_, origin)| origin.subscription_id.as_deref()) as _,
    )
    .fetch_all(connection)
    .await?;
    let mut users: BTreeMap<UserId, Wallet> = user_ids.iter().map(|&id| (id.into(), Wallet::default())).collect();
    for row in rows {
        let wallet = row.wallet.0;
        users.insert(row.id.into(), Wallet { lots: row.lots.map_or(wallet.lots, |json| json.0), ..wallet });
    }
    Ok(Wallets { users, ..Wallets::default() })
}

/// Locks the users' rows, making any that are missing, so that what is read next stays true.
pub async fn lock(transaction: &mut PgConnection, user_ids: &BTreeSet<&str>, patience: Option<Duration>) -> Result<()> {
    if let Some(patience) = patience {
        crate::pool::set(transaction, &format!("set local lock_timeout = {}", patience.as_millis())).await?;
    }
    // In one order, so that two batches cannot deadlock. `where false` locks a row without rewriting it.
    execute!(
        transaction,
        "insert into oncepaid.users (id) select unnest($1::text[]) on conflict (id) do update set version = 0 where false",
        Vec::from_iter(user_ids.iter().copied()) as _,
    )
}
