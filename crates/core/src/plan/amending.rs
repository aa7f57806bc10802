//! What an operator's amendment changes. It asks Stripe nothing.

use super::payment::Reversal;
use super::{Changes, Inputs, OrderChange, Recorded, Request, Rules, grants, order, summary};
use crate::facts::Facts;
use crate::notice::OrderNotice;
use crate::order::{Access, Order};
use crate::subscription::Subscription;
use crate::wallet::{Action, Move, Origin};
use crate::{Amendment, Holdings, Metadata, UserId};

/// Each record's changes, and all of their moves in the order in which they are to be made.
pub fn amend(amendment: &Amendment, holdings: &Holdings, rules: &Rules) -> (Vec<(Recorded, Changes)>, Vec<Move>) {
    let subscription_of =
        |order: &Order| holdings.subscriptions.iter().find(|it| Some(&it.id) == order.subscription_id.as_ref());
    let mut planned = Vec::new();
    for subscription in &holdings.subscriptions {
        let recorded = Recorded { subscription: Some(subscription.clone()), now: holdings.now, ..Recorded::default() };
        planned.push(with_inputs(recorded, rules, |inputs| of_subscription(amendment, subscription, inputs)));
    }
    for order in &holdings.orders {
        let mut subscription = subscription_of(order).cloned();
        let is_first = subscription.as_ref().is_some_and(|it| it.first_order_id.as_ref() == Some(&order.id));
        // As its notice is to show it.
        let lost_key = subscription.as_mut().is_some_and(|it| withdraw_key(amendment, &mut it.access)) && is_first;
        let recorded = Recorded { order: Some(order.clone()), subscription, now: holdings.now, ..Recorded::default() };
        planned.push(with_inputs(recorded, rules, |inputs| of_order(amendment, order, lost_key, inputs)));
    }
    planned.retain(|(_, changes)| *changes != Changes::default());

    let mut moves: Vec<Move> = planned.iter_mut().flat_map(|(_, changes)| std::mem::take(&mut changes.moves)).collect();
    if let Amendment::Merge { from, .. } = amendment {
        moves.push(Move { user_id: from.clone(), action: Action::HandOver(None) });
    }
    if let Some(owner) = amendment.new_owner().filter(|_| !moves.is_empty() || !planned.is_empty()) {
        moves.push(Move { user_id: owner.clone(), action: Action::TakeOver });
        moves.sort_by_key(|it| it.user_id == *owner);
    }
    (planned, moves)
}

fn with_inputs(recorded: Recorded, rules: &Rules, plan: impl FnOnce(&Inputs) -> Changes) -> (Recorded, Changes) {
    let (facts, request, metadata) = (&Facts::default(), &Request::default(), Metadata::new());
    let changes = plan(&Inputs { facts, recorded: &recorded, request, rules, now: recorded.now, metadata, user: None });
    (recorded, changes)
}

/// Whether that is news.
fn withdraw_key(amendment: &Amendment, access: &mut Access) -> bool {
    let Amendment::RevokeKey(key) = amendment else { return false };
    access.licenses.iter().any(|license| license.key == *key) && access.withdrawn.insert(key.clone())
}

/// A merge hands everything over at once.
fn hand_over(amendment: &Amendment, former: &Option<UserId>, origin: Origin) -> Option<Move> {
    let is_transfer = matches!(amendment, Amendment::Transfer { to, .. } if Some(to) != former.as_ref());
    Some(Move { user_id: former.clone().filter(|_| is_transfer)?, action: Action::HandOver(Some(origin)) })
}

fn of_subscription(amendment: &Amendment, prior: &Subscription, inputs: &Inputs) -> Changes {
    let (mut next, mut changes) = (prior.clone(), Changes::default());
    next.user_id = amendment.new_owner().cloned().or(next.user_id);
    withdraw_key(amendment, &mut next.access);
    if next != *prior {
        let origin = Origin {
            order_id: prior.first_order_id.clone().unwrap_or_default(),
            subscription_id: Some(prior.id.clone()),
        };
        changes.moves.extend(hand_over(amendment, &prior.user_id, origin));
        summary::update(inputs, &mut next, None);
        grants::subscription_access(inputs, &next, &mut changes);
        changes.subscription = Some(next);
    }
    changes
}

fn of_order(amendment: &Amendment, prior: &Order, lost_key: bool, inputs: &Inputs) -> Changes {
    let (mut change, mut changes) = (OrderChange::of(prior.clone()), Changes::default());
    let order = &mut change.order;
    let mut is_amended = lost_key || order.terms.as_mut().is_some_and(|it| withdraw_key(amendment, &mut it.access));
    if let Some(owner) = amendment.new_owner().filter(|owner| prior.user_id.as_ref() != Some(owner)) {
        (order.user_id, order.transferred, is_amended) = (Some(owner.clone()), true, true);
        if prior.subscription_id.is_none() {
            order.approved |= matches!(amendment, Amendment::Transfer { .. }) && prior.standing.is_none();
            changes.moves.extend(hand_over(amendment, &prior.user_id, prior.into()));
        }
    }
    change.notices.extend((is_amended && prior.was_served()).then_some(OrderNotice::Amended));
    if matches!(amendment, Amendment::Revoke(id) if *id == prior.id && prior.standing.is_some()) {
        change.order.withdrawn = true;
        order::follow(&mut change, prior, Reversal::withdrawal(prior.amount_refunded, false), inputs);
    }
    changes.order = order::conclude(inputs, prior, change);
    if let Some(order) = changes.order.as_ref().map(|change| change.order.clone()) {
        grants::follow(inputs, Some(&order), None, &mut changes);
    }
    changes
}
