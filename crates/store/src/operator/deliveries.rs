//! Effects as operators see them, and sending them again.

use chrono::{DateTime, Utc};
use oncepaid_core::OrderId;
use oncepaid_core::effect::Transport;
use oncepaid_core::progress::DeliveryState;
use oncepaid_core::time::Period;
use serde::Deserialize;
use sqlx::PgConnection;

use crate::Result;
use crate::rows::column;

#[derive(Clone, Debug, Deserialize)]
pub struct Delivery {
    pub id: i64,
    pub hook: String,
    pub stream: String,
    pub transport: Transport,
    pub key: String,
    pub notice_type: String,
    pub order_id: Option<OrderId>,
    /// An email's recipient.
    pub to: Option<String>,
    pub state: DeliveryState,
    pub created_at: DateTime<Utc>,
    pub delivered_at: Option<DateTime<Utc>>,
    /// The latest few, oldest first.
    pub answers: Vec<Answer>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Answer {
    pub at: DateTime<Utc>,
    pub accepted: bool,
    pub status: Option<i32>,
    pub detail: String,
}

/// The newest deliveries about any of `subjects`: orders, users or events.
pub async fn about(connection: &mut PgConnection, subjects: &[String], limit: i64) -> Result<Vec<Delivery>> {
    // Materialised, or the planner may walk every effect by ID in search of these few.
    rows!(
        connection,
        "with found as materialized (
               select id from oncepaid.effects where order_id = any($1)
               union select id from oncepaid.effects
                     where order_id is null and substr(stream, length(hook) + 2) = any($1)
           )
           select id, hook, stream, transport, key, type as notice_type, order_id, state, created_at, delivered_at,
                case when transport = 'email' then payload::json ->> 'to' end as to,
                  (select coalesce(jsonb_agg(latest order by at), '[]') from (
                       select at, accepted, status, detail from oncepaid.effect_answers
                       where effect_id = e.id order by at desc limit 10) latest) as answers
           from oncepaid.effects e where id = any(array(select id from found order by id desc limit $2)) order by id",
        subjects,
        limit,
    )
}

/// An effect that may be sent again.
#[derive(Clone, Debug, Deserialize)]
pub struct Resendable {
    pub id: i64,
    pub hook: String,
    pub stream: String,
    pub transport: Transport,
    pub key: String,
    pub order_id: Option<OrderId>,
    pub payload: String,
}

/// Which effects to send again. No orders means any.
#[derive(Clone, Copy, Debug)]
pub struct Filter<'a> {
    pub order_ids: &'a [String],
    pub hook: Option<&'a str>,
    pub transport: Option<Transport>,
    pub period: Period,
}

/// In the order of their staging. Stripe writes are left out: sending one again would move money again. So are
/// recovered keys, which only their buyer asks for.
pub async fn resendable(
    connection: &mut PgConnection,
    filter: Filter<'_>,
    after: i64,
    limit: i64,
) -> Result<Vec<Resendable>> {
    rows!(
        connection,
        "select id, hook, stream, transport, key, order_id, payload from oncepaid.effects
         where id > $1 and transport <> 'stripe' and type <> $8 and (cardinality($2::text[]) = 0 or order_id = any($2))
           and ($3::text is null or hook = $3) and ($4::text is null or transport = $4)
           and created_at >= coalesce($5, '-infinity'::timestamptz)
           and created_at < coalesce($6, 'infinity'::timestamptz)
         order by id limit $7",
        after,
        filter.order_ids,
        filter.hook,
        filter.transport.map(<&str>::from),
        filter.period.since,
        filter.period.until,
        limit,
        oncepaid_core::effect::RECOVERY,
    )
}

/// Makes the effects pending again, under the key and payload that they now carry.
pub async fn reopen(connection: &mut PgConnection, effects: &[Resendable]) -> Result<()> {
    execute!(
        connection,
        "update oncepaid.effects e set state = 'pending', delivered_at = null, key = again.key, payload = again.payload
         from unnest($1::bigint[], $2::text[], $3::text[]) as again(id, key, payload)
         where e.id = again.id and e.id = any($1)",
        &column(effects, |effect| effect.id),
        column(effects, |effect| effect.key.as_str()) as _,
        column(effects, |effect| effect.payload.as_str()) as _,
    )
}

/// The streams in which any of the orders has a delivery waiting.
pub async fn pending_streams(connection: &mut PgConnection, order_ids: &[String]) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!(
        "select distinct stream from oncepaid.effects where order_id = any($1) and state = 'pending'",
        order_ids
    )
    .fetch_all(connection)
    .await?)
}

/// So many deliveries of one type that wait for one hook.
#[derive(Clone, Debug, Deserialize)]
pub struct Unsent {
    pub hook: String,
    pub notice_type: String,
    pub count: u64,
    /// The order, user or event that one of them is about.
    pub example: String,
}

pub async fn unsent(connection: &mut PgConnection, streams: &[String]) -> Result<Vec<Unsent>> {
    rows!(
        connection,
        "select hook, type as notice_type, count(*), min(substr(stream, length(hook) + 2)) as example
         from oncepaid.effects where state = 'pending' and stream = any($1) group by 1, 2 order by 1, 2",
        streams,
    )
}
