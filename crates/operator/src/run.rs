//! The one path of every action: prepare a plan, show it, execute that same plan, record it.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use anyhow::{Result, ensure};
use oncepaid_core::text::{make_storable, storable};
use oncepaid_core::{Lane, NewJob};
use oncepaid_store::PgConnection;
use oncepaid_store::operator::jobs::{self, Job};
use oncepaid_store::operator::{actions, overview};
use serde::Serialize;

use super::{Operator, Refusal};

/// A plan: what an action will do, and once executed, what it did. It serialises as the command's JSON.
#[expect(async_fn_in_trait, reason = "both front ends run it on the thread that asked")]
pub trait Action: Serialize + Sized {
    /// As the history has it.
    const NAME: &str;
    type Request;

    /// Changes nothing, and refuses whatever executing would.
    async fn prepare(request: Self::Request, operator: &Operator) -> Result<Self>;

    fn record(&self) -> Record;

    fn changes_nothing(&self) -> bool {
        false
    }

    /// Writes only through [`Run::commit`].
    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()>;

    /// For a dry run: finds out what is too slow for [`Action::prepare`]. Whatever it commits is rolled back.
    async fn rehearse(&mut self, _: &mut Run<'_>) -> Result<()> {
        Ok(())
    }
}

/// What the history keeps of an action.
#[derive(Default)]
pub struct Record {
    /// What it acts on by name. The plan is void once one of them has changed.
    pub subjects: Vec<String>,
    pub note: Option<String>,
    pub detail: serde_json::Value,
}

pub struct Prepared<A> {
    pub plan: A,
    /// The state of its subjects when a person was shown it. None if nobody looked.
    pub seal: Option<String>,
}

/// Jobs to add, and stored ones to make due again.
#[derive(Clone, Debug, Default)]
pub struct Work {
    pub add: Vec<NewJob>,
    pub wake: Vec<Job>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Dispatched {
    #[serde(skip)]
    pub job_ids: Vec<i64>,
    /// Whether there are jobs, and a worker to take them.
    #[serde(skip)]
    pub has_workers: bool,
    /// What a person should know, such as why the jobs may wait. They are stored either way.
    pub warnings: Vec<String>,
}

/// Jobs a second.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate(f64);

impl std::str::FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rate = text.parse().ok().filter(|rate| (0.001..=1e9).contains(rate));
        rate.map(Self).ok_or("the rate is in jobs a second, and must be at least 0.001")
    }
}

/// One execution, or one dry run.
pub struct Run<'a> {
    pub(crate) operator: &'a Operator,
    pub(crate) is_dry: bool,
    /// Told of each stretch of progress.
    pub(crate) advance: &'a (dyn Fn(u64) + Sync),
    pub(crate) rate: Option<Rate>,
    pub(crate) dispatched: Dispatched,
    seal: Option<String>,
    /// Its rows in the history, by their targets, and the first of them. None until it is recorded.
    rows: Option<(HashMap<String, i64>, i64)>,
    began: Instant,
}

impl Operator {
    pub async fn prepare<A: Action>(&self, request: A::Request) -> Result<Prepared<A>> {
        let plan = A::prepare(request, self).await?;
        let seal = self.db.run(async |db| actions::seal(db, &plan.record().subjects).await).await?;
        Ok(Prepared { plan, seal: Some(seal) })
    }

    /// Carries the plan out, or rehearses it. It then tells what was done.
    pub async fn run<A: Action>(
        &self,
        Prepared { plan, seal }: &mut Prepared<A>,
        is_dry: bool,
        advance: &(dyn Fn(u64) + Sync),
    ) -> Result<Dispatched> {
        let (seal, began, dispatched) = (seal.clone(), Instant::now(), Dispatched::default());
        let mut run = Run { operator: self, is_dry, advance, rate: None, dispatched, seal, rows: None, began };
        match is_dry {
            _ if plan.changes_nothing() => {}
            true => plan.rehearse(&mut run).await?,
            false => plan.execute(&mut run).await?,
        }
        let has_jobs = !run.dispatched.job_ids.is_empty();
        run.dispatched.has_workers = has_jobs && !self.db.run(overview::live_workers).await?.is_empty();
        if has_jobs && !run.dispatched.has_workers {
            run.dispatched.warnings.push("no worker is running; the jobs will wait for one".into());
        }
        Ok(run.dispatched)
    }
}

