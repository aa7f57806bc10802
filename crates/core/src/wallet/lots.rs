//! Lots: each grant of credits keeps its own remainder, so that only its own credits can expire.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Origin, Wallet};
use crate::order::{Terms, UnusedTime};
use crate::{OrderId, SubscriptionId, UserId};

/// The fields are the columns of `oncepaid.lots`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lot {
    pub user_id: UserId,
    /// Counts the user's lots.
    pub number: i32,
    /// None for an adjustment.
    pub order_id: Option<OrderId>,
    pub subscription_id: Option<SubscriptionId>,
    pub item_id: Option<String>,
    /// Only an allowance has a period.
    pub period_start: Option<i64>,
    pub period_end: Option<i64>,
    pub credits: i64,
    pub remaining: i64,
    pub expired: i64,
    /// Taken back with its own order.
    pub withheld: i64,
    /// Gone to cover a debt, or the spent credits of another order that was taken back.
    pub lent: i64,
    pub ended: bool,
    #[serde(skip)]
    pub changed: bool,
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

/// Moves as much of `wanted` as `from` has, and gives that amount.
fn take(from: &mut i64, wanted: &mut i64) -> i64 {
    let taken = (*from).min(*wanted).max(0);
    *from -= taken;
    *wanted -= taken;
    taken
}

impl Lot {
    fn is_of(&self, origin: &Origin) -> bool {
        self.order_id.as_ref() == Some(&origin.order_id)
    }

    fn covers(&self, time: i64) -> bool {
        self.period_start.zip(self.period_end).is_some_and(|(start, end)| (start..end).contains(&time))
    }

    fn take_remaining(&mut self, wanted: &mut i64, balance: &mut i64) -> i64 {
        let taken = take(&mut self.remaining, wanted);
        *balance -= taken;
        self.changed |= taken > 0;
        taken
    }

    fn take_expired(&mut self, wanted: &mut i64) -> i64 {
        let taken = take(&mut self.expired, wanted);
        self.changed |= taken > 0;
        taken
    }

    /// A debt is repaid first, and that part cannot expire.
    fn fill(&mut self, credits: i64, balance: &mut i64) {
        let repaid = credits.min(balance.saturating_neg()).max(0);
        *balance = balance.saturating_add(credits);
        self.lent += repaid;
        self.remaining += credits - repaid;
        self.changed = true;
    }
}

/// Each gives the credits by which the balance moved.
impl Wallet {
    fn add_lot(&mut self, user_id: &UserId, origin: &Origin, mut lot: Lot) {
        self.lots_made += 1;
        lot.fill(lot.credits - lot.withheld, &mut self.balance);
        self.lots.push(Lot {
            user_id: user_id.to_owned(),
            number: self.lots_made,
            order_id: Some(origin.order_id.clone()),
            subscription_id: origin.subscription_id.clone(),
            ..lot
        });
    }

    /// The order of spending, as in `oncepaid.draw_from_lots`.
    fn soonest_first(&mut self) {
        self.lots.sort_by_key(|lot| (lot.period_end.unwrap_or(i64::MAX), lot.number));
    }

    pub(super) fn grant(&mut self, user_id: &UserId, origin: &Origin, terms: &Terms, withheld: i64) -> i64 {
        let allowances = terms.allowances.iter().map(|allowance| Lot {
            credits: allowance.credits,
            item_id: allowance.item_id.clone(),
            period_start: Some(allowance.period_start),
            period_end: Some(allowance.period_end),
            ..Lot::default()
        });
        let lasting = terms.gross_credits() - terms.allowances.iter().map(|allowance| allowance.credits).sum::<i64>();
        let mut to_withhold = withheld;
        for mut lot in allowances.chain([Lot { credits: lasting, ..Lot::default() }]).filter(|lot| lot.credits > 0) {
            lot.withheld = take(&mut { lot.credits }, &mut to_withhold);
            self.add_lot(user_id, origin, lot);
        }
        terms.gross_credits() - withheld
    }

    /// Takes credits that were already spent out of the others, and beyond those as a debt.
    fn borrow(&mut self, mut credits: i64) {
        for lot in &mut self.lots {
            lot.lent += lot.take_remaining(&mut credits, &mut self.balance);
        }
        self.balance = self.balance.saturating_sub(credits);
    }

