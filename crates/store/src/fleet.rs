//! Which workers are alive, and whose config the fleet plans by.

use oncepaid_core::config::Free;
use oncepaid_core::mode::Served;
use sqlx::PgConnection;

use crate::Result;

#[derive(Clone, Debug)]
pub struct Member {
    pub id: i64,
    pub name: String,
    pub version: &'static str,
    pub config_digest: String,
    pub lanes: Vec<String>,
    /// What the SQL functions need to know of its config.
    pub giftable: Vec<String>,
    pub free_plan: Option<Free>,
    /// For the buyer's pages.
    pub shop_name: Option<String>,
    pub sends_email: bool,
}

#[derive(Debug)]
pub struct Fleet {
    pub plans_by: Option<String>,
    /// Whether a live worker that started later has another config.
    pub is_outranked: bool,
    pub served: Served,
}

/// Says that the worker is alive, and gives its view of the fleet.
pub async fn heartbeat(connection: &mut PgConnection, worker: &Member) -> Result<Fleet> {
    let row = sqlx::query!(
        r#"with own as (
               insert into oncepaid.workers (id, name, version, config_digest) values ($1, $2, $3, $4)
               on conflict (id) do update set seen_at = now() returning started_at
           )
           select plans_by, served_test, served_live,
                  coalesce((select config_digest <> $4 from oncepaid.workers w, own
                            where seen_at > now() - interval '10 seconds' and (w.started_at, id) > (own.started_at, $1)
                              and config_digest is not null
                            order by w.started_at desc, id desc limit 1), false) as "is_outranked!"
           from oncepaid.installation where only_row"#,
        worker.id,
        worker.name,
        worker.version,
        worker.config_digest,
    )
    .fetch_one(connection)
    .await?;
    let served = Served { test: row.served_test, live: row.served_live };
    Ok(Fleet { plans_by: row.plans_by, is_outranked: row.is_outranked, served })
}

/// Makes the worker's config the fleet's, unless that has changed since it was `seen`. Jobs that were held for the
/// wrong key, version or hooks run again, and a new free plan starts on its way to every user.
pub async fn take_lead(connection: &mut PgConnection, worker: &Member, seen: &Fleet) -> Result<bool> {
    let taken = sqlx::query_scalar!(
        r#"with changed as (
               update oncepaid.installation
               set plans_by = $1, giftable = $6, free_plan = $7::text::jsonb, shop_name = $8, sends_email = $9,
                   free_plan_up_to = case when free_plan is distinct from $7::text::jsonb then '' else free_plan_up_to end
               where only_row and (plans_by = $1 or plans_by is not distinct from $2 and (served_test, served_live) = ($3, $4))
               returning 1
           ), woken as (
               update oncepaid.jobs set run_at = now()
               where lane = any($5) and run_at is null
                 and reason_code in ('live_event', 'not_found', 'hook_missing', 'unknown_job')
                 and exists(select from changed)
           )
           select exists(select from changed) as "taken!""#,
        worker.config_digest,
        seen.plans_by,
        seen.served.test,
        seen.served.live,
        &worker.lanes,
        &worker.giftable,
        worker.free_plan.as_ref().map(crate::rows::json),
        worker.shop_name,
        worker.sends_email,
    );
    Ok(taken.fetch_one(connection).await?)
}

pub async fn leave(connection: &mut PgConnection, id: i64) -> Result<()> {
    execute!(connection, "delete from oncepaid.workers where id = $1", id)
}

/// Clears away what killed workers left: their own rows, and claims on subjects that have no job to take them over.
pub async fn forget_dead(connection: &mut PgConnection) -> Result<()> {
    execute!(
        connection,
        "with workers as (delete from oncepaid.workers where seen_at < now() - interval '1 hour')
         delete from oncepaid.claims where expires_at < now() - interval '1 hour'",
    )
}
