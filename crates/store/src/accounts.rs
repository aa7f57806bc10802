//! A user's account, through the public views and functions: the app API and the operator add no rule of their own.

use chrono::{DateTime, Utc};
use oncepaid_core::account::{CreditEntry, Spent, UserGrants};
use oncepaid_core::facts::Gift;
use oncepaid_core::{Lane, OrderId};
use sqlx::PgConnection;

use crate::Result;
use crate::rows::column;

/// One statement, so that the version belongs to what is returned with it.
pub async fn user(connection: &mut PgConnection, id: &str) -> Result<UserGrants> {
    let found = rows!(
        connection,
        "select $1::text as id, coalesce(u.balance, 0) as credits, coalesce(u.version, 0) as version,
                (select id from oncepaid.customers where user_id = $1 order by linked_at desc, id limit 1) as customer_id,
                array(select entitlement from oncepaid.entitlements where user_id = $1 order by 1) as entitlements,
                (select coalesce(json_object_agg(name, value), '{}') from oncepaid.limits where user_id = $1) as limits,
                array(select to_json(e) from oncepaid.expiring_credits e where user_id = $1
                      order by expires_at limit 10) as expiring,
                array(select to_json(s) from oncepaid.subscriptions s where user_id = $1
                      order by has_access desc, current_period_end desc nulls last, id limit 100) as subscriptions,
                array(select json_build_object('key', key, 'status', status, 'order_id', order_id)
                      from oncepaid.licenses where user_id = $1 order by created_at desc, key limit 1000) as licenses
         from (select) one left join oncepaid.credit_balances u on u.user_id = $1",
        id,
    );
    Ok(found?.remove(0))
}

/// Newest first.
pub async fn entries(
    connection: &mut PgConnection,
    user_id: &str,
    before: Option<i64>,
    limit: i64,
) -> Result<Vec<CreditEntry>> {
    // The row comparison keeps the planner on the user's index, and off the whole ledger's.
    rows!(
        connection,
        "select * from oncepaid.credit_entries where user_id >= $1 and (user_id, id) < ($1, $2)
         order by user_id desc, id desc limit $3",
        user_id,
        before.unwrap_or(i64::MAX),
        limit,
    )
}

pub async fn add_user(connection: &mut PgConnection, id: &str, customer_id: Option<&str>) -> Result<()> {
    execute!(connection, "select from oncepaid.add_user($1, $2)", id, customer_id)
}

/// One change of a user's credits, which its key makes safe to repeat.
#[derive(Clone, Debug)]
pub struct Movement {
    pub user_id: String,
    pub key: String,
    pub amount: i64,
    pub reason: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Spend {
    pub movement: Movement,
    pub hold_secs: Option<f64>,
}

/// Makes the spends in turn, in one commit. Unless it `waits`, it gives none for one that has to be made alone,
/// as when another transaction has locked its user.
pub async fn spend(connection: &mut PgConnection, spends: &[Spend], waits: bool) -> Result<Vec<Option<Spent>>> {
    let spending = sqlx::query!(
        r#"select spent, balance
           from oncepaid.move_credits('spend', $1, $2, $3, $4, array(select make_interval(secs => unnest($5::float8[]))), $6),
                unnest(moved, new_balances) as made(spent, balance)"#,
        column(spends, |it| it.movement.user_id.as_str()) as _,
        &column(spends, |it| it.movement.amount),
        column(spends, |it| it.movement.key.as_str()) as _,
        column(spends, |it| it.movement.reason.as_deref()) as _,
        column(spends, |it| it.hold_secs) as _,
        waits,
    );
    Ok(spending
        .fetch_all(connection)
        .await?
        .into_iter()
        .map(|row| Some(Spent { spent: row.spent?, balance: row.balance? }))
        .collect())
}

/// Gives the new balance, as does the next.
pub async fn settle(connection: &mut PgConnection, user_id: &str, key: &str, cost: i64) -> Result<i64> {
    let settling = sqlx::query_scalar!(r#"select oncepaid.settle_spend($1, $2, $3) as "balance!""#, user_id, key, cost);
    Ok(settling.fetch_one(connection).await?)
}

pub async fn adjust(
    connection: &mut PgConnection,
    Movement { user_id, key, amount, reason }: &Movement,
) -> Result<i64> {
    let adjusting = sqlx::query_scalar!(
        r#"select oncepaid.adjust_credits($1, $2, $3, $4) as "balance!""#,
        user_id,
        amount,
        key,
        reason.as_deref()
    );
    Ok(adjusting.fetch_one(connection).await?)
}

#[derive(Clone, Debug)]
pub struct NewGift {
    pub user_id: String,
    pub key: String,
    pub product: String,
    pub until: Option<DateTime<Utc>>,
}

pub async fn give(
    connection: &mut PgConnection,
    NewGift { user_id, key, product, until }: &NewGift,
) -> Result<OrderId> {
    let giving = sqlx::query_scalar!(r#"select oncepaid.give($1, $2, $3, $4) as "id!""#, user_id, product, key, *until);
    Ok(giving.fetch_one(connection).await?.into())
}

pub async fn gift(connection: &mut PgConnection, id: &str) -> Result<Option<Gift>> {
    let found = rows!(
        connection,
        "select id, user_id, product, floor(extract(epoch from given_at))::bigint as given_at,
                floor(extract(epoch from until))::bigint as until
         from oncepaid.gifts where id = $1",
        id,
    );
    Ok(found?.pop())
}

/// The jobs that [`add_user`] or [`give`] added about a subject, while they last.
pub async fn awaited_jobs(connection: &mut PgConnection, subject: &str) -> Result<Vec<i64>> {
    // `|| ''` keeps the planner from walking the whole lane.
    let jobs = sqlx::query_scalar!(
        "select id from oncepaid.jobs where subject = $1 and lane || '' = $2",
        subject,
        Lane::Events.to_string()
    );
    Ok(jobs.fetch_all(connection).await?)
}
