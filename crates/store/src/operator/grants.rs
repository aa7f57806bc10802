//! Users, their ledger entries and their licences.

use chrono::{DateTime, Utc};
use oncepaid_core::order::Standing;
use oncepaid_core::wallet::EntryKind;
use oncepaid_core::{Limits, OrderId, UserId};
use serde::Deserialize;
use sqlx::PgConnection;

use crate::Result;

#[derive(Clone, Debug, Deserialize)]
pub struct User {
    pub id: UserId,
    pub credits: i64,
    pub version: i64,
    pub entitlements: Vec<String>,
    pub limits: Limits,
    pub has_free_plan: bool,
    /// The Stripe customers that were last linked to them.
    pub customers: Vec<String>,
    /// The first 50 that have credits left or to come, in the order of spending.
    pub lots: Vec<Lot>,
    /// The 50 that run out first.
    pub holds: Vec<Hold>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Lot {
    /// None for an adjustment or a free month.
    pub order_id: Option<OrderId>,
    pub credits: i64,
    /// Or what it will give, if it has yet to start.
    pub remaining: i64,
    pub starts_at: Option<DateTime<Utc>>,
    pub ends_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Hold {
    pub key: String,
    pub amount: i64,
    pub held_until: DateTime<Utc>,
}

/// The users who have one of `names` as their ID, or as a linked Stripe customer.
pub async fn users(connection: &mut PgConnection, names: &[String]) -> Result<Vec<User>> {
    rows!(
        connection,
        "select id, coalesce(balance, 0) as credits, coalesce(version, 0) as version,
                array(select distinct entitlement from oncepaid.access_grants where user_id = known.id order by 1)
                    as entitlements,
                (select coalesce(json_object_agg(name, value), '{}') from oncepaid.limits where user_id = known.id) as limits,
                (select plan ? 'free' from oncepaid.users where id = known.id) is true as has_free_plan,
                array(select c.id from oncepaid.customers c where user_id = known.id order by linked_at desc limit 10) as customers,
                array(select json_build_object(
                          'order_id', order_id, 'credits', credits, 'remaining', remaining + pending,
                          'starts_at', to_timestamp(starts_at), 'ends_at', to_timestamp(ends_at))
                      from oncepaid.lots where user_id = known.id and is_open and remaining + pending <> 0
                      order by starts_at nulls first, ends_at, number limit 50) as lots,
                array(select to_json(h) from oncepaid.holds h where user_id = known.id order by held_until limit 50) as holds
         from (select id from oncepaid.users where id = any($1)
               union select user_id from oncepaid.customers where id = any($1)
               union select user_id from oncepaid.customers where user_id = any($1)) known
         left join oncepaid.credit_balances on user_id = id order by 1",
        names,
    )
}

#[derive(Clone, Debug, Deserialize)]
pub struct Entry {
    pub id: i64,
    pub at: DateTime<Utc>,
    pub user_id: UserId,
    pub order_id: Option<OrderId>,
    pub amount: i64,
    pub kind: EntryKind,
    pub key: Option<String>,
    pub reason: Option<String>,
    /// What its order was for: the first three items.
    pub product: Option<String>,
    /// The user's credits after it. Only for an entry that was asked for by its user.
    pub balance: Option<i64>,
}

/// Every entry of the orders, and each user's newest `limit` entries before the entry `before`. Newest first.
pub async fn entries(
    connection: &mut PgConnection,
    order_ids: &[String],
    user_ids: &[String],
    before: Option<i64>,
    limit: i64,
) -> Result<Vec<Entry>> {
    // The row comparison keeps the planner on the user's index, and off the whole ledger's.
    rows!(
        connection,
        "select distinct on (id) id, created_at as at, user_id, order_id, amount, kind, key, reason, balance,
                (select string_agg(coalesce(item ->> 'description', item ->> 'price_id'), ', ')
                 from oncepaid.order_records o, jsonb_path_query(items, '$[0 to 2]') item where o.id = order_id) as product
         from (select *, null::bigint as balance from oncepaid.ledger where order_id = any($1)
               union all
               select newest.*, (opening + amount - sum(amount) over (partition by who order by id desc))::bigint
               from unnest($2::text[]) as who, lateral (
                   select balance - (select coalesce(sum(amount), 0) from oncepaid.ledger
                                     where user_id <= who and (user_id, id) >= (who, $3)) as opening
                   from oncepaid.users where id = who offset 0
               ) account, lateral (
                   select * from oncepaid.ledger where user_id >= who and (user_id, id) < (who, $3)
                   order by user_id desc, id desc limit $4) newest) found
         order by id desc, balance nulls last",
        order_ids,
        user_ids,
        before.unwrap_or(i64::MAX),
        limit,
    )
}

#[derive(Clone, Debug, Deserialize)]
pub struct License {
    pub key: String,
    pub status: Standing,
    pub entitlements: Vec<String>,
    /// The order or subscription that keeps it alive.
    pub source_id: String,
    pub order_id: Option<OrderId>,
    pub user_id: Option<UserId>,
    pub created_at: DateTime<Utc>,
    pub activations: Option<u32>,
    pub updates_until: Option<DateTime<Utc>>,
    pub expires_at: Option<DateTime<Utc>>,
    pub devices: Vec<Device>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Device {
    pub device: String,
    pub label: Option<String>,
    pub activated_at: DateTime<Utc>,
}

/// The licences whose key, order, subscription or user is among `names`.
pub async fn licenses(connection: &mut PgConnection, names: &[String], limit: i64) -> Result<Vec<License>> {
    rows!(
        connection,
        "select key, (select status from oncepaid.licenses where key = found.key), entitlements, source_id, order_id, user_id,
                  created_at, activations, to_timestamp(updates_until) as updates_until, to_timestamp(expires_at) as expires_at,
                  array(select to_json(d) from oncepaid.devices d where key = found.key order by activated_at) as devices
           from (select * from oncepaid.license_keys where key = any($1)
                 union (select * from oncepaid.license_keys where source_id = any($1) limit $2)
                 union (select * from oncepaid.license_keys where order_id = any($1) limit $2)
                 union (select * from oncepaid.license_keys where user_id = any($1) limit $2)) found
           order by created_at desc, key limit $2",
        names,
        limit,
    )
}

/// By its key, as a person typed it.
pub async fn license(connection: &mut PgConnection, typed: &str) -> Result<Option<License>> {
    let Some(found) = crate::licenses::find(connection, typed, None).await? else { return Ok(None) };
    let named = licenses(connection, std::slice::from_ref(&found.key), i64::MAX).await?;
    Ok(named.into_iter().find(|license| license.key == found.key))
}

pub async fn is_adjusted(connection: &mut PgConnection, user_id: &str, key: &str) -> Result<bool> {
    let found = sqlx::query!(
        "select id from oncepaid.ledger where user_id = $1 and kind = 'adjust' and key = $2",
        user_id,
        key
    );
    Ok(found.fetch_optional(connection).await?.is_some())
}
