//! Group commit: whatever is waiting goes into one statement. There is no timer, so a lone event never waits.

use std::{collections::HashMap, sync::Arc, time::Duration};

use oncepaid_core::Lane;
use oncepaid_queue::Publisher;
use oncepaid_service::{Throttle, crash};
use oncepaid_store::{
    Db,
    events::{self, NewEvent, Recorded},
};
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, mpsc, oneshot},
    task::{JoinHandle, JoinSet},
};

use crate::{gate::Checked, problem::Problem, settings::Settings};

/// One batch can be on its way while another waits for the disk. More writers would only make batches smaller.
const WRITERS: usize = 2;
/// A statement costs Postgres as much as several events, so fewer than this wait for the write in progress to end.
const MIN_OVERLAPPING_EVENTS: usize = 32;
const MAX_BATCH_EVENTS: usize = 256;
/// Well inside the 10 s that Stripe waits. An event stored after its 503 is simply a repeat when it comes again.
const DEADLINE: Duration = Duration::from_secs(4);

struct Waiting {
    event: NewEvent,
    memory_share: Option<OwnedSemaphorePermit>,
    reply: oneshot::Sender<Recorded>,
}

pub struct Recorder {
    queue: mpsc::Sender<Waiting>,
    /// Calls for a second write. Until then, arrivals do not wake a writer that is busy.
    crowded: Arc<Notify>,
}

impl Recorder {
    /// The task writes on the calling runtime, and fails only by a panic.
    pub fn start(settings: &Settings, db: &Db, publisher: Publisher, checked: Checked) -> (Self, JoinHandle<()>) {
        let writer = Writer { db: db.within(DEADLINE), publisher, failure_log: Throttle::default() };
        let (queue, waiting) = mpsc::channel(settings.max_waiting_events.get().into());
        let crowded = Arc::new(Notify::new());
        let writing = tokio::spawn(write_batches(Arc::new(writer), waiting, crowded.clone(), checked));
        (Self { queue, crowded }, writing)
    }

    /// Succeeds only after the commit. Dropping the future cannot leave an event without its job.
    pub async fn record(
        &self,
        event: NewEvent,
        memory_share: Option<OwnedSemaphorePermit>,
    ) -> Result<Recorded, Problem> {
        let (reply, outcome) = oneshot::channel();
        self.queue.try_send(Waiting { event, memory_share, reply }).map_err(|_| Problem::overloaded())?;
        if self.queue.max_capacity() - self.queue.capacity() >= MIN_OVERLAPPING_EVENTS {
            self.crowded.notify_one();
        }
        match tokio::time::timeout(DEADLINE, outcome).await {
            Ok(Ok(recorded)) => Ok(recorded),
            _ => Err(Problem::database_unavailable()),
        }
    }
}

async fn write_batches(
    writer: Arc<Writer>,
    mut waiting: mpsc::Receiver<Waiting>,
    crowded: Arc<Notify>,
    checked: Checked,
) {
    checked.wait().await;
    let mut writes = JoinSet::new();
    loop {
        while writes.len() == WRITERS || !writes.is_empty() && waiting.len() < MIN_OVERLAPPING_EVENTS {
            tokio::select! {
                Some(written) = writes.join_next() => written.expect("a write does not panic"),
                () = crowded.notified(), if writes.len() < WRITERS => {}
            }
        }
        let mut batch = Vec::new();
        if waiting.recv_many(&mut batch, MAX_BATCH_EVENTS).await == 0 {
            return;
        }
        writes.spawn(writer.clone().write(batch));
    }
}

struct Writer {
    db: Db,
    publisher: Publisher,
    failure_log: Throttle,
}

impl Writer {
    async fn write(self: Arc<Self>, batch: Vec<Waiting>) {
        // Those who have had their 503 will be sent again, so writing them now would only delay the others.
        let (events, replies, _memory_shares): (Vec<_>, Vec<_>, Vec<_>) = batch
            .into_iter()
            .filter(|waiting| !waiting.reply.is_closed())
            .map(|waiting| (waiting.event, waiting.reply, waiting.memory_share))
            .collect();
        if events.is_empty() {
            return;
        }
        crash::point("ingest.before_commit");
        match self.db.run(async |connection| events::record(connection, &events).await).await {
            Ok(outcomes) => {
                crash::point("ingest.after_commit");
                self.announce(&events, &outcomes);
                for (reply, outcome) in replies.into_iter().zip(outcomes) {
                    let _ = reply.send(outcome);
                }
            }
            Err(error) => {
                if let Some(suppressed) = self.failure_log.admit() {
                    tracing::error!(%error, events = events.len(), suppressed, "could not store events");
                }
            }
        }
    }

    /// One message for each lane and one log line for the batch, which in a quiet shop is one event.
    fn announce(&self, events: &[NewEvent], outcomes: &[Recorded]) {
        let mut jobs: HashMap<&Lane, Vec<i64>> = HashMap::new();
        for (event, outcome) in events.iter().zip(outcomes) {
            if let Recorded::New { job_id } = outcome {
                jobs.entry(&event.job.lane).or_default().extend((event.job.delay_secs == 0.0).then_some(*job_id));
            }
        }
        for (lane, job_ids) in jobs {
            self.publisher.offer(lane.clone(), job_ids);
        }
        if let [event] = events {
            let (subject, repeat) = (&event.job.subject.id, outcomes == [Recorded::Repeat]);
            tracing::info!(event_id = &*event.id, event_type = event.event_type, subject, repeat, "stored an event");
        } else {
            tracing::info!(
                event_ids = events.iter().map(|event| &*event.id).collect::<Vec<_>>().join(","),
                "stored events"
            );
        }
    }
}
