//! Retrying held orders and subscriptions when the cause may have gone.

use oncepaid_core::Lane;
use sqlx::PgConnection;

use crate::Result;

/// Makes `digest` the fleet's newest configuration. If it is new, jobs that were held for the wrong key run again.
pub async fn announce_config(connection: &mut PgConnection, digest: &str) -> Result<()> {
    sqlx::query!(
        "with changed as (
             update oncepaid.installation set config_digest = $1 where config_digest is distinct from $1 returning 1
         )
         update oncepaid.jobs set run_at = now()
         where lane = any($2) and run_at is null and reason_code in ('live_event', 'not_found')
           and exists(select from changed)",
        digest,
        &Lane::FIXED.map(String::from),
    )
    .execute(connection)
    .await?;
    Ok(())
}

/// Adds a job for each one that was held under an older configuration than `digest`, if that is the newest, and, with
/// `use_links`, for each one that lacked a user and whose customer now has one. Gives how many.
///
/// In a rolling deploy an old worker may take the job and hold it again; the next call then tries once more.
pub async fn retry_stale(connection: &mut PgConnection, digest: &str, use_links: bool) -> Result<u64> {
    let added = sqlx::query!(
        "insert into oncepaid.jobs (lane, kind, subject, source, account, livemode)
         select 'backfill', kind, id, 'follow_up', account, livemode
         from (
             select case when oncepaid.is_invoice(id, invoice_id) then 'invoice' else 'session' end as kind,
                    id, account, livemode, customer_id, reason_code, held_under
             from oncepaid.order_records
             where status = 'held' and dismissed is null and reason_code <> 'before_cutover'
             union all
             select 'subscription', id, account, null, customer_id, reason_code, held_under
             from oncepaid.subscriptions where reason_code is not null
         ) held
         where $1 = (select config_digest from oncepaid.installation)
           and (held_under is distinct from $1
                or $2 and reason_code = 'no_user' and (select true from oncepaid.customers where id = held.customer_id))
           and (select true from oncepaid.jobs where subject = held.id limit 1) is null",
        digest,
        use_links,
    )
    .execute(connection)
    .await?;
    Ok(added.rows_affected())
}