    /// Undoes [`Self::borrow`], and gives what had no debt to repay and no open lot to return to.
    fn repay(&mut self, mut credits: i64) -> i64 {
        self.balance += take(&mut self.balance.saturating_neg(), &mut credits);
        for lot in self.lots.iter_mut().rev().filter(|lot| !lot.ended && lot.lent > 0) {
            let returned = take(&mut lot.lent, &mut credits);
            lot.fill(returned, &mut self.balance);
        }
        credits
    }

    pub(super) fn reclaim(&mut self, origin: &Origin, unused: UnusedTime) -> i64 {
        self.soonest_first();
        let (before, mut wanted) = (self.balance, unused.credits);
        let mut own: Vec<_> =
            self.lots.iter_mut().filter(|lot| lot.subscription_id == origin.subscription_id).collect();
        // First those that the unused time had bought, whether or not the renewal has ended them since.
        for lot in own.iter_mut().filter(|lot| lot.covers(unused.from) && !lot.is_of(origin)) {
            lot.take_remaining(&mut wanted, &mut self.balance);
            lot.take_expired(&mut wanted);
        }
        own.iter_mut().for_each(|lot| _ = lot.take_remaining(&mut wanted, &mut self.balance));
        own.iter_mut().rev().for_each(|lot| _ = lot.take_expired(&mut wanted));
        self.borrow(wanted);
        before - self.balance
    }

    pub(super) fn take_back(&mut self, origin: &Origin, mut credits: i64) -> i64 {
        self.soonest_first();
        let before = self.balance;
        for lot in self.lots.iter_mut().filter(|lot| lot.is_of(origin)) {
            lot.withheld += lot.take_remaining(&mut credits, &mut self.balance) + lot.take_expired(&mut credits);
        }
        self.borrow(credits);
        before - self.balance
    }

    /// How many of an order's `withheld` credits had been spent, and so came out of the balance.
    fn borrowed_for(&self, origin: &Origin, withheld: i64) -> i64 {
        withheld - self.lots.iter().filter(|lot| lot.is_of(origin)).map(|lot| lot.withheld).sum::<i64>()
    }

    pub(super) fn restore(&mut self, user_id: &UserId, origin: &Origin, mut credits: i64, withheld: i64) -> i64 {
        self.soonest_first();
        let before = self.balance;
        let borrowed = take(&mut self.borrowed_for(origin, withheld), &mut credits);
        let homeless = self.repay(borrowed);
        for lot in self.lots.iter_mut().rev().filter(|lot| lot.is_of(origin)) {
            let returned = take(&mut lot.withheld, &mut credits);
            if lot.ended {
                (lot.expired, lot.changed) = (lot.expired + returned, true);
            } else {
                lot.fill(returned, &mut self.balance);
            }
        }
        if homeless > 0 {
            self.add_lot(user_id, origin, Lot { credits: homeless, ..Lot::default() });
        }
        self.balance - before
    }

    /// Gives what was taken, and what was given back.
    pub(super) fn write_off(&mut self, origin: &Origin, withheld: i64) -> (i64, i64) {
        self.soonest_first();
        let borrowed = self.borrowed_for(origin, withheld).max(0);
        let mut taken = 0;
        for lot in self.lots.iter_mut().filter(|lot| lot.is_of(origin)) {
            taken += lot.take_remaining(&mut { i64::MAX }, &mut self.balance);
            (lot.ended, lot.changed) = (true, true);
        }
        (taken, borrowed - self.repay(borrowed))
    }

    /// Gives the order of each allowance that it ends, and the credits that expire with it.
    pub(super) fn lapse(&mut self, lapse: &Lapse) -> Vec<(OrderId, i64)> {
        let is_over = |lot: &&mut Lot| {
            let limit = lot.item_id.as_ref().and_then(|item| lapse.by_item.get(item)).unwrap_or(&lapse.otherwise);
            let is_its_own = lot.subscription_id.as_ref() == Some(&lapse.subscription_id);
            let is_spared = lapse.spares_withheld && lot.withheld > 0 && lot.remaining == 0;
            is_its_own && !lot.ended && !is_spared && lot.period_start.is_some_and(|start| start < *limit)
        };
        let end = |lot: &mut Lot| {
            let expired = lot.take_remaining(&mut { i64::MAX }, &mut self.balance);
            (lot.expired, lot.ended, lot.changed) = (lot.expired + expired, true, true);
            (lot.order_id.clone().unwrap_or_default(), expired)
        };
        self.lots.iter_mut().filter(is_over).map(end).collect()
    }
}
