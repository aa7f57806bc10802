//! Claims: one holder for each subject at a time, under a lease and a fencing token.

use std::time::Duration;

use oncepaid_core::{Job, Lane};
use sqlx::PgConnection;

use crate::Result;
use crate::budget::Booking;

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

pub struct Taken {
    /// Every job of the claimed subjects, due or not: a read that begins now answers them all.
    pub jobs: Vec<Job>,
    /// Until the booked time begins.
    pub wait: Option<Duration>,
}

/// Claims the subjects of the wanted jobs that are due and unclaimed. If there are any, it then makes the `booking`.
pub async fn take(
    connection: &mut PgConnection,
    lane: &Lane,
    wanted: Wanted<'_>,
    token: i64,
    booking: Option<Booking<'_>>,
) -> Result<Taken> {
    let takes_over = matches!(lane, Lane::Buyer | Lane::Probe);
    // A claim that a crash loses only fences its holder out, so it need not wait for the disk. A delivery's must:
    // its holder acts outside Postgres, where no fence can stop it.
    let synchronous_commit = (!matches!(lane, Lane::Effect(_))).then_some("off");
    // Materialised, so that the rows are locked once, and not again for each row of a join. The scalar subqueries and
    // the array leave the planner no choice but lookups by key. The booking is a subquery of the answer, so it is made
    // once, and only after every claim: the budget's row is never locked while a claim is waited for.
    macro_rules! take_where {
        ($which:literal, $($argument:expr),+) => {
            sqlx::query!(
                "with wanted as materialized (
                     select subject from oncepaid.jobs job
                     where (select expires_at > now() and not (may_be_taken_over and $3) from oncepaid.claims
                            where subject = job.subject) is not true and " + $which + r#"
                 ), claimed as (
                     insert into oncepaid.claims as claim (subject, token, expires_at, may_be_taken_over)
                     select subject, $1, now() + make_interval(secs => $2), $4
                     from (select distinct subject from wanted order by subject) once
                     on conflict (subject) do update
                         set token = excluded.token, expires_at = excluded.expires_at, may_be_taken_over = excluded.may_be_taken_over
                         where claim.expires_at <= now() or (claim.may_be_taken_over and $3)
                     returning subject,
                               set_config('synchronous_commit', coalesce($5, current_setting('synchronous_commit')), true)
                 )
                 select to_json(taken)::text as "job!", (select oncepaid.book_budget($6, $7)) as wait_secs from (
                       select id, lane, kind, subject, source, account, livemode, event_id, event_type, event_created,
                              subject_created, subscription_id, invoice_id, user_override, announce_to, failures,
                              reason_code is not null as tried
                       from oncepaid.jobs where subject = any(array(select subject from claimed))) taken"#,
                token,
                LEASE.as_secs_f64(),
                takes_over,
                matches!(wanted, Wanted::Listed(_)),
                synchronous_commit,
                booking.map(|it| it.name),
                booking.map(|it| it.length.as_secs_f64()),
                $($argument),+
            )
            .map(|row| (row.job, row.wait_secs))
            .fetch_all(connection)
            .await?
        };
    }
    let rows = match wanted {
        Wanted::Named(ids) | Wanted::Listed(ids) => {
            take_where!("id = any($8) and coalesce(run_at <= now(), false)", ids)
        }
        Wanted::Oldest(count) => take_where!(
            "lane = $8 and run_at <= now() order by run_at limit $9 for update skip locked",
            lane.to_string(),
            count as i64
        ),
    };
    let wait = rows.first().and_then(|(_, wait_secs)| wait_secs.map(Duration::from_secs_f64));
    Ok(Taken { jobs: crate::rows::decode(rows.into_iter().map(|(job, _)| job).collect())?, wait })
}

/// A subscription that has been claimed, or with `job_id`, a webhook's job that a read which begins now answers.
pub struct Extension {
    pub subject: String,
    pub job_id: Option<i64>,
}

