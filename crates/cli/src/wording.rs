//! What an action covers, in the words that the commands and the console share.

use oncepaid_operator::{Dismissal, Redelivered, Scope};

use crate::terminal::{count, counts};

pub fn replayed(scope: Scope) -> String {
    let Scope { orders, subscriptions, events, jobs } = scope;
    counts([(orders, "order"), (subscriptions, "subscription"), (events, "event"), (jobs, "job")])
}

pub fn dismissed(dismissal: &Dismissal) -> String {
    let Dismissal { orders, subscriptions, jobs, .. } = dismissal;
    counts([(orders.len() as u64, "order"), (subscriptions.len() as u64, "subscription"), (jobs.len() as u64, "job")])
}

pub fn redelivered(scope: &Redelivered) -> String {
    let hooks: Vec<String> = scope.by_hook.iter().map(|(hook, deliveries)| format!("{hook}: {deliveries}")).collect();
    format!("{} ({})", count(scope.deliveries, "delivery"), hooks.join(", "))
}
