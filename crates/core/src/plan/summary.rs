//! What the app is told of a subscription.

use chrono::DateTime;

use super::Inputs;
use crate::facts::Line;
use crate::order::Standing;
use crate::subscription::{SubscribedItem, Subscription, SubscriptionData};

/// Brings the summary up to date, under a new version if that changes it. `items` is none if they are not known.
pub(super) fn update(inputs: &Inputs, subscription: &mut Subscription, items: Option<&[Line]>) {
    let before = subscription.summary.take().unwrap_or_default();
    let mut next = SubscriptionData {
        id: subscription.id.clone(),
        user_id: subscription.user_id.clone(),
        status: subscription.status.clone(),
        has_access: subscription.standing == Some(Standing::Active),
        ..before.clone()
    };
    if let Some(facts) = &inputs.facts.subscription {
        let period_end = facts.items.iter().filter_map(|item| Some(item.period.as_ref()?.end)).min();
        [next.current_period_end, next.cancel_at, next.trial_end] =
            [period_end, facts.cancel_at, facts.trial_end].map(|time| DateTime::from_timestamp(time?, 0));
    }
    if let Some(items) = items {
        let item = |line: &Line| SubscribedItem {
            product: inputs.product(line).map(|product| product.name().to_owned()),
            price_id: line.price_id().map(str::to_owned),
            quantity: line.quantity,
        };
        next.items = items.iter().map(item).collect();
    }
    next.version += i64::from(next != before);
    subscription.summary = subscription.adopted.then_some(next);
}
