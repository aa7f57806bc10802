//! Writing what a previous handler left behind. Each function takes a batch, and changes nothing when repeated.
//!
//! Each look-up is a subquery for one row: as a join, the planner may scan the whole table for every batch.

use std::collections::HashSet;

use oncepaid_core::order::LicenseBounds;
use oncepaid_core::{Kind, Lane, Metadata, NewJob, Source, Subject};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;

/// The ledger key of a user's opening balance.
const OPENING_KEY: &str = "oncepaid:opening-balance";

/// One row of an import file. It may say several things at once.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub line: u64,
    pub session_id: Option<String>,
    pub invoice_id: Option<String>,
    pub payment_intent_id: Option<String>,
    pub charge_id: Option<String>,
    pub customer_id: Option<String>,
    pub subscription_id: Option<String>,
    pub account: Option<String>,
    pub user_id: Option<String>,
    pub email: Option<String>,
    pub credits: Option<i64>,
    pub license: Option<ForeignKey>,
    /// Only for a subscription that was read from Stripe.
    pub listed: Option<Listed>,
}

/// A licence key that another shop issued.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ForeignKey {
    pub key: String,
    pub entitlements: Vec<String>,
    #[serde(flatten)]
    pub bounds: LicenseBounds,
    pub is_revoked: bool,
}

/// What lets workers read a subscription from a list, with no call for its Checkout Session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    pub created: i64,
    pub session_id: Option<String>,
    pub metadata: Metadata,
}

impl Row {
    pub fn is_order(&self) -> bool {
        self.session_id.is_some() || self.invoice_id.is_some()
    }

    pub fn is_link(&self) -> bool {
        self.customer_id.is_some() && self.user_id.is_some()
    }
}

/// Keeps other imports out until the transaction ends, and keeps its look-ups on the indexes.
pub async fn begin(connection: &mut PgConnection) -> Result<()> {
    sqlx::raw_sql(
        "select pg_advisory_xact_lock(hashtext('oncepaid import'));
         set local enable_seqscan = off;",
    )
    .execute(connection)
    .await?;
    Ok(())
}

/// The parts of a file, in the order in which workers lock their tables.
#[derive(Clone, Copy, Debug, strum::VariantArray)]
pub enum Part {
    Orders,
    Licenses,
    Subscriptions,
    Links,
    Balances,
}

/// Makes room for a file's rows, until the transaction ends.
pub async fn open_stage(transaction: &mut PgConnection) -> Result<()> {
    sqlx::raw_sql("create temporary table staged (given jsonb) on commit drop").execute(transaction).await?;
    Ok(())
}

pub async fn stage(transaction: &mut PgConnection, rows: &[Row]) -> Result<()> {
    let staging = sqlx::query("insert into pg_temp.staged select jsonb_strip_nulls(jsonb_array_elements($1))");
    staging.bind(Json(rows)).execute(transaction).await?;
    Ok(())
}

/// Has [`next_staged`] give a part's rows by ID, as workers lock them, so that the two cannot deadlock.
pub async fn walk_staged(transaction: &mut PgConnection, part: Part) -> Result<()> {
    let (has_part, id) = match part {
        Part::Orders => ("?| '{session_id, invoice_id}'", "coalesce(given ->> 'session_id', given ->> 'invoice_id')"),
        Part::Licenses => ("? 'license'", "given #>> '{license,key}'"),
        Part::Subscriptions => ("? 'subscription_id'", "given ->> 'subscription_id'"),
        Part::Links => ("?& '{customer_id, user_id}'", "given ->> 'customer_id'"),
        Part::Balances => ("? 'credits'", "given ->> 'user_id'"),
    };
    let walk = format!(
        "close all; declare part no scroll cursor for
         select given::text from pg_temp.staged where given {has_part} order by ({id}) collate \"C\", given -> 'line'"
    );
    sqlx::raw_sql(sqlx::AssertSqlSafe(walk)).execute(transaction).await?;
    Ok(())
}

pub async fn next_staged(transaction: &mut PgConnection) -> Result<Vec<Row>> {
    crate::rows::decode(sqlx::query_scalar("fetch 1000 from part").persistent(false).fetch_all(transaction).await?)
}

