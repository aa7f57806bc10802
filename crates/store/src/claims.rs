//! Claims: one holder for each subject at a time, under a lease and a fencing token.

use std::time::Duration;

use oncepaid_core::{Job, Lane, NewJob, Subject};
use sqlx::PgConnection;

use crate::{Error, Result};

/// A dead worker's subjects are free after this long.
pub const LEASE: Duration = Duration::from_secs(8);

/// Which due jobs to take.
#[derive(Clone, Copy, Debug)]
pub enum Wanted<'a> {
    /// Those that a message named.
    Named(&'a [i64]),
    /// The lane's oldest, up to this many.
    Oldest(usize),
    /// These, to wait for a page of a list, during which a buyer may take any of them over.
    Listed(&'a [i64]),
}

/// Claims the subjects of the wanted jobs that are due and unclaimed, and gives every job of those subjects, due or
/// not: a read that begins now answers them all.
pub async fn take(connection: &mut PgConnection, lane: &Lane, wanted: Wanted<'_>, token: i64) -> Result<Vec<Job>> {
    let (ids, oldest): (&[i64], i64) = match wanted {
        Wanted::Named(ids) | Wanted::Listed(ids) => (ids, 0),
        Wanted::Oldest(count) => (&[], count as i64),
    };
    // The shapes here leave the planner no choice but lookups by key: see `SERVICE_SESSION`.
    let rows = sqlx::query!(
        r#"with named as (
               select subject from oncepaid.jobs job
               where id = any($2) and coalesce(run_at <= now(), false)
                 and (select expires_at > now() and not (yields and $6) from oncepaid.claims
                      where subject = job.subject) is not true
           ), oldest as (
               select subject from oncepaid.jobs job
               where lane = $1 and run_at <= now()
                 and (select expires_at > now() and not (yields and $6) from oncepaid.claims
                      where subject = job.subject) is not true
               order by run_at limit $3 for update skip locked
           ), claimed as (
               insert into oncepaid.claims as claim (subject, token, expires_at, yields)
               select subject, $4, now() + make_interval(secs => $5), $7
               from (select subject from named union select subject from oldest) wanted order by subject
               on conflict (subject) do update
                   set token = excluded.token, expires_at = excluded.expires_at, yields = excluded.yields
                   where claim.expires_at <= now() or (claim.yields and $6)
               returning subject, set_config('synchronous_commit', coalesce($8, current_setting('synchronous_commit')), true)
           )
           select id, lane, kind, subject, source, account, livemode, event_id, event_type, event_created,
                  subject_created, user_override, failures, reason_code is not null as "tried!"
           from oncepaid.jobs where subject = any(array(select subject from claimed))"#,
        lane.to_string(),
        ids,
        oldest,
        token,
        LEASE.as_secs_f64(),
        matches!(lane, Lane::Buyer | Lane::Probe),
        matches!(wanted, Wanted::Listed(_)),
        // A claim that a crash loses only fences its holder out, so it need not wait for the disk. A delivery's must:
        // its holder acts outside Postgres, where no fence can stop it.
        (!matches!(lane, Lane::Effect(_))).then_some("off"),
    )
    .fetch_all(connection)
    .await?;
    let unknown = |_| Error::Setup("a job has a kind or source that this version does not know; upgrade it".into());
    rows.into_iter()
        .map(|row| {
            let spec = NewJob {
                lane: Lane::try_from(row.lane).map_err(Error::Setup)?,
                subject: Subject::new(row.kind.parse().map_err(unknown)?, row.subject),
                source: row.source.parse().map_err(unknown)?,
                account: row.account,
                livemode: row.livemode,
                event_id: row.event_id,
                event_type: row.event_type,
                event_created: row.event_created,
                subject_created: row.subject_created,
                user_override: row.user_override,
                delay_secs: 0.0,
            };
            Ok(Job { id: row.id, failures: row.failures, tried: row.tried, spec })
        })
        .collect()
}

/// Claims one subject, or a named lease, whether or not it has jobs. False if it is busy.
pub async fn claim(connection: &mut PgConnection, subject: &str, token: i64) -> Result<bool> {
    let claimed = sqlx::query!(
        "insert into oncepaid.claims as claim (subject, token, expires_at)
         select $1, $2, now() + make_interval(secs => $3)
         where not exists(select from oncepaid.claims where subject = $1 and expires_at > now())
         on conflict (subject) do update set token = excluded.token, expires_at = excluded.expires_at, yields = false
             where claim.expires_at <= now()",
        subject,
        token,
        LEASE.as_secs_f64(),
    )
    .execute(connection)
    .await?;
    Ok(claimed.rows_affected() == 1)
}

/// A claim that is locked is being released or taken over, so it is passed by.
pub async fn renew(connection: &mut PgConnection, subjects: &[String], token: i64) -> Result<()> {
    sqlx::query!(
        "update oncepaid.claims set expires_at = now() + make_interval(secs => $3)
         where subject = any(array(
             select subject from oncepaid.claims where subject = any($1) and token = $2 for update skip locked))",
        subjects,
        token,
        LEASE.as_secs_f64(),
    )
    .execute(connection)
    .await?;
    Ok(())
}

/// The fence: gives the subjects that `token` still held. Nobody can take them until the transaction ends.
/// If it held them all, the jobs in `done` are also removed and logged.
pub async fn release(
    connection: &mut PgConnection,
    subjects: &[String],
    token: i64,
    done: &[i64],
) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!(
        r#"with released as (
               delete from oncepaid.claims where subject = any($1) and token = $2 returning subject
           ), finished as (
               delete from oncepaid.jobs
               where id = any($3) and (select count(*) from released) = cardinality($1) returning *
           ), logged as (
               insert into oncepaid.attempts (job_id, kind, subject, source, account, event_id, outcome)
               select id, kind, subject, source, account, event_id, 'done' from finished
           )
           select subject as "subject!" from released"#,
        subjects,
        token,
        done,
    )
    .fetch_all(connection)
    .await?)
}

/// Claims the first of `names` that is free.
pub async fn claim_any<'a>(connection: &mut PgConnection, names: &[&'a str], token: i64) -> Result<Option<&'a str>> {
    let busy = sqlx::query_scalar!(
        "select subject from oncepaid.claims where subject = any($1) and expires_at > now()",
        names as _,
    )
    .fetch_all(&mut *connection)
    .await?;
    let Some(free) = names.iter().find(|name| !busy.iter().any(|taken| taken == *name)) else { return Ok(None) };
    Ok(claim(connection, free, token).await?.then_some(free))
}

/// Takes a chore's named lease if it is free, or moves its end if `token` has it. False if another holds it.
pub async fn hold(connection: &mut PgConnection, name: &str, token: i64, term: Duration) -> Result<bool> {
    let held = sqlx::query!(
        "insert into oncepaid.claims as lease (subject, token, expires_at)
         select $1, $2, now() + make_interval(secs => $3)
         -- Spares the lock, and so the write, of a conflict that would change nothing.
         where not exists (select from oncepaid.claims where subject = $1 and token <> $2 and expires_at > now())
         on conflict (subject) do update set token = excluded.token, expires_at = excluded.expires_at
         where lease.token = excluded.token or lease.expires_at <= now()",
        name,
        token,
        term.as_secs_f64(),
    );
    Ok(held.execute(connection).await?.rows_affected() == 1)
}
