//! Adding, finding and ending jobs. Taking them is in [`crate::claims`].

use std::time::Duration;

use oncepaid_core::{Lane, NewJob, Reason, Recourse, Subject};
use sqlx::PgConnection;

use crate::Result;

/// Stores the jobs, and gives their IDs in the same order.
pub async fn add(connection: &mut PgConnection, jobs: &[NewJob]) -> Result<Vec<i64>> {
    if jobs.is_empty() {
        return Ok(Vec::new());
    }
    let added = sqlx::query_scalar!(r#"select oncepaid.add_jobs($1::text::jsonb) as "ids!""#, crate::rows::json(&jobs));
    Ok(added.fetch_one(connection).await?)
}

pub struct Outlook {
    pub lane: String,
    /// Whether a job could be taken now.
    pub has_work: bool,
    /// Until the first is due, claimed or not.
    pub due_in_secs: f64,
}

/// Of those among `lanes` that have a job which is not held.
pub async fn outlook(connection: &mut PgConnection, lanes: &[String]) -> Result<Vec<Outlook>> {
    Ok(sqlx::query_as!(
        Outlook,
        r#"select wanted as "lane!", date_part('epoch', first.run_at - now()) as "due_in_secs!",
                  (select true from oncepaid.jobs job
                   where lane = wanted collate "C" and run_at <= now()
                     and (select expires_at > now() from oncepaid.claims where subject = job.subject) is not true
                   order by run_at limit 1) is true as "has_work!"
           from unnest($1::text[]) wanted,
                lateral (select run_at from oncepaid.jobs where lane = wanted collate "C" and run_at is not null
                         order by run_at limit 1) first"#,
        lanes,
    )
    .fetch_all(connection)
    .await?)
}

/// Holds the deliveries of hooks that have no lane among `lanes`, if the fleet plans by `digest`. Another version's
/// lane is given up: its jobs join the backfill.
pub async fn hold_strays(connection: &mut PgConnection, lanes: &[String], digest: &str, reason: &Reason) -> Result<()> {
    execute!(
        connection,
        "with recursive used(name) as (
             select min(lane) from oncepaid.jobs
             union all select (select min(lane) from oncepaid.jobs where lane > name) from used where name is not null
         )
         update oncepaid.jobs
         set lane = case when kind = 'stream' then lane else 'backfill' end, subject_created = null,
             run_at = case when kind <> 'stream' then run_at end,
             reason_code = case when kind = 'stream' then $3 else reason_code end,
             reason = case when kind = 'stream' then $4 else reason end
         where lane = any(array(select name from used where name <> all($1))) and (run_at is not null or kind <> 'stream')
           and $2 = (select plans_by from oncepaid.installation)",
        lanes,
        digest,
        <&str>::from(reason.code),
        reason.text,
    )
}

/// Makes other callers wait until the transaction ends, so that each gets a stretch of time to list by itself.
/// With no sort allowed, [`earliest_listable`] walks its index, and does not sort the whole backlog.
pub async fn lock_listable(transaction: &mut PgConnection) -> Result<()> {
    sqlx::query!(
        "select set_config('enable_sort', 'off', true) from pg_advisory_xact_lock(hashtext('oncepaid.windows'))"
    )
    .fetch_one(transaction)
    .await?;
    Ok(())
}

/// Jobs by their subjects' creation times, earliest first.
pub struct Listable {
    pub ids: Vec<i64>,
    pub created: Vec<i64>,
    /// How many jobs are about later ones.
    pub later: i64,
}

