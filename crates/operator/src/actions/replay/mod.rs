//! Replays: jobs through the ordinary pipeline, which is why none can grant twice.

mod named;
mod preview;
mod selection;

use anyhow::Result;
use oncepaid_core::{AccountId, Kind};
use oncepaid_store::operator::overview;
use serde::Serialize;

pub use self::preview::{Change, Preview};
pub use self::selection::Selection;
use self::selection::Walk;
use crate::run::{Action, Rate, Record, Run, Work};
use crate::{Operator, Refusal, ids, known_reason, required};

/// Either `ids` or a `selection`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Request {
    /// Of orders, events, subscriptions, payments or jobs. Only naming an order overrides the cutover.
    #[serde(skip)]
    pub ids: Vec<String>,
    #[serde(flatten)]
    pub selection: Selection,
    /// The user of named orders that have none.
    pub user: Option<String>,
    /// The Connect account of named objects that have no record here.
    pub account: Option<AccountId>,
    pub rate: Option<Rate>,
    /// How many subjects a dry run reads from Stripe.
    #[serde(skip)]
    pub preview_limit: usize,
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

#[derive(Default, Serialize)]
pub struct Replay {
    #[serde(flatten)]
    pub scope: Scope,
    /// After a dry run that could read Stripe.
    #[serde(flatten)]
    pub preview: Option<Preview>,
    /// With a selection's period closed, so that it leaves out what arrives later.
    #[serde(skip)]
    pub request: Request,
    #[serde(skip)]
    walk: Walk,
    /// As it was counted beforehand.
    #[serde(skip)]
    total: u64,
}

impl Request {
    fn check(&self) -> Result<(), Refusal> {
        known_reason(self.selection.reason_code.as_deref())?;
        let (has_ids, has_selectors) = (!self.ids.is_empty(), self.selection != Selection::default());
        let problem = match (has_ids, has_selectors) {
            (false, false) => "say what to replay: IDs, or --queued, --held, --skipped, --reason, --since or --until",
            (true, true) => {
                "give either IDs or selectors, not both. --reason selects by reason code; a remark is --note"
            }
            (false, true) if self.user.is_some() || self.account.is_some() => "--user and --account need IDs",
            _ => {
                let (user, cause) = (self.user.as_deref(), self.selection.cause.as_deref());
                let given = [("user", user), ("account", self.account.as_deref()), ("cause", cause)];
                let mut given = given.into_iter().filter_map(|(what, value)| Some((what, value?)));
                return given.try_for_each(|(what, value)| required(what, value, 255).map(drop));
            }
        };
        Err(Refusal::Invalid(problem.into()))
    }
}

impl Action for Replay {
    const NAME: &str = "replay";
    type Request = Request;

    async fn prepare(mut request: Request, operator: &Operator) -> Result<Self> {
        request.check()?;
        let walk = if request.ids.is_empty() {
            request.selection.period = operator.db.run(overview::clocks).await?.close(request.selection.period);
            // A replay can do without the config and Stripe: the workers have those.
            let config = operator.planning.config.load().unwrap_or_default();
            Walk::through(&request.selection, config.hooked_event_types())
        } else {
            let batches = operator.db.run(async |db| named::resolve(db, &request).await).await?;
            named::refuse_typos(operator, &request).await?;
            Walk::of(batches)
        };
        let (mut counting, mut scope) = (walk.clone(), Scope::default());
        while let Some(work) = counting.next(operator).await? {
            scope.include(&work);
        }
        Ok(Self { scope, preview: None, request, walk, total: scope.total() })
    }

    fn record(&self) -> Record {
        let (subjects, note) = (ids::tidy(&self.walk.subjects), self.request.note.clone());
        let mut detail = serde_json::json!(self.request);
        detail["count"] = self.total.into();
        Record { subjects, note, detail }
    }

    fn changes_nothing(&self) -> bool {
        self.scope.total() == 0
    }

    /// If cut short, it can be run again.
    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        (run.rate, self.scope) = (self.request.rate, Scope::default());
        while let Some(work) = self.walk.next(run.operator).await? {
            self.scope.include(&work);
            (run.advance)((work.add.len() + work.wake.len()) as u64);
            run.commit(self, async |_, _| Ok(work)).await?;
        }
        Ok(())
    }

    async fn rehearse(&mut self, run: &mut Run<'_>) -> Result<()> {
        match run.operator.planning.load(&run.operator.db).await {
            Ok((stripe, rules)) => {
                let reading = Preview::of(self.walk.clone(), self.request.preview_limit, &stripe, &rules, run);
                self.preview = Some(reading.await?);
            }
            Err(error) => run.dispatched.warnings.push(format!("cannot tell which grants would change: {error:#}")),
        }
        Ok(())
    }
}
