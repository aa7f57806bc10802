//! Changes of price and quantity, and their prorations.

use super::Change;
use super::renewals::period_end;
use crate::Sim;
use crate::records::*;
use crate::spec::{Item, Method};
use crate::world::{Scope, World};

/// Stripe's `proration_behavior`. A change of interval is billed at once, whichever is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proration {
    /// `always_invoice`: billed and paid at once.
    Now,
    /// The same, but the card is declined. The items change all the same, and it is `past_due`.
    Declined,
    /// `create_prorations`: billed with the next invoice.
    NextInvoice,
    None,
}

impl Sim {
    /// Moves a subscription's own clock on by a share of its period, at most to the last second. Gives that clock.
    pub fn pass_time(&self, subscription: &str, share: f64) -> i64 {
        let mut world = self.shared.write();
        let index = world.expect(Kind::Subscription, subscription);
        let Subscription { clock, period, .. } = &mut world.subscriptions[index];
        *clock = (*clock + (share * (period.end - period.start) as f64).round() as i64).min(period.end - 1);
        *clock
    }

    /// Changes the price or quantity of a subscription with one item. See [`Sim::change_items`].
    pub fn change_plan(&self, subscription: &str, price: &str, quantity: i64, proration: Proration) -> Change {
        self.change_items(subscription, &[Item::new(price, quantity)], proration)
    }

    /// Replaces the items, at the subscription's own [time](Sim::pass_time). The change names the invoice if one was
    /// made, and otherwise the subscription.
    pub fn change_items(&self, subscription: &str, items: &[Item], proration: Proration) -> Change {
        self.act(|world, now| {
            let index = world.expect(Kind::Subscription, subscription);
            world.stock(items, true);
            let invoice = world.change_items(index, items, proration, now);
            world.emit("customer.subscription.updated", Kind::Subscription, index, now);
            let Some(invoice) = invoice else { return (Kind::Subscription, index) };
            world.collect(invoice, if proration == Proration::Declined { Method::Declined } else { Method::Card }, now);
            if world.was_declined(invoice) {
                world.move_subscription(index, "past_due", now);
            }
            (Kind::Invoice, invoice)
        })
    }
}

impl World {
    /// Gives the draft that bills the change, if it is billed now.
    fn change_items(&mut self, index: Index, items: &[Item], proration: Proration, at: i64) -> Option<Index> {
        let old = self.subscriptions[index].clone();
        let mut new = Subscription { items: items.to_vec(), ..old.clone() };
        let (months, is_trial) = (self.months_of(items), old.status == "trialing");
        let moves_period = months != self.months_of(&old.items) && !is_trial;
        if moves_period {
            // The flexible mode keeps the start, unless a shorter interval has ended since.
            new.anchor = if old.classic { old.clock } else { old.period.start };
            new.period = Period { start: new.anchor, end: period_end(new.anchor, new.anchor, months) };
            while new.period.end <= old.clock {
                new.period = Period { start: new.period.end, end: period_end(new.anchor, new.period.end, months) };
            }
        }
        let starts_afresh = moves_period && old.classic;
        let prorates = (proration != Proration::None && !is_trial) || moves_period;
        let terms = |it: &Subscription, slot: usize| it.items.get(slot).map(|item| (item.price.clone(), item.quantity));
        for slot in (0..items.len().max(old.items.len())).filter(|_| prorates) {
            if terms(&old, slot) != terms(&new, slot) {
                let credited = self.last_billed(index, slot);
                let unused = self.rest_of_period(&old, slot).map(|it| Line { amount: -it.amount, credited, ..it });
                let remaining = self.rest_of_period(&new, slot).filter(|_| !starts_afresh);
                new.pending.extend(unused.into_iter().chain(remaining));
            }
        }
        let is_due = moves_period || matches!(proration, Proration::Now | Proration::Declined);
        self.subscriptions[index] = new;
        if starts_afresh {
            return Some(self.draft_period(index, "subscription_update", at));
        }
        let due = if is_due { std::mem::take(&mut self.subscriptions[index].pending) } else { Vec::new() };
        (!due.is_empty()).then(|| self.draft(old.customer, Some(index), "subscription_update", due, at))
    }

    fn rest_of_period(&self, subscription: &Subscription, slot: usize) -> Option<Line> {
        let item = subscription.items.get(slot).filter(|item| !self.prices[&item.price].metered)?;
        let Period { start, end } = subscription.period;
        let amount = (self.cost(item) as f64 * (end - subscription.clock) as f64 / (end - start) as f64).round() as i64;
        let period = Period { start: subscription.clock, end };
        Some(Line { item: item.clone(), amount, period, proration: true, credited: None, slot: Some(slot) })
    }

    fn last_billed(&self, subscription: Index, slot: usize) -> Option<(Index, usize)> {
        let bills = |line: &Line| line.slot == Some(slot) && line.credited.is_none();
        let mut newest_first = self.all_listed(Kind::Invoice, Scope::Subscription(subscription)).rev();
        newest_first.find_map(|invoice| Some((invoice, self.invoices[invoice].lines.iter().rposition(bills)?)))
    }
}
