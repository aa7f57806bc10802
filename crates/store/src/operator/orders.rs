//! Finding, listing and dismissing orders.

use chrono::{DateTime, Utc};
use oncepaid_core::order::Status;
use oncepaid_core::{Kind, Subject};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sqlx::PgConnection;

use super::{Period, Position};
use crate::Result;

#[derive(Clone, Debug, Serialize)]
pub struct Order {
    pub id: String,
    #[serde(skip)]
    pub is_invoice: bool,
    pub status: String,
    pub reason_code: Option<String>,
    pub reason: Option<String>,
    pub needs_attention: bool,
    /// The operator's note, if it was dismissed.
    pub dismissed: Option<String>,
    /// The state of its grants: `active`, `suspended` or `revoked`. None if it never had any.
    pub standing: Option<String>,
    pub user_id: Option<String>,
    pub email: Option<String>,
    pub currency: Option<String>,
    pub amount_total: Option<i64>,
    pub amount_refunded: i64,
    pub items: Value,
    pub metadata: Value,
    /// What it grants while it is active.
    pub terms: Option<Value>,
    pub session_alias: Option<String>,
    pub invoice_id: Option<String>,
    pub payment_intent_id: Option<String>,
    pub charge_id: Option<String>,
    pub customer_id: Option<String>,
    pub subscription_id: Option<String>,
    pub account: Option<String>,
    pub livemode: Option<bool>,
    pub paid_at: Option<DateTime<Utc>>,
    pub fulfilled_at: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
}

impl Order {
    pub fn subject(&self) -> Subject {
        Subject::new(if self.is_invoice { Kind::Invoice } else { Kind::Session }, &self.id)
    }

    /// Every Stripe ID that stands for this one payment.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        let others = [&self.session_alias, &self.invoice_id, &self.payment_intent_id, &self.charge_id];
        std::iter::once(&self.id).chain(others.into_iter().flatten())
    }
}

/// Newest first.
pub async fn load(connection: &mut PgConnection, ids: &[String]) -> Result<Vec<Order>> {
    Ok(sqlx::query_as!(
        Order,
        r#"select id, status, reason_code, reason, oncepaid.needs_attention(o) as "needs_attention!", dismissed,
                  standing, user_id, email, currency, amount_total, amount_refunded, items, metadata, terms,
                  session_alias, invoice_id, payment_intent_id, charge_id, customer_id, subscription_id, account,
                  livemode, paid_at, fulfilled_at, created_at, updated_at,
                  oncepaid.is_invoice(id, invoice_id) as "is_invoice!"
           from oncepaid.order_records o where id = any($1) order by created_at desc, id desc"#,
        ids,
    )
    .fetch_all(connection)
    .await?)
}

/// The orders that have any of `names` among their [`Order::names`], newest first.
pub async fn named(connection: &mut PgConnection, names: &[String]) -> Result<Vec<Order>> {
    let ids = sqlx::query_scalar!(
        r#"select id as "id!" from oncepaid.order_records where id = any($1)
           union select id from oncepaid.order_records where session_alias = any($1)
           union select id from oncepaid.order_records where invoice_id = any($1)
           union select id from oncepaid.order_records where payment_intent_id = any($1)
           union select id from oncepaid.order_records where charge_id = any($1)"#,
        names,
    )
    .fetch_all(&mut *connection)
    .await?;
    load(connection, &ids).await
}

/// The newest orders of a user, an email address, a Stripe customer or a subscription.
pub async fn of_buyer(connection: &mut PgConnection, buyer: &str, limit: i64) -> Result<Vec<Order>> {
    let ids = sqlx::query_scalar!(
        r#"select id as "id!" from (
               (select id, created_at from oncepaid.order_records where user_id = $1 order by 2 desc limit $2)
               union (select id, created_at from oncepaid.order_records
                      where lower(email) collate "C" = lower($1) and email is not null order by 2 desc limit $2)
               union (select id, created_at from oncepaid.order_records where customer_id = $1 order by 2 desc limit $2)
               union (select id, created_at from oncepaid.order_records where subscription_id = $1)
           ) found order by created_at desc, id desc limit $2"#,
        buyer,
        limit,
    )
    .fetch_all(&mut *connection)
    .await?;
    load(connection, &ids).await
}

/// Which orders to list. The period is of their first sight.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Filter {
    pub status: Option<String>,
    /// Only those that wait for a person.
    pub attention: bool,
    pub reason_code: Option<String>,
    pub period: Period,
}

