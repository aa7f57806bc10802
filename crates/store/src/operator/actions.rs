//! The record of what operators did.

use chrono::{DateTime, Utc};
use serde_json::Value;
use sqlx::PgConnection;

use crate::Result;

#[derive(Clone, Debug)]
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
    execute!(
        connection,
        "insert into oncepaid.operator_actions (operator, action, target, note, detail)
         select $1, $2, target, $4, $5 from (select) as once left join unnest($3::text[]) as target on true",
        operator,
        action,
        targets,
        note,
        detail,
    )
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

/// Changes whenever an operator acts on one of the subjects, or its order or subscription comes to another state.
pub async fn seal(connection: &mut PgConnection, subjects: &[String]) -> Result<String> {
    // `+ 0` stops the planner from walking every action backwards to find the latest.
    let seal = sqlx::query_scalar!(
        r#"select md5(coalesce(string_agg(row(
                      subject, (select max(id + 0) from oncepaid.operator_actions where target = subject),
                      (select row(status, reason_code, dismissed, user_id) from oncepaid.order_records where id = subject),
                      (select row(standing, reason_code, user_id) from oncepaid.subscription_records where id = subject)
                  )::text, '' order by subject), '')) as "seal!"
           from unnest($1::text[]) subject"#,
        subjects,
    );
    Ok(seal.fetch_one(connection).await?)
}

/// Makes other actions on named subjects wait until the transaction ends, so that a seal stays true.
pub async fn take_turn(transaction: &mut PgConnection) -> Result<()> {
    sqlx::raw_sql("select pg_advisory_xact_lock(hashtext('oncepaid.actions'))").execute(transaction).await?;
    Ok(())
}
