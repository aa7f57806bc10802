//! The credits, access and licences that follow from an order's and a subscription's new state.

use std::collections::{BTreeSet, HashSet};

use super::subscription::has_ended;
use super::{Changes, Inputs};
use crate::order::{Access, License, Order, Standing};
use crate::subscription::Subscription;
use crate::wallet::{Action, Move};

/// An order or a subscription, as a source of access.
#[derive(Clone, Copy, PartialEq)]
struct Holding<'a> {
    source_id: &'a str,
    order_id: Option<&'a str>,
    user_id: Option<&'a str>,
    access: &'a Access,
    standing: Standing,
}

impl<'a> Holding<'a> {
    fn of_order(order: &'a Order) -> Option<Self> {
        Some(Self {
            source_id: &order.id,
            order_id: Some(&order.id),
            user_id: order.user_id.as_deref(),
            access: &order.terms.as_ref()?.access,
            standing: order.standing?,
        })
    }

    fn of_subscription(subscription: &'a Subscription) -> Option<Self> {
        Some(Self {
            source_id: &subscription.id,
            order_id: subscription.first_order_id.as_deref(),
            user_id: subscription.user_id.as_deref(),
            access: &subscription.access,
            standing: subscription.standing?,
        })
    }

    fn live(holding: Option<Self>) -> BTreeSet<&'a String> {
        holding.iter().filter(|it| it.standing == Standing::Active).flat_map(|it| &it.access.entitlements).collect()
    }

    fn licenses(self) -> impl Iterator<Item = License> {
        self.access.licenses.iter().map(move |license| License {
            key: license.key.clone(),
            source_id: self.source_id.to_owned(),
            order_id: self.order_id.map(str::to_owned),
            user_id: self.user_id.map(str::to_owned),
            status: self.standing,
            entitlements: license.entitlements.clone(),
        })
    }
}

pub(super) fn follow(
    inputs: &Inputs,
    order: Option<&Order>,
    subscription: Option<&Subscription>,
    changes: &mut Changes,
) {
    let prior = inputs.recorded.order.as_ref();
    let lapse = subscription.and_then(|subscription| lapse(inputs, subscription));
    // Before, so that the last period's expiry cannot take new credits; after, for an invoice paid too late to use.
    changes.moves.extend(lapse.clone());
    if let Some(credits) = order.and_then(|order| credits(prior, order)) {
        changes.moves.push(credits);
        changes.moves.extend(lapse);
    }
    access(prior.and_then(Holding::of_order), order.and_then(Holding::of_order), changes);
    if let Some(subscription) = subscription {
        let before = inputs.recorded.subscription.as_ref().and_then(Holding::of_subscription);
        access(before, Holding::of_subscription(subscription), changes);
    }
}

fn lapse(inputs: &Inputs, subscription: &Subscription) -> Option<Move> {
    let facts = inputs.facts.subscription.as_ref().filter(|_| subscription.adopted)?;
    let current = facts.items.iter().filter(|_| !has_ended(facts)).filter_map(|item| item.period.clone()).collect();
    let action = Action::Lapse { subscription_id: subscription.id.clone(), current };
    Some(Move { user_id: subscription.user_id.clone()?, action })
}

fn credits(prior: Option<&Order>, order: &Order) -> Option<Move> {
    let is_active = |order: &Order| order.standing == Some(Standing::Active);
    let terms = order.terms.as_ref()?;
    let (order_id, credits) = (order.id.clone(), terms.credits);
    let action = match (prior.is_some_and(is_active), is_active(order)) {
        (true, false) => Action::TakeBack { order_id, credits },
        (false, true) if prior.is_some_and(Order::was_served) => Action::Restore { order_id, credits },
        (false, true) => {
            let subscription_id = order.subscription_id.clone();
            Action::Grant { order_id, subscription_id, credits, allowances: terms.allowances.clone() }
        }
        _ => return None,
    };
    Some(Move { user_id: order.user_id.clone()?, action })
}

fn access(before: Option<Holding>, after: Option<Holding>, changes: &mut Changes) {
    let Some(source) = after.or(before).filter(|_| before != after) else { return };
    let kept: HashSet<&str> =
        after.iter().flat_map(|it| &it.access.licenses).map(|license| license.key.as_str()).collect();
    let dropped = before.into_iter().flat_map(Holding::licenses).filter(|license| !kept.contains(license.key.as_str()));
    let licenses: Vec<_> = dropped
        .map(|license| License { status: Standing::Revoked, ..license })
        .chain(after.into_iter().flat_map(Holding::licenses))
        .collect();

    let (had, has) = (Holding::live(before), Holding::live(after));
    if let Some(user_id) = source.user_id.filter(|_| had != has || !licenses.is_empty()) {
        let names = |from: &BTreeSet<&String>, less| from.difference(less).map(|&name| name.clone()).collect();
        let (gained, lost) = (names(&has, &had), names(&had, &has));
        let action = Action::Access { source_id: source.source_id.to_owned(), gained, lost };
        changes.moves.push(Move { user_id: user_id.to_owned(), action });
    }
    changes.licenses.extend(licenses);
}
