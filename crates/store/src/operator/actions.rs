//! The record of what operators did.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;
use sqlx::PgConnection;

use crate::Result;

/// An action keeps no more jobs than this for each of its targets.
const JOBS_KEPT: i32 = 100;

#[derive(Clone, Debug, Deserialize)]
pub struct Action {
    pub id: i64,
    pub at: DateTime<Utc>,
    pub operator: String,
    pub action: String,
    /// An order, subscription, user or other subject; none for a change by selector.
    pub target: Option<String>,
    pub note: Option<String>,
    pub detail: Value,
    pub job_ids: Vec<i64>,
    /// The target if that is a user, or else its present owner.
    pub user_id: Option<String>,
    /// What the target grants, if it is an order.
    pub credits: Option<i64>,
}

/// Records one row for each target, or one without a target if there are none. Gives the rows' IDs in that order.
pub async fn record(
    connection: &mut PgConnection,
    operator: &str,
    action: &str,
    targets: &[String],
    note: Option<&str>,
    detail: &Value,
) -> Result<Vec<i64>> {
    let recording = sqlx::query_scalar!(
        "insert into oncepaid.operator_actions (operator, action, target, note, detail)
         select $1, $2, target, $4, $5 from (select) as once left join unnest($3::text[]) as target on true
         returning id",
        operator,
        action,
        targets,
        note,
        detail,
    );
    Ok(recording.fetch_all(connection).await?)
}

/// Notes that each job is the work of the row in the same place.
pub async fn note_jobs(connection: &mut PgConnection, row_ids: &[i64], job_ids: &[i64]) -> Result<()> {
    execute!(
        connection,
        "update oncepaid.operator_actions action set job_ids = (job_ids || added)[:$3]
         from (select id, array_agg(job) as added from unnest($1::bigint[], $2::bigint[]) as pair(id, job) group by id) jobs
         where action.id = jobs.id and action.id = any($1) and cardinality(job_ids) < $3",
        row_ids,
        job_ids,
        JOBS_KEPT,
    )
}

async fn load(connection: &mut PgConnection, ids: &[i64]) -> Result<Vec<Action>> {
    rows!(
        connection,
        "select a.*, (o.terms ->> 'credits')::bigint as credits,
                coalesce(o.user_id, (select user_id from oncepaid.subscription_records where id = target),
                         (select id from oncepaid.users where id = target), detail ->> 'user') as user_id
         from oncepaid.operator_actions a left join oncepaid.order_records o on o.id = target
         where a.id = any($1) order by a.id desc",
        ids,
    )
}

/// Newest first.
pub async fn page(connection: &mut PgConnection, before: Option<i64>, limit: i64) -> Result<Vec<Action>> {
    let before = before.unwrap_or(i64::MAX);
    let ids = sqlx::query_scalar!(
        "select id from oncepaid.operator_actions where id < $1 order by id desc limit $2",
        before,
        limit
    );
    let ids = ids.fetch_all(&mut *connection).await?;
    load(connection, &ids).await
}

/// Newest first.
pub async fn about(connection: &mut PgConnection, targets: &[String], limit: i64) -> Result<Vec<Action>> {
    let ids = sqlx::query_scalar!(
        "select id from oncepaid.operator_actions where target = any($1) order by at desc limit $2",
        targets,
        limit,
    );
    let ids = ids.fetch_all(&mut *connection).await?;
    load(connection, &ids).await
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
