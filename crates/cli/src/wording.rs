//! What an action covers, in the words that the commands and the console share.

use oncepaid_operator::Action;
use oncepaid_operator::actions::amend::{Amending, Verb};
use oncepaid_operator::actions::deactivate::Deactivation;
use oncepaid_operator::actions::dismiss::Dismissal;
use oncepaid_operator::actions::erase::Erasure;
use oncepaid_operator::actions::give::Gift;
use oncepaid_operator::actions::link::Link;
use oncepaid_operator::actions::redeliver::Redelivery;
use oncepaid_operator::actions::replay::{Change, Scope};
use oncepaid_store::operator::deliveries::Unsent;

use crate::terminal::time::stamp;
use crate::terminal::{count, counts};

pub fn replayed(scope: Scope) -> String {
    let Scope { orders, subscriptions, events, jobs } = scope;
    counts([(orders, "order"), (subscriptions, "subscription"), (events, "event"), (jobs, "job")])
}

pub fn dismissed(dismissal: &Dismissal) -> String {
    let Dismissal { orders, subscriptions, jobs, .. } = dismissal;
    counts([(orders.len() as u64, "order"), (subscriptions.len() as u64, "subscription"), (jobs.len() as u64, "job")])
}

/// The first few, and how many more there are.
fn some_of(names: &[impl ToString]) -> String {
    let first = Vec::from_iter(names.iter().take(5).map(ToString::to_string)).join(", ");
    if names.len() > 5 { format!("{first} and {} more", names.len() - 5) } else { first }
}

/// What a dismissal gives up, in sentences.
pub fn forgone(plan: &Dismissal) -> Vec<String> {
    let mut lines = Vec::new();
    if !plan.never_granted.is_empty() {
        lines.push(format!(
            "Never granted, and not refunded: {}. A subscription that one began has no access until a later payment \
             is served. Only a replay that names the order can still fulfil it.",
            some_of(&plan.never_granted)
        ));
    }
    lines.extend(plan.never_sent.iter().map(|Unsent { hook, notice_type, count: number, example }| {
        let about = if *number == 1 { "about" } else { "the first about" };
        format!("Never sent to {hook}: {number} × {notice_type}, {about} {example}.")
    }));
    if !plan.never_done.is_empty() {
        let lost = "A payment, refund, dispute or change that it was to apply is not applied";
        lines.push(format!("Never done: the work on {}. {lost}.", some_of(&plan.never_done)));
    }
    if !plan.subscriptions.is_empty() {
        let names = some_of(&plan.subscriptions);
        lines.push(format!("Left with the access of before the hold, until Stripe next changes it: {names}."));
    }
    lines
}

pub fn redelivered(scope: &Redelivery) -> String {
    let hooks: Vec<String> = scope.by_hook.iter().map(|(hook, deliveries)| format!("{hook}: {deliveries}")).collect();
    let recipients = Vec::from_iter(&scope.recipients);
    let to = if recipients.is_empty() { String::new() } else { format!("; email to {}", some_of(&recipients)) };
    format!("{} ({}{to})", count(scope.deliveries, "delivery"), hooks.join(", "))
}

pub fn given(gift: &Gift) -> String {
    let end = gift.until.map_or("with no end".to_owned(), |until| format!("until {}", stamp(until)));
    format!("{} to {}, {end}", gift.product, gift.user_id)
}

/// `+200 credits, +pro, +1 licence key`.
pub fn grants(change: &Change) -> String {
    let keys =
        [change.licenses_activated as i64, -(change.licenses_deactivated as i64)].map(|keys| (keys, "licence key"));
    let amounts = [(change.credits, "credit")].into_iter().chain(keys).filter(|(amount, _)| *amount != 0);
    let signed =
        |(amount, noun): (i64, _)| format!("{}{}", if amount < 0 { '-' } else { '+' }, count(amount.abs(), noun));
    let mut parts: Vec<String> = amounts.map(signed).collect();
    parts.extend(change.entitlements_gained.iter().map(|name| format!("+{name}")));
    parts.extend(change.entitlements_lost.iter().map(|name| format!("-{name}")));
    parts.extend((change.customer_credit != 0).then(|| format!("{:+} customer credit", change.customer_credit)));
    parts.join(", ")
}

/// Sentences, of which the first begins with `lead`, as do those of the next two.
pub fn amendment<V: Verb>(plan: &Amending<V>, lead: &str) -> Vec<String> {
    if plan.changes_nothing() {
        return vec![format!("That is already so for {}, and nothing changes.", plan.id)];
    }
    let records =
        [(plan.orders.len(), "order"), (plan.subscriptions.len(), "subscription"), (plan.licenses, "licence key")];
    let mut parts = vec![counts(records.map(|(number, noun)| (number as u64, noun))), count(plan.credits, "credit")];
    parts.extend(plan.entitlements.iter().cloned());
    let (parts, from) =
        (parts.join(", ").replace("nothing, ", ""), plan.from.as_ref().map_or_default(|user| format!(" from {user}")));
    let mut lines = vec![match &plan.to {
        Some(to) => format!("{lead} move{from} to {to}: {parts}."),
        None => format!("{lead} revoke {}{from}: {parts}. Nothing is refunded, and no replay brings it back.", plan.id),
    }];
    lines.extend(plan.new_user.then(|| "The new owner has had no grant so far: check the ID's spelling.".to_owned()));
    lines
        .extend(plan.continuing.as_ref().map(|id| format!("{id} keeps its access. To end that, cancel it in Stripe.")));
    lines
}

pub fn link(plan: &Link, lead: &str) -> Vec<String> {
    let mut lines = vec![format!("{lead} {} to {}.", plan.customer_id, plan.user_id)];
    lines.extend(
        plan.replaces.as_ref().map(|user| format!("It was linked to {user}, who keeps what it has bought so far.")),
    );
    lines.extend(
        (!plan.retried.is_empty()).then(|| format!("Tried again with this user: {}.", plan.retried.join(", "))),
    );
    lines
}

pub fn deactivation(plan: &Deactivation, lead: &str) -> String {
    match &plan.devices[..] {
        [] => format!("{} is on no device.", plan.key),
        devices => format!(
            "{lead} {} from {}. A token that it has works offline until it runs out.",
            plan.key,
            devices.join(", ")
        ),
    }
}

pub fn erasure(plan: &Erasure, lead: &str) -> Vec<String> {
    let (orders, subscriptions) = (count(plan.orders, "order"), count(plan.subscriptions, "subscription"));
    let events = plan.events.map_or("their stored events".to_owned(), |events| count(events, "stored event"));
    let mut lines =
        vec![format!("{lead} the buyer from {orders}, {subscriptions}, {events}, the deliveries and the history.")];
    lines.extend(plan.new_user_id.as_ref().map(|id| match plan.events {
        Some(_) => format!("The user's ID is now {id}."),
        None => "The user's ID is an address, so it is replaced.".to_owned(),
    }));
    lines.push("Amounts, credits and licence keys stay. It cannot be undone, and it changes nothing at Stripe.".into());
    lines
}
