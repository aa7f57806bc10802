//! Finding all of a buyer, and taking their words and addresses out of it. It reads whole tables, since it is rare.

use oncepaid_core::UserId;
use oncepaid_core::order::Order;
use oncepaid_core::subscription::Subscription;
use serde::Deserialize;
use sqlx::PgConnection;

use crate::Result;
use crate::rows::{column, json};

#[derive(Debug, Default, Deserialize)]
pub struct Buyer {
    /// With those who were merged into them.
    pub users: Vec<UserId>,
    pub orders: Vec<Order>,
    pub subscriptions: Vec<Subscription>,
    /// Those that are linked to no other user.
    pub customers: Vec<String>,
}

/// By a user's ID or an email address. A user's addresses also find the orders that have no user.
pub async fn find(connection: &mut PgConnection, who: &str) -> Result<Buyer> {
    let found = rows!(
        connection,
        "with named as (
             select id from (select id from oncepaid.users union all select user_id from oncepaid.order_records
                             union all select user_id from oncepaid.subscription_records) known
             where id = $1 or $1 like '%@%' and lower(id) = lower($1)
         ), users as (
             select id from named union select id from oncepaid.merged_users where into_id in (table named)
         ), own as (
             select * from oncepaid.order_records where user_id in (table users) or lower(email) = lower($1)
         ), subscriptions as (
             select * from oncepaid.subscription_records where user_id in (table users) or id in (select subscription_id from own)
         ), orders as (
             table own union select * from oncepaid.order_records
             where subscription_id in (select id from subscriptions) or user_id is null and lower(email) in (select lower(email) from own)
         )
         select array(table users) as users, array(select to_json(orders) from orders order by id) as orders,
                array(select to_json(subscriptions) from subscriptions order by id) as subscriptions,
                array(select id from oncepaid.customers where user_id in (table users)
                      union select customer_id from orders where customer_id is not null and not exists (
                          select from oncepaid.customers where id = customer_id and user_id is distinct from orders.user_id)
                ) as customers",
        who,
    );
    Ok(found?.remove(0))
}

/// For the rest of the transaction.
pub async fn unlock_ledger(transaction: &mut PgConnection) -> Result<()> {
    sqlx::raw_sql("set local oncepaid.erasing = on").execute(transaction).await?;
    Ok(())
}

/// In every table. Gives the streams of the user's deliveries, as they were.
pub async fn rename_user(transaction: &mut PgConnection, old: &str, new: &str) -> Result<Vec<String>> {
    let streams = sqlx::query_scalar!(
        r#"with orders as (update oncepaid.order_records set user_id = $2 where user_id = $1),
           subscriptions as (update oncepaid.subscription_records set user_id = $2 where user_id = $1),
           trials as (update oncepaid.trials set user_id = $2 where user_id = $1),
           links as (update oncepaid.customers set user_id = $2 where user_id = $1),
           keys as (update oncepaid.license_keys set user_id = $2 where user_id = $1),
           gifts as (update oncepaid.gifts set user_id = $2 where user_id = $1),
           users as (update oncepaid.users set id = $2 where id = $1),
           lots as (update oncepaid.lots set user_id = $2 where user_id = $1),
           access as (update oncepaid.access_grants set user_id = $2 where user_id = $1),
           ledger as (update oncepaid.ledger set user_id = $2 where user_id = $1),
           settlements as (update oncepaid.settlements set user_id = $2 where user_id = $1),
           merged as (
               update oncepaid.merged_users set id = case id when $1 then $2 else id end,
                                                into_id = case into_id when $1 then $2 else into_id end
               where $1 in (id, into_id)
           ), jobs as (
               update oncepaid.jobs
               set user_override = case user_override when $1 then $2 else user_override end,
                   subject = case substring(subject from '[:/](.*)') when $1 then replace(subject, $1, $2) else subject end
               where $1 in (user_override, substring(subject from '[:/](.*)'))
           ), attempts as (
               update oncepaid.attempts set subject = replace(subject, $1, $2) where substring(subject from '[:/](.*)') = $1
           ), actions as (
               update oncepaid.operator_actions set target = replace(target, $1, $2)
               where $1 in (target, substring(target from '[:/](.*)'))
           )
           update oncepaid.effects set stream = hook || '/' || $2 where stream = hook || '/' || $1
           returning hook || '/' || $1 as "stream!""#,
        old,
        new,
    );
    Ok(streams.fetch_all(transaction).await?)
}

