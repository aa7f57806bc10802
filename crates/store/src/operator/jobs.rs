//! Listing, waking and dismissing unfinished jobs.

use chrono::{DateTime, Utc};
use oncepaid_core::progress::JobState;
use oncepaid_core::time::Period;
use oncepaid_core::{Code, NewJob};
use serde::Deserialize;
use sqlx::PgConnection;

use crate::Result;

#[derive(Clone, Debug, Deserialize, derive_more::Deref)]
pub struct Job {
    pub id: i64,
    #[deref]
    #[serde(flatten)]
    pub spec: NewJob,
    pub state: JobState,
    /// Whether it is held or failing.
    pub is_troubled: bool,
    /// None while it is held.
    pub run_at: Option<DateTime<Utc>>,
    pub failures: i32,
    pub reason_code: Option<Code>,
    pub reason: Option<String>,
    pub created_at: DateTime<Utc>,
}

/// The jobs with one of `ids`, or about one of `subjects`, oldest first.
pub async fn load(connection: &mut PgConnection, ids: &[i64], subjects: &[String]) -> Result<Vec<Job>> {
    // `+ 0` stops the planner from walking every job by ID to save a sort.
    rows!(
        connection,
        "select *, run_at is null or oncepaid.is_failing(j) as is_troubled,
                  case when run_at is null then 'held'
                       when (select expires_at > now() from oncepaid.claims c where c.subject = j.subject)
                           then 'running'
                       when oncepaid.is_failing(j) then 'retrying'
                       when run_at <= now() then 'due'
                       else 'scheduled' end as state
           from oncepaid.jobs j where id = any($1) or subject = any($2) order by id + 0",
        ids,
        subjects,
    )
}

/// Which jobs to list. `queued`, `failing` and `held` add up; with none of them, every job counts.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub queued: bool,
    pub failing: bool,
    pub held: bool,
    pub lane: Option<String>,
    /// The price or hook that the reason is about.
    pub cause: Option<String>,
    pub reason_code: Option<String>,
    pub period: Period,
}

/// Oldest first.
pub async fn page(connection: &mut PgConnection, filter: &Filter, after: Option<i64>, limit: i64) -> Result<Vec<Job>> {
    let ids = sqlx::query_scalar!(
        "select id from oncepaid.jobs j
         where id > $1
           and (not ($2 or $3 or $4) or $2 and run_at is not null or $3 and oncepaid.is_failing(j) or $4 and run_at is null)
           and ($5::text is null or lane = $5) and ($6::text is null or reason_code = $6)
           and ($10::text is null or oncepaid.cause_of(reason_code, reason, lane) = $10)
           and created_at >= coalesce($7, '-infinity'::timestamptz)
           and created_at < coalesce($8, 'infinity'::timestamptz)
         order by id limit $9",
        after.unwrap_or(0),
        filter.queued,
        filter.failing,
        filter.held,
        filter.lane,
        filter.reason_code,
        filter.period.since,
        filter.period.until,
        limit,
        filter.cause,
    )
    .fetch_all(&mut *connection)
    .await?;
    load(connection, &ids, &[]).await
}

/// Makes each job due after its delay, with its three days of attempts anew. What was held or failing counts as failing
/// until it succeeds. One that a worker is ending just now is left to it.
pub async fn wake(connection: &mut PgConnection, ids: &[i64], delays_secs: &[f64]) -> Result<()> {
    execute!(
        connection,
        "update oncepaid.jobs j
         set run_at = now() + make_interval(secs => woken.delay_secs),
             failures = case when run_at is null then 1 else least(failures, 1) end, failing_since = null
         from unnest($1::bigint[], $2::float8[]) as woken(id, delay_secs)
         where j.id = woken.id and j.id in (select id from oncepaid.jobs where id = any($1) for update skip locked)",
        ids,
        delays_secs,
    )
}

/// Ends those of the jobs that are held or failing, with their streams' pending deliveries, and gives their IDs.
pub async fn dismiss(connection: &mut PgConnection, ids: &[i64], note: &str) -> Result<Vec<i64>> {
    Ok(sqlx::query_scalar!(
        "with ended as (
             delete from oncepaid.jobs j where id = any($1) and (run_at is null or oncepaid.is_failing(j)) returning *
         ), dropped as (
             update oncepaid.effects set state = 'dismissed'
             where state = 'pending' and stream in (select subject from ended where kind = 'stream')
         )
         insert into oncepaid.attempts (job_id, kind, subject, source, account, event_id, outcome, detail)
         select id, kind, subject, source, account, event_id, 'dismissed', $2 from ended returning job_id",
        ids,
        note,
    )
    .fetch_all(connection)
    .await?)
}

pub const WAITING: &str = "waiting";

/// What has become of each job: `waiting` if it has not been tried since it was added or woken, `retrying`, `held`,
/// `dismissed`, the present status of its order, or else `done`.
pub async fn outcomes(connection: &mut PgConnection, ids: &[i64]) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!(
        r#"select coalesce(
               (select case when run_at is null then 'held' when failing_since is null then 'waiting' else 'retrying' end
                from oncepaid.jobs where id = job),
               (select outcome from oncepaid.attempts where job_id = job and outcome = 'dismissed' limit 1),
               (select o.status from oncepaid.attempts a join oncepaid.order_records o on o.id = a.subject
                where a.job_id = job limit 1),
               (select 'held' from oncepaid.attempts a join oncepaid.subscription_records s on s.id = a.subject
                where a.job_id = job and s.reason_code is not null limit 1),
               'done') as "outcome!"
           from unnest($1::bigint[]) as job"#,
        ids,
    )
    .fetch_all(connection)
    .await?)
}
