//! Users' credits and access, changed in memory and written only if the version that was read still stands.

mod clock;
mod handover;
mod lots;
mod moves;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat;

use chrono::{DateTime, Utc};
pub use lots::Lot;
pub use moves::{Action, Lapse, Move, Origin, needed_by};
use serde::{Deserialize, Serialize};

use crate::config::Free;
use crate::notice::UserData;
use crate::order::is_default;
use crate::{OrderId, SubscriptionId, UserId};

/// The source of what the free plan gives.
const FREE: &str = "free";

names! {
    EntryKind { Grant, TakeBack, Restore, Expire, Spend, Adjust, Return, Transfer }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub user_id: UserId,
    pub order_id: Option<OrderId>,
    pub amount: i64,
    pub kind: EntryKind,
    /// Names a month among the user's, so that none is given twice.
    pub key: Option<String>,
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
    /// None for a user who is new.
    pub added_at: Option<DateTime<Utc>>,
    pub due_at: Option<DateTime<Utc>>,
    pub plan: UserPlan,
    /// How many orders and subscriptions give each entitlement.
    pub access: BTreeMap<String, i64>,
    /// Those that the moves in hand need; see [`Action::reaches_into`].
    pub lots: Vec<Lot>,
}

/// What a user has besides credits and entitlements. Empty parts are left out of the stored form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserPlan {
    /// For each limit, how many live grants give each value.
    #[serde(skip_serializing_if = "is_default")]
    pub limits: BTreeMap<String, BTreeMap<i64, i64>>,
    /// Those that have access.
    #[serde(skip_serializing_if = "is_default")]
    pub subscriptions: BTreeSet<SubscriptionId>,
    #[serde(skip_serializing_if = "is_default")]
    pub free: Option<Free>,
    /// How many months since the user was added have had their free credits, or gone without.
    #[serde(skip_serializing_if = "is_default")]
    pub free_months: i32,
    /// They were merged into another user, who has the free plan for both.
    #[serde(skip_serializing_if = "is_default")]
    pub is_merged: bool,
}

/// Some users' state, and the rows that the moves so far have to write.
#[derive(Debug, Default)]
pub struct Wallets {
    pub users: BTreeMap<UserId, Wallet>,
    pub entries: Vec<Entry>,
    /// True for a grant to insert, false for one to delete.
    pub access: BTreeMap<AccessGrant, bool>,
    pub in_transit: handover::Parcel,
}

impl Wallet {
    pub fn data(&self, id: &UserId) -> UserData {
        let highest = self.plan.limits.iter().filter_map(|(name, values)| Some((name.clone(), *values.keys().last()?)));
        let entitlements = self.access.keys().cloned().collect();
        UserData { id: id.clone(), version: self.version, entitlements, limits: highest.collect() }
    }
}

impl Wallets {
    pub fn user(&self, id: &UserId) -> Option<UserData> {
        self.users.get(id).map(|wallet| wallet.data(id))
    }

    /// Applies one plan's moves at the time `now`, and gives the users whose entitlements or limits changed.
    pub fn apply(&mut self, moves: &[Move], free: Option<&Free>, now: DateTime<Utc>) -> Vec<UserData> {
        let mut changed = Vec::new();
        for moves in moves.chunk_by(|one, next| one.user_id == next.user_id) {
            let user_id = &moves[0].user_id;
            let mut wallet = self.users.remove(user_id).unwrap_or_default();
            wallet.added_at.get_or_insert(now);
            let (before, plan_before, first_entry) = (wallet.data(user_id), wallet.plan.clone(), self.entries.len());

            self.entries.extend(wallet.pass_time(user_id, now.timestamp()));
            moves.iter().for_each(|it| self.act(user_id, &mut wallet, &it.action));
            self.follow_free(user_id, &mut wallet, free, now);
            self.entries.extend(wallet.pass_time(user_id, now.timestamp()));
            wallet.due_at = wallet.due().and_then(|at| DateTime::from_timestamp(at, 0));

            let is_routine =
                |it: &Move| matches!(it.action, Action::Lapse(_) | Action::Release { .. } | Action::PassTime);
            let has_moved = self.entries.len() > first_entry || wallet.lots.iter().any(|lot| lot.changed);
            wallet.version += i64::from(has_moved || wallet.plan != plan_before || !moves.iter().all(is_routine));
            self.entries.extract_if(first_entry.., |entry| entry.amount == 0).for_each(drop);
            let after = wallet.data(user_id);
            changed.extend((UserData { version: after.version, ..before } != after).then_some(after));
            self.users.insert(user_id.clone(), wallet);
        }
        changed
    }

