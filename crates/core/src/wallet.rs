//! Users' balances and access, changed in memory and written only if the version that was read still stands.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::facts::Period;
use crate::notice::UserData;
use crate::order::AllowanceTerms;

/// One thing that a plan does to one user.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub user_id: String,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Grant {
        order_id: String,
        subscription_id: Option<String>,
        credits: i64,
        allowances: Vec<AllowanceTerms>,
    },
    /// Both this and `Restore` move the order's credits less any that have expired.
    TakeBack {
        order_id: String,
        credits: i64,
    },
    Restore {
        order_id: String,
        credits: i64,
    },
    Access {
        source_id: String,
        gained: Vec<String>,
        lost: Vec<String>,
    },
    /// Expires the subscription's allowances that are older than its current periods. An ended one has none.
    Lapse {
        subscription_id: String,
        current: Vec<Period>,
    },
}

/// The fields are the columns of `oncepaid.allowances`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allowance {
    pub order_id: String,
    pub period_end: i64,
    pub period_start: i64,
    pub item_id: Option<String>,
    pub subscription_id: String,
    pub user_id: String,
    pub remaining: i64,
    pub expired: i64,
    pub active: bool,
}

impl Allowance {
    /// Items may bill at different intervals, so an allowance goes by its own item's period while that item exists.
    fn has_lapsed(&self, current: &[Period]) -> bool {
        let own = current.iter().find(|period| period.item_id.is_some() && period.item_id == self.item_id);
        own.map_or(current, std::slice::from_ref).iter().all(|period| period.start > self.period_start)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Grant,
    TakeBack,
    Restore,
    Expire,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Entry {
    pub user_id: String,
    pub order_id: String,
    pub amount: i64,
    pub kind: EntryKind,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct AccessGrant {
    pub user_id: String,
    pub entitlement: String,
    pub source_id: String,
}

/// The fields are the columns of `oncepaid.wallets`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Wallet {
    pub balance: i64,
    pub version: i64,
    pub version_read: i64,
    /// How many orders and subscriptions give each entitlement.
    pub access: BTreeMap<String, i64>,
    /// The unspent ones, and those of the orders in hand.
    pub allowances: Vec<Allowance>,
}

/// Some users' state, and the rows that the moves so far have to write.
#[derive(Debug, Default)]
pub struct Wallets {
    pub users: BTreeMap<String, Wallet>,
    pub entries: Vec<Entry>,
    /// True for a grant to insert, false for one to delete.
    pub access: BTreeMap<AccessGrant, bool>,
}

impl Wallets {
    pub fn user(&self, id: &str) -> Option<UserData> {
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
        let changed = |(id, before): (&String, Vec<String>)| self.user(id).filter(|user| user.entitlements != before);
        entitlements_before.into_iter().filter_map(changed).collect()
    }

    /// Gives whether anything happened.
    fn act(&mut self, user_id: &str, wallet: &mut Wallet, action: &Action) -> bool {
        let mut post = |balance: &mut i64, order_id: &str, kind: EntryKind, amount: i64| {
            if amount != 0 {
                *balance = balance.saturating_add(amount);
                self.entries.push(Entry { user_id: user_id.to_owned(), order_id: order_id.to_owned(), amount, kind });
            }
        };
        match action {
            Action::Grant { order_id, subscription_id, credits, allowances } => {
                post(&mut wallet.balance, order_id, EntryKind::Grant, *credits);
                wallet.allowances.extend(allowances.iter().map(|terms| Allowance {
                    order_id: order_id.clone(),
                    period_end: terms.period_end,
                    period_start: terms.period_start,
                    item_id: terms.item_id.clone(),
                    subscription_id: subscription_id.clone().unwrap_or_default(),
                    user_id: user_id.to_owned(),
                    remaining: terms.credits,
                    expired: 0,
                    active: true,
                }));
            }
            Action::TakeBack { order_id, credits } => {
                let expired = wallet.switch_allowances(order_id, false);
                post(&mut wallet.balance, order_id, EntryKind::TakeBack, expired - credits);
            }
            Action::Restore { order_id, credits } => {
                let expired = wallet.switch_allowances(order_id, true);
                post(&mut wallet.balance, order_id, EntryKind::Restore, credits - expired);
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
            Action::Lapse { subscription_id, current } => {
                let mut lapsed = false;
                for allowance in &mut wallet.allowances {
                    let unspent = allowance.active && allowance.remaining > 0;
                    if unspent && allowance.subscription_id == *subscription_id && allowance.has_lapsed(current) {
                        // Unlike taking back, expiry never leaves a user in debt.
                        allowance.expired = std::mem::take(&mut allowance.remaining).min(wallet.balance.max(0));
                        post(&mut wallet.balance, &allowance.order_id, EntryKind::Expire, -allowance.expired);
                        lapsed = true;
                    }
                }
                return lapsed;
            }
        }
        true
    }
}

impl Wallet {
    /// Gives how many of the order's credits have expired.
    fn switch_allowances(&mut self, order_id: &str, active: bool) -> i64 {
        let mut expired = 0;
        for allowance in self.allowances.iter_mut().filter(|allowance| allowance.order_id == order_id) {
            allowance.active = active;
            expired += allowance.expired;
        }
        expired
    }
}
