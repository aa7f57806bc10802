//! Subscriptions as recorded.

use oncepaid_core::subscription::Subscription;
use sqlx::PgConnection;

use crate::Result;

pub async fn find(connection: &mut PgConnection, id: &str) -> Result<Option<Subscription>> {
    Ok(rows!(connection, "select * from oncepaid.subscription_records where id = $1", id)?.pop())
}

/// Adds a job for some of the subscriptions whose time has run out, and gives how many.
pub async fn queue_reviews(connection: &mut PgConnection) -> Result<u64> {
    let queued = sqlx::query!(
        "with due as (
             update oncepaid.subscription_records set review_at = null
             where id = any(array(select id from oncepaid.subscription_records where review_at <= now()
                                  order by review_at limit 1000 for update skip locked))
             returning id, account, livemode
         )
         insert into oncepaid.jobs (lane, kind, subject, source, account, livemode)
         select 'backfill', 'subscription', id, 'follow_up', account, livemode from due",
    );
    Ok(queued.execute(connection).await?.rows_affected())
}
