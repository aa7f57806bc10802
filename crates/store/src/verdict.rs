//! Does anything need a person? `status`, `/statusz`, the alerts, the metrics and the console all ask here.

use chrono::{DateTime, TimeDelta, Utc};
use oncepaid_core::Lane;
use oncepaid_core::progress::{TroubleState, Troubled};
use sqlx::PgConnection;

use crate::Result;
use crate::operator::overview::{self, Backlog, Clocks, Trouble, Worker};

/// Longer than a restart or a dead worker's lease, and than a buyer will wait.
const LATE_AFTER: TimeDelta = TimeDelta::minutes(5);
/// Most failures, and a deployment's two configs, are over sooner.
const PASSING: TimeDelta = TimeDelta::minutes(1);
/// Lets a burst of orders be counted before it is told.
const GATHERING: TimeDelta = TimeDelta::seconds(5);

#[derive(Clone, Debug)]
pub struct Verdict {
    pub clocks: Clocks,
    pub workers: Vec<Worker>,
    /// The fixed lanes, then each hook's that has work.
    pub lanes: Vec<Backlog>,
    pub troubles: Vec<Trouble>,
    /// What is wrong with the installation itself.
    pub warnings: Vec<Cause>,
}

#[derive(Clone, Debug, Default)]
pub struct Cause {
    /// The same for as long as the cause lasts.
    pub key: String,
    pub headline: String,
    pub remedy: String,
    /// None if they cannot be counted.
    pub buyers: Option<i64>,
    /// It is too young to tell anyone of.
    pub may_pass: bool,
    pub stalls_payments: bool,
}

impl Cause {
    pub fn new(key: impl Into<String>, headline: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { key: key.into(), headline: headline.into(), remedy: remedy.into(), ..Self::default() }
    }

    fn of_trouble(trouble: &Trouble, now: DateTime<Utc>) -> Self {
        let Trouble { what, state, count, example, .. } = trouble;
        let code = trouble.reason_code.map_or("unknown", Into::into);
        let things = match (what, count) {
            (_, 1) => format!("1 {what} is"),
            (Troubled::Delivery, _) => format!("{count} deliveries are"),
            _ => format!("{count} {what}s are"),
        };
        let named = trouble.cause.as_ref().map_or_default(|cause| format!(":{cause}"));
        let reason = trouble.reason.as_deref().unwrap_or_default().trim_end_matches('.');
        let (headline, remedy) = match what {
            Troubled::Database => ("The database needs attention".into(), reason.into()),
            _ => (
                format!("{things} {state} ({code}{})", named.replacen(':', ": ", 1)),
                format!("{reason}. See `oncepaid show {example}`"),
            ),
        };
        let (age, is_retrying) = (now - trouble.oldest_at, *state == TroubleState::Retrying);
        Self {
            buyers: trouble.buyers,
            may_pass: age < if is_retrying { PASSING } else { GATHERING },
            stalls_payments: is_retrying && trouble.payment_since.is_some_and(|since| now - since > LATE_AFTER),
            ..Self::new(format!("{what}:{state}:{code}{named}"), headline, remedy)
        }
    }
}

impl Verdict {
    pub async fn read(connection: &mut PgConnection) -> Result<Self> {
        let mut verdict = Self {
            clocks: overview::clocks(connection).await?,
            workers: overview::live_workers(connection).await?,
            lanes: with_idle_lanes(overview::backlogs(connection).await?),
            troubles: overview::troubles(connection).await?,
            warnings: Vec::new(),
        };
        verdict.warnings = verdict.warn();
        Ok(verdict)
    }

    pub fn causes(&self) -> Vec<Cause> {
        let troubles = self.troubles.iter().map(|trouble| Cause::of_trouble(trouble, self.clocks.now));
        self.warnings.iter().cloned().chain(troubles).collect()
    }

    pub fn is_healthy(&self) -> bool {
        self.causes().is_empty()
    }

    pub fn is_stalled(&self) -> bool {
        self.causes().iter().any(|cause| cause.stalls_payments)
    }

    fn warn(&self) -> Vec<Cause> {
        let (now, mut warnings) = (self.clocks.now, Vec::new());
        if self.workers.is_empty() {
            let headline = "No worker is running, so nothing is being fulfilled";
            let cause = Cause::new("no_worker", headline, "Start oncepaid-worker, or `oncepaid serve`");
            warnings.push(Cause { stalls_payments: true, ..cause });
        }
        let is_deploying = self.workers.iter().any(|worker| now - worker.started_at < PASSING);
        for Worker { name, .. } in self.workers.iter().filter(|worker| worker.waiting) {
            let headline = format!("Worker {name} waits, since a newer worker has another config or key");
            let cause = Cause::new(format!("waiting:{name}"), headline, "Restart or stop it");
            warnings.push(Cause { may_pass: is_deploying, ..cause });
        }
        let is_late = |lane: &&Backlog| lane.oldest_due_at.is_some_and(|due| now - due > LATE_AFTER);
        for Backlog { lane, due, .. } in self.lanes.iter().filter(is_late) {
            let headline = format!("Jobs in the {lane} lane have waited over {} minutes", LATE_AFTER.num_minutes());
            let cause = Cause::new(format!("backlog:{lane}"), headline, format!("See `oncepaid jobs --lane {lane}`"));
            warnings.push(Cause { buyers: Some(*due), stalls_payments: Lane::PAYING.contains(lane), ..cause });
        }
        if self.clocks.refused_webhook_at.is_some() {
            warnings.push(Cause::new(
                "webhooks_refused",
                "Stripe's webhooks are being refused for their signature",
                "Set STRIPE_WEBHOOK_SECRET to the endpoint's signing secret, keep this machine's clock right, and let no \
                 proxy change the body. Stripe sends them again; `oncepaid reconcile` serves them sooner",
            ));
        }
        warnings
    }
}

fn with_idle_lanes(mut lanes: Vec<Backlog>) -> Vec<Backlog> {
    lanes.extend(Lane::FIXED.map(|lane| Backlog { lane, due: 0, scheduled: 0, held: 0, oldest_due_at: None }));
    lanes.sort_by_key(|backlog| backlog.lane.clone());
    lanes.dedup_by_key(|backlog| backlog.lane.clone());
    lanes
}
