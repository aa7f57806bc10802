//! What the success page reads and writes.

use oncepaid_core::order::Status;
use oncepaid_core::{AccountId, OrderId};
use serde::Deserialize;
use sqlx::PgConnection;

use crate::Result;

/// How far a Checkout Session has come.
#[derive(Debug, Deserialize)]
pub struct SessionProgress {
    pub order_id: Option<OrderId>,
    pub order_status: Option<Status>,
    /// Whether the job asked about has yet to finish.
    pub job_is_pending: bool,
}

/// One statement, so that a finished job is never seen without the order that it wrote.
pub async fn session_progress(
    connection: &mut PgConnection,
    session_id: &str,
    job_id: Option<i64>,
) -> Result<SessionProgress> {
    Ok(rows!(
        connection,
        "select found.id as order_id, found.status as order_status,
                  exists(select from oncepaid.jobs where id = $2) as job_is_pending
           from (select) one left join (
               select id, status from oncepaid.order_records where id = $1
               union all
               select id, status from oncepaid.order_records where session_alias = $1
               limit 1
           ) found on true",
        session_id,
        job_id,
    )?
    .remove(0))
}

/// What earlier work knows about a session.
#[derive(Debug, Deserialize)]
pub struct KnownSession {
    pub account: Option<AccountId>,
    pub livemode: Option<bool>,
}

/// `None` unless an order or a waiting event shows that the session exists.
pub async fn known_session(connection: &mut PgConnection, session_id: &str) -> Result<Option<KnownSession>> {
    Ok(rows!(
        connection,
        "select account, livemode from oncepaid.jobs where subject = $1 and event_id is not null
         union all
         select account, livemode from oncepaid.order_records where id = $1
         limit 1",
        session_id,
    )?
    .pop())
}

/// Deletes a success page's job that nobody waits for any more, if an earlier one asks the same, or if it is a probe
/// and more than `max_probes` are waiting. So neither a page that polls nor made-up IDs can build a backlog.
pub async fn withdraw_surplus_job(connection: &mut PgConnection, job_id: i64, max_probes: i64) -> Result<()> {
    execute!(
        connection,
        "delete from oncepaid.jobs job
         where id = $1 and (
             exists(select from oncepaid.jobs earlier
                    where earlier.subject = job.subject and earlier.lane = job.lane and earlier.id < job.id
                      and earlier.run_at is not null)
             or lane = 'probe' and exists(select from oncepaid.jobs where lane = 'probe' offset $2))",
        job_id,
        max_probes,
    )
}
