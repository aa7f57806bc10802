//! What a person should do about a story, or expect of it.

use chrono::Utc;
use oncepaid_core::order::{Standing, Status};
use oncepaid_core::progress::JobState;
use oncepaid_core::statuses::SubscriptionStatus;
use oncepaid_core::time::stamp;
use oncepaid_core::{Code, Recourse};
use oncepaid_store::operator::jobs::Job;
use oncepaid_store::operator::orders::Order;
use oncepaid_store::operator::subscriptions::Subscription;
use serde::Serialize;

use super::Story;

#[derive(Clone, Debug, Serialize)]
pub struct NextStep {
    /// The ID of what it concerns.
    pub about: String,
    pub text: String,
    /// What to run, if it takes a person.
    pub command: Option<String>,
    /// It only says that our own records have nothing to be done.
    pub is_all_clear: bool,
}

impl NextStep {
    pub(super) fn wait(about: &str, text: impl Into<String>) -> Self {
        Self { about: about.to_owned(), text: text.into(), command: None, is_all_clear: false }
    }

    pub(super) fn replay(about: &str, text: impl Into<String>, code: Option<Code>) -> Self {
        let flags = if code.map(Code::recourse) == Some(Recourse::NameUser) { " --user USER_ID" } else { "" };
        Self { command: Some(format!("oncepaid replay {about}{flags}")), ..Self::wait(about, text) }
    }
}

pub fn advise(story: &Story, has_workers: bool) -> Vec<NextStep> {
    let mut steps: Vec<NextStep> = story.orders.iter().filter_map(|order| for_order(order, story)).collect();
    steps.extend(story.subscriptions.iter().filter_map(|subscription| {
        let held = subscription.reason.as_ref().map(|reason| format!("Held. {reason}"));
        held.map(|text| NextStep::replay(&subscription.id, text, subscription.reason_code))
            .or_else(|| for_unpaid(subscription))
    }));
    steps.extend(story.jobs.iter().filter_map(|job| for_job(job, has_workers)));
    if steps.is_empty() && !story.is_empty() {
        steps.push(NextStep {
            is_all_clear: true,
            ..NextStep::wait(&story.query, "Nothing on record here is outstanding.")
        });
    }
    steps
}

fn for_order(order: &Order, story: &Story) -> Option<NextStep> {
    let reason = order.reason.as_deref().unwrap_or_default();
    Some(match order.status {
        Status::Held if order.needs_attention => {
            NextStep::replay(&order.id, format!("Held. {reason}"), order.reason_code)
        }
        Status::Rejected if order.needs_attention => {
            let choice = "The buyer has paid: refund them in Stripe, or lift the hook's objection and replay.";
            NextStep::replay(&order.id, format!("Rejected: {reason}. {choice}"), None)
        }
        Status::AwaitingPayment => {
            NextStep::wait(&order.id, "Stripe has no payment yet. It is fulfilled when one arrives.")
        }
        Status::PaymentFailed => NextStep::wait(&order.id, "The payment failed. The buyer has to check out again."),
        Status::Suspended => NextStep::wait(&order.id, "Answer the dispute in Stripe. Winning it restores the grants."),
        // Among a buyer's many orders, an old skipped one is no news.
        Status::Skipped if story.orders.len() == 1 => match order.reason_code.map(Code::recourse) {
            // Someone else may have served these, or there is nothing to serve.
            Some(Recourse::Decide | Recourse::Nothing) => NextStep::wait(&order.id, format!("Skipped. {reason}")),
            _ => NextStep::replay(&order.id, format!("Skipped. {reason}"), None),
        },
        _ => return None,
    })
}

fn for_unpaid(subscription: &Subscription) -> Option<NextStep> {
    let id = &subscription.id;
    let is_live = subscription.status.as_ref().is_some_and(SubscriptionStatus::is_live);
    let text = match (subscription.standing, subscription.paid_until()) {
        _ if !is_live => return None,
        (Some(Standing::Active), _) if subscription.billing.has_unpaid_change => {
            format!("A change of plan on {id} is unpaid. It takes effect when its invoice is paid.")
        }
        (Some(Standing::Active) | None, Some(_)) | (Some(Standing::Active), None) => return None,
        (_, None) => format!("{id} gives no access until its first invoice is paid."),
        (_, Some(until)) if until < Utc::now() => {
            format!("{id} was paid until {}. Its access returns when an invoice is paid.", stamp(until))
        }
        (_, Some(_)) => return None,
    };
    Some(NextStep::wait(id, text))
}

fn for_job(job: &Job, has_workers: bool) -> Option<NextStep> {
    let (id, subject) = (job.id, &job.subject.id);
    let (number, reason) = (id.to_string(), job.reason.as_deref().unwrap_or_default());
    let Some(run_at) = job.run_at else {
        return Some(NextStep::replay(&number, format!("Job {id} for {subject} is held. {reason}"), None));
    };
    let when = stamp(run_at);
    let text = match job.state {
        JobState::Running => format!("A worker has {subject} now."),
        JobState::Due | JobState::Retrying if !has_workers => {
            format!("Job {id} waits, but no worker is running. Start oncepaid-worker, or `oncepaid serve`.")
        }
        JobState::Retrying => format!("Job {id} for {subject} is retried at {when}. {reason}"),
        _ if !reason.is_empty() => format!("Job {id} for {subject} is waiting. {reason}"),
        JobState::Due => format!("Job {id} for {subject} is waiting its turn in lane {}.", job.lane),
        _ => return None,
    };
    Some(NextStep::wait(&number, text))
}
