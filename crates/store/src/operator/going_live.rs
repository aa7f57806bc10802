//! Turning a database from test payments to live ones.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use crate::Result;

/// What test payments have left.
#[derive(Clone, Copy, Debug, Default)]
pub struct TestGrants {
    pub orders: i64,
    pub subscriptions: i64,
    pub users: i64,
    /// What is left of their credits.
    pub credits: i64,
    pub licenses: i64,
}

pub async fn test_grants(connection: &mut PgConnection) -> Result<TestGrants> {
    Ok(sqlx::query_as!(
        TestGrants,
        r#"with sources as (
               select id, user_id, true as is_order from oncepaid.order_records
               where not livemode and standing is not null and reason_code is distinct from 'test_mode'
               union all
               select id, user_id, false from oncepaid.subscription_records where not livemode and standing <> 'revoked'
           )
           select count(*) filter (where is_order) as "orders!", count(*) filter (where not is_order) as "subscriptions!",
                  count(distinct user_id) as "users!",
                  (select coalesce(sum(remaining), 0)::bigint from oncepaid.lots
                   where order_id in (select id from sources)) as "credits!",
                  (select count(*) from oncepaid.license_keys
                   where status <> 'revoked' and source_id in (select id from sources)) as "licenses!"
           from sources"#,
    )
    .fetch_one(connection)
    .await?)
}

/// The time of the earliest live event that waits for a live key.
pub async fn first_live_event(connection: &mut PgConnection) -> Result<Option<DateTime<Utc>>> {
    Ok(sqlx::query_scalar!(
        "select least((select to_timestamp(min(event_created)) from oncepaid.jobs where livemode),
                      (select min(created_at) from oncepaid.order_records where livemode and status = 'held'))",
    )
    .fetch_one(connection)
    .await?)
}

/// Waits for the workers' writes that are under way, and keeps others out until the transaction ends.
pub async fn pause_workers(transaction: &mut PgConnection) -> Result<()> {
    sqlx::raw_sql("lock table oncepaid.claims in exclusive mode").execute(transaction).await?;
    Ok(())
}

/// Makes the database a live one, and adds the jobs that end the test grants.
/// No worker plans again before it has checked its key against that.
pub async fn switch(transaction: &mut PgConnection, cutover: DateTime<Utc>) -> Result<()> {
    execute!(
        transaction,
        "with switched as (
             update oncepaid.installation
             set served_test = false, served_live = true, plans_by = null, cutover = $1,
                 reconciled_up_to = case when cutover = $1 then reconciled_up_to end
         ), tests as (
             select kind, id, account from oncepaid.order_records
             where not livemode and (standing is not null or status in ('held', 'rejected', 'awaiting_payment'))
               and reason_code is distinct from 'test_mode'
             union all
             select 'subscription', id, account from oncepaid.subscription_records where not livemode
         ), forgotten as (
             delete from oncepaid.trials where order_id in (select id from tests)
         ), unwritten as (
             -- The live key could not make these.
             update oncepaid.effects set state = 'dismissed'
             where state = 'pending' and transport = 'stripe' and order_id in (select id from tests) returning stream
         ), woken as (
             update oncepaid.jobs set run_at = now(), livemode = false
             where livemode is false or subject in (select id from tests) or subject in (select stream from unwritten)
         )
         insert into oncepaid.jobs (lane, kind, subject, source, account, livemode)
         select 'events', kind, id, 'follow_up', account, false from tests",
        cutover,
    )
}
