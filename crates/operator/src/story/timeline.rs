//! A story's records as one list in order of time.

use chrono::{DateTime, Utc};
use oncepaid_core::order::Status;
use oncepaid_core::progress::AttemptEnd;
use oncepaid_core::wallet::EntryKind;
use oncepaid_store::operator::deliveries::Delivery;
use oncepaid_store::operator::grants::Entry;
use oncepaid_store::operator::history::{Attempt, Event};
use oncepaid_store::operator::orders::Order;
use serde::Serialize;

use super::Story;
use crate::Deed;

#[derive(Clone, Debug, Serialize)]
pub struct Moment {
    pub at: DateTime<Utc>,
    /// `payment`, `event`, `repeat`, `order`, `grant`, `reversal`, `credits`, `attempt`, `delivery` or `operator`.
    pub kind: &'static str,
    /// The ID of what it concerns.
    pub about: String,
    pub text: String,
    /// Whether it tells of something going wrong.
    pub trouble: bool,
}

impl Moment {
    fn new(at: DateTime<Utc>, kind: &'static str, about: &str, text: impl Into<String>) -> Self {
        Self { at, kind, about: about.to_owned(), text: text.into(), trouble: false }
    }
}

pub fn build(story: &Story, attempts: &[Attempt], entries: &[Entry], deeds: &[Deed]) -> Vec<Moment> {
    // The sort is stable, so the records of one transaction keep this order.
    let mut moments: Vec<Moment> = story.events.iter().flat_map(of_event).collect();
    moments.extend(deeds.iter().map(of_deed));
    moments.extend(attempts.iter().rev().map(of_attempt));
    moments.extend(story.orders.iter().flat_map(of_order));
    moments.extend(entries.iter().rev().map(of_entry));
    moments.extend(story.licenses.iter().map(|license| {
        Moment::new(license.created_at, "grant", &license.source_id, format!("Licence key {} issued", license.key))
    }));
    moments.extend(story.deliveries.iter().flat_map(of_delivery));
    moments.sort_by_key(|moment| moment.at);
    moments
}

fn with_detail(text: String, detail: Option<&str>) -> String {
    match detail.map(str::trim).filter(|detail| !detail.is_empty()) {
        Some(detail) => format!("{text}: {detail}"),
        None => text,
    }
}

fn of_event(event: &Event) -> impl Iterator<Item = Moment> {
    let first = Moment::new(event.received_at, "event", &event.id, format!("Received {}", event.event_type));
    let times = if event.repeats == 1 { "once more".to_owned() } else { format!("{} more times", event.repeats) };
    let again =
        event.last_repeat_at.map(|at| Moment::new(at, "repeat", &event.id, format!("Received {times}; ignored")));
    std::iter::once(first).chain(again)
}

fn of_deed(deed: &Deed) -> Moment {
    let action = &deed.action;
    let text = with_detail(format!("{} ran {}", action.operator, action.action), action.note.as_deref());
    let asides = [deed.particulars(), deed.outcomes.to_string()].into_iter().filter(|it| !it.is_empty());
    let text = asides.fold(text, |text, aside| format!("{text} ({aside})"));
    Moment::new(action.at, "operator", action.target.as_deref().unwrap_or_default(), text)
}

fn of_attempt(attempt: &Attempt) -> Moment {
    let outcome = if attempt.outcome == AttemptEnd::Retry { "failed, to be retried" } else { attempt.outcome.into() };
    let text = format!("Job {} ({}) {outcome}", attempt.job_id, attempt.source);
    Moment {
        trouble: matches!(attempt.outcome, AttemptEnd::Retry | AttemptEnd::Held),
        ..Moment::new(attempt.at, "attempt", &attempt.subject.id, with_detail(text, attempt.detail.as_deref()))
    }
}

fn of_order(order: &Order) -> impl Iterator<Item = Moment> {
    let paid = order.paid_at.map(|at| Moment::new(at, "payment", &order.id, "Paid at Stripe"));
    let fulfilled = order.fulfilled_at.map(|at| Moment::new(at, "order", &order.id, "Order fulfilled"));
    let present = (order.status != Status::Fulfilled).then(|| {
        let text =
            with_detail(format!("Order {}", order.status.to_string().replace('_', " ")), order.reason.as_deref());
        let kind = if matches!(order.status, Status::Revoked | Status::Suspended) { "reversal" } else { "order" };
        Moment { trouble: order.needs_attention, ..Moment::new(order.updated_at, kind, &order.id, text) }
    });
    [paid, fulfilled, present].into_iter().flatten()
}

fn of_entry(entry: &Entry) -> Moment {
    let (kind, verb) = match entry.kind {
        EntryKind::Grant => ("grant", "granted"),
        EntryKind::Restore => ("grant", "restored"),
        EntryKind::TakeBack => ("reversal", "taken back"),
        EntryKind::Expire => ("credits", "expired"),
        EntryKind::Spend => ("credits", "spent"),
        EntryKind::Return => ("credits", "returned"),
        EntryKind::Transfer => ("credits", "transferred"),
        EntryKind::Adjust => ("credits", "adjusted"),
    };
    let product = entry.product.as_ref().map_or_default(|product| format!(" ({product})"));
    let balance = entry.balance.map_or_default(|balance| format!(", leaving {balance}"));
    let text = format!("Credits {verb}: {:+} for {}{product}{balance}", entry.amount, entry.user_id);
    let about = entry.order_id.as_deref().unwrap_or(&entry.user_id);
    Moment::new(entry.at, kind, about, with_detail(text, entry.reason.as_deref()))
}

fn of_delivery(delivery: &Delivery) -> Vec<Moment> {
    let about = delivery.order_id.as_deref().unwrap_or(&delivery.stream);
    let address = delivery.to.as_ref().map_or_default(|address| format!(" at {address}"));
    let what = format!("{} to {}{address}", delivery.notice_type, delivery.hook);
    if delivery.answers.is_empty() {
        let at = delivery.delivered_at.unwrap_or(delivery.created_at);
        return vec![Moment::new(at, "delivery", about, format!("{what} {}", delivery.state))];
    }
    let answers = delivery.answers.iter().map(|answer| {
        let status = answer.status.map_or_default(|status| format!(" ({status})"));
        let text = match answer.accepted {
            true => format!("{what} delivered{status}"),
            false => with_detail(format!("{what} failed{status}"), Some(&answer.detail)),
        };
        Moment { trouble: !answer.accepted, ..Moment::new(answer.at, "delivery", about, text) }
    });
    answers.collect()
}
