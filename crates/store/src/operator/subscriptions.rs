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
    pub updated_at: DateTime<Utc>,
}

/// The subscriptions whose own ID, user or customer is among `names`.
pub async fn named(connection: &mut PgConnection, names: &[String], limit: i64) -> Result<Vec<Subscription>> {
    Ok(sqlx::query_as!(
        Subscription,
        "select id, status, standing, access, reason_code, reason, user_id, customer_id, account, updated_at
         from oncepaid.subscriptions where id = any($1) or user_id = any($1) or customer_id = any($1)
         order by updated_at desc limit $2",
        names,
        limit,
    )
    .fetch_all(connection)
    .await?)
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
    Ok(sqlx::query_as!(
        Subscription,
        "select id, status, standing, access, reason_code, reason, user_id, customer_id, account, updated_at
         from oncepaid.subscriptions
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
    .fetch_all(connection)
    .await?)
}

/// Clears the holds until the next sync, and gives the IDs of those that had one.
pub async fn dismiss(connection: &mut PgConnection, ids: &[String]) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!(
        "update oncepaid.subscriptions set reason_code = null, reason = null
         where id = any($1) and reason_code is not null returning id",
        ids,
    )
    .fetch_all(connection)
    .await?)
}
