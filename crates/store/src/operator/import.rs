//! Writing what a previous handler left behind. Each function takes a batch, and changes nothing when repeated.
//!
//! Each look-up is a subquery for one row: as a join, the planner may scan the whole table for every batch.

use oncepaid_core::{Kind, NewJob, Source, Subject};
use serde::Serialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;

/// The ledger key of a user's opening balance.
const OPENING_KEY: &str = "oncepaid:opening-balance";

/// One row of an import file. It may say several things at once.
#[derive(Clone, Debug, Default, Serialize)]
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

/// Autovacuum cannot see inside the transaction, and a planner that takes a table for empty picks any index at all.
pub async fn refresh_statistics(connection: &mut PgConnection) -> Result<()> {
    let analyze = "analyze (skip_locked) oncepaid.order_records (id), oncepaid.customers (id), oncepaid.users (id),
                   oncepaid.subscription_records (id), oncepaid.ledger (user_id), oncepaid.lots (user_id),
                   oncepaid.jobs (subject)";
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
               where run_at is null
                 and subject = any(array(select unnest(array[id, session_alias]) from marked where writes > 1))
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
         select customer_id, user_id from jsonb_to_recordset($1) as given(customer_id text, user_id text)
         on conflict do nothing",
        Json(rows) as _,
    );
    Ok(linked.execute(connection).await?.rows_affected())
}

/// Credits each user who has no opening balance yet, and gives those amounts.
pub async fn open_balances(connection: &mut PgConnection, rows: &[&Row]) -> Result<Vec<i64>> {
    Ok(sqlx::query_scalar!(
        r#"select credits as "credits!"
           from (
               select distinct on (user_id) user_id, credits
               from jsonb_to_recordset($1) as given(line bigint, user_id text collate "C", credits bigint)
               where credits <> 0 and (
                   select id from oncepaid.ledger where user_id = given.user_id and kind = 'adjust' and key = $2) is null
               order by user_id, line
           ) unopened, oncepaid.move_credits(user_id, credits, 'adjust', $2, 'opening balance')"#,
        Json(rows) as _,
        OPENING_KEY,
    )
    .fetch_all(connection)
    .await?)
}

/// Gives the jobs that read the subscriptions which this changed. The previous handler saw to their trials.
pub async fn adopt_subscriptions(connection: &mut PgConnection, rows: &[&Row]) -> Result<Vec<NewJob>> {
    let adopted = sqlx::query!(
        "insert into oncepaid.subscription_records as stored (
             id, account, customer_id, user_id, adopted, served, trial_granted)
         select distinct on (subscription_id) subscription_id, account, customer_id, user_id, true, true, true
         from jsonb_to_recordset($1) as given(
             line bigint, subscription_id text, account text, customer_id text, user_id text)
         order by subscription_id, user_id is null, line
         on conflict (id) do update
         set adopted = true, served = true, trial_granted = true, user_id = coalesce(stored.user_id, excluded.user_id),
             updated_at = now()
         where not stored.adopted or (stored.user_id is null and excluded.user_id is not null)
         returning id, account",
        Json(rows) as _,
    );
    let job =
        |id: &str, account| NewJob::backfill(Subject::new(Kind::Subscription, id), Source::FollowUp, account, None);
    Ok(adopted.fetch_all(connection).await?.into_iter().map(|row| job(&row.id, row.account.map(Into::into))).collect())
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