/// Autovacuum cannot see inside the transaction, and a planner that takes a table for empty picks any index at all.
pub async fn refresh_statistics(connection: &mut PgConnection) -> Result<()> {
    let analyze = "analyze (skip_locked) oncepaid.order_records (id), oncepaid.customers (id), oncepaid.users (id),
                   oncepaid.subscription_records (id), oncepaid.ledger (user_id), oncepaid.lots (user_id),
                   oncepaid.jobs (subject), oncepaid.license_keys (key)";
    sqlx::raw_sql(analyze).execute(connection).await?;
    Ok(())
}

/// Gives how many orders became imported, and how many are left alone because oncepaid has served them.
pub async fn mark_orders(connection: &mut PgConnection, rows: &[&Row]) -> Result<(u64, u64)> {
    // A session and its invoice are one order, under whichever ID was stored first.
    let counts = sqlx::query!(
        r#"with given as (
               select *, row_number() over (partition by invoice_id order by session_id, line) as naming
               from jsonb_to_recordset($1) as given(
                   line bigint, session_id text, invoice_id text, payment_intent_id text, charge_id text,
                   customer_id text, subscription_id text, account text, user_id text, email text)
           ), named as (
               select distinct on (id) given.*, coalesce(
                   (select id from oncepaid.order_records where id = given.session_id),
                   (select id from oncepaid.order_records where session_alias = given.session_id),
                   (select id from oncepaid.order_records where invoice_id = given.invoice_id),
                   given.session_id, given.invoice_id) as id
               from given where given.invoice_id is null or naming = 1
               order by id, given.invoice_id, line
           ), marked as (
               insert into oncepaid.order_records as stored (
                   id, invoice_id, payment_intent_id, charge_id, customer_id, subscription_id, account, user_id, email,
                   status, standing, imported, kind)
               select id, invoice_id, payment_intent_id, charge_id, customer_id, subscription_id, account, user_id,
                      email, 'imported', 'active', true, case id when invoice_id then 'invoice' else 'session' end
               from named
               on conflict (id) do update
               set status = 'imported', standing = 'active', imported = true, reason_code = null, reason = null,
                   user_id = coalesce(excluded.user_id, stored.user_id), email = coalesce(stored.email, excluded.email),
                   writes = stored.writes + 1, updated_at = now()
               where stored.terms is null and not stored.imported and not stored.refund_staged
               returning id, session_alias, writes
           ), woken as (
               update oncepaid.jobs set run_at = now()
               where id = any(array(
                   select id from oncepaid.jobs where run_at is null
                     and subject = any(array(select unnest(array[id, session_alias]) from marked where writes > 1))
                   for update skip locked))
           )
           select (select count(*) from marked) as "imported!",
                  (select count(*) from named where (
                       select terms is not null or refund_staged from oncepaid.order_records where id = named.id)) as "served_here!""#,
        Json(rows) as _,
    )
    .fetch_one(connection)
    .await?;
    Ok((counts.imported.unsigned_abs(), counts.served_here.unsigned_abs()))
}

