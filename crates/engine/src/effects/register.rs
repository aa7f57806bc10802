//! Reads and records deliveries. Whatever is waiting shares one statement, and a lone one never waits.

use std::sync::Arc;
use std::time::Duration;

use oncepaid_service::Batcher;
use oncepaid_store::deliveries::{self, Answered, Claimed, Pending};
use oncepaid_store::{Db, Error};
use tokio::time::{Instant, sleep};

/// Effects read at once from a stream. It rarely has more than one.
pub(super) const READ_AT_ONCE: usize = 8;
/// An unrecorded send is repeated, so its record is worth waiting out a dropped connection or a lock for.
const RECORD_PATIENCE: Duration = Duration::from_secs(10);
const RECORD_PAUSE: Duration = Duration::from_millis(500);

pub(super) type Result<T> = std::result::Result<T, Arc<Error>>;

pub struct Register {
    db: Db,
    reads: Batcher<Claimed, Option<Vec<Pending>>, Error>,
    records: Batcher<Answered, Option<bool>, Error>,
}

impl Register {
    pub fn start(db: Db) -> Self {
        let (reading, recording) = (db.clone(), db.clone());
        let reads = Batcher::start(usize::MAX, move |streams: Vec<Claimed>| {
            let db = reading.clone();
            async move { db.run(async |db| deliveries::pending(db, &streams, READ_AT_ONCE as i64).await).await }
        });
        let records = Batcher::start(usize::MAX, move |answers: Vec<Answered>| {
            let db = recording.clone();
            async move { db.run(async |db| deliveries::record(db, &answers).await).await }
        });
        Self { db, reads, records }
    }

    pub(super) async fn payload(&self, effect: &Pending) -> oncepaid_store::Result<String> {
        match &effect.payload {
            Some(small) => Ok(small.clone()),
            None => self.db.run(async |db| deliveries::payload(db, effect.id).await).await,
        }
    }

    /// None if the claim is lost.
    pub(super) async fn pending(&self, claimed: &Claimed) -> Result<Option<Vec<Pending>>> {
        self.reads.call(claimed.clone()).await
    }

    /// Tells whether the claim still holds.
    pub(super) async fn record(&self, answered: Answered) -> Result<bool> {
        let began = Instant::now();
        loop {
            match self.records.call(answered.clone()).await {
                Ok(Some(still_claimed)) => return Ok(still_claimed),
                _ if began.elapsed() < RECORD_PATIENCE => sleep(RECORD_PAUSE).await,
                Ok(None) => return Err(Error::Deadline(RECORD_PATIENCE).into()),
                Err(error) => return Err(error),
            }
        }
    }
}
