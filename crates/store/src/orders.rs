//! Reading what is recorded about orders, and writing what was planned for them.

use std::collections::{BTreeMap, BTreeSet};

use oncepaid_core::facts::Facts;
use oncepaid_core::notice::{OrderData, UserData};
use oncepaid_core::order::Order;
use oncepaid_core::subscription::Subscription;
use oncepaid_core::{Kind, OrderChange, Recorded, Subject};
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::{Error, Result};

/// What is recorded about each of `facts`, in the same order.
pub async fn recorded(connection: &mut PgConnection, facts: &[&Facts]) -> Result<Vec<Recorded>> {
    fn column<'a>(facts: &[&'a Facts], field: fn(&'a Facts) -> Option<&'a str>) -> Vec<Option<&'a str>> {
        facts.iter().map(|facts| field(facts)).collect()
    }
    let prices: BTreeSet<&str> = facts.iter().flat_map(|facts| facts.prices()).map(|price| price.id.as_str()).collect();
    let rows = sqlx::query!(
        r#"select coalesce((select to_json(o) from oncepaid.order_records o where o.invoice_id = wanted.invoice_id),
                           (select to_json(o) from oncepaid.order_records o where o.id = wanted.order_id))
                      as "order: Json<Order>",
                  (select to_json(s) from oncepaid.subscriptions s where s.id = wanted.subscription_id)
                      as "subscription: Json<Subscription>",
                  (select (select status = 'rejected' from oncepaid.order_records where id = s.first_order_id)
                   from oncepaid.subscriptions s where s.id = wanted.subscription_id) as first_order_rejected,
                  (select user_id from oncepaid.customers where id = wanted.customer_id) as linked_user,
                  (select json_object_agg(price_id, lookup_key) from oncepaid.lookup_keys where price_id = any($5))
                      as "lookup_keys: Json<BTreeMap<String, String>>"
           from unnest($1::text[], $2::text[], $3::text[], $4::text[]) with ordinality
               as wanted(order_id, invoice_id, subscription_id, customer_id, place)
           order by place"#,
        column(facts, Facts::order_id) as _,
        column(facts, |facts| facts.read_order()?.invoice_id.as_deref()) as _,
        column(facts, |facts| facts.subscription.as_ref().map(|subscription| subscription.id.as_str())) as _,
        column(facts, Facts::customer_id) as _,
        Vec::from_iter(prices) as _,
    )
    .fetch_all(connection)
    .await?;
    Ok(rows
        .into_iter()
        .map(|row| Recorded {
            order: row.order.map(|json| json.0),
            subscription: row.subscription.map(|json| json.0),
            first_order_rejected: row.first_order_rejected.unwrap_or(false),
            linked_user: row.linked_user,
            lookup_keys: row.lookup_keys.map(|json| json.0).unwrap_or_default(),
        })
        .collect())
}

/// Fails with [`Error::Conflict`] if any order has been written since it was read.
pub async fn save(connection: &mut PgConnection, changes: &[&OrderChange]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    // A payment that was recorded under both its invoice and its session keeps one row.
    let twins = changes.iter().flat_map(|change| {
        let renamed = change.replaces.iter().flat_map(|old_id| [old_id, &change.order.id]);
        renamed.chain(&change.order.session_alias).cloned()
    });
    let twins: Vec<String> = twins.collect();
    if !twins.is_empty() {
        sqlx::query!("delete from oncepaid.order_records where id = any($1) and standing is null", &twins)
            .execute(&mut *connection)
            .await?;
    }
    let orders: Vec<&Order> = changes.iter().map(|change| &change.order).collect();
    let written = sqlx::query!(
        "insert into oncepaid.order_records as recorded (
             id, session_alias, invoice_id, payment_intent_id, charge_id, customer_id, subscription_id, account,
             livemode, user_id, email, status, reason_code, reason, held_under, standing, terms, imported, approved,
             refund_staged, dismissed, revision, writes, currency, amount_total, amount_refunded, metadata, items,
             paid_at, fulfilled_at)
         select
             id, session_alias, invoice_id, payment_intent_id, charge_id, customer_id, subscription_id, account,
             livemode, user_id, email, status, reason_code, reason, held_under, standing, terms, imported, approved,
             refund_staged, dismissed, revision, writes, currency, amount_total, amount_refunded, metadata, items,
             paid_at, fulfilled_at
         from json_populate_recordset(null::oncepaid.order_records, $1::text::json)
         on conflict (id) do update set
             session_alias = excluded.session_alias, invoice_id = excluded.invoice_id,
             payment_intent_id = excluded.payment_intent_id, charge_id = excluded.charge_id,
             customer_id = excluded.customer_id, subscription_id = excluded.subscription_id,
             account = excluded.account, livemode = excluded.livemode, user_id = excluded.user_id,
             email = excluded.email, status = excluded.status, reason_code = excluded.reason_code,
             reason = excluded.reason, held_under = excluded.held_under, standing = excluded.standing,
             terms = excluded.terms, imported = excluded.imported, approved = excluded.approved,
             refund_staged = excluded.refund_staged, dismissed = excluded.dismissed, revision = excluded.revision,
             writes = excluded.writes, currency = excluded.currency, amount_total = excluded.amount_total,
             amount_refunded = excluded.amount_refunded, metadata = excluded.metadata, items = excluded.items,
             paid_at = excluded.paid_at, fulfilled_at = excluded.fulfilled_at, updated_at = now()
         where recorded.writes = excluded.writes - 1",
        crate::json(&orders),
    )
    .execute(connection)
    .await?;
    if written.rows_affected() == orders.len() as u64 { Ok(()) } else { Err(Error::Conflict) }
}

