//! Billing periods. They move when a subscription is renewed, not with the clock, so they may lie in the future.

use chrono::{DateTime, Months};

use super::Change;
use crate::Sim;
use crate::records::*;
use crate::spec::{Item, Method};
use crate::world::World;

impl Sim {
    /// Starts the next period and pays for it. The change names the invoice.
    pub fn renew(&self, subscription: &str) -> Change {
        self.renew_by(subscription, Some(Method::Card))
    }

    /// Starts the next period, but the card is declined: `past_due`. The change names the open invoice.
    pub fn fail_renewal(&self, subscription: &str) -> Change {
        self.renew_by(subscription, Some(Method::Declined))
    }

    /// Starts the next period with a coupon for all of it.
    pub fn renew_for_free(&self, subscription: &str) -> Change {
        self.renew_by(subscription, Some(Method::Free))
    }

    /// Starts the next period, whose invoice is a draft until [`Sim::finalize_invoice`].
    pub fn draft_renewal(&self, subscription: &str) -> Change {
        self.renew_by(subscription, None)
    }

    fn renew_by(&self, subscription: &str, method: Option<Method>) -> Change {
        self.act(|world, now| {
            let index = world.expect(Kind::Subscription, subscription);
            let invoice = world.next_period(index, now);
            match method {
                Some(method) => world.collect(invoice, method, now),
                None => world.emit("invoice.created", Kind::Invoice, invoice, now),
            }
            world.move_subscription(index, if world.was_declined(invoice) { "past_due" } else { "active" }, now);
            (Kind::Invoice, invoice)
        })
    }

    /// Puts a one-time item on the subscription's next invoice.
    pub fn add_invoice_item(&self, subscription: &str, price: &str, quantity: i64) {
        self.act_on(Kind::Subscription, subscription, |world, index, now| {
            let item = Item::new(price, quantity);
            world.stock(std::slice::from_ref(&item), false);
            let line = world.one_time_line(&item, now);
            world.subscriptions[index].pending.push(line);
        });
    }

    /// Adds to what the next renewal bills for each metered item.
    pub fn report_usage(&self, subscription: &str, units: i64) {
        self.act_on(Kind::Subscription, subscription, |world, index, _| world.subscriptions[index].usage += units);
    }
}

/// The first end of a period after `time`. Each is counted from the anchor, so a short month does not move later ones.
pub(super) fn period_end(anchor: i64, time: i64, months: u32) -> i64 {
    let anchor = DateTime::from_timestamp(anchor, 0).expect("a time");
    let mut ends = (1..).map(|periods| (anchor + Months::new(periods * months)).timestamp());
    ends.find(|end| *end > time).expect("time has no end")
}

impl World {
    pub(super) fn months_of(&self, items: &[Item]) -> u32 {
        items.iter().find_map(|item| self.prices[&item.price].months).expect("a subscription needs a recurring price")
    }

    pub(super) fn was_declined(&self, invoice: Index) -> bool {
        self.invoices[invoice].payment.is_some_and(|payment| self.payments[payment].state == PaymentState::Failed)
    }

    fn next_period(&mut self, index: Index, at: i64) -> Index {
        let Subscription { period, anchor, usage, ended_at, ref items, .. } = self.subscriptions[index];
        assert!(ended_at.is_none(), "an ended subscription does not renew");
        let metered = items.iter().enumerate().filter(|(_, item)| self.prices[&item.price].metered);
        let used: Vec<_> = metered.flat_map(|(slot, item)| self.item_lines(slot, item, usage, period)).collect();
        let next = Period { start: period.end, end: period_end(anchor, period.end, self.months_of(items)) };

        let subscription = &mut self.subscriptions[index];
        subscription.pending.extend(used);
        (subscription.period, subscription.clock, subscription.usage) = (next, next.start, 0);
        self.draft_period(index, "subscription_cycle", at)
    }

    /// An invoice for whatever is pending, and for the whole of the present period.
    pub(super) fn draft_period(&mut self, index: Index, reason: &'static str, at: i64) -> Index {
        let mut lines = std::mem::take(&mut self.subscriptions[index].pending);
        let Subscription { customer, period, trial, ref items, .. } = self.subscriptions[index];
        let is_trial = trial.is_some_and(|trial| trial.end == period.end);
        for (slot, item) in items.iter().enumerate().filter(|(_, item)| !self.prices[&item.price].metered) {
            let billed = self.item_lines(slot, item, item.quantity.unwrap_or(1), period);
            lines.extend(billed.map(|line| Line { amount: if is_trial { 0 } else { line.amount }, ..line }));
        }
        self.draft(customer, Some(index), reason, lines, at)
    }

    fn item_lines(&self, slot: usize, item: &Item, units: i64, period: Period) -> impl Iterator<Item = Line> {
        self.prices[&item.price].charges(units).into_iter().map(move |(quantity, amount)| Line {
            item: Item { quantity: Some(quantity), ..item.clone() },
            amount,
            period,
            proration: false,
            credited: None,
            slot: Some(slot),
        })
    }
}
