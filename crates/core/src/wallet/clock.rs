//! What time does to a wallet: months begin, and credits run out. Each step is taken in its turn, however late, so the
//! result does not depend on how often a worker looks.

use super::lots::{Lot, take};
use super::{Entry, EntryKind, Origin, Wallet};
use crate::UserId;
use crate::order::UnusedTime;
use crate::time::Interval;

impl Lot {
    fn is_free_month(&self) -> bool {
        self.order_id.is_none() && self.period_end.is_some()
    }

    /// When it ends by time alone. A subscription's allowance waits for the next one instead.
    fn runs_out_at(&self) -> Option<i64> {
        self.expires_at.or(self.period_end.filter(|_| self.is_free_month())).filter(|_| self.is_running())
    }

    fn begins_at(&self) -> Option<i64> {
        self.starts_at.filter(|_| !self.ended)
    }

    fn begin(&mut self, balance: &mut i64) -> Entry {
        let amount = std::mem::take(&mut self.pending).max(0);
        self.starts_at = None;
        self.fill(amount, balance);
        let (user_id, order_id, key) = (self.user_id.clone(), self.order_id.clone(), format!("month:{}", self.number));
        Entry { user_id, order_id, amount, kind: EntryKind::Grant, key: Some(key) }
    }
}

/// Each gives its entries.
impl Wallet {
    fn free_month(&self, month: i32) -> Option<i64> {
        Interval::Months(1).step(self.added_at?.timestamp(), month, 0)
    }

    fn next_free_month(&self) -> Option<i64> {
        self.plan.free.as_ref().filter(|free| free.credits > 0).and(self.free_month(self.plan.free_months))
    }

    /// Leaves out the free months that were over by `now`.
    pub(super) fn skip_free_months(&mut self, now: i64) {
        while self.free_month(self.plan.free_months + 1).is_some_and(|next| next <= now) {
            self.plan.free_months += 1;
        }
    }

    /// When [`Self::pass_time`] next has something to do.
    pub(super) fn due(&self) -> Option<i64> {
        let of_gifts = self.lots.iter().filter(|lot| lot.subscription_id.is_none()).filter_map(Lot::begins_at);
        self.lots.iter().filter_map(Lot::runs_out_at).chain(of_gifts).chain(self.next_free_month()).min()
    }

    pub(super) fn pass_time(&mut self, user_id: &UserId, now: i64) -> Vec<Entry> {
        let mut entries = Vec::new();
        while let Some(at) = self.due().filter(|at| *at <= now) {
            for lot in self.lots.iter_mut().filter(|lot| lot.runs_out_at() == Some(at)) {
                entries.push(lot.end(&mut self.balance));
            }
            for lot in self.lots.iter_mut().filter(|lot| lot.subscription_id.is_none() && lot.begins_at() == Some(at)) {
                entries.push(lot.begin(&mut self.balance));
            }
            if self.next_free_month() == Some(at) {
                self.plan.free_months += 1;
                let (month, amount) =
                    (self.plan.free_months, self.plan.free.as_ref().map_or(0, |it| it.credits.into()));
                let lot = Lot {
                    credits: amount,
                    period_start: Some(at),
                    period_end: self.free_month(month),
                    ..Lot::default()
                };
                self.add_lot(user_id, None, lot);
                let key = Some(format!("free:{month}"));
                entries.push(Entry { user_id: user_id.clone(), order_id: None, amount, kind: EntryKind::Grant, key });
            }
        }
        entries
    }

    /// For a subscription that was heard of late: a free month that began after it did was not the user's.
    pub(super) fn end_free_months_after(&mut self, time: i64) -> Vec<Entry> {
        let is_late = |lot: &&mut Lot| lot.is_free_month() && lot.is_running() && lot.period_start > Some(time);
        self.lots.iter_mut().filter(is_late).map(|lot| lot.end(&mut self.balance)).collect()
    }

    /// Gives a subscription's months that begin by `until`. If that `is_last`, the rest never come.
    pub(super) fn release(&mut self, user_id: &UserId, origin: &Origin, until: i64, is_last: bool) -> Vec<Entry> {
        let is_own = |lot: &Lot| lot.subscription_id == origin.subscription_id;
        let mut entries = Vec::new();
        while let Some(at) = self.lots.iter().filter(|lot| is_own(lot)).filter_map(Lot::begins_at).min()
            && at <= until
        {
            entries.extend(self.begin_month(user_id, origin, at));
        }
        for lot in self.lots.iter_mut().filter(|lot| is_last && is_own(lot) && lot.begins_at().is_some()) {
            lot.end(&mut self.balance);
        }
        entries
    }

    fn begin_month(&mut self, user_id: &UserId, origin: &Origin, at: i64) -> Vec<Entry> {
        let own = self.lots.iter_mut().filter(|lot| lot.subscription_id == origin.subscription_id);
        let (mut month, earlier): (Vec<_>, Vec<_>) = own.partition(|lot| lot.begins_at() == Some(at));
        // Unused time is set against the same month's credits before any is given.
        let unused_by = month.iter().find(|lot| lot.pending < 0).and_then(|lot| lot.order_id.clone());
        let mut unused: i64 = month.iter().map(|lot| -lot.pending.min(0)).sum();
        month.iter_mut().for_each(|lot| _ = take(&mut lot.pending, &mut unused));

        let is_renewed = month.iter().any(|lot| lot.pending > 0);
        let is_over = |lot: &&mut Lot| is_renewed && lot.is_running() && lot.period_end.is_some_and(|end| end <= at);
        let mut entries: Vec<_> = earlier.into_iter().filter(is_over).map(|lot| lot.end(&mut self.balance)).collect();
        entries.extend(month.into_iter().map(|lot| lot.begin(&mut self.balance)));
        if let Some(order_id) = unused_by.filter(|_| unused > 0) {
            let amount = -self.reclaim(
                &Origin { order_id: order_id.clone(), ..origin.clone() },
                UnusedTime { credits: unused, from: at },
            );
            entries.push(Entry {
                user_id: user_id.clone(),
                order_id: Some(order_id),
                amount,
                kind: EntryKind::TakeBack,
                key: None,
            });
        }
        entries
    }
}
