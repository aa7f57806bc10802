//! Adding the jobs whose time has come. Each kind is found by an index of due times, a batch at a time.

use sqlx::PgConnection;

use crate::Result;

/// Seconds until the two functions below have something to do, if they ever will.
pub async fn next_in_secs(connection: &mut PgConnection) -> Result<Option<f64>> {
    let next = sqlx::query_scalar!(
        "select date_part('epoch', least(
                    (select min(review_at) from oncepaid.subscription_records), (select min(due_at) from oncepaid.gifts),
                    (select min(due_at) from oncepaid.users),
                    (select now from oncepaid.installation where only_row and free_plan_up_to is not null)) - now)
         from oncepaid.clock"
    );
    Ok(next.fetch_one(connection).await?)
}

/// Subscriptions with a month that begins or access that ends, and gifts that end. Gives how many.
pub async fn queue_ends(connection: &mut PgConnection) -> Result<u64> {
    let queued = sqlx::query!(
        "with subscriptions as (
             update oncepaid.subscription_records set review_at = null
             where id = any(array(select id from oncepaid.subscription_records
                                  where review_at <= (select now from oncepaid.clock)
                                  order by review_at limit 1000 for update skip locked))
             returning id, account, livemode
         ), gifts as (
             update oncepaid.gifts set due_at = null
             where id = any(array(select id from oncepaid.gifts where due_at <= (select now from oncepaid.clock)
                                  order by due_at limit 1000 for update skip locked))
             returning id
         )
         insert into oncepaid.jobs (lane, kind, subject, source, account, livemode)
         select 'backfill', 'subscription', id, 'follow_up', account, livemode from subscriptions
         union all select 'clock', 'gift', id, 'follow_up', null, null from gifts",
    );
    Ok(queued.execute(connection).await?.rows_affected())
}

/// Users for whom something is due, and then the next of those who have yet to meet a new free plan. The rest wait in
/// their index until the clock's lane is short, so `jobs` stays small however many are due. Gives whether there may be more.
pub async fn queue_users(transaction: &mut PgConnection) -> Result<bool> {
    const BATCH: i64 = 2000;
    // In a statement of its own, so that the next sees what the lock's last holder added.
    let has_room = sqlx::query_scalar!(
        r#"select pg_try_advisory_xact_lock(hashtext('oncepaid.due'))
                  and (select true from oncepaid.jobs where lane = 'clock' and run_at <= now()
                       order by run_at offset $1 limit 1) is null as "has_room!""#,
        BATCH / 2,
    );
    if !has_room.fetch_one(&mut *transaction).await? {
        return Ok(true);
    }
    let queued = sqlx::query!(
        "with due as (
             select id from oncepaid.users u
             where due_at <= (select now from oncepaid.clock)
               and (select true from oncepaid.jobs where subject = 'user:' || u.id limit 1) is null
             order by due_at limit $1
         ), began as (
             select free_plan_up_to as after, free_plan from oncepaid.installation where only_row
         ), behind as (
             select id from oncepaid.users where id > (select after from began) and (select count(*) from due) < $1
             order by id limit $1
         ), moved as (
             update oncepaid.installation set free_plan_up_to = (select max(id) from behind)
             from began where only_row and free_plan_up_to = after and (select count(*) from due) < $1
                          and installation.free_plan is not distinct from began.free_plan
         )
         insert into oncepaid.jobs (lane, kind, subject, source)
         select 'clock', 'user', 'user:' || id, 'follow_up' from (table due union all table behind) users",
        BATCH,
    );
    Ok(queued.execute(transaction).await?.rows_affected() > 0)
}
