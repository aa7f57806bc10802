//! Keeping erased buyers out of the stored events.

use chrono::{DateTime, Utc};
use oncepaid_core::erasure;
use oncepaid_core::text::storable;
use serde_json::Value;
use sqlx::PgConnection;

use crate::rows::json;
use crate::{Result, bundles};

/// Each holds up to about 256 KiB.
const BUNDLES_AT_ONCE: i64 = 100;

/// Only what names the event's subject.
pub fn bare(body: &[u8]) -> Vec<u8> {
    erasure::event(&serde_json::from_str(&String::from_utf8_lossy(body)).unwrap_or_default()).to_string().into()
}

/// Which of these events are about an erased buyer's past.
pub async fn among(connection: &mut PgConnection, bodies: &[&[u8]]) -> Result<Vec<bool>> {
    let clues = |body: &&[u8]| {
        let event: Value = serde_json::from_slice(body).unwrap_or_default();
        let places = ["id", "customer", "payment_intent", "customer_details/email", "customer_email", "receipt_email"];
        let names =
            places.map(|place| event.pointer(&format!("/data/object/{place}")).and_then(Value::as_str).map(storable));
        serde_json::json!({ "names": names, "made": event["data"]["object"]["created"].as_i64() })
    };
    let found = sqlx::query_scalar!(
        r#"select oncepaid.erased_as(names, made) is not null as "is_erased!"
           from jsonb_to_recordset($1::text::jsonb) as event(names text[], made bigint)"#,
        json(&Vec::from_iter(bodies.iter().map(clues))),
    );
    Ok(found.fetch_all(connection).await?)
}

/// Leaves one event bare.
pub async fn strip_event(connection: &mut PgConnection, id: &str) -> Result<()> {
    let received = sqlx::query_scalar!("select received_at from oncepaid.event_log where id = $1", id);
    let Some(at) = received.fetch_optional(&mut *connection).await? else { return Ok(()) };
    strip_page(connection, at, 1, &|own_id, _| own_id == id).await.map(drop)
}

/// Leaves bare each stored event whose body `is_theirs`. Gives how many.
pub async fn strip_events(connection: &mut PgConnection, is_theirs: impl Fn(&[u8]) -> bool + Sync) -> Result<u64> {
    let (mut stripped, mut from) = (0, DateTime::UNIX_EPOCH);
    while let (count, Some(last)) = strip_page(connection, from, BUNDLES_AT_ONCE, &|_, body| is_theirs(body)).await? {
        (stripped, from) = (stripped + count, last + chrono::TimeDelta::microseconds(1));
    }
    Ok(stripped)
}

/// Also gives the time of the last bundle that it read.
async fn strip_page(
    connection: &mut PgConnection,
    from: DateTime<Utc>,
    count: i64,
    is_theirs: &(dyn Fn(&str, &[u8]) -> bool + Sync),
) -> Result<(u64, Option<DateTime<Utc>>)> {
    let page = sqlx::query!(
        "select received_at, event_ids, lengths, bodies, dictionary from oncepaid.event_bundles
         where received_at >= $1 order by received_at fetch first $2 rows with ties",
        from,
        count,
    );
    let (page, mut stripped) = (page.fetch_all(&mut *connection).await?, 0);
    for bundle in &page {
        let all = bundles::unpack(&bundle.bodies, bundle.dictionary, 0, bundle.lengths.iter().sum::<i32>() as usize);
        let all = all.map_err(|error| sqlx::Error::Decode(error.into()))?;
        let (mut rest, mut bodies, before) = (&all[..], Vec::new(), stripped);
        for (id, length) in bundle.event_ids.iter().zip(&bundle.lengths) {
            let body = rest.split_off(..*length as usize).expect("the lengths add up");
            bodies.push(if is_theirs(id, body) { std::borrow::Cow::Owned(bare(body)) } else { body.into() });
            stripped += u64::from(bodies.last().is_some_and(|kept| **kept != *body));
        }
        if stripped > before {
            // Unless another has just rewritten it, in which case this would bring back what that one took out.
            let rewritten = sqlx::query!(
                "update oncepaid.event_bundles set lengths = $4, bodies = $5, dictionary = $6
                 where received_at = $1 and event_ids = $2 and lengths = $3",
                bundle.received_at,
                &bundle.event_ids,
                &bundle.lengths,
                &Vec::from_iter(bodies.iter().map(|body| body.len() as i32)),
                bundles::compress(&bodies.concat()),
                bundles::NEWEST_DICTIONARY,
            );
            (rewritten.execute(&mut *connection).await?.rows_affected() > 0).ok_or(crate::Error::Conflict)?;
        }
    }
    Ok((stripped, page.last().map(|bundle| bundle.received_at)))
}
