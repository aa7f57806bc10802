//! Finding, listing and dismissing subscriptions.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use sqlx::PgConnection;

use super::Period;
use crate::Result;

#[derive(Clone, Debug, Serialize)]
pub struct Subscription {
    pub id: String,
    /// Stripe's status when last read.
    pub status: Option<String>,
    pub standing: Option<String>,
    /// What it gives while it is live.
    pub access: Value,
    /// Set while it is held.
    pub reason_code: Option<String>,
    pub reason: Option<String>,
    pub user_id: Option<String>,
    pub customer_id: Option<String>,
    pub account: Option<String>,
    pub livemode: Option<bool>,
    /// The end of the time that is paid for, or free.
    pub paid_until: Option<DateTime<Utc>>,
    /// When the access ends unless more is paid.
    pub access_until: Option<DateTime<Utc>>,
    /// Whether a change of plan waits for its invoice to be paid.
    pub has_unpaid_change: bool,
    pub updated_at: DateTime<Utc>,
}

async fn load(connection: &mut PgConnection, ids: &[String]) -> Result<Vec<Subscription>> {
    Ok(sqlx::query_as!(
        Subscription,
        r#"select s.id, status, standing, access, reason_code, reason, user_id, customer_id, account, livemode, updated_at,
                  to_timestamp((billing ->> 'paid_until')::bigint) as paid_until,
                  case when billing ? 'paid_until' then review_at end as access_until,
                  (billing ->> 'has_unpaid_change')::boolean is true as "has_unpaid_change!"
           from unnest($1::text[]) with ordinality as wanted(id, place)
           join oncepaid.subscription_records s on s.id = wanted.id
           order by place"#,
        ids,
    )
    .fetch_all(connection)
    .await?)
}

/// The subscriptions whose own ID, user or customer is among `names`.
pub async fn named(connection: &mut PgConnection, names: &[String], limit: i64) -> Result<Vec<Subscription>> {
    let ids = sqlx::query_scalar!(
        "select id from oncepaid.subscription_records where id = any($1) or user_id = any($1) or customer_id = any($1)
         order by updated_at desc limit $2",
        names,
        limit,
    )
    .fetch_all(&mut *connection)
    .await?;
    load(connection, &ids).await
}

/// By ID. The period is of their last change.
pub async fn page(
    connection: &mut PgConnection,
    only_held: bool,
    reason_code: Option<&str>,
    period: Period,
    after: &str,
    limit: i64,
) -> Result<Vec<Subscription>> {
    let ids = sqlx::query_scalar!(
        "select id from oncepaid.subscription_records
         where id > $5 and (not $1 or reason_code is not null) and ($2::text is null or reason_code = $2)
           and updated_at <@ tstzrange($3, $4)
         order by id limit $6",
        only_held,
        reason_code,
        period.since,
        period.until,
        after,
        limit,
    )
    .fetch_all(&mut *connection)
    .await?;
    load(connection, &ids).await
}

/// Those whose only claim to access is that one of `order_ids` began them.
pub async fn begun_by(connection: &mut PgConnection, order_ids: &[String]) -> Result<Vec<Subscription>> {
    let ids = sqlx::query_scalar!(
        "select id from oncepaid.subscription_records where first_order_id = any($1) and adopted and not served",
        order_ids,
    )
    .fetch_all(&mut *connection)
    .await?;
    load(connection, &ids).await
}

/// Clears the holds until the next sync, and gives the IDs of those that had one.
pub async fn dismiss(connection: &mut PgConnection, ids: &[String]) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!(
        "update oncepaid.subscription_records set reason_code = null, reason = null
         where id = any($1) and reason_code is not null returning id",
        ids,
    )
    .fetch_all(connection)
    .await?)
}