/// Newest first. Each rare kind of order has its own branch, so that none is looked for among the fulfilled.
pub async fn page(
    connection: &mut PgConnection,
    filter: &Filter,
    last: Option<&Position>,
    limit: i64,
) -> Result<Vec<Order>> {
    let (before, before_id) = Position::bound(last, filter.period.until);
    let statuses = match &filter.status {
        Some(status) => vec![status.as_str()],
        None if filter.attention => vec!["held", "rejected"],
        None if filter.reason_code.is_some() => Status::NAMES.to_vec(),
        None => Vec::new(),
    };
    let ids = sqlx::query_scalar!(
        r#"select id as "id!" from (
               (select id, created_at from oncepaid.order_records
                where (cardinality($1::text[]) = 0 or status = 'fulfilled' and 'fulfilled' = any($1))
                  and not $2 and $3::text is null
                  and (created_at, id) < (coalesce($4, 'infinity'::timestamptz), $5)
                  and created_at >= coalesce($6, '-infinity'::timestamptz)
                order by created_at desc, id desc limit $7)
               union all
               select rare.* from unnest($1) as wanted, lateral (
                   select id, created_at from oncepaid.order_records o
                   where status = wanted and status <> 'fulfilled'
                     and (not $2 or oncepaid.needs_attention(o)) and ($3 is null or reason_code = $3)
                     and (created_at, id) < (coalesce($4, 'infinity'::timestamptz), $5)
                     and created_at >= coalesce($6, '-infinity'::timestamptz)
                   order by created_at desc, id desc limit $7) rare
           ) found order by created_at desc, id desc limit $7"#,
        &statuses as _,
        filter.attention,
        filter.reason_code,
        before,
        before_id,
        filter.period.since,
        limit,
    )
    .fetch_all(&mut *connection)
    .await?;
    load(connection, &ids).await
}

/// What a replay needs to know of an order.
#[derive(Clone, Debug)]
pub struct Pointer {
    pub id: String,
    pub is_invoice: bool,
    pub account: Option<String>,
    pub livemode: Option<bool>,
    pub created_at: DateTime<Utc>,
}

/// Oldest first: those of `status` that nobody dismissed or refunded,
/// or without a status, all but those left to the previous handler, which a replay would only turn into holds.
pub async fn pointers(
    connection: &mut PgConnection,
    status: Option<&str>,
    reason_code: Option<&str>,
    period: Period,
    last: Option<&Position>,
    limit: i64,
) -> Result<Vec<Pointer>> {
    let (after, after_id) = Position::bound(last, period.since);
    Ok(sqlx::query_as!(
        Pointer,
        r#"select id as "id!", oncepaid.is_invoice(id, invoice_id) as "is_invoice!",
                  account, livemode, created_at as "created_at!"
           from ((select id, invoice_id, account, livemode, created_at from oncepaid.order_records
                  where $1::text is null and not (status = 'skipped' and reason_code = 'before_cutover')
                    and (created_at, id) > (coalesce($3, '-infinity'::timestamptz), $4)
                    and created_at < coalesce($5, 'infinity'::timestamptz)
                  order by created_at, id limit $6)
                 union all
                 (select id, invoice_id, account, livemode, created_at from oncepaid.order_records
                  where status = $1 and status <> 'fulfilled' and dismissed is null and not refund_staged
                    and ($2::text is null or reason_code = $2)
                    and (created_at, id) > (coalesce($3, '-infinity'::timestamptz), $4)
                    and created_at < coalesce($5, 'infinity'::timestamptz)
                  order by created_at, id limit $6)) found
           order by created_at, id"#,
        status,
        reason_code,
        after,
        after_id,
        period.until,
        limit,
    )
    .fetch_all(connection)
    .await?)
}

/// Takes orders off the list of what needs attention, and gives the IDs of those that were on it.
/// A held order that never had grants also becomes `skipped`, so that no later event fulfils it.
pub async fn dismiss(connection: &mut PgConnection, ids: &[String], note: &str) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!(
        "update oncepaid.order_records o
         set dismissed = $2, writes = writes + 1, updated_at = now(),
             status = case when status = 'held' and standing is null then 'skipped' else status end,
             reason_code = case when status = 'held' and standing is null then 'dismissed' else reason_code end,
             reason = case when status = 'held' and standing is null then 'An operator dismissed it: ' || $2
                           else reason end
         where id = any($1) and oncepaid.needs_attention(o) returning id",
        ids,
        note,
    )
    .fetch_all(connection)
    .await?)
}
