//! Reads and records deliveries. Whatever is waiting shares one statement, and a lone one never waits.

use std::sync::Arc;
use std::time::Duration;

use oncepaid_store::deliveries::{self, Answered, Claimed, Pending};
use oncepaid_store::{Db, Error};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

/// Effects read at once from a stream. It rarely has more than one.
pub(super) const READ_AT_ONCE: usize = 8;
/// An unrecorded send is repeated, so its record is worth waiting out a dropped connection or a lock for.
const RECORD_PATIENCE: Duration = Duration::from_secs(10);
const RECORD_PAUSE: Duration = Duration::from_millis(500);

pub(super) type Result<T> = std::result::Result<T, Arc<Error>>;

pub struct Register {
    db: Db,
    reads: Batcher<Claimed, Option<Vec<Pending>>>,
    records: Batcher<Answered, Option<bool>>,
}

impl Register {
    pub fn start(db: Db) -> Self {
        let reads = Batcher::start(db.clone(), |db, streams: Vec<Claimed>| async move {
            db.run(async |db| deliveries::pending(db, &streams, READ_AT_ONCE as i64).await).await
        });
        let records = Batcher::start(db.clone(), |db, answers: Vec<Answered>| async move {
            db.run(async |db| deliveries::record(db, &answers).await).await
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

/// The lanes' slots bound its queue.
struct Batcher<In, Out>(mpsc::UnboundedSender<(In, oneshot::Sender<Result<Out>>)>);

impl<In: Send + 'static, Out: Send + 'static> Batcher<In, Out> {
    /// `run` gives one output for each input, in order.
    fn start<Run>(db: Db, run: fn(Db, Vec<In>) -> Run) -> Self
    where
        Run: Future<Output = oncepaid_store::Result<Vec<Out>>> + Send + 'static,
    {
        let (queue, mut waiting) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            let mut calls = Vec::new();
            while waiting.recv_many(&mut calls, usize::MAX).await > 0 {
                let (inputs, replies): (Vec<In>, Vec<oneshot::Sender<_>>) = calls.drain(..).unzip();
                let mut outputs = run(db.clone(), inputs).await.map(Vec::into_iter).map_err(Arc::new);
                for reply in replies {
                    let output = outputs.as_mut().map(|all| all.next().expect("one for each input"));
                    let _ = reply.send(output.map_err(|error| error.clone()));
                }
            }
        });
        Self(queue)
    }

    async fn call(&self, input: In) -> Result<Out> {
        let (reply, output) = oneshot::channel();
        let _ = self.0.send((input, reply));
        output.await.expect("the task answers every call")
    }
}