    fn follow_free(&mut self, user_id: &UserId, wallet: &mut Wallet, free: Option<&Free>, now: DateTime<Utc>) {
        let free = free.filter(|_| wallet.plan.subscriptions.is_empty() && !wallet.plan.is_merged);
        if free != wallet.plan.free.as_ref() {
            let [had, has] = [wallet.plan.free.as_ref(), free].map(|free| free.map_or_default(Free::access));
            self.act(user_id, wallet, &Action::Access { source_id: FREE.to_owned(), had, has });
            wallet.plan.free = free.cloned();
            wallet.skip_free_months(now.timestamp());
        }
    }

    fn act(&mut self, user_id: &UserId, wallet: &mut Wallet, action: &Action) {
        let mut post = |origin: &Origin, kind: EntryKind, amount: i64| {
            self.entries.push(Entry {
                user_id: user_id.clone(),
                order_id: Some(origin.order_id.clone()),
                amount,
                kind,
                key: None,
            });
        };
        match action {
            Action::Grant { origin, terms, withheld } => {
                post(origin, EntryKind::Grant, wallet.grant(user_id, origin, terms, *withheld))
            }
            Action::Reclaim { origin, unused } => post(origin, EntryKind::TakeBack, -wallet.reclaim(origin, *unused)),
            Action::TakeBack { origin, credits } => {
                post(origin, EntryKind::TakeBack, -wallet.take_back(origin, *credits))
            }
            Action::Restore { origin, credits, withheld } => {
                post(origin, EntryKind::Restore, wallet.restore(user_id, origin, *credits, *withheld));
            }
            Action::WriteOff { origin, withheld } => {
                let (taken, returned) = wallet.write_off(origin, *withheld);
                post(origin, EntryKind::TakeBack, -taken);
                post(origin, EntryKind::Restore, returned);
            }
            Action::Lapse(lapse) => self.entries.extend(wallet.lapse(lapse)),
            Action::Release { origin, until, is_last } => {
                self.entries.extend(wallet.release(user_id, origin, *until, *is_last))
            }
            Action::Subscribed { id, has_access: true, since } => {
                wallet.plan.subscriptions.insert(id.clone());
                self.entries.extend(since.map_or_default(|since| wallet.end_free_months_after(since)));
            }
            Action::Subscribed { id, has_access: false, .. } => _ = wallet.plan.subscriptions.remove(id),
            Action::Access { source_id, had, has } => {
                for entitlement in had.entitlements.symmetric_difference(&has.entitlements) {
                    let live = has.entitlements.contains(entitlement);
                    *wallet.access.entry(entitlement.clone()).or_default() += if live { 1 } else { -1 };
                    let (user_id, entitlement, source_id) = (user_id.clone(), entitlement.clone(), source_id.clone());
                    self.access.insert(AccessGrant { user_id, entitlement, source_id }, live);
                }
                wallet.access.retain(|_, sources| *sources > 0);
                for ((name, value), step) in had.limits.iter().zip(repeat(-1)).chain(has.limits.iter().zip(repeat(1))) {
                    *wallet.plan.limits.entry(name.clone()).or_default().entry(*value).or_default() += step;
                }
                wallet.plan.limits.values_mut().for_each(|values| values.retain(|_, sources| *sources > 0));
                wallet.plan.limits.retain(|_, values| !values.is_empty());
            }
            Action::HandOver(origin) => {
                self.entries.extend(wallet.hand_over(user_id, origin.as_ref(), &mut self.in_transit));
            }
            Action::TakeOver => self.entries.extend(wallet.take_over(user_id, std::mem::take(&mut self.in_transit))),
            Action::PassTime => {}
        }
    }
}
