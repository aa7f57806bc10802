//! What has arrived, and what was tried.

use chrono::{DateTime, Utc};
use oncepaid_core::progress::AttemptEnd;
use oncepaid_core::time::Period;
use oncepaid_core::{AccountId, EventId, Source, Subject};
use serde::Deserialize;
use sqlx::PgConnection;

use super::Position;
use crate::Result;

#[derive(Clone, Debug, Deserialize)]
pub struct Event {
    pub id: EventId,
    pub event_type: String,
    pub received_at: DateTime<Utc>,
    /// How many more times it arrived.
    pub repeats: i64,
    pub last_repeat_at: Option<DateTime<Utc>>,
    /// False once the body has been pruned.
    pub has_body: bool,
}

/// Oldest first.
pub async fn events(connection: &mut PgConnection, ids: &[String]) -> Result<Vec<Event>> {
    rows!(
        connection,
        "select id, type as event_type, received_at, repeats, last_repeat_at,
                  exists(select from oncepaid.event_bundles b
                         where b.received_at = e.received_at and e.id = any(event_ids)) as has_body
           from oncepaid.event_log e, lateral (
               select count(*) as repeats, max(r.received_at) as last_repeat_at
               from oncepaid.event_repeats r where r.event_id = e.id) again
           where id = any($1) order by received_at",
        ids,
    )
}

/// Events of the given types that still have their body, oldest first.
pub async fn events_of_types(
    connection: &mut PgConnection,
    types: &[String],
    period: Period,
    last: Option<&Position>,
    limit: i64,
) -> Result<Vec<Position>> {
    let (after, after_id) = Position::bound(last, period.since);
    Ok(sqlx::query_as!(
        Position,
        r#"select received_at as "at!", id as "id!" from oncepaid.kept_events
           where type = any($1)
             and received_at >= coalesce($2, '-infinity'::timestamptz)
             and (received_at, id) > (coalesce($2, '-infinity'::timestamptz), $3)
             and received_at < coalesce($4, 'infinity'::timestamptz)
           order by received_at, id limit $5"#,
        types,
        after,
        after_id,
        period.until,
        limit,
    )
    .fetch_all(connection)
    .await?)
}

#[derive(Clone, Debug, Deserialize)]
pub struct Attempt {
    pub at: DateTime<Utc>,
    pub job_id: i64,
    #[serde(flatten)]
    pub subject: Subject,
    pub source: Source,
    pub account: Option<AccountId>,
    pub event_id: Option<EventId>,
    pub outcome: AttemptEnd,
    pub detail: Option<String>,
}

/// The newest attempts of the jobs with one of `job_ids`, or about one of `subjects`.
pub async fn attempts(
    connection: &mut PgConnection,
    job_ids: &[i64],
    subjects: &[String],
    limit: i64,
) -> Result<Vec<Attempt>> {
    // Materialised, or the planner may walk every attempt by time in search of these few.
    rows!(
        connection,
        "with found as materialized (select * from oncepaid.attempts where job_id = any($1) or subject = any($2))
         select at, job_id, kind, subject, source, account, event_id, outcome, detail
         from found order by at desc limit $3",
        job_ids,
        subjects,
        limit,
    )
}
