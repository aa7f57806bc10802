//! Lots: each grant of credits keeps its own remainder, so that only its own credits can expire.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::{Entry, EntryKind, Lapse, Origin, Wallet};
use crate::order::{Terms, UnusedTime};
use crate::{OrderId, SubscriptionId, UserId};

/// The fields are the columns of `oncepaid.lots`.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lot {
    pub user_id: UserId,
    /// Counts the user's lots.
    pub number: i32,
    /// None for an adjustment or a free month.
    pub order_id: Option<OrderId>,
    pub subscription_id: Option<SubscriptionId>,
    pub item_id: Option<String>,
    /// Only an allowance or a free month has a period. Times are Unix seconds.
    pub period_start: Option<i64>,
    pub period_end: Option<i64>,
    /// Set until its month has been given.
    pub starts_at: Option<i64>,
    pub expires_at: Option<i64>,
    pub credits: i64,
    /// What its month will give; negative for unused time.
    pub pending: i64,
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

/// Moves as much of `wanted` as `from` has, and gives that amount.
pub(super) fn take(from: &mut i64, wanted: &mut i64) -> i64 {
    let taken = (*from).min(*wanted).max(0);
    *from -= taken;
    *wanted -= taken;
    taken
}

impl Lot {
    pub(super) fn is_running(&self) -> bool {
        !self.ended && self.starts_at.is_none()
    }

    fn is_of(&self, origin: &Origin) -> bool {
        self.order_id.as_ref() == Some(&origin.order_id)
    }

    /// Whether its period was not over by then.
    fn outlasts(&self, time: i64) -> bool {
        self.period_end.is_some_and(|end| time < end)
    }

    /// Puts credits where they would be had they never left.
    fn restore(&mut self, credits: i64, balance: &mut i64) {
        match self.starts_at {
            Some(_) => self.pending += credits,
            None if self.ended => self.expired += credits,
            None => self.fill(credits, balance),
        }
        self.changed = true;
    }

    /// Gives the entry for what expires with it.
    pub(super) fn end(&mut self, balance: &mut i64) -> Entry {
        let expired = self.take_remaining(&mut { i64::MAX }, balance);
        (self.expired, self.ended, self.changed) = (self.expired + expired, true, true);
        Entry {
            user_id: self.user_id.clone(),
            order_id: self.order_id.clone(),
            amount: -expired,
            kind: EntryKind::Expire,
            key: None,
        }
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
    pub(super) fn fill(&mut self, credits: i64, balance: &mut i64) {
        let repaid = credits.min(balance.saturating_neg()).max(0);
        *balance = balance.saturating_add(credits);
        self.lent += repaid;
        self.remaining += credits - repaid;
        self.changed = true;
    }
}

/// Each gives the credits by which the balance moved.
impl Wallet {
    pub(super) fn add_lot(&mut self, user_id: &UserId, origin: Option<&Origin>, mut lot: Lot) {
        self.lots_made += 1;
        lot.restore(lot.credits - lot.withheld, &mut self.balance);
        self.lots.push(Lot {
            user_id: user_id.to_owned(),
            number: self.lots_made,
            order_id: origin.map(|origin| origin.order_id.clone()),
            subscription_id: origin.and_then(|origin| origin.subscription_id.clone()),
            ..lot
        });
    }

    /// The order of spending, as in `oncepaid.move_credits`.
    pub(super) fn soonest_first(&mut self) {
        self.lots.sort_by_key(|lot| (lot.period_end.or(lot.expires_at).unwrap_or(i64::MAX), lot.number));
    }

    pub(super) fn grant(&mut self, user_id: &UserId, origin: &Origin, terms: &Terms, withheld: i64) -> i64 {
        let allowances = terms.allowances.iter().map(|allowance| Lot {
            credits: allowance.credits,
            item_id: allowance.item_id.clone(),
            period_start: Some(allowance.period_start),
            period_end: Some(allowance.period_end),
            ..Lot::default()
        });
        let timed = terms.timed.iter().map(|timed| Lot {
            credits: timed.credits,
            item_id: timed.item_id.clone(),
            period_start: timed.starts_at.filter(|_| timed.period_end.is_some()),
            period_end: timed.period_end,
            starts_at: timed.starts_at,
            expires_at: timed.expires_at,
            ..Lot::default()
        });
        let mut lots: Vec<Lot> = allowances.chain(timed).collect();
        let lasting = terms.gross_credits() - lots.iter().map(|lot| lot.credits).sum::<i64>();
        lots.push(Lot { credits: lasting, ..Lot::default() });
        lots.sort_by_key(|lot| Reverse(lot.starts_at));
        let (before, mut to_withhold) = (self.balance, withheld);
        for mut lot in lots.into_iter().filter(|lot| lot.credits > 0 || lot.starts_at.is_some()) {
            lot.withheld = take(&mut { lot.credits }, &mut to_withhold);
            self.add_lot(user_id, Some(origin), lot);
        }
        self.balance - before
    }

    /// Takes credits that were already spent out of the others, and beyond those as a debt.
    pub(super) fn borrow(&mut self, mut credits: i64) {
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
        for lot in own.iter_mut().filter(|lot| lot.outlasts(unused.from) && !lot.is_of(origin)) {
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
        let mut own: Vec<_> = self.lots.iter_mut().filter(|lot| lot.is_of(origin)).collect();
        // The months to come go first, the last of them first.
        own.sort_by_key(|lot| Reverse(lot.starts_at));
        for lot in own {
            let pending = take(&mut lot.pending, &mut credits);
            lot.changed |= pending > 0;
            lot.withheld +=
                pending + lot.take_remaining(&mut credits, &mut self.balance) + lot.take_expired(&mut credits);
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
        let mut own: Vec<_> = self.lots.iter_mut().rev().filter(|lot| lot.is_of(origin)).collect();
        own.sort_by_key(|lot| lot.starts_at);
        for lot in own {
            let returned = take(&mut lot.withheld, &mut credits);
            lot.restore(returned, &mut self.balance);
        }
        if homeless > 0 {
            self.add_lot(user_id, Some(origin), Lot { credits: homeless, ..Lot::default() });
        }
        self.balance - before
    }

    /// Gives what was taken, and what was given back.
    pub(super) fn write_off(&mut self, origin: &Origin, withheld: i64) -> (i64, i64) {
        self.soonest_first();
        let borrowed = self.borrowed_for(origin, withheld).max(0);
        let (mut taken, mut forgiven) = (0, borrowed);
        for lot in self.lots.iter_mut().filter(|lot| lot.is_of(origin)) {
            taken += lot.take_remaining(&mut { i64::MAX }, &mut self.balance);
            // So that a spend which returns later finds nothing more to repay.
            lot.withheld += std::mem::take(&mut forgiven);
            (lot.ended, lot.changed) = (true, true);
        }
        (taken, borrowed - self.repay(borrowed))
    }

    /// Gives an entry for each allowance that it ends.
    pub(super) fn lapse(&mut self, lapse: &Lapse) -> Vec<Entry> {
        let is_over = |lot: &&mut Lot| {
            let limit = lot.item_id.as_ref().and_then(|item| lapse.by_item.get(item)).unwrap_or(&lapse.otherwise);
            let is_its_own = lot.subscription_id.as_ref() == Some(&lapse.subscription_id);
            let is_spared = lapse.spares_withheld && lot.withheld > 0 && lot.remaining == 0;
            is_its_own && lot.is_running() && !is_spared && lot.period_start.is_some_and(|start| start < *limit)
        };
        self.lots.iter_mut().filter(is_over).map(|lot| lot.end(&mut self.balance)).collect()
    }
}
