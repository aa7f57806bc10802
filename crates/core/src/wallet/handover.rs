//! Moving lots from one user to another. Each keeps its order, its end and what has become of it, so a later refund
//! or renewal finds it with its new owner.

use std::mem::take;

use super::lots::Lot;
use super::{Entry, EntryKind, Origin, Wallet};
use crate::{OrderId, UserId};

#[derive(Debug, Default)]
pub struct Parcel {
    lots: Vec<Lot>,
    debt: i64,
}

fn entry(user_id: &UserId, order_id: Option<OrderId>, amount: i64) -> Entry {
    Entry { user_id: user_id.clone(), order_id, amount, kind: EntryKind::Transfer, key: None }
}

impl Wallet {
    pub(super) fn hand_over(&mut self, user_id: &UserId, origin: Option<&Origin>, parcel: &mut Parcel) -> Vec<Entry> {
        let is_wanted = |lot: &&mut Lot| match origin {
            Some(Origin { subscription_id: id @ Some(_), .. }) => lot.subscription_id == *id,
            Some(origin) => lot.order_id.as_ref() == Some(&origin.order_id),
            None => lot.order_id.is_some() || lot.remaining + lot.lent > 0,
        };
        let mut entries = Vec::new();
        for lot in self.lots.iter_mut().filter(is_wanted) {
            // What it lent covers a debt, and goes where that goes.
            let lent = if origin.is_none() { take(&mut lot.lent) } else { 0 };
            parcel.lots.push(Lot { lent, ..lot.clone() });
            self.balance -= lot.remaining;
            entries.push(entry(user_id, lot.order_id.take(), -take(&mut lot.remaining)));
            // It stays, empty, for a spend on hold to return to.
            lot.ended |= lot.starts_at.is_some();
            (lot.subscription_id, lot.pending, lot.expired, lot.withheld, lot.changed) = (None, 0, 0, 0, true);
        }
        if origin.is_none() {
            (parcel.debt, self.plan.is_merged) = (-take(&mut self.balance), true);
            entries.push(entry(user_id, None, parcel.debt));
        }
        entries
    }

    pub(super) fn take_over(&mut self, user_id: &UserId, parcel: Parcel) -> Vec<Entry> {
        let mut entries = vec![entry(user_id, None, -parcel.debt)];
        for mut lot in parcel.lots {
            let credits = take(&mut lot.remaining);
            entries.push(entry(user_id, lot.order_id.clone(), credits));
            lot.fill(credits, &mut self.balance);
            self.lots_made += 1;
            self.lots.push(Lot { user_id: user_id.clone(), number: self.lots_made, ..lot });
        }
        self.soonest_first();
        self.borrow(parcel.debt);
        self.plan.is_merged = false;
        entries
    }
}
