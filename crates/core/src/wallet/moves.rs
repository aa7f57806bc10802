//! What a plan can do to a user.

use std::collections::{BTreeMap, BTreeSet};

use crate::order::{Access, Order, Terms, UnusedTime};
use crate::{OrderId, SubscriptionId, UserId};

/// One thing that a plan does to one user.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub user_id: UserId,
    pub action: Action,
}

/// The order that credits come from, and its subscription.
#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    pub order_id: OrderId,
    pub subscription_id: Option<SubscriptionId>,
}

impl From<&Order> for Origin {
    fn from(order: &Order) -> Self {
        Self { order_id: order.id.clone(), subscription_id: order.subscription_id.clone() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Makes the order's lots. `withheld` of their credits are not given, as if they had been taken back.
    Grant {
        origin: Origin,
        terms: Box<Terms>,
        withheld: i64,
    },
    /// Takes from the subscription's unspent or expired credits, and then from the balance.
    Reclaim {
        origin: Origin,
        unused: UnusedTime,
    },
    /// Takes from the order's unspent or expired credits, and then from the balance.
    TakeBack {
        origin: Origin,
        credits: i64,
    },
    /// Undoes that for `credits` of the `withheld` so far.
    Restore {
        origin: Origin,
        credits: i64,
        withheld: i64,
    },
    /// Takes what is left of the order's credits, and gives back what the balance lost of the `withheld`.
    WriteOff {
        origin: Origin,
        withheld: i64,
    },
    Lapse(Lapse),
    /// Gives the subscription's months that begin by `until`. If that `is_last`, the rest never come.
    Release {
        origin: Origin,
        until: i64,
        is_last: bool,
    },
    Access {
        source_id: String,
        had: Access,
        has: Access,
    },
    /// `since` is when a new subscription began.
    Subscribed {
        id: SubscriptionId,
        has_access: bool,
        since: Option<i64>,
    },
    /// Gives up the lots of a subscription or a lone order, or with none, all that the user has and owes.
    HandOver(Option<Origin>),
    /// Takes what has been handed over.
    TakeOver,
    /// Only what every move does: brings the wallet up to the present.
    PassTime,
}

impl Action {
    /// The origin whose lots it needs, spent or not, with all of the user's open ones. Others need only the timed ones.
    pub fn reaches_into(&self) -> Option<&Origin> {
        match self {
            Self::Reclaim { origin, .. }
            | Self::TakeBack { origin, .. }
            | Self::Restore { origin, .. }
            | Self::Release { origin, .. }
            | Self::WriteOff { origin, .. } => Some(origin),
            Self::HandOver(origin) => origin.as_ref(),
            _ => None,
        }
    }
}

/// The users whose wallets the moves need, and the origins that they [reach into](Action::reaches_into).
pub fn needed_by<'a>(moves: impl Iterator<Item = &'a Move> + Clone) -> (BTreeSet<&'a str>, Vec<(&'a str, &'a Origin)>) {
    let reached = moves.clone().filter_map(|it| Some((&*it.user_id, it.action.reaches_into()?))).collect();
    (moves.map(|it| &*it.user_id).collect(), reached)
}

/// Which of a subscription's allowances are over.
#[derive(Clone, Debug, PartialEq)]
pub struct Lapse {
    pub subscription_id: SubscriptionId,
    /// For each present item, those of periods that began before this.
    pub by_item: BTreeMap<String, i64>,
    /// The same for every other item.
    pub otherwise: i64,
    /// Leaves those that are taken back, since a lost dispute can still be won within their period.
    pub spares_withheld: bool,
}
