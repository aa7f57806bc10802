//! The credits, access and licences that follow from an order's and a subscription's new state.

use std::collections::HashSet;

use super::{Changes, Inputs};
use crate::order::{Access, License, Order, Standing};
use crate::subscription::Subscription;
use crate::wallet::{Action, Move, Origin};
use crate::{OrderId, UserId};

/// An order or a subscription, as a source of access.
#[derive(Clone, Copy, PartialEq)]
struct Grantor<'a> {
    source_id: &'a str,
    order_id: Option<&'a OrderId>,
    user_id: Option<&'a UserId>,
    access: &'a Access,
    standing: Standing,
}

impl<'a> Grantor<'a> {
    fn of_order(order: &'a Order) -> Option<Self> {
        Some(Self {
            source_id: &order.id,
            order_id: Some(&order.id),
            user_id: order.user_id.as_ref(),
            access: &order.terms.as_ref()?.access,
            standing: order.standing?,
        })
    }

    fn of_subscription(subscription: &'a Subscription) -> Option<Self> {
        Some(Self {
            source_id: &subscription.id,
            order_id: subscription.first_order_id.as_ref(),
            user_id: subscription.user_id.as_ref(),
            access: &subscription.access,
            standing: subscription.standing?,
        })
    }

    /// Without its licences, which are not the wallet's concern.
    fn live(grantor: Option<Self>) -> Access {
        let live = grantor.filter(|it| it.standing == Standing::Active).map(|it| it.access);
        live.map_or_default(|it| Access {
            entitlements: it.entitlements.clone(),
            limits: it.limits.clone(),
            ..Access::default()
        })
    }

    fn licenses(self) -> impl Iterator<Item = License> {
        self.access.licenses.iter().map(move |license| License {
            key: license.key.clone(),
            source_id: self.source_id.to_owned(),
            order_id: self.order_id.cloned(),
            user_id: self.user_id.cloned(),
            status: self.access.standing_of(&license.key, self.standing),
            entitlements: license.entitlements.clone(),
            bounds: license.bounds,
        })
    }
}

pub(super) fn follow(
    inputs: &Inputs,
    order: Option<&Order>,
    subscription: Option<(&Subscription, Vec<Action>)>,
    changes: &mut Changes,
) {
    let prior = inputs.recorded.order.as_ref();
    if let Some((order, user_id)) = order.and_then(|order| Some((order, order.user_id.as_ref()?))) {
        changes.moves.extend(credits(prior, order).into_iter().map(|action| Move { user_id: user_id.clone(), action }));
    }
    access(prior.and_then(Grantor::of_order), order.and_then(Grantor::of_order), changes);
    if let Some((next, actions)) = subscription {
        // After the credits, so that unused time comes out of the last period's before those expire.
        let moves = actions.into_iter().filter_map(|action| Some(Move { user_id: next.user_id.clone()?, action }));
        changes.moves.extend(moves);
        subscription_access(inputs, next, changes);
    }
}

pub(super) fn subscription_access(inputs: &Inputs, next: &Subscription, changes: &mut Changes) {
    let prior = inputs.recorded.subscription.as_ref();
    access(prior.and_then(Grantor::of_subscription), Grantor::of_subscription(next), changes);
    let subscriber = |it: &Subscription| it.user_id.clone().filter(|_| it.standing == Some(Standing::Active));
    let (had, has) = (prior.and_then(subscriber), subscriber(next));
    let is_first = prior.is_none_or(|prior| prior.standing.is_none());
    let since = inputs.facts.subscription.as_ref().filter(|_| is_first).map(|facts| facts.created);
    for (user_id, has_access) in [(&had, false), (&has, true)].into_iter().filter(|_| had != has) {
        let action = Action::Subscribed { id: next.id.clone(), has_access, since };
        changes.moves.extend(user_id.clone().map(|user_id| Move { user_id, action }));
    }
}

/// Ends an order's grants, and forgives what was spent of them.
pub(super) fn write_off(prior: &Order, order: &Order, changes: &mut Changes) {
    if let (Some(user_id), Some(terms), Some(given)) = (&prior.user_id, &prior.terms, prior.credits_given()) {
        let action = Action::WriteOff { origin: prior.into(), withheld: terms.gross_credits() - given };
        changes.moves.push(Move { user_id: user_id.clone(), action });
    }
    access(Grantor::of_order(prior), Grantor::of_order(order), changes);
}

fn credits(prior: Option<&Order>, order: &Order) -> Vec<Action> {
    let (Some(terms), Some(given)) = (&order.terms, order.credits_given()) else { return Vec::new() };
    let origin = Origin::from(order);
    match prior.and_then(Order::credits_given) {
        None => {
            let reclaim = terms.unused_time.map(|unused| Action::Reclaim { origin: origin.clone(), unused });
            let grant = Action::Grant { origin, terms: Box::new(terms.clone()), withheld: terms.credits - given };
            std::iter::once(grant).chain(reclaim).collect()
        }
        Some(before) if given < before => vec![Action::TakeBack { origin, credits: before - given }],
        Some(before) if given > before => {
            vec![Action::Restore { origin, credits: given - before, withheld: terms.credits - before }]
        }
        Some(_) => Vec::new(),
    }
}

fn access(before: Option<Grantor>, after: Option<Grantor>, changes: &mut Changes) {
    let Some(source) = after.or(before).filter(|_| before != after) else { return };
    let kept: HashSet<&str> =
        after.iter().flat_map(|it| &it.access.licenses).map(|license| license.key.as_str()).collect();
    let dropped = before.into_iter().flat_map(Grantor::licenses).filter(|license| !kept.contains(license.key.as_str()));
    let licenses: Vec<_> = dropped
        .map(|license| License { status: Standing::Revoked, ..license })
        .chain(after.into_iter().flat_map(Grantor::licenses))
        .collect();

    let (had, has) = (Grantor::live(before), Grantor::live(after));
    let mut give = |user_id: Option<&UserId>, had: Access, has: Access| {
        let is_news = had != has || !licenses.is_empty();
        let action = Action::Access { source_id: source.source_id.to_owned(), had, has };
        changes.moves.extend(user_id.filter(|_| is_news).map(|user_id| Move { user_id: user_id.clone(), action }));
    };
    match before.filter(|before| before.user_id != source.user_id) {
        Some(former) => {
            give(former.user_id, had, Access::default());
            give(source.user_id, Access::default(), has);
        }
        None => give(source.user_id, had, has),
    }
    changes.licenses.extend(licenses);
}
