//! Adding jobs.

use oncepaid_core::NewJob;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;

/// Stores the jobs, and gives their IDs in the same order.
pub async fn add(connection: &mut PgConnection, jobs: &[NewJob]) -> Result<Vec<i64>> {
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    Ok(sqlx::query_scalar!(
        "insert into oncepaid.jobs (lane, kind, subject, source, account, livemode, event_id, event_type,
                                    event_created, subject_created, user_override, run_at)
         select lane, kind, subject, source, account, livemode, event_id, event_type,
                event_created, subject_created, user_override, now() + make_interval(secs => delay_secs)
         from jsonb_to_recordset($1) as job(
             lane text, kind text, subject text, source text, account text, livemode boolean, event_id text,
             event_type text, event_created bigint, subject_created bigint, user_override text, delay_secs float8)
         returning id",
        Json(jobs) as _,
    )
    .fetch_all(connection)
    .await?)
}
