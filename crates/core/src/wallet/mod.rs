//! Users' credits and access, changed in memory and written only if the version that was read still stands.

mod lots;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use lots::{Lapse, Lot};
use serde::{Deserialize, Serialize};

use crate::notice::UserData;
use crate::order::{Terms, UnusedTime};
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
    Access {
        source_id: String,
        gained: Vec<String>,
        lost: Vec<String>,
    },
}

impl Action {
    /// The origin whose lots it needs, spent or not, with all of the user's open ones. Others need only allowances.
    pub fn reaches_into(&self) -> Option<&Origin> {
        match self {
            Self::Reclaim { origin, .. }
            | Self::TakeBack { origin, .. }
            | Self::Restore { origin, .. }
            | Self::WriteOff { origin, .. } => Some(origin),
            Self::Grant { .. } | Self::Lapse(_) | Self::Access { .. } => None,
        }
    }
}

/// The users whose wallets the moves need, and the origins that they [reach into](Action::reaches_into).
pub fn needed_by<'a>(moves: impl Iterator<Item = &'a Move> + Clone) -> (BTreeSet<&'a str>, Vec<(&'a str, &'a Origin)>) {
    let reached = moves.clone().filter_map(|it| Some((&*it.user_id, it.action.reaches_into()?))).collect();
    (moves.map(|it| &*it.user_id).collect(), reached)
}

names! {
    EntryKind { Grant, TakeBack, Restore, Expire, Spend, Adjust }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub user_id: UserId,
    pub order_id: OrderId,
    pub amount: i64,
    pub kind: EntryKind,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccessGrant {
    pub user_id: UserId,
    pub entitlement: String,
    pub source_id: String,
}

/// The fields are the columns of `oncepaid.wallet_states`. The lots' remainders add up to the balance, or to nothing
/// while that is negative.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Wallet {
    pub balance: i64,
    pub version: i64,
    pub version_read: i64,
    pub lots_made: i32,
    /// How many orders and subscriptions give each entitlement.
    pub access: BTreeMap<String, i64>,
    /// Those that the moves in hand need; see [`Action::reaches_into`].
    pub lots: Vec<Lot>,
}

/// Some users' state, and the rows that the moves so far have to write.
#[derive(Debug, Default)]
pub struct Wallets {
    pub users: BTreeMap<UserId, Wallet>,
    pub entries: Vec<Entry>,
    /// True for a grant to insert, false for one to delete.
    pub access: BTreeMap<AccessGrant, bool>,
}

impl Wallets {
    pub fn user(&self, id: &UserId) -> Option<UserData> {
        let wallet = self.users.get(id)?;
        Some(UserData {
            id: id.to_owned(),
            version: wallet.version,
            entitlements: wallet.access.keys().cloned().collect(),
        })
    }

    /// Applies one plan's moves, and gives the users whose entitlements they changed.
    pub fn apply(&mut self, moves: &[Move]) -> Vec<UserData> {
        let mut entitlements_before = BTreeMap::new();
        for Move { user_id, action } in moves {
            let mut wallet = self.users.remove(user_id).unwrap_or_default();
            let before: Vec<String> = wallet.access.keys().cloned().collect();
            if self.act(user_id, &mut wallet, action) && !entitlements_before.contains_key(user_id) {
                entitlements_before.insert(user_id, before);
                wallet.version += 1;
            }
            self.users.insert(user_id.clone(), wallet);
        }
        let changed = |(id, before): (&UserId, Vec<String>)| self.user(id).filter(|user| user.entitlements != before);
        entitlements_before.into_iter().filter_map(changed).collect()
    }

    /// Gives whether anything happened.
    fn act(&mut self, user_id: &UserId, wallet: &mut Wallet, action: &Action) -> bool {
        let mut post = |order_id: &OrderId, kind: EntryKind, amount: i64| {
            if amount != 0 {
                self.entries.push(Entry { user_id: user_id.to_owned(), order_id: order_id.to_owned(), amount, kind });
            }
        };
        match action {
            Action::Grant { origin, terms, withheld } => {
                post(&origin.order_id, EntryKind::Grant, wallet.grant(user_id, origin, terms, *withheld));
            }
            Action::Reclaim { origin, unused } => {
                post(&origin.order_id, EntryKind::TakeBack, -wallet.reclaim(origin, *unused));
            }
            Action::TakeBack { origin, credits } => {
                post(&origin.order_id, EntryKind::TakeBack, -wallet.take_back(origin, *credits));
            }
            Action::Restore { origin, credits, withheld } => {
                post(&origin.order_id, EntryKind::Restore, wallet.restore(user_id, origin, *credits, *withheld));
            }
            Action::WriteOff { origin, withheld } => {
                let (taken, returned) = wallet.write_off(origin, *withheld);
                post(&origin.order_id, EntryKind::TakeBack, -taken);
                post(&origin.order_id, EntryKind::Restore, returned);
            }
            Action::Lapse(lapse) => {
                let ended = wallet.lapse(lapse);
                ended.iter().for_each(|(order_id, expired)| post(order_id, EntryKind::Expire, -expired));
                return !ended.is_empty();
            }
            Action::Access { source_id, gained, lost } => {
                for (entitlement, live) in gained.iter().map(|it| (it, true)).chain(lost.iter().map(|it| (it, false))) {
                    *wallet.access.entry(entitlement.clone()).or_default() += if live { 1 } else { -1 };
                    let grant = AccessGrant {
                        user_id: user_id.to_owned(),
                        entitlement: entitlement.clone(),
                        source_id: source_id.clone(),
                    };
                    self.access.insert(grant, live);
                }
                wallet.access.retain(|_, sources| *sources > 0);
            }
        }
        true
    }
}