/// The lane's first `count` subjects that could be taken and were made `after` that second, and the rest of the last
/// one's second, up to `most` in all. The count of later ones stops at `most_later`.
pub async fn earliest_listable(
    transaction: &mut PgConnection,
    lane: &Lane,
    after: i64,
    count: usize,
    most: usize,
    most_later: usize,
) -> Result<Listable> {
    let listable = sqlx::query_as!(
        Listable,
        r#"with earliest as (
               select id, subject_created from oncepaid.jobs job
               where lane = $4 and subject_created > $5 and coalesce(run_at <= now(), false)
                 and (select expires_at > now() from oncepaid.claims where subject = job.subject) is not true
               order by subject_created fetch first ($1) rows with ties
           )
           select coalesce(ids, '{}') as "ids!", coalesce(created, '{}') as "created!",
                  (select count(*) from (
                       select from oncepaid.jobs where lane = $4 and subject_created > last
                       order by subject_created limit $3) beyond) as "later!"
           from (select array_agg(id) as ids, array_agg(subject_created) as created, max(subject_created) as last
                 from (select * from earliest limit $2) bounded) found"#,
        count as i64,
        most as i64,
        most_later as i64,
        lane.to_string(),
        after,
    );
    Ok(listable.fetch_one(transaction).await?)
}

/// Removes the jobs without a trace.
pub async fn forget(connection: &mut PgConnection, ids: &[i64]) -> Result<()> {
    execute!(connection, "delete from oncepaid.jobs where id = any($1)", ids)
}

/// Makes the jobs due after `delay`, spending no attempt. A wait for a setting counts as a try, and as none of the days.
pub async fn snooze(connection: &mut PgConnection, ids: &[i64], delay: Duration, reason: &Reason) -> Result<()> {
    execute!(
        connection,
        "update oncepaid.jobs set run_at = now() + make_interval(secs => $2), reason_code = $3, reason = $4,
             failing_since = case when $5 then now() else failing_since end
         where id = any($1)",
        ids,
        delay.as_secs_f64(),
        <&str>::from(reason.code),
        reason.text,
        reason.code.recourse() == Recourse::MendSettings,
    )
}

/// Records a failed attempt. The jobs are held if there is no `retry_in`, or once they have failed for `patience`.
/// Gives whether any was held.
pub async fn fail(
    connection: &mut PgConnection,
    ids: &[i64],
    retry_in: Option<Duration>,
    patience: Duration,
    reason: &Reason,
) -> Result<bool> {
    let outcomes = sqlx::query_scalar!(
        "with failed as (
             update oncepaid.jobs
             set failures = failures + 1, failing_since = coalesce(failing_since, now()), reason_code = $4,
                 reason = case when $2::float8 is not null and failing_since <= now() - make_interval(secs => $3)
                               then 'Retries ran out; mend the cause, then replay it. ' || $5 else $5 end,
                 run_at = case when coalesce(failing_since, now()) > now() - make_interval(secs => $3)
                               then now() + make_interval(secs => $2) end
             where id = any($1) returning *
         )
         insert into oncepaid.attempts (job_id, kind, subject, source, account, event_id, outcome, detail)
         select id, kind, subject, source, account, event_id, case when run_at is null then 'held' else 'retry' end, reason
         from failed returning outcome",
        ids,
        retry_in.map(|delay| delay.as_secs_f64()),
        patience.as_secs_f64(),
        <&str>::from(reason.code),
        reason.text,
    )
    .fetch_all(connection)
    .await?;
    Ok(outcomes.iter().any(|outcome| outcome == "held"))
}

/// Points the jobs at `subject`, to be read singly. They keep their place in line; gives the lanes that they are in.
pub async fn redirect(connection: &mut PgConnection, ids: &[i64], subject: &Subject) -> Result<Vec<Lane>> {
    let lanes = sqlx::query_scalar!(
        "update oncepaid.jobs
         set kind = $2, subject = $3, run_at = least(run_at, now()), subject_created = null,
             invoice_id = case when kind = 'invoice' then subject else invoice_id end,
             lane = case when lane in ('sessions', 'invoices', 'events') then 'payments' else lane end
         where id = any($1) returning lane",
        ids,
        <&str>::from(subject.kind),
        subject.id,
    );
    Ok(lanes.fetch_all(connection).await?.into_iter().flat_map(Lane::try_from).collect())
}
