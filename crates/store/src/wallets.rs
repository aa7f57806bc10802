//! Users' balances and access, read and locked for a batch at a time. [`crate::settling`] writes them.

use std::collections::{BTreeMap, BTreeSet};

use oncepaid_core::Wallets;
use oncepaid_core::wallet::{Allowance, Wallet};
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;

/// A user with no row has an empty wallet. The allowances are the unspent ones and those of `order_ids`.
pub async fn read(connection: &mut PgConnection, user_ids: &BTreeSet<&str>, order_ids: &[&str]) -> Result<Wallets> {
    if user_ids.is_empty() {
        return Ok(Wallets::default());
    }
    let rows = sqlx::query!(
        r#"select id as "id!", to_json(w) as "wallet!: Json<Wallet>",
                  (select json_agg(a) from (select * from oncepaid.allowances where order_id = any($2) offset 0) a
                   where user_id = w.id and remaining = 0) as "spent: Json<Vec<Allowance>>"
           from oncepaid.wallets w where id = any($1)"#,
        Vec::from_iter(user_ids.iter().copied()) as _,
        order_ids as _,
    )
    .fetch_all(connection)
    .await?;
    let mut users: BTreeMap<String, Wallet> = user_ids.iter().map(|&id| (id.to_owned(), Wallet::default())).collect();
    for row in rows {
        let mut wallet = row.wallet.0;
        wallet.allowances.extend(row.spent.into_iter().flat_map(|json| json.0));
        users.insert(row.id, wallet);
    }
    Ok(Wallets { users, ..Wallets::default() })
}

/// Locks the users' rows, making any that are missing, so that what is read next stays true.
pub async fn lock(transaction: &mut PgConnection, user_ids: &BTreeSet<&str>) -> Result<()> {
    // In one order, so that two batches cannot deadlock. `where false` locks a row without rewriting it.
    sqlx::query!(
        "insert into oncepaid.users (id) select unnest($1::text[]) on conflict (id) do update set version = 0 where false",
        Vec::from_iter(user_ids.iter().copied()) as _,
    )
    .execute(transaction)
    .await?;
    Ok(())
}
