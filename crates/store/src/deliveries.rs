//! A stream's pending effects, and the record of sending them. Both are fenced on the stream's claim.

use oncepaid_core::text::excerpt;
use sqlx::PgConnection;

use crate::Result;

/// Enough of an answer to see what went wrong, without letting a receiver fill the database.
pub const MAX_DETAIL_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub struct Pending {
    pub id: i64,
    pub key: String,
    pub payload: String,
    pub generation: i32,
}

/// What came of one send.
#[derive(Clone, Debug)]
pub struct Answer {
    pub accepted: bool,
    /// The HTTP or SMTP status, if there was an answer at all.
    pub status: Option<u16>,
    pub detail: String,
    /// Stripe has stored this failure, and would give it again under the same Idempotency-Key.
    pub key_spent: bool,
}

/// The stream's oldest pending effects, or none if the claim is lost.
pub async fn pending(
    connection: &mut PgConnection,
    stream: &str,
    token: i64,
    limit: i64,
) -> Result<Option<Vec<Pending>>> {
    let rows = sqlx::query!(
        r#"select e.id as "id?", e.key as "key?", e.payload as "payload?", e.generation as "generation?"
           from oncepaid.claims c
           left join (
               select id, key, payload, generation from oncepaid.effects
               where stream = $1 and state = 'pending' order by id limit $3
           ) e on true
           where c.subject = $1 and c.token = $2 and c.expires_at > now()
           order by e.id"#,
        stream,
        token,
        limit,
    )
    .fetch_all(connection)
    .await?;
    let claimed = !rows.is_empty();
    let effects = rows.into_iter().filter_map(|row| {
        Some(Pending { id: row.id?, key: row.key?, payload: row.payload?, generation: row.generation? })
    });
    Ok(claimed.then(|| effects.collect()))
}

/// Records the answer unless another worker has taken the stream, and tells whether the lease still runs.
/// An effect that an operator gave a new key during the send stays pending.
pub async fn record(
    connection: &mut PgConnection,
    stream: &str,
    token: i64,
    effect: &Pending,
    answer: &Answer,
) -> Result<bool> {
    Ok(sqlx::query_scalar!(
        r#"with claim as (
               select expires_at > now() as running from oncepaid.claims where subject = $1 and token = $2
           ), answered as (
               insert into oncepaid.effect_answers (effect_id, accepted, status, detail)
               select id, $5, $6, $7 from oncepaid.effects where id = $3 and exists (select from claim)
           ), advanced as (
               update oncepaid.effects
               set state = case when $5 then 'delivered' else state end,
                   delivered_at = case when $5 then now() end,
                   generation = $8
               where id = $3 and key = $4 and ($5 or generation < $8) and exists (select from claim)
           )
           select exists (select from claim where running) as "running!""#,
        stream,
        token,
        effect.id,
        effect.key,
        answer.accepted,
        answer.status.map(i32::from),
        excerpt(&answer.detail, MAX_DETAIL_BYTES),
        effect.generation + i32::from(answer.key_spent),
    )
    .fetch_one(connection)
    .await?)
}
