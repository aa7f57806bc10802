//! Streams' pending effects, and the record of sending them. Both are fenced on the stream's claim.

use oncepaid_core::text::excerpt;
use sqlx::PgConnection;

use crate::Result;
use crate::rows::column;

/// Enough of an answer to see what went wrong, without letting a receiver fill the database.
pub const MAX_DETAIL_BYTES: usize = 1024;

#[derive(Clone, Debug)]
pub struct Pending {
    pub id: i64,
    pub key: String,
    /// None if it is too large to be read along with others: see [`payload`].
    pub payload: Option<String>,
    pub generation: i32,
    /// Another of the hook's deliveries is held for a 410.
    pub receiver_is_gone: bool,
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

/// A stream, and the token under which it was claimed.
#[derive(Clone, Debug)]
pub struct Claimed {
    pub stream: String,
    pub token: i64,
}

#[derive(Clone, Debug)]
pub struct Answered {
    pub claimed: Claimed,
    pub effect_id: i64,
    pub key: String,
    pub generation: i32,
    pub answer: Answer,
}

/// Each stream's oldest pending effects, or none if its claim is lost.
pub async fn pending(
    connection: &mut PgConnection,
    streams: &[Claimed],
    limit: i64,
) -> Result<Vec<Option<Vec<Pending>>>> {
    let rows = sqlx::query!(
        r#"select place as "place!", e.id as "id?", e.key as "key?", e.payload as "payload?", e.generation as "generation?",
                  (select true from oncepaid.jobs
                   where lane = 'effect:' || e.hook collate "C" and run_at is null and reason_code = 'hook_gone'
                     and subject <> wanted.stream limit 1) is true as "receiver_is_gone!"
           from unnest($1::text[], $2::bigint[]) with ordinality as wanted(stream, token, place)
           left join lateral (
               select id, hook, key, case when octet_length(payload) <= 16384 then payload end as payload, generation
               from oncepaid.effects
               where stream = wanted.stream and state = 'pending' order by id limit $3
           ) e on true
           where (select token = wanted.token and expires_at > now() from oncepaid.claims where subject = wanted.stream)
           order by e.id"#,
        column(streams, |it| it.stream.as_str()) as _,
        &column(streams, |it| it.token),
        limit,
    )
    .fetch_all(connection)
    .await?;
    let mut pending: Vec<Option<Vec<Pending>>> = vec![None; streams.len()];
    for row in rows {
        let effects = pending[row.place as usize - 1].get_or_insert_default();
        if let (Some(id), Some(key), Some(generation)) = (row.id, row.key, row.generation) {
            effects.push(Pending { id, key, payload: row.payload, generation, receiver_is_gone: row.receiver_is_gone });
        }
    }
    Ok(pending)
}

pub async fn payload(connection: &mut PgConnection, effect_id: i64) -> Result<String> {
    Ok(sqlx::query_scalar!("select payload from oncepaid.effects where id = $1", effect_id)
        .fetch_one(connection)
        .await?)
}

/// Records each answer unless another worker has taken its stream, and tells whether its lease still runs.
/// An effect that an operator gave a new key during the send stays pending. One that an operator has locked is passed
/// by, so that it holds up no other, and gives none.
pub async fn record(connection: &mut PgConnection, answers: &[Answered]) -> Result<Vec<Option<bool>>> {
    // Materialised, so that the three parts agree on which rows they could lock.
    Ok(sqlx::query_scalar!(
        r#"with sent as materialized (
               select *, (select expires_at > now() from oncepaid.claims
                          where subject = given.stream and token = given.token) as running,
                      (select true from oncepaid.effects where id = given.id for update skip locked) as is_free
               from unnest($1::text[], $2::bigint[], $3::bigint[], $4::text[], $5::bool[], $6::integer[], $7::text[],
                           $8::integer[])
                   with ordinality as given(stream, token, id, key, accepted, status, detail, generation, place)
           ), answered as (
               insert into oncepaid.effect_answers (effect_id, accepted, status, detail)
               select id, accepted, status, detail from sent where is_free and running is not null
           ), advanced as (
               update oncepaid.effects e
               set state = case when accepted then 'delivered' else state end,
                   delivered_at = case when accepted then now() end,
                   generation = sent.generation
               from sent
               where e.id = any($3) and e.id = sent.id and (e.key = sent.key) is true
                 and (accepted or e.generation < sent.generation) and is_free and running is not null
           )
           select case when is_free then running is true end from sent order by place"#,
        column(answers, |it| it.claimed.stream.as_str()) as _,
        &column(answers, |it| it.claimed.token),
        &column(answers, |it| it.effect_id),
        column(answers, |it| it.key.as_str()) as _,
        &column(answers, |it| it.answer.accepted),
        column(answers, |it| it.answer.status.map(i32::from)) as _,
        &column(answers, |it| excerpt(&it.answer.detail, MAX_DETAIL_BYTES)),
        &column(answers, |it| it.generation + i32::from(it.answer.key_spent)),
    )
    .fetch_all(connection)
    .await?)
}
