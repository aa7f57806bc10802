//! Retrying held orders and subscriptions when the cause may have gone.

use sqlx::PgConnection;

use crate::Result;

/// If the fleet plans by `digest`, adds a job for each one that was held under another config, and for each one that
/// lacked a user whom its subscription or, with `use_links`, its customer now has. Gives how many.
pub async fn retry_stale(connection: &mut PgConnection, digest: &str, use_links: bool) -> Result<u64> {
    let added = sqlx::query!(
        "with stale as (
             select * from (
                 select kind, id, account, livemode, customer_id, subscription_id, reason_code, held_under
                 from oncepaid.order_records
                 where status = 'held' and dismissed is null and reason_code <> 'before_cutover'
                 union all
                 select 'subscription', id, account, livemode, customer_id, null, reason_code, held_under
                 from oncepaid.subscription_records where reason_code is not null
             ) held
             where $1 = (select plans_by from oncepaid.installation)
               and (held_under is distinct from $1 or reason_code = 'no_user' and (
                        $2 and (select true from oncepaid.customers where id = held.customer_id)
                        or (select user_id is not null from oncepaid.subscription_records where id = held.subscription_id)))
               and (select true from oncepaid.jobs where subject = held.id limit 1) is null
         ), orders as (
             -- Once for each config, even if the job ends without a word on the record.
             update oncepaid.order_records set held_under = $1 where id = any(array(
                 select id from oncepaid.order_records where id in (select id from stale) for update skip locked))
         ), subscriptions as (
             update oncepaid.subscription_records set held_under = $1 where id = any(array(
                 select id from oncepaid.subscription_records where id in (select id from stale) for update skip locked))
         )
         insert into oncepaid.jobs (lane, kind, subject, source, account, livemode)
         select 'backfill', kind, id, 'follow_up', account, livemode from stale",
        digest,
        use_links,
    )
    .execute(connection)
    .await?;
    Ok(added.rows_affected())
}
