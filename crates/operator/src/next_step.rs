//! What a person should do about a story, or expect of it.

use chrono::Utc;
use oncepaid_core::time::stamp;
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
}

impl NextStep {
    pub(super) fn wait(about: &str, text: impl Into<String>) -> Self {
        Self { about: about.to_owned(), text: text.into(), command: None }
    }

    pub(super) fn replay(about: &str, text: impl Into<String>, flags: &str) -> Self {
        Self { command: Some(format!("oncepaid replay {about}{flags}")), ..Self::wait(about, text) }
    }
}

pub fn advise(story: &Story, has_workers: bool) -> Vec<NextStep> {
    let mut steps: Vec<NextStep> = story.orders.iter().filter_map(|order| for_order(order, story)).collect();
    steps.extend(story.subscriptions.iter().filter_map(|subscription| {
        let flags = if subscription.reason_code.as_deref() == Some("no_user") { " --user USER_ID" } else { "" };
        let held = subscription.reason.as_ref().map(|reason| format!("Held. {reason}"));
        held.map(|text| NextStep::replay(&subscription.id, text, flags)).or_else(|| for_unpaid(subscription))
    }));
    steps.extend(story.jobs.iter().filter_map(|job| for_job(job, has_workers)));
    if steps.is_empty() && !story.is_empty() {
        steps.push(NextStep::wait(&story.query, "Nothing is outstanding."));
    }
    steps
}

fn for_order(order: &Order, story: &Story) -> Option<NextStep> {
    let reason = order.reason.as_deref().unwrap_or_default();
    Some(match order.status.as_str() {
        "held" if order.needs_attention => {
            let flags = if order.reason_code.as_deref() == Some("no_user") { " --user USER_ID" } else { "" };
            NextStep::replay(&order.id, format!("Held. {reason}"), flags)
        }
        "rejected" if order.needs_attention => {
            let choice = "The buyer has paid: refund them in Stripe, or lift the hook's objection and replay.";
            NextStep::replay(&order.id, format!("Rejected: {reason}. {choice}"), "")
        }
        "awaiting_payment" => NextStep::wait(&order.id, "Stripe has no payment yet. It is fulfilled when one arrives."),
        "payment_failed" => NextStep::wait(&order.id, "The payment failed. The buyer has to check out again."),
        "suspended" => NextStep::wait(&order.id, "Answer the dispute in Stripe. Winning it restores the grants."),
        // Among a buyer's many orders, an old skipped one is no news.
        "skipped" if story.orders.len() == 1 => match order.reason_code.as_deref() {
            // Someone else may have served these, or there is nothing to serve.
            Some("before_cutover" | "dismissed" | "test_event" | "setup_mode") => {
                NextStep::wait(&order.id, format!("Skipped. {reason}"))
            }
            _ => NextStep::replay(&order.id, format!("Skipped. {reason}"), ""),
        },
        _ => return None,
    })
}

fn for_unpaid(subscription: &Subscription) -> Option<NextStep> {
    let id = &subscription.id;
    let is_live = matches!(subscription.status.as_deref(), Some("trialing" | "active" | "past_due"));
    let text = match (subscription.standing.as_deref(), subscription.paid_until) {
        _ if !is_live => return None,
        (Some("active"), _) if subscription.has_unpaid_change => {
            format!("A change of plan on {id} is unpaid. It takes effect when its invoice is paid.")
        }
        (Some("active") | None, Some(_)) | (Some("active"), None) => return None,
        (_, None) => format!("{id} gives no access until its first invoice is paid."),
        (_, Some(until)) if until < Utc::now() => {
            format!("{id} was paid until {}. Its access returns when an invoice is paid.", stamp(until))
        }
        (_, Some(_)) => return None,
    };
    Some(NextStep::wait(id, text))
}

fn for_job(job: &Job, has_workers: bool) -> Option<NextStep> {
    let Job { id, subject, .. } = job;
    let (number, reason) = (id.to_string(), job.reason.as_deref().unwrap_or_default());
    let Some(run_at) = job.run_at else {
        return Some(NextStep::replay(&number, format!("Job {id} for {subject} is held. {reason}"), ""));
    };
    let when = stamp(run_at);
    let text = match job.state.as_str() {
        "running" => format!("A worker has {subject} now."),
        "due" | "retrying" if !has_workers => {
            format!("Job {id} waits, but no worker is running. Start oncepaid-worker.")
        }
        "retrying" => format!("Job {id} for {subject} is retried at {when}. {reason}"),
        _ if !reason.is_empty() => format!("Job {id} for {subject} is waiting. {reason}"),
        "due" => format!("Job {id} for {subject} is waiting its turn in lane {}.", job.lane),
        _ => return None,
    };
    Some(NextStep::wait(&number, text))
}