/// Links Stripe customers to users, unless they are linked already.
pub async fn link_customers(connection: &mut PgConnection, links: &BTreeMap<&str, &str>) -> Result<()> {
    if !links.is_empty() {
        sqlx::query!(
            "insert into oncepaid.customers select unnest($1::text[]), unnest($2::text[]) on conflict do nothing",
            Vec::from_iter(links.keys().copied()) as _,
            Vec::from_iter(links.values().copied()) as _,
        )
        .execute(connection)
        .await?;
    }
    Ok(())
}

pub async fn remember_lookup_keys(connection: &mut PgConnection, by_price: &BTreeMap<&str, &str>) -> Result<()> {
    if !by_price.is_empty() {
        sqlx::query!(
            "insert into oncepaid.lookup_keys select unnest($1::text[]), unnest($2::text[])
             on conflict (price_id) do update set lookup_key = excluded.lookup_key",
            Vec::from_iter(by_price.keys().copied()) as _,
            Vec::from_iter(by_price.values().copied()) as _,
        )
        .execute(connection)
        .await?;
    }
    Ok(())
}

/// The recorded order that a PaymentIntent or a charge paid for.
pub async fn paid_by(connection: &mut PgConnection, payment_id: &str, only_unpaid: bool) -> Result<Option<Subject>> {
    let found = sqlx::query!(
        r#"select id as "id!", invoice_id from (
               select id, invoice_id, status from oncepaid.order_records where payment_intent_id = $1
               union all
               select id, invoice_id, status from oncepaid.order_records where charge_id = $1
               limit 1
           ) paid where not $2 or status in ('awaiting_payment', 'payment_failed')"#,
        payment_id,
        only_unpaid,
    )
    .fetch_optional(connection)
    .await?;
    Ok(found.map(|row| {
        let kind = if row.invoice_id.as_ref() == Some(&row.id) { Kind::Invoice } else { Kind::Session };
        Subject::new(kind, row.id)
    }))
}

/// An order as hooks see it, with its user as of now.
pub async fn data(connection: &mut PgConnection, id: &str) -> Result<Option<OrderData>> {
    let row = sqlx::query!(
        r#"select to_json(o) as "order!: Json<Order>",
                  (select to_json(s) from oncepaid.subscriptions s where s.id = o.subscription_id)
                      as "subscription: Json<Subscription>",
                  (select version from oncepaid.users where id = o.user_id) as version,
                  array(select entitlement from oncepaid.entitlements where user_id = o.user_id order by 1)
                      as "entitlements!"
           from oncepaid.order_records o where id = $1"#,
        id,
    )
    .fetch_optional(connection)
    .await?;
    Ok(row.map(|row| {
        let (version, entitlements) = (row.version.unwrap_or(0), row.entitlements);
        let user = row.order.user_id.clone().map(|id| UserData { id, version, entitlements });
        OrderData::new(row.order.0, row.subscription.as_deref(), user)
    }))
}
