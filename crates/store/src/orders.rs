//! Reading what is recorded about orders.

use std::collections::{BTreeMap, BTreeSet};

use oncepaid_core::facts::Facts;
use oncepaid_core::mode::Served;
use oncepaid_core::notice::OrderData;
use oncepaid_core::order::{Order, Status};
use oncepaid_core::subscription::Subscription;
use oncepaid_core::wallet::Wallet;
use oncepaid_core::{Recorded, Refused, Subject, UserId, Wallets};
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;
use crate::rows::column;

/// What is recorded about each of `facts`, in the same order. Also the wallet of each one's user: the one on record,
/// or else the one in its place in `likely_users`.
pub async fn recorded(
    connection: &mut PgConnection,
    facts: &[&Facts],
    likely_users: &[Option<UserId>],
) -> Result<(Vec<Recorded>, Wallets)> {
    let prices: BTreeSet<&str> = facts.iter().flat_map(|facts| facts.prices()).map(|price| price.id.as_str()).collect();
    // `offset 0` keeps each record to one look-up: flattened, it would be repeated for each use of it.
    let rows = sqlx::query!(
        r#"select found.order as "order: Json<Order>", subscription as "subscription: Json<Subscription>",
                  (select json_build_array(status, dismissed is not null) from oncepaid.order_records
                   where id = subscription ->> 'first_order_id') as "first_order: Json<(Status, bool)>",
                  linked_user, user_id, likely_user, merged_into, one_offs_since,
                  case when found.order is null and subscription is null and (select true from oncepaid.erasures limit 1)
                       then oncepaid.erased_as(array[likely_user, customer_id, email], created) end as erased_as,
                  (select to_json(w) from oncepaid.wallet_states w where id = user_id) as "wallet: Json<Wallet>",
                  (select json_object_agg(price_id, lookup_key) from oncepaid.lookup_keys where price_id = any($5))
                      as "lookup_keys: Json<BTreeMap<String, String>>",
                  array(select t.user_id from oncepaid.trials t where is_billed and t.user_id = any(array[
                      found.order ->> 'user_id', subscription ->> 'user_id', likely_user, merged_into, linked_user])) as "had_trial!",
                  cutover, served_test, served_live, (select now from oncepaid.clock) as "now!"
           from oncepaid.installation, (
               select coalesce((select to_json(o) from oncepaid.order_records o where o.invoice_id = wanted.invoice_id),
                               (select to_json(o) from oncepaid.order_records o where o.id = wanted.order_id),
                               (select to_json(o) from oncepaid.order_records o where o.payment_intent_id = wanted.intent_id limit 1)
                      ) as order,
                      (select to_json(s) from oncepaid.subscription_records s where s.id = wanted.subscription_id)
                          as subscription,
                      (select user_id from oncepaid.customers where id = wanted.customer_id) as linked_user,
                      (select into_id from oncepaid.merged_users where id = likely_user) as merged_into,
                      likely_user, customer_id, email, created, wanted.subscription_id is not null as is_billed
               from (select unnest($1::text[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]),
                            unnest($6::text[]), unnest($7::text[]), unnest($8::text[]), unnest($9::bigint[])
                    ) wanted(order_id, invoice_id, subscription_id, customer_id, likely_user, intent_id, email, created)
               offset 0
           ) found, lateral (
               select coalesce(found.order ->> 'user_id', subscription ->> 'user_id', merged_into, likely_user, linked_user) as user_id
           ) likely
           where only_row"#,
        column(facts, |facts| facts.order_id()) as _,
        column(facts, |facts| facts.order.as_ref()?.invoice_id.as_deref()) as _,
        column(facts, |facts| facts.subscription_id()) as _,
        column(facts, |facts| facts.customer_id().map(|id| &**id)) as _,
        Vec::from_iter(prices) as _,
        column(likely_users, Option::as_deref) as _,
        column(facts, |facts| facts.order.as_ref()?.payment()?.intent_id.as_deref()) as _,
        column(facts, |facts| facts.order.as_ref()?.buyer.email.as_deref()) as _,
        column(facts, |facts| facts.order.as_ref().map(|it| it.created).or(facts.subscription.as_ref().map(|it| it.created))) as _,
    )
    .fetch_all(connection)
    .await?;
    let (mut recorded, mut wallets) = (Vec::new(), Wallets::default());
    for row in rows {
        wallets.users.extend(row.user_id.map(|id| (id.into(), row.wallet.unwrap_or_default().0)));
        recorded.push(Recorded {
            order: row.order.map(|json| json.0),
            subscription: row.subscription.map(|json| json.0),
            first_order: row.first_order.and_then(|Json((status, is_dismissed))| Refused::of(status, is_dismissed)),
            linked_user: row.linked_user.map(UserId::from),
            lookup_keys: row.lookup_keys.map_or_default(|json| json.0),
            had_trial: row.had_trial.into_iter().map(UserId::from).collect(),
            merged: row.likely_user.map(UserId::from).zip(row.merged_into.map(UserId::from)),
            erased_as: row.erased_as.map(UserId::from),
            cutover: row.cutover,
            one_offs_since: row.one_offs_since,
            now: row.now,
            served: Served { test: row.served_test, live: row.served_live },
        });
    }
    Ok((recorded, wallets))
}

/// Whether the order has grants, or a refund on its way, which a failure to read it must leave alone.
pub async fn is_decided(connection: &mut PgConnection, id: &str) -> Result<bool> {
    let decided = sqlx::query_scalar!(
        r#"select exists(select from oncepaid.order_records where id = $1 and (standing is not null or refund_staged)
                         union all select from oncepaid.order_records where session_alias = $1) as "decided!""#,
        id,
    );
    Ok(decided.fetch_one(connection).await?)
}

/// The recorded order that a PaymentIntent, a charge or an invoice paid for.
pub async fn paid_by(connection: &mut PgConnection, payment_id: &str, only_unpaid: bool) -> Result<Option<Subject>> {
    let found = rows!(
        connection,
        "select kind, id as subject from (
             select kind, id, status from oncepaid.order_records where payment_intent_id = $1
             union all select kind, id, status from oncepaid.order_records where charge_id = $1
             union all select kind, id, status from oncepaid.order_records where invoice_id = $1
             limit 1
         ) paid where not $2 or status in ('awaiting_payment', 'payment_failed')",
        payment_id,
        only_unpaid,
    );
    Ok(found?.pop())
}

/// An order as hooks see it, with its user as of now.
pub async fn data(connection: &mut PgConnection, id: &str) -> Result<Option<OrderData>> {
    let row = sqlx::query!(
        r#"select to_json(o) as "order!: Json<Order>",
                  (select to_json(s) from oncepaid.subscription_records s where s.id = o.subscription_id)
                      as "subscription: Json<Subscription>",
                  (select to_json(w) from oncepaid.wallet_states w where id = o.user_id) as "wallet: Json<Wallet>"
           from oncepaid.order_records o where id = $1"#,
        id,
    )
    .fetch_optional(connection)
    .await?;
    Ok(row.map(|row| {
        let user = row.order.user_id.as_ref().map(|id| row.wallet.unwrap_or_default().data(id));
        OrderData::new(row.order.0, row.subscription.as_deref(), user)
    }))
}