/// Gives how many links are new.
pub async fn link_customers(connection: &mut PgConnection, rows: &[&Row]) -> Result<u64> {
    let linked = sqlx::query!(
        "insert into oncepaid.customers (id, user_id)
         select customer_id, user_id from jsonb_to_recordset($1) as given(line bigint, customer_id text collate \"C\", user_id text)
         order by customer_id, line on conflict do nothing",
        Json(rows) as _,
    );
    Ok(linked.execute(connection).await?.rows_affected())
}

/// Credits each user who has no opening balance yet, and gives those amounts.
pub async fn open_balances(connection: &mut PgConnection, rows: &[&Row]) -> Result<Vec<i64>> {
    Ok(sqlx::query_scalar!(
        r#"select unnest(amounts) as "credits!"
           from (
               select array_agg(user_id) as users, array_agg(credits) as amounts, array_agg($2::text) as keys,
                      array_agg(text 'opening balance') as reasons
               from (
                   select distinct on (user_id) user_id, credits
                   from jsonb_to_recordset($1) as given(line bigint, user_id text collate "C", credits bigint)
                   where credits <> 0 and (
                       select id from oncepaid.ledger where user_id = given.user_id and kind = 'adjust' and key = $2) is null
                   order by user_id, line
               ) unopened having count(*) > 0
           ) batch, oncepaid.move_credits('adjust', users collate "default", amounts, keys, reasons, '{}', true)"#,
        Json(rows) as _,
        OPENING_KEY,
    )
    .fetch_all(connection)
    .await?)
}

/// Gives the jobs that read the subscriptions which this changed. The previous handler saw to their trials.
pub async fn adopt_subscriptions(connection: &mut PgConnection, rows: &[&Row]) -> Result<Vec<NewJob>> {
    let adopted = sqlx::query!(
        r#"insert into oncepaid.subscription_records as stored (
               id, account, customer_id, user_id, adopted, served, trial_granted, first_order_id, metadata, billing)
           select distinct on (subscription_id) subscription_id, account, customer_id, user_id, true, true, true,
                  listed ->> 'session_id', coalesce(listed -> 'metadata', '{}'),
                  jsonb_build_object('is_imported', true, 'awaits_months', true,
                                     'has_no_origin', coalesce(listed -> 'session_id' = 'null', false))
           from jsonb_to_recordset($1) as given(
               line bigint, subscription_id text collate "C", account text, customer_id text, user_id text, listed jsonb)
           order by subscription_id, user_id is null, line
           on conflict (id) do update
           set adopted = true, served = true, trial_granted = true, user_id = coalesce(stored.user_id, excluded.user_id),
               billing = stored.billing || excluded.billing, updated_at = now()
           where not stored.adopted or (stored.user_id is null and excluded.user_id is not null)
           returning id"#,
        Json(rows) as _,
    );
    let mut adopted: HashSet<String> = adopted.fetch_all(connection).await?.into_iter().map(|row| row.id).collect();
    let job = |row: &&Row| {
        let subject = Subject::new(Kind::Subscription, &adopted.take(row.subscription_id.as_ref()?)?);
        let job = NewJob::backfill(subject, Source::FollowUp, row.account.clone().map(Into::into), None);
        Some(match row.listed.as_ref().filter(|_| row.user_id.is_some()) {
            Some(listed) => NewJob { lane: Lane::Subscriptions, subject_created: Some(listed.created), ..job },
            None => job,
        })
    };
    Ok(rows.iter().filter_map(job).collect())
}

/// A row that gives a customer or subscription to someone other than its user.
pub struct OwnerClash {
    pub line: i64,
    pub id: String,
    pub user_id: String,
}

pub async fn first_owner_clash(
    connection: &mut PgConnection,
    links: &[&Row],
    subscriptions: &[&Row],
) -> Result<Option<OwnerClash>> {
    Ok(sqlx::query_as!(
        OwnerClash,
        r#"select line as "line!", id as "id!", stored.user_id as "user_id!"
           from jsonb_to_recordset($1) as given(line bigint, customer_id text, user_id text)
           cross join lateral (select id, user_id from oncepaid.customers where id = given.customer_id limit 1) stored
           where stored.user_id <> given.user_id
           union all
           select line, id, stored.user_id
           from jsonb_to_recordset($2) as given(line bigint, subscription_id text, user_id text)
           cross join lateral (
               select id, user_id from oncepaid.subscription_records where id = given.subscription_id limit 1) stored
           where stored.user_id <> given.user_id
           order by 1 limit 1"#,
        Json(links) as _,
        Json(subscriptions) as _,
    )
    .fetch_optional(connection)
    .await?)
}

/// A row whose credits differ from its user's opening balance.
pub struct BalanceClash {
    pub line: i64,
    pub user_id: String,
    pub amount: i64,
}

pub async fn first_balance_clash(connection: &mut PgConnection, rows: &[&Row]) -> Result<Option<BalanceClash>> {
    Ok(sqlx::query_as!(
        BalanceClash,
        r#"select line as "line!", stored.user_id, amount
           from jsonb_to_recordset($1) as given(line bigint, user_id text, credits bigint)
           cross join lateral (
               select user_id, amount from oncepaid.ledger
               where user_id = given.user_id and kind = 'adjust' and key = $2 limit 1) stored
           where amount <> credits order by line limit 1"#,
        Json(rows) as _,
        OPENING_KEY,
    )
    .fetch_optional(connection)
    .await?)
}
