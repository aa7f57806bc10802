//! A claimed subject, and what reading it came to.

use std::collections::BTreeMap;
use std::time::Instant;

use oncepaid_core::facts::Facts;
use oncepaid_core::{Amendment, Code, InvoiceId, Job, NewJob, Outcome, Request, Subject, SubscriptionId};

/// One claimed subject, and all the jobs that it had when it was claimed.
pub struct Unit {
    pub subject: Subject,
    pub jobs: Vec<Job>,
    pub request: Request,
    pub taken_at: Instant,
}

impl Unit {
    pub fn group(mut jobs: Vec<Job>) -> Vec<Self> {
        jobs.sort_by_key(|job| job.id);
        let mut by_subject = BTreeMap::<String, Vec<Job>>::new();
        for job in jobs {
            by_subject.entry(job.spec.subject.id.clone()).or_default().push(job);
        }
        let unit = |jobs: Vec<Job>| Self {
            subject: jobs[0].spec.subject.clone(),
            request: Request::of(jobs.iter().map(|job| &job.spec)),
            jobs,
            taken_at: Instant::now(),
        };
        by_subject.into_values().map(unit).collect()
    }

    pub fn specs(&self) -> impl Iterator<Item = &NewJob> {
        self.jobs.iter().map(|job| &job.spec)
    }

    pub fn job_ids(&self) -> Vec<i64> {
        self.jobs.iter().map(|job| job.id).collect()
    }

    pub fn subscription_id(&self) -> Option<&SubscriptionId> {
        self.specs().find_map(|job| job.subscription_id.as_ref())
    }

    pub fn invoice_id(&self) -> Option<&InvoiceId> {
        self.specs().find_map(|job| job.invoice_id.as_ref())
    }

    pub fn subject_created(&self) -> Option<i64> {
        self.specs().find_map(|job| job.subject_created)
    }

    pub fn event_id(&self) -> Option<&str> {
        self.specs().find_map(|job| job.event_id.as_deref())
    }
}

/// What the work on a subject came to, before anything is written.
pub enum Step {
    /// Plan from these facts, and apply the changes.
    Apply(Box<Facts>),
    /// Make an operator's change, in a transaction of its own.
    Amend(Amendment),
    /// Tell the `stripe:` hooks. The event keeps its room in memory until then.
    Announce(Box<oncepaid_core::StripeEvent>, tokio::sync::SemaphorePermit<'static>),
    /// The jobs are really about another subject.
    Redirect(Subject),
    /// A success page asked about a session that does not exist.
    Forget,
    End(Outcome),
}

impl Step {
    pub fn is_done(&self) -> bool {
        matches!(self, Self::Apply(_) | Self::Amend(_) | Self::Announce(..) | Self::End(Outcome::Done))
    }

    pub fn panicked() -> Self {
        Self::End(Outcome::Retry(Code::Panic.reason()))
    }
}

impl From<Facts> for Step {
    fn from(facts: Facts) -> Self {
        Self::Apply(Box::new(facts))
    }
}

impl From<oncepaid_stripe::Error> for Step {
    fn from(error: oncepaid_stripe::Error) -> Self {
        Self::End(error.outcome())
    }
}

impl From<oncepaid_store::Error> for Step {
    fn from(error: oncepaid_store::Error) -> Self {
        Self::End(Outcome::Retry(Code::Database.as_in(error)))
    }
}
