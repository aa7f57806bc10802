//! The state of the whole installation, at a cost that does not grow with the fulfilled orders.

use chrono::{DateTime, Utc};
use oncepaid_core::progress::{TroubleState, Troubled};
use oncepaid_core::time::Period;
use oncepaid_core::{Code, Lane};
use serde::Deserialize;
use sqlx::PgConnection;

use crate::Result;

#[derive(Clone, Debug, Deserialize)]
pub struct Backlog {
    pub lane: Lane,
    /// Waiting for a worker, or with one.
    pub due: i64,
    /// Waiting for a retry, a recheck or their turn in a paced replay.
    pub scheduled: i64,
    pub held: i64,
    pub oldest_due_at: Option<DateTime<Utc>>,
}

/// The lanes that have jobs.
pub async fn backlogs(connection: &mut PgConnection) -> Result<Vec<Backlog>> {
    rows!(
        connection,
        "select lane, count(*) filter (where run_at <= now()) as due,
                  count(*) filter (where run_at > now()) as scheduled,
                  count(*) filter (where run_at is null) as held,
                  min(run_at) filter (where run_at <= now()) as oldest_due_at
           from oncepaid.jobs group by lane order by lane",
    )
}

/// The ID of the job of `lane` that has been due the longest.
pub async fn first_due(connection: &mut PgConnection, lane: &Lane) -> Result<Option<i64>> {
    Ok(sqlx::query_scalar!(
        "select id from oncepaid.jobs where lane = $1 and run_at <= now() order by run_at limit 1",
        lane.to_string()
    )
    .fetch_optional(connection)
    .await?)
}

#[derive(Clone, Debug)]
pub struct Worker {
    pub name: String,
    pub version: String,
    pub started_at: DateTime<Utc>,
    pub seen_at: DateTime<Utc>,
    /// It has another config than the fleet plans by, and so does nothing.
    pub waiting: bool,
}

/// Those that have missed fewer than five heartbeats.
pub async fn live_workers(connection: &mut PgConnection) -> Result<Vec<Worker>> {
    Ok(sqlx::query_as!(
        Worker,
        r#"select name, version, started_at, seen_at, config_digest is distinct from plans_by as "waiting!"
           from oncepaid.workers, oncepaid.installation
           where seen_at > now() - interval '10 seconds' order by started_at"#,
    )
    .fetch_all(connection)
    .await?)
}

#[derive(Clone, Debug)]
pub struct Clocks {
    /// By the database's clock.
    pub now: DateTime<Utc>,
    pub cutover: DateTime<Utc>,
    pub last_webhook_at: Option<DateTime<Utc>>,
    pub last_reconcile_at: Option<DateTime<Utc>>,
    /// Set if a real event was refused for its signature, and none has been accepted since.
    pub refused_webhook_at: Option<DateTime<Utc>>,
}

impl Clocks {
    /// Ends an open period now, so that a walk through it leaves out what arrives meanwhile.
    pub fn close(&self, period: Period) -> Period {
        Period { until: period.until.or(Some(self.now)), ..period }
    }
}

pub async fn clocks(connection: &mut PgConnection) -> Result<Clocks> {
    Ok(sqlx::query_as!(
        Clocks,
        r#"select now() as "now!", cutover, reconciled_at as last_reconcile_at,
                  greatest((select max(received_at) from oncepaid.event_bundles),
                           (select max(received_at) from oncepaid.event_repeats)) as last_webhook_at,
                  (select refused_at from oncepaid.refused_webhook where confirmed) as refused_webhook_at
           from oncepaid.installation"#,
    )
    .fetch_one(connection)
    .await?)
}

/// Things that need attention for one reason.
#[derive(Clone, Debug, Deserialize)]
pub struct Trouble {
    pub what: Troubled,
    pub state: TroubleState,
    pub reason_code: Option<Code>,
    /// The price or hook that the reason is about. Only a reason's ten oldest have groups of their own.
    pub cause: Option<String>,
    pub count: i64,
    pub oldest_at: DateTime<Utc>,
    /// For jobs and deliveries, which may not know their buyer yet, each subject counts as one.
    pub buyers: Option<i64>,
    /// When the oldest of them came, among the jobs that a buyer may be waiting for.
    pub payment_since: Option<DateTime<Utc>>,
    /// One of them, for `show`.
    pub example: String,
    /// The example's reason, which names the remedy.
    pub reason: Option<String>,
}

