//! The log of events received. Bodies are kept compressed, which no caller needs to know.

use std::{cell::RefCell, collections::HashMap, io::Read};

use oncepaid_core::NewJob;
use sqlx::PgConnection;
use zstd::bulk::Compressor;

use crate::Result;

/// Compressing here takes the work off Postgres, which is the part that cannot be scaled out.
/// What the dictionary leaves is mostly random IDs, on which the entropy coding of higher levels gains little.
const ZSTD_LEVEL: i32 = -1;
/// The field names of common events, which are most of their bytes. It is part of the stored format: stored bodies
/// cannot be read without these exact bytes.
const DICTIONARY: &[u8] = include_bytes!("event_dictionary.txt");

thread_local! {
    /// Making a context costs more than compressing an event with it.
    static COMPRESSOR: RefCell<Compressor<'static>> =
        RefCell::new(Compressor::with_dictionary(ZSTD_LEVEL, DICTIONARY).expect("the level is valid"));
}

/// An event, ready to store with the job that it causes.
#[derive(Clone, Debug)]
pub struct NewEvent {
    pub id: String,
    pub event_type: String,
    /// Stored as due now, and as this event's.
    pub job: NewJob,
    compressed_body: Vec<u8>,
}

impl NewEvent {
    pub fn new(id: String, event_type: String, body: &[u8], job: NewJob) -> Self {
        let compressed = COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(body));
        Self { id, event_type, job, compressed_body: compressed.expect("zstd sizes the buffer for the worst case") }
    }

    pub fn stored_bytes(&self) -> usize {
        self.compressed_body.len()
    }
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
    let is_first_copy: Vec<bool> = (0..sorted.len()).map(|i| i == 0 || sorted[i].id != sorted[i - 1].id).collect();
    fn column<'a, T>(events: &[&'a NewEvent], field: impl Fn(&'a NewEvent) -> T) -> Vec<T> {
        events.iter().map(|event| field(event)).collect()
    }

    let jobs = sqlx::query!(
        r#"with stored as (
               insert into oncepaid.event_log (id, type, body)
               select unnest($1::text[]), unnest($2::text[]), unnest($3::bytea[])
               on conflict do nothing
               returning id
           ), received as (
               select *, is_first_copy and id collate "C" in (select id from stored) as is_new
               from unnest($1, $2, $4::bool[], $5::text[], $6::text[], $7::text[], $8::text[], $9::text[],
                           $10::bool[], $11::bigint[], $12::bigint[])
                   as event(id, type, is_first_copy, lane, kind, subject, source, account,
                            livemode, created, subject_created)
           ), repeats as (
               insert into oncepaid.event_repeats (event_id) select id from received where not is_new
           )
           insert into oncepaid.jobs (lane, kind, subject, source, account, livemode,
                                      event_id, event_type, event_created, subject_created)
           select lane, kind, subject, source, account, livemode, id, type, created, subject_created
           from received where is_new
           returning id, event_id as "event_id!""#,
        column(&sorted, |event| event.id.as_str()) as _,
        column(&sorted, |event| event.event_type.as_str()) as _,
        column(&sorted, |event| event.compressed_body.as_slice()) as _,
        &is_first_copy,
        column(&sorted, |event| event.job.lane.to_string()) as _,
        column(&sorted, |event| <&str>::from(event.job.subject.kind)) as _,
        column(&sorted, |event| event.job.subject.id.as_str()) as _,
        column(&sorted, |event| <&str>::from(event.job.source)) as _,
        column(&sorted, |event| event.job.account.as_deref()) as _,
        column(&sorted, |event| event.job.livemode) as _,
        column(&sorted, |event| event.job.event_created) as _,
        column(&sorted, |event| event.job.subject_created) as _,
    )
    .fetch_all(connection)
    .await?;

    let mut job_ids: HashMap<String, i64> = jobs.into_iter().map(|job| (job.event_id, job.id)).collect();
    let outcome =
        |event: &NewEvent| job_ids.remove(&event.id).map_or(Recorded::Repeat, |job_id| Recorded::New { job_id });
    Ok(events.iter().map(outcome).collect())
}

/// The bytes as received, unless the event is unknown or its body has been pruned.
pub async fn body(connection: &mut PgConnection, id: &str) -> Result<Option<Vec<u8>>> {
    let stored = sqlx::query_scalar!("select body from oncepaid.event_log where id = $1", id);
    let Some(compressed) = stored.fetch_optional(connection).await?.flatten() else { return Ok(None) };
    let mut body = Vec::new();
    let read =
        zstd::Decoder::with_dictionary(compressed.as_slice(), DICTIONARY).and_then(|mut it| it.read_to_end(&mut body));
    read.map_err(|error| sqlx::Error::Decode(error.into()))?;
    Ok(Some(body))
}
