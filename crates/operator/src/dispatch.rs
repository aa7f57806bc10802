//! Handing jobs to the workers at a pace, and seeing what became of them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;
use oncepaid_core::{Lane, NewJob};
use oncepaid_store::PgConnection;
use oncepaid_store::operator::jobs::{self, Job};
use oncepaid_store::operator::overview;
use serde::Serialize;

use super::{BATCH, Operator, Refusal};

const POLL_EVERY: Duration = Duration::from_millis(200);

/// Jobs to add, and stored ones to make due again.
#[derive(Debug, Default)]
pub struct Work {
    pub add: Vec<NewJob>,
    pub wake: Vec<Job>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Dispatched {
    #[serde(skip)]
    pub job_ids: Vec<i64>,
    /// Why the jobs may wait longer than expected. They are stored either way.
    pub warnings: Vec<String>,
}

/// What became of dispatched jobs.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Outcomes {
    /// Jobs by their order's status, or else `done`, `retrying` or `held`.
    pub outcomes: BTreeMap<String, i64>,
    /// Jobs that no worker had ended in time.
    pub unfinished: usize,
}

impl Outcomes {
    pub fn needs_attention(&self) -> bool {
        self.unfinished > 0 || ["held", "rejected", "retrying"].iter().any(|bad| self.outcomes.contains_key(*bad))
    }
}

pub struct Dispatcher<'a> {
    operator: &'a Operator,
    /// Jobs a second.
    rate: Option<f64>,
    began: Instant,
    /// Stored and due, but not yet announced.
    unannounced: BTreeMap<Lane, Vec<i64>>,
    dispatched: Dispatched,
}

impl<'a> Dispatcher<'a> {
    pub fn new(operator: &'a Operator, rate: Option<f64>) -> Result<Self, Refusal> {
        if rate.is_some_and(|rate| !(0.001..=1e9).contains(&rate)) {
            return Err(Refusal::Invalid("the rate is in jobs a second, and must be at least 0.001".into()));
        }
        let (unannounced, dispatched) = Default::default();
        Ok(Self { operator, rate, began: Instant::now(), unannounced, dispatched })
    }

    /// The pace is stored as each job's due time, so that it holds after this process has gone.
    fn delay_secs(&self, place_in_batch: usize) -> f64 {
        let place = (self.dispatched.job_ids.len() + place_in_batch) as f64;
        self.rate.map_or(0.0, |rate| (place / rate - self.began.elapsed().as_secs_f64()).max(0.0))
    }

    pub async fn store(&mut self, db: &mut PgConnection, mut work: Work) -> Result<()> {
        let delays: Vec<f64> = (0..work.wake.len() + work.add.len()).map(|place| self.delay_secs(place)).collect();
        let (wake_delays, add_delays) = delays.split_at(work.wake.len());
        work.add.iter_mut().zip(add_delays).for_each(|(job, delay)| job.delay_secs = *delay);

        let mut ids: Vec<i64> = work.wake.iter().map(|job| job.id).collect();
        jobs::wake(db, &ids, wake_delays).await?;
        ids.extend(oncepaid_store::jobs::add(db, &work.add).await?);

        let woken_lanes = work.wake.into_iter().map(|job| Lane::try_from(job.lane).ok());
        let lanes = woken_lanes.chain(work.add.into_iter().map(|job| Some(job.lane)));
        for ((id, lane), delay) in ids.iter().zip(lanes).zip(delays) {
            // A worker would ignore a message about a job that is not due; its sweep takes that one later.
            if let Some(lane) = lane.filter(|_| delay == 0.0) {
                self.unannounced.entry(lane).or_default().push(*id);
            }
        }
        self.dispatched.job_ids.extend(ids);
        Ok(())
    }

    /// Tells RabbitMQ of what has been committed. After one failure, the sweep is left to find the rest.
    pub async fn announce(&mut self) {
        for (lane, ids) in std::mem::take(&mut self.unannounced) {
            if let Some(broker) = &self.operator.broker
                && self.dispatched.warnings.is_empty()
                && let Err(error) = broker.publish(lane, &ids).await
            {
                let warning = format!("{error}. The jobs are stored, and workers will take them from Postgres");
                self.dispatched.warnings.push(warning);
            }
        }
    }

    pub async fn finish(mut self) -> Result<Dispatched> {
        if !self.dispatched.job_ids.is_empty() && self.operator.db.run(overview::live_workers).await?.is_empty() {
            self.dispatched.warnings.push("no worker is running; the jobs will wait for one".into());
        }
        Ok(self.dispatched)
    }
}

impl Operator {
    /// Waits until each job has been tried once, or `limit` has passed. `progress` gets the number tried.
    pub async fn await_jobs(&self, job_ids: &[i64], limit: Duration, progress: impl Fn(u64)) -> Result<Outcomes> {
        let began = Instant::now();
        let mut settled = Outcomes::default();
        for (index, chunk) in job_ids.chunks(BATCH).enumerate() {
            let mut untried = chunk.to_vec();
            loop {
                untried = self.db.run(async |db| jobs::untried(db, &untried).await).await?;
                progress((index * BATCH + chunk.len() - untried.len()) as u64);
                if untried.is_empty() || began.elapsed() >= limit {
                    break;
                }
                tokio::time::sleep(POLL_EVERY).await;
            }
            settled.unfinished += untried.len();
            let tried: Vec<i64> = chunk.iter().copied().filter(|id| !untried.contains(id)).collect();
            for tally in self.db.run(async |db| jobs::outcomes(db, &tried).await).await? {
                *settled.outcomes.entry(tally.outcome).or_default() += tally.jobs;
            }
        }
        Ok(settled)
    }
}
