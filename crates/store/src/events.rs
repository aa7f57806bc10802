//! The log of events received. Bodies are kept compressed, which no caller needs to know.

use std::collections::HashMap;

use oncepaid_core::{EventId, NewJob};
use sqlx::PgConnection;

use crate::rows::column;
use crate::{Result, bundles};

/// An event, ready to store with the job that it causes.
#[derive(Clone, Debug)]
pub struct NewEvent {
    pub id: EventId,
    pub event_type: String,
    pub body: Vec<u8>,
    /// Stored as this event's.
    pub job: NewJob,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recorded {
    New { job_id: i64 },
    Repeat,
}

/// Stores each new event with its job, and notes each repeat, in one statement. Outcomes are in the order given.
pub async fn record(connection: &mut PgConnection, events: &[NewEvent]) -> Result<Vec<Recorded>> {
    // Batches that share events must lock them in one order, or they could deadlock.
    let mut sorted: Vec<&NewEvent> = events.iter().collect();
    sorted.sort_by_key(|event| &event.id);
    let copies = sorted.windows(2).filter(|pair| pair[0].id == pair[1].id).map(|pair| pair[1].id.to_string());
    let further_copies: Vec<String> = copies.collect();
    sorted.dedup_by(|a, b| a.id == b.id);
    let bundles = bundles::pack(&column(&sorted, |event| event.body.as_slice()));

    let jobs = sqlx::query!(
        r#"with stored as (
               insert into oncepaid.event_log (id, type) select unnest($1::text[]), unnest($2::text[])
               on conflict do nothing
               returning id
           ), kept as (
               insert into oncepaid.event_bundles (event_ids, lengths, bodies, dictionary)
               select $1[first:last], ($3::integer[])[first:last], bodies, $16
               from (select unnest($13::integer[]) as first, unnest($14::integer[]) as last, unnest($15::bytea[]) as bodies) bundle
               where exists(select from stored)
           ), received as (
               select *, id collate "C" in (select id from stored) as is_new
               from (select unnest($1) as id, unnest($2) as type,
                            unnest($5::text[]) as lane, unnest($6::text[]) as kind, unnest($7::text[]) as subject,
                            unnest($8::text[]) as source, unnest($9::text[]) as account,
                            unnest($10::bool[]) as livemode, unnest($11::bigint[]) as created,
                            unnest($12::bigint[]) as subject_created, unnest($17::text[]) as subscription_id,
                            unnest($18::text[]) as invoice_id, unnest($19::float8[]) as delay_secs) event
           ), repeats as (
               insert into oncepaid.event_repeats (event_id)
               select id from received where not is_new union all select unnest($4::text[])
           )
           insert into oncepaid.jobs (lane, kind, subject, source, account, livemode,
                                      event_id, event_type, event_created, subject_created, subscription_id, invoice_id, run_at)
           select lane, kind, subject, source, account, livemode, id, type, created, subject_created,
                  subscription_id, invoice_id, now() + make_interval(secs => delay_secs)
           from received where is_new
           returning id, event_id as "event_id!""#,
        column(&sorted, |event| &*event.id) as _,
        column(&sorted, |event| event.event_type.as_str()) as _,
        &column(&sorted, |event| event.body.len() as i32),
        &further_copies,
        column(&sorted, |event| event.job.lane.to_string()) as _,
        column(&sorted, |event| <&str>::from(event.job.subject.kind)) as _,
        column(&sorted, |event| event.job.subject.id.as_str()) as _,
        column(&sorted, |event| <&str>::from(event.job.source)) as _,
        column(&sorted, |event| event.job.account.as_deref()) as _,
        column(&sorted, |event| event.job.livemode) as _,
        column(&sorted, |event| event.job.event_created) as _,
        column(&sorted, |event| event.job.subject_created) as _,
        &Vec::from_iter(bundles.iter().map(|bundle| bundle.holds.start as i32 + 1)),
        &Vec::from_iter(bundles.iter().map(|bundle| bundle.holds.end as i32)),
        Vec::from_iter(bundles.iter().map(|bundle| bundle.bytes.as_slice())) as _,
        bundles::NEWEST_DICTIONARY,
        column(&sorted, |event| event.job.subscription_id.as_deref()) as _,
        column(&sorted, |event| event.job.invoice_id.as_deref()) as _,
        &column(&sorted, |event| event.job.delay_secs),
    )
    .fetch_all(connection)
    .await?;

    let mut job_ids: HashMap<String, i64> = jobs.into_iter().map(|job| (job.event_id, job.id)).collect();
    let outcome =
        |event: &NewEvent| job_ids.remove(&*event.id).map_or(Recorded::Repeat, |job_id| Recorded::New { job_id });
    Ok(events.iter().map(outcome).collect())
}

/// The bytes as received, unless the event is unknown or its body has been pruned.
pub async fn body(connection: &mut PgConnection, id: &str) -> Result<Option<Vec<u8>>> {
    let stored = sqlx::query!(
        r#"select lengths[:array_position(event_ids, $1::text) - 1] as "before!",
                  lengths[array_position(event_ids, $1)] as "length!", bodies, dictionary
           from oncepaid.event_bundles
           where received_at = (select received_at from oncepaid.event_log where id = $1) and $1 = any(event_ids)"#,
        id,
    );
    let Some(bundle) = stored.fetch_optional(connection).await? else { return Ok(None) };
    let before = bundle.before.iter().sum::<i32>() as u64;
    let body = bundles::unpack(&bundle.bodies, bundle.dictionary, before, bundle.length as usize);
    Ok(Some(body.map_err(|error| sqlx::Error::Decode(error.into()))?))
}
