//! Effects as operators see them, and sending them again.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Period;
use crate::Result;

#[derive(Clone, Debug, Serialize)]
pub struct Delivery {
    pub id: i64,
    pub hook: String,
    pub stream: String,
    /// `http`, `email` or `stripe`.
    pub transport: String,
    pub key: String,
    #[serde(rename = "type")]
    pub notice_type: String,
    pub order_id: Option<String>,
    /// `pending`, `delivered` or `dismissed`.
    pub state: String,
    pub created_at: DateTime<Utc>,
    pub delivered_at: Option<DateTime<Utc>>,
    /// The latest few, oldest first.
    pub answers: Json<Vec<Answer>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub at: DateTime<Utc>,
    pub accepted: bool,
    pub status: Option<i32>,
    pub detail: String,
}

/// The newest deliveries about any of `subjects`: orders, users or events.
pub async fn about(connection: &mut PgConnection, subjects: &[String], limit: i64) -> Result<Vec<Delivery>> {
    Ok(sqlx::query_as!(
        Delivery,
        r#"with found as materialized (
               select id from oncepaid.effects where order_id = any($1)
               union select id from oncepaid.effects
                     where order_id is null and substr(stream, length(hook) + 2) = any($1)
           )
           select id, hook, stream, transport, key, type as notice_type, order_id, state, created_at, delivered_at,
                  (select coalesce(jsonb_agg(latest order by at), '[]') from (
                       select at, accepted, status, detail from oncepaid.effect_answers
                       where effect_id = e.id order by at desc limit 10) latest) as "answers!: Json<Vec<Answer>>"
           from oncepaid.effects e where id = any(array(select id from found order by id desc limit $2)) order by id"#,
        subjects,
        limit,
    )
    .fetch_all(connection)
    .await?)
}

/// An effect that may be sent again.
#[derive(Clone, Debug, Serialize)]
pub struct Resendable {
    pub id: i64,
    pub hook: String,
    pub stream: String,
    pub transport: String,
    pub key: String,
    pub order_id: Option<String>,
    pub payload: String,
}

/// Which effects to send again. No orders means any.
#[derive(Clone, Copy, Debug)]
pub struct Filter<'a> {
    pub order_ids: &'a [String],
    pub hook: Option<&'a str>,
    pub transport: Option<&'a str>,
    pub period: Period,
}

/// In the order of their staging. Stripe writes are left out: sending one again would move money again.
pub async fn resendable(
    connection: &mut PgConnection,
    filter: Filter<'_>,
    after: i64,
    limit: i64,
) -> Result<Vec<Resendable>> {
    Ok(sqlx::query_as!(
        Resendable,
        "select id, hook, stream, transport, key, order_id, payload from oncepaid.effects
         where id > $1 and transport <> 'stripe' and (cardinality($2::text[]) = 0 or order_id = any($2))
           and ($3::text is null or hook = $3) and ($4::text is null or transport = $4)
           and created_at >= coalesce($5, '-infinity'::timestamptz)
           and created_at < coalesce($6, 'infinity'::timestamptz)
         order by id limit $7",
        after,
        filter.order_ids,
        filter.hook,
        filter.transport,
        filter.period.since,
        filter.period.until,
        limit,
    )
    .fetch_all(connection)
    .await?)
}

/// Makes the effects pending again, under the key and payload that they now carry.
pub async fn reopen(connection: &mut PgConnection, effects: &[Resendable]) -> Result<()> {
    sqlx::query!(
        "update oncepaid.effects e set state = 'pending', delivered_at = null, key = again.key, payload = again.payload
         from jsonb_to_recordset($1) as again(id bigint, key text, payload text)
         where e.id = again.id and e.id = any($2)",
        Json(effects) as _,
        &effects.iter().map(|effect| effect.id).collect::<Vec<_>>(),
    )
    .execute(connection)
    .await?;
    Ok(())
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