/// Claims those of the subscriptions that are free, and finds their jobs and those of `invoices`. It leaves out the
/// jobs of `hooked_types`, which have more to do.
pub async fn extend(
    connection: &mut PgConnection,
    subscriptions: &[&str],
    invoices: &[&str],
    hooked_types: &[String],
    token: i64,
) -> Result<Vec<Extension>> {
    let extending = sqlx::query_as!(
        Extension,
        r#"with claimed as (
               insert into oncepaid.claims as claim (subject, token, expires_at)
               select name, $4, now() + make_interval(secs => $5) from unnest($1::text[]) name
               where (select expires_at > now() from oncepaid.claims where subject = name) is not true order by name collate "C"
               on conflict (subject) do update set token = excluded.token, expires_at = excluded.expires_at, may_be_taken_over = false
                   where claim.expires_at <= now()
               returning subject, set_config('synchronous_commit', 'off', true)
           )
           select subject as "subject!", null::bigint as job_id from claimed
           union all
           select subject, id from oncepaid.jobs
           where subject = any(array(select subject from claimed) || $2::text[]) and source = 'webhook' and event_type <> all($3)"#,
        subscriptions as _,
        invoices as _,
        hooked_types,
        token,
        LEASE.as_secs_f64(),
    );
    Ok(extending.fetch_all(connection).await?)
}

/// Fences out whoever holds the subjects, and keeps others from claiming them until the transaction ends.
pub async fn seize(transaction: &mut PgConnection, subjects: &[String]) -> Result<()> {
    execute!(
        &mut *transaction,
        r#"insert into oncepaid.claims (subject, token, expires_at)
           select distinct name collate "C", 0, now() from unnest($1::text[]) name order by 1
           on conflict (subject) do update set token = 0"#,
        subjects,
    )?;
    execute!(transaction, "delete from oncepaid.claims where subject = any($1)", subjects)
}

/// Claims the first of `names` that is free or already `token`'s, for `term` from now, whether or not it has jobs.
pub async fn claim_any(
    connection: &mut PgConnection,
    names: &[&str],
    token: i64,
    term: Duration,
) -> Result<Option<String>> {
    let claimed = sqlx::query_scalar!(
        "insert into oncepaid.claims as claim (subject, token, expires_at)
         select name, $2, now() + make_interval(secs => $3) from unnest($1::text[]) name
         where (select token <> $2 and expires_at > now() from oncepaid.claims where subject = name) is not true
         limit 1
         on conflict (subject) do update set token = excluded.token, expires_at = excluded.expires_at, may_be_taken_over = false
             where claim.token = excluded.token or claim.expires_at <= now()
         returning subject",
        names as _,
        token,
        term.as_secs_f64(),
    );
    Ok(claimed.fetch_optional(connection).await?)
}

/// A claim that is locked is being released or taken over, so it is passed by.
pub async fn renew(connection: &mut PgConnection, subjects: &[String], token: i64) -> Result<()> {
    execute!(
        connection,
        "update oncepaid.claims set expires_at = now() + make_interval(secs => $3)
         where subject = any(array(
             select subject from oncepaid.claims where subject = any($1) and token = $2 for update skip locked))",
        subjects,
        token,
        LEASE.as_secs_f64(),
    )
}

/// Frees those of the subjects that `token` still holds. Any of their jobs in `to_read_singly` are not listed again.
pub async fn release(
    connection: &mut PgConnection,
    subjects: &[String],
    token: i64,
    to_read_singly: &[i64],
) -> Result<()> {
    execute!(
        connection,
        "with released as (delete from oncepaid.claims where subject = any($1) and token = $2 returning subject)
         update oncepaid.jobs set lane = case lane when 'sessions' then 'payments' else lane end, subject_created = null
         where id = any($3) and (subject in (select subject from released)) is true",
        subjects,
        token,
        to_read_singly,
    )
}