impl Run<'_> {
    /// One transaction, whose jobs are then announced. The first one checks the seal, and records the action.
    pub(crate) async fn commit<A: Action>(
        &mut self,
        plan: &mut A,
        change: impl AsyncFnOnce(&mut A, &mut PgConnection) -> Result<Work>,
    ) -> Result<()> {
        let (Operator { db, name, .. }, is_dry) = (self.operator, self.is_dry);
        let whole = async |db: &mut PgConnection| {
            let subjects = if self.rows.is_some() { Vec::new() } else { plan.record().subjects };
            if !subjects.is_empty() {
                actions::take_turn(db).await?;
                if let Some(seal) = &self.seal {
                    ensure!(*seal == actions::seal(db, &subjects).await?, Refusal::Stale);
                }
            }
            let work = change(plan, db).await?;
            if self.rows.is_none() {
                let Record { note, mut detail, .. } = plan.record();
                make_storable(&mut detail);
                let note = note.map(|it| storable(&it));
                let ids = actions::record(db, name, A::NAME, &subjects, note.as_deref(), &detail).await?;
                self.rows = Some((subjects.into_iter().zip(ids.clone()).collect(), ids[0]));
            }
            self.store(db, work).await
        };
        let due = db.transact_if(!is_dry, whole).await?;
        // After one failure, the workers' sweep is left to find the rest.
        for (lane, ids) in due.into_iter().filter(|_| !is_dry) {
            if let Some(broker) = self.operator.broker.as_ref().filter(|_| self.dispatched.warnings.is_empty())
                && let Err(error) = broker.publish(lane, &ids).await
            {
                let warning = format!("{error}. The jobs are stored, and workers will take them from Postgres");
                self.dispatched.warnings.push(warning);
            }
        }
        Ok(())
    }

    /// Gives the jobs that are due at once. The pace is stored as due times, so it holds after this process has gone.
    async fn store(&mut self, db: &mut PgConnection, mut work: Work) -> Result<BTreeMap<Lane, Vec<i64>>> {
        let (first, elapsed) = (self.dispatched.job_ids.len(), self.began.elapsed().as_secs_f64());
        let delay =
            |place: usize| self.rate.map_or(0.0, |Rate(rate)| ((first + place) as f64 / rate - elapsed).max(0.0));
        let delays: Vec<f64> = (0..work.wake.len() + work.add.len()).map(delay).collect();
        let (wake_delays, add_delays) = delays.split_at(work.wake.len());
        work.add.iter_mut().zip(add_delays).for_each(|(job, delay)| job.delay_secs = *delay);
        let mut ids: Vec<i64> = work.wake.iter().map(|job| job.id).collect();
        jobs::wake(db, &ids, wake_delays).await?;
        ids.extend(oncepaid_store::jobs::add(db, &work.add).await?);

        let mut due = BTreeMap::<Lane, Vec<i64>>::new();
        let specs = Vec::from_iter(work.wake.into_iter().map(|job| job.spec).chain(work.add));
        if let Some((by_target, first)) = self.rows.as_ref().filter(|_| !ids.is_empty()) {
            // A delivery's subject is its hook, a slash, and what it is about.
            let row_of = |job: &NewJob| by_target.get(job.subject.id.rsplit('/').next()?);
            actions::note_jobs(db, &Vec::from_iter(specs.iter().map(|job| *row_of(job).unwrap_or(first))), &ids)
                .await?;
        }
        for ((id, job), _) in ids.iter().zip(specs).zip(delays).filter(|(_, delay)| *delay == 0.0) {
            due.entry(job.lane).or_default().push(*id);
        }
        self.dispatched.job_ids.extend(ids);
        Ok(due)
    }
}