pub async fn save_subscriptions(transaction: &mut PgConnection, subscriptions: &[Subscription]) -> Result<()> {
    execute!(transaction, "select from oncepaid.save_subscriptions($1::text::jsonb)", json(&subscriptions))
}

/// What the buyer is known by.
pub struct Traces {
    pub users: Vec<String>,
    /// Those, and the IDs of their orders, payments, subscriptions and customers.
    pub subjects: Vec<String>,
    /// In lower case.
    pub addresses: Vec<String>,
}

#[derive(Deserialize)]
pub struct Payload {
    pub id: i64,
    pub is_event: bool,
    pub payload: String,
}

/// Of the deliveries about the buyer, and of the `stripe:` ones that mention them.
pub async fn payloads(transaction: &mut PgConnection, traces: &Traces, marks: &[String]) -> Result<Vec<Payload>> {
    rows!(
        transaction,
        "select id, type like 'stripe:%' as is_event, payload from oncepaid.effects
         where transport <> 'stripe' and (order_id = any($1) or substr(stream, length(hook) + 2) = any($1)
               or type like 'stripe:%' and exists (select from unnest($2::text[]) mark where strpos(lower(payload), lower(mark)) > 0))",
        &traces.subjects,
        marks,
    )
}

/// An email that has yet to go is given up.
pub async fn save_payloads(transaction: &mut PgConnection, payloads: &[Payload]) -> Result<()> {
    execute!(
        transaction,
        "with answers as (update oncepaid.effect_answers set detail = '' where effect_id = any($1))
         update oncepaid.effects e
         set payload = given.payload, state = case when (transport, state) = ('email', 'pending') then 'dismissed' else state end
         from unnest($1::bigint[], $2::text[]) as given(id, payload) where e.id = given.id",
        &column(payloads, |it| it.id),
        column(payloads, |it| it.payload.as_str()) as _,
    )
}

/// Clears the notes, reasons and answers that are about the buyer or that hold an address of theirs.
pub async fn clear_words(transaction: &mut PgConnection, traces: &Traces, stand_in: &str) -> Result<()> {
    execute!(
        transaction,
        "with wanted as (
             select array(select '%' || regexp_replace(address, '[%_\\\\]', '\\\\\\&', 'g') || '%' from unnest($3::text[]) address) as patterns
         ), ledger as (
             update oncepaid.ledger
             set reason = null, key = case when key ilike any(patterns) then $4 || ':' || md5($4 || key) else key end
             from wanted where user_id = any($1) and reason is not null or reason ilike any(patterns) or key ilike any(patterns)
         ), devices as (
             update oncepaid.devices set label = null where key in (select key from oncepaid.license_keys where source_id = any($2))
         ), settlements as (
             update oncepaid.settlements set key = $4 || ':' || md5($4 || key) from wanted where key ilike any(patterns)
         ), jobs as (
             update oncepaid.jobs set reason = null from wanted
             where reason is not null and (regexp_replace(subject, '^.*?[:/]', '') = any($2) or reason ilike any(patterns))
         ), attempts as (
             update oncepaid.attempts set detail = null from wanted
             where detail is not null and (regexp_replace(subject, '^.*?[:/]', '') = any($2) or detail ilike any(patterns))
         )
         update oncepaid.operator_actions set note = null, detail = jsonb_strip_nulls(jsonb_build_object('amount', detail -> 'amount'))
         from wanted
         where regexp_replace(target, '^.*?[:/]', '') = any($2) or target = any($2) or concat(note, detail) ilike any(patterns)",
        &traces.users,
        &traces.subjects,
        &traces.addresses,
        stand_in,
    )
}

pub async fn remember(transaction: &mut PgConnection, names: &[String], stand_in: &str) -> Result<()> {
    execute!(
        transaction,
        "insert into oncepaid.erasures (digest, stand_in) select distinct oncepaid.erasure_digest(name), $2 from unnest($1::text[]) name
         on conflict (digest) do update set stand_in = $2, erased_at = now()",
        names,
        stand_in,
    )
}
