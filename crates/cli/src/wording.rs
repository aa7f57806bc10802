//! What an action covers, in the words that the commands and the console share.

use oncepaid_operator::actions::dismiss::Dismissal;
use oncepaid_operator::actions::give::Gift;
use oncepaid_operator::actions::redeliver::Redelivery;
use oncepaid_operator::actions::replay::{Change, Scope};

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

pub fn redelivered(scope: &Redelivery) -> String {
    let hooks: Vec<String> = scope.by_hook.iter().map(|(hook, deliveries)| format!("{hook}: {deliveries}")).collect();
    format!("{} ({})", count(scope.deliveries, "delivery"), hooks.join(", "))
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
