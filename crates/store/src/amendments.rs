//! What an amendment is about, and the rows that it moves besides those of its plan.

use oncepaid_core::{Amendment, Holdings};
use sqlx::PgConnection;

use crate::Result;

pub async fn holdings(connection: &mut PgConnection, amendment: &Amendment) -> Result<Holdings> {
    let only = |is_so: bool| is_so.then(|| amendment.target());
    let found = rows!(
        connection,
        "with key as (select source_id, order_id from oncepaid.license_keys where key = $3),
         named as (
             select * from oncepaid.order_records where id = coalesce($1, (select order_id from key))
             union select * from oncepaid.order_records where subscription_id = $1
             union select * from oncepaid.order_records where user_id = $2
         )
         select array(select to_json(named) from named order by created_at, id) as orders,
                array(select to_json(s) from oncepaid.subscription_records s where id = any(
                    array(select subscription_id from named) || array(select source_id from key) || $1
                    || array(select id from oncepaid.subscription_records where user_id = $2))) as subscriptions,
                (select now from oncepaid.clock)",
        only(matches!(amendment, Amendment::Transfer { .. } | Amendment::Revoke(_))),
        only(matches!(amendment, Amendment::Merge { .. })),
        only(matches!(amendment, Amendment::RevokeKey(_))),
    );
    Ok(found?.remove(0))
}

/// Before the plan is written, which may not change a subscription's user.
pub async fn reassign(transaction: &mut PgConnection, amendment: &Amendment, subjects: &[String]) -> Result<()> {
    let Some(owner) = amendment.new_owner() else { return Ok(()) };
    execute!(
        transaction,
        "with subscriptions as (update oncepaid.subscription_records set user_id = $1 where id = any($2))
         update oncepaid.license_keys set user_id = $1 where source_id = any($2)",
        &**owner,
        subjects,
    )
}

/// For a merge: whatever else leads to the user.
pub async fn reassign_links(transaction: &mut PgConnection, amendment: &Amendment) -> Result<()> {
    let Amendment::Merge { from, into } = amendment else { return Ok(()) };
    execute!(
        transaction,
        "with links as (
             update oncepaid.customers set user_id = $2 where user_id = $1
         ), gifts as (
             update oncepaid.gifts set user_id = $2 where user_id = $1
         ), trial as (
             insert into oncepaid.trials select $2, order_id from oncepaid.trials where user_id = $1 on conflict do nothing
         ), undone as (
             delete from oncepaid.merged_users where id = $2
         ), earlier as (
             update oncepaid.merged_users set into_id = $2 where into_id = $1 and id <> $2
         )
         insert into oncepaid.merged_users values ($1, $2) on conflict (id) do update set into_id = $2",
        &**from,
        &**into,
    )
}

pub async fn heir_of(connection: &mut PgConnection, user_id: &str) -> Result<Option<String>> {
    Ok(sqlx::query_scalar!("select into_id from oncepaid.merged_users where id = $1", user_id)
        .fetch_optional(connection)
        .await?)
}

/// Adds a job for each user, or each subscription, by which a worker tells the hook of it. Gives how many of each.
pub async fn announce(
    connection: &mut PgConnection,
    hook: &str,
    [users, subscriptions]: [bool; 2],
    is_dry: bool,
) -> Result<[i64; 2]> {
    let counts = sqlx::query!(
        r#"with subjects as (
               select 'clock' as lane, 'user' as kind, 'user:' || id as subject, null as account, null::boolean as livemode
               from oncepaid.users where $2
               union all
               -- One that has no summary yet needs a read of Stripe.
               select case when summary is null then 'backfill' else 'clock' end, 'subscription', id, account, livemode
               from oncepaid.subscription_records where $3 and adopted
           ), added as (
               insert into oncepaid.jobs (lane, kind, subject, account, livemode, source, announce_to)
               select *, 'follow_up', $1 from subjects where not $4
           )
           select count(*) filter (where kind = 'user') as "users!", count(*) filter (where kind <> 'user') as "subscriptions!"
           from subjects"#,
        hook,
        users,
        subscriptions,
        is_dry,
    );
    Ok(counts.fetch_one(connection).await.map(|row| [row.users, row.subscriptions])?)
}
