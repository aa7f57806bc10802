//! Finding, listing and dismissing orders.

use chrono::{DateTime, Utc};
use oncepaid_core::NewJob;
use oncepaid_core::order::{self, Status};
use oncepaid_core::time::Period;
use serde::Deserialize;
use sqlx::PgConnection;
use strum::VariantNames;

use super::Position;
use crate::Result;
use crate::rows::json;

#[derive(Clone, Debug, Deserialize, derive_more::Deref)]
pub struct Order {
    #[deref]
    #[serde(flatten)]
    pub record: order::Order,
    pub needs_attention: bool,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

/// Newest first.
async fn load(connection: &mut PgConnection, ids: &[String]) -> Result<Vec<Order>> {
    rows!(
        connection,
        "select *, oncepaid.needs_attention(o) from oncepaid.order_records o
         where id = any($1) order by created_at desc, id desc",
        ids,
    )
}

/// The orders that have any of `names` among their [names](order::Order::names), newest first.
pub async fn named(connection: &mut PgConnection, names: &[String]) -> Result<Vec<Order>> {
    let ids = sqlx::query_scalar!(
        r#"select id as "id!" from oncepaid.order_records where id = any($1)
           union select id from oncepaid.order_records where session_alias = any($1)
           union select id from oncepaid.order_records where invoice_id = any($1)
           union select id from oncepaid.order_records where payment_intent_id = any($1)
           union select id from oncepaid.order_records where charge_id = any($1)"#,
        names,
    )
    .fetch_all(&mut *connection)
    .await?;
    load(connection, &ids).await
}

/// The newest orders of a user, an email address, a Stripe customer or a subscription.
pub async fn of_buyer(connection: &mut PgConnection, buyer: &str, limit: i64) -> Result<Vec<Order>> {
    let ids = sqlx::query_scalar!(
        r#"select id as "id!" from (
               (select id, created_at from oncepaid.order_records where user_id = $1 order by 2 desc limit $2)
               union (select id, created_at from oncepaid.order_records
                      where lower(email) collate "C" = lower($1) and email is not null order by 2 desc limit $2)
               union (select id, created_at from oncepaid.order_records where customer_id = $1 order by 2 desc limit $2)
               union (select id, created_at from oncepaid.order_records where subscription_id = $1)
           ) found order by created_at desc, id desc limit $2"#,
        buyer,
        limit,
    )
    .fetch_all(&mut *connection)
    .await?;
    load(connection, &ids).await
}

/// Which orders to list. The period is of their first sight.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub status: Option<Status>,
    /// Only those that wait for a person.
    pub attention: bool,
    pub reason_code: Option<String>,
    /// The price that the reason is about.
    pub cause: Option<String>,
    pub period: Period,
}

/// Newest first. Each rare kind of order has its own branch, so that none is looked for among the fulfilled.
pub async fn page(
    connection: &mut PgConnection,
    filter: &Filter,
    last: Option<&Position>,
    limit: i64,
) -> Result<Vec<Order>> {
    let (before, before_id) = Position::bound(last, filter.period.until);
    let statuses = match filter.status {
        Some(status) => vec![status.into()],
        None if filter.attention => vec!["held", "rejected"],
        None if filter.reason_code.is_some() || filter.cause.is_some() => Status::VARIANTS.to_vec(),
        None => Vec::new(),
    };
    let ids = sqlx::query_scalar!(
        r#"select id as "id!" from (
               (select id, created_at from oncepaid.order_records
                where (cardinality($1::text[]) = 0 or status = 'fulfilled' and 'fulfilled' = any($1))
                  and not $2 and $3::text is null and $8::text is null
                  and (created_at, id) < (coalesce($4, 'infinity'::timestamptz), $5)
                  and created_at >= coalesce($6, '-infinity'::timestamptz)
                order by created_at desc, id desc limit $7)
               union all
               select rare.* from unnest($1) as wanted, lateral (
                   select id, created_at from oncepaid.order_records o
                   where status = wanted and status <> 'fulfilled'
                     and (not $2 or oncepaid.needs_attention(o)) and ($3 is null or reason_code = $3)
                     and ($8 is null or oncepaid.cause_of(reason_code, reason) = $8)
                     and (created_at, id) < (coalesce($4, 'infinity'::timestamptz), $5)
                     and created_at >= coalesce($6, '-infinity'::timestamptz)
                   order by created_at desc, id desc limit $7) rare
           ) found order by created_at desc, id desc limit $7"#,
        &statuses as _,
        filter.attention,
        filter.reason_code,
        before,
        before_id,
        filter.period.since,
        limit,
        filter.cause,
    )
    .fetch_all(&mut *connection)
    .await?;
    load(connection, &ids).await
}

/// The job that reads an order again, and the order's place in the walk.
#[derive(Deserialize)]
pub struct Replayable {
    #[serde(flatten)]
    pub job: NewJob,
    pub created_at: DateTime<Utc>,
}

/// Oldest first: those of the filter's status that nobody dismissed or refunded,
/// or without a status, all but those left to the previous handler, which a replay would only turn into holds.
pub async fn replayable(
    connection: &mut PgConnection,
    filter: &Filter,
    last: Option<&Position>,
    limit: i64,
) -> Result<Vec<Replayable>> {
    let Filter { status, reason_code, cause, period, .. } = filter;
    let (after, after_id) = Position::bound(last, period.since);
    rows!(
        connection,
        "select 'backfill' as lane, kind, id as subject, 'replay' as source, account, livemode, created_at from (
             (select * from oncepaid.order_records
              where $1::text is null and not (status = 'skipped' and reason_code = 'before_cutover')
                and (created_at, id) > (coalesce($3, '-infinity'::timestamptz), $4)
                and created_at < coalesce($5, 'infinity'::timestamptz)
              order by created_at, id limit $6)
             union all
             (select * from oncepaid.order_records
              where status = $1 and status <> 'fulfilled' and dismissed is null and not refund_staged
                and ($2::text is null or reason_code = $2) and ($7::text is null or oncepaid.cause_of(reason_code, reason) = $7)
                and (created_at, id) > (coalesce($3, '-infinity'::timestamptz), $4)
                and created_at < coalesce($5, 'infinity'::timestamptz)
              order by created_at, id limit $6)) found
         order by created_at, id",
        status.map(<&str>::from),
        reason_code.as_deref(),
        after,
        after_id,
        period.until,
        limit,
        cause.as_deref(),
    )
}

/// False if one of them has been written since it was read.
pub async fn save(connection: &mut PgConnection, orders: &[order::Order]) -> Result<bool> {
    let saved = sqlx::query_scalar!(r#"select oncepaid.save_orders($1::text::jsonb, '[]') as "saved!""#, json(&orders));
    Ok(saved.fetch_one(connection).await?)
}