pub async fn troubles(connection: &mut PgConnection) -> Result<Vec<Trouble>> {
    rows!(
        connection,
        "with found as (
             select 'order' as what, status as state, reason_code, oncepaid.cause_of(reason_code, reason) as cause, count(*),
                    min(created_at) as oldest_at, count(distinct coalesce(user_id, email, customer_id, id)) as buyers,
                    null::timestamptz as payment_since, min(id) as example
             from oncepaid.order_records o where oncepaid.needs_attention(o) group by 2, 3, 4
             union all
             select 'subscription', 'held', reason_code, oncepaid.cause_of(reason_code, reason), count(*), min(updated_at),
                    count(distinct coalesce(user_id, customer_id, id)), null, min(id)
             from oncepaid.subscription_records where reason_code is not null group by 3, 4
             union all
             select case when kind = 'stream' then 'delivery' else 'job' end, case when run_at is null then 'held' else 'retrying' end,
                    reason_code, oncepaid.cause_of(reason_code, reason, lane), count(*), min(created_at), count(distinct subject),
                    min(created_at) filter (where lane = any($2)), min(id)::text
             from oncepaid.jobs j where run_at is null or oncepaid.is_failing(j) group by 1, 2, 3, 4
         ), ranked as (
             select *, row_number() over (partition by what, state, reason_code order by oldest_at, cause) from found
         ), groups as (
             select what, state, reason_code, case when row_number <= 10 then cause end as cause, sum(count)::bigint as count,
                    min(oldest_at) as oldest_at, sum(buyers)::bigint as buyers, min(payment_since) as payment_since,
                    min(example) as example
             from ranked group by 1, 2, 3, 4
         )
         select * from (
             select *, case what
                 when 'order' then (select reason from oncepaid.order_records where id = example)
                 when 'subscription' then (select reason from oncepaid.subscription_records where id = example)
                 else (select reason from oncepaid.jobs where id = case when what in ('job', 'delivery') then example::bigint end)
                 end as reason
             from groups
             union all
             select 'database', 'held', 'test_grants', null, 1, installed_at, null, null, '', $1::text
             from oncepaid.installation where served_test and served_live
         ) troubles order by state = 'retrying', count desc, what, reason_code, cause",
        Code::TestGrants.reason().text,
        &Lane::PAYING.map(String::from),
    )
}

/// What happened in one stretch of time.
#[derive(Clone, Debug)]
pub struct Activity {
    pub start: DateTime<Utc>,
    /// Orders first seen.
    pub orders: i64,
    /// Webhooks absorbed as repeats.
    pub repeats: i64,
    /// From payment to grant, over the stretch's latest 200 orders.
    pub median_grant_secs: Option<f64>,
}

/// The latest `stretches` stretches of `stretch_secs` each, oldest first. The last one is still running.
pub async fn activity(connection: &mut PgConnection, stretch_secs: i32, stretches: i32) -> Result<Vec<Activity>> {
    Ok(sqlx::query_as!(
        Activity,
        r#"select start as "start!",
                  (select count(*) from oncepaid.order_records
                   where created_at >= start and created_at < start + width) as "orders!",
                  (select count(*) from oncepaid.event_repeats
                   where received_at >= start and received_at < start + width) as "repeats!",
                  (select percentile_cont(0.5) within group (order by extract(epoch from fulfilled_at - paid_at))
                   from (select fulfilled_at, paid_at from oncepaid.order_records
                         where created_at >= start and created_at < start + width
                         order by created_at desc limit 200) latest) as median_grant_secs
           from make_interval(secs => $1::integer) as width, generate_series($2::integer - 1, 0, -1) as back,
                lateral (select date_bin(width, now(), 'epoch') - width * back as start) stretch
           order by 1"#,
        stretch_secs,
        stretches,
    )
    .fetch_all(connection)
    .await?)
}
