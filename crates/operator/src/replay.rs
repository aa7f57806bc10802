//! Replays: jobs through the ordinary pipeline, which is why none can grant twice.

use anyhow::Result;
use oncepaid_core::Kind;
use serde::Serialize;

use super::dispatch::{Dispatched, Dispatcher, Work};
use super::selection::{Selection, Walk};
use super::{Operator, Refusal, ids, named, required};

/// Either `ids` or a `selection`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Replay {
    /// Of orders, events, subscriptions, payments or jobs. Only naming an order overrides the cutover.
    #[serde(skip)]
    pub ids: Vec<String>,
    #[serde(flatten)]
    pub selection: Selection,
    /// The user of named orders that have none.
    pub user: Option<String>,
    /// The Connect account of named objects that have no record here.
    pub account: Option<String>,
    /// A replay by period also takes the stored events of these types, for their `stripe:` hooks.
    #[serde(skip)]
    pub hooked_event_types: Vec<String>,
    /// Jobs a second.
    pub rate: Option<f64>,
    #[serde(skip)]
    pub note: Option<String>,
}

/// How much a replay covers.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Scope {
    pub orders: u64,
    pub subscriptions: u64,
    pub events: u64,
    /// Unfinished jobs that are made due again.
    pub jobs: u64,
}

impl Scope {
    pub fn total(self) -> u64 {
        self.orders + self.subscriptions + self.events + self.jobs
    }

    fn include(&mut self, work: &Work) {
        self.jobs += work.wake.len() as u64;
        for job in &work.add {
            *match job.subject.kind {
                _ if job.event_id.is_some() => &mut self.events,
                Kind::Subscription => &mut self.subscriptions,
                _ => &mut self.orders,
            } += 1;
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Replayed {
    #[serde(flatten)]
    pub scope: Scope,
    #[serde(flatten)]
    pub dispatched: Dispatched,
}

pub(super) enum Batches {
    Named(std::vec::IntoIter<Work>),
    Selected(Walk),
}

impl Batches {
    pub async fn next(&mut self, operator: &Operator) -> Result<Option<Work>> {
        match self {
            Self::Named(batches) => Ok(batches.next()),
            Self::Selected(walk) => operator.db.run(async |db| walk.next(db).await).await,
        }
    }
}

impl Replay {
    fn check(&self) -> Result<(), Refusal> {
        let (has_ids, has_selectors) = (!self.ids.is_empty(), self.selection != Selection::default());
        let problem = match (has_ids, has_selectors) {
            (false, false) => "say what to replay: IDs, or --queued, --held, --skipped, --reason, --since or --until",
            (true, true) => {
                "give either IDs or selectors, not both. --reason selects by reason code; a remark is --note"
            }
            (false, true) if self.user.is_some() || self.account.is_some() => "--user and --account need IDs",
            _ => {
                let given = [("user", &self.user), ("account", &self.account), ("reason", &self.selection.reason_code)];
                let mut given = given.into_iter().filter_map(|(what, value)| Some((what, value.as_ref()?)));
                return given.try_for_each(|(what, value)| required(what, value, 255).map(drop));
            }
        };
        Err(Refusal::Invalid(problem.into()))
    }
}

impl Operator {
    pub(super) async fn batches(&self, replay: &Replay) -> Result<Batches> {
        replay.check()?;
        self.db
            .run(async |db| match replay.ids.is_empty() {
                true => Ok(Batches::Selected(Walk::start(db, &replay.selection, &replay.hooked_event_types).await?)),
                false => Ok(Batches::Named(named::resolve(db, replay).await?.into_iter())),
            })
            .await
    }

    /// Counts what [`Operator::replay`] would cover, and refuses what it would refuse.
    pub async fn replay_scope(&self, replay: &Replay) -> Result<Scope> {
        Dispatcher::new(self, replay.rate)?;
        let (mut batches, mut scope) = (self.batches(replay).await?, Scope::default());
        while let Some(work) = batches.next(self).await? {
            scope.include(&work);
        }
        Ok(scope)
    }

    /// Stores the jobs and announces them. `progress` gets the number stored. If cut short, it can be run again.
    pub async fn replay(&self, replay: &Replay, progress: impl Fn(u64)) -> Result<Replayed> {
        let mut dispatcher = Dispatcher::new(self, replay.rate)?;
        let (mut batches, mut scope) = (self.batches(replay).await?, Scope::default());
        while let Some(work) = batches.next(self).await? {
            let is_first = scope.total() == 0;
            scope.include(&work);
            if scope.total() == 0 {
                continue;
            }
            let subjects = work.add.iter().map(|job| &job.subject.id).chain(work.wake.iter().map(|job| &job.subject));
            let targets: Vec<String> = subjects.filter(|_| !replay.ids.is_empty()).cloned().collect();
            self.db
                .transact(async |db| {
                    if is_first || !targets.is_empty() {
                        self.record(db, "replay", &ids::tidy(&targets), replay.note.as_deref(), replay).await?;
                    }
                    dispatcher.store(db, work).await
                })
                .await?;
            dispatcher.announce().await;
            progress(scope.total());
        }
        Ok(Replayed { scope, dispatched: dispatcher.finish().await? })
    }
}
