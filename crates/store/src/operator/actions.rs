//! The record of what operators did.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::Value;
use sqlx::PgConnection;

use crate::Result;

#[derive(Clone, Debug, Serialize)]
pub struct Action {
    pub id: i64,
    pub at: DateTime<Utc>,
    pub operator: String,
    pub action: String,
    /// An order, subscription, user or other subject; none for a change by selector.
    pub target: Option<String>,
    pub note: Option<String>,
    pub detail: Value,
}

/// Records one row for each target, or one without a target if there are none.
pub async fn record(
    connection: &mut PgConnection,
    operator: &str,
    action: &str,
    targets: &[String],
    note: Option<&str>,
    detail: &Value,
) -> Result<()> {
    sqlx::query!(
        "insert into oncepaid.operator_actions (operator, action, target, note, detail)
         select $1, $2, target, $4, $5 from (select) as once left join unnest($3::text[]) as target on true",
        operator,
        action,
        targets,
        note,
        detail,
    )
    .execute(connection)
    .await?;
    Ok(())
}

/// Newest first.
pub async fn page(connection: &mut PgConnection, before: Option<i64>, limit: i64) -> Result<Vec<Action>> {
    Ok(sqlx::query_as!(
        Action,
        "select id, at, operator, action, target, note, detail from oncepaid.operator_actions
         where id < $1 order by id desc limit $2",
        before.unwrap_or(i64::MAX),
        limit,
    )
    .fetch_all(connection)
    .await?)
}

/// Newest first.
pub async fn about(connection: &mut PgConnection, targets: &[String], limit: i64) -> Result<Vec<Action>> {
    Ok(sqlx::query_as!(
        Action,
        "select id, at, operator, action, target, note, detail from oncepaid.operator_actions
         where target = any($1) order by at desc limit $2",
        targets,
        limit,
    )
    .fetch_all(connection)
    .await?)
}
