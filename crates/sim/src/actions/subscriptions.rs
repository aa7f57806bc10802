//! Subscriptions. Their periods move when they are renewed, not with the clock, so may lie in the future.

use super::{Change, Sale};
use crate::Sim;
use crate::records::*;
use crate::spec::{Checkout, Item, Metadata, Method};
use crate::world::{Scope, World};

const DAY: i64 = 24 * 60 * 60;
const PERIOD: i64 = 30 * DAY;
const TRIAL: i64 = 14 * DAY;

/// Stripe's `proration_behavior`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proration {
    /// `always_invoice`: billed and paid at once.
    Now,
    /// `create_prorations`: billed with the next invoice.
    NextInvoice,
    None,
}

impl Sim {
    /// Starts a subscription without Checkout. The spec's metadata becomes the subscription's.
    pub fn subscribe(&self, spec: Checkout) -> Sale {
        let change = self.act(|world, now| {
            world.stock(&spec.items, true);
            let customer = world.customer(self.tenant, spec.customer.as_deref(), spec.email.as_deref());
            let metadata = [spec.metadata.clone(), spec.subscription_metadata.clone()].concat();
            (Kind::Invoice, world.start_subscription(customer, &spec, metadata, spec.paid_at.unwrap_or(now)))
        });
        Sale::of(&self.shared.read(), change)
    }

    /// Starts the next period and pays for it. The change names the invoice.
    pub fn renew(&self, subscription: &str) -> Change {
        self.act(|world, now| {
            let index = world.expect(Kind::Subscription, subscription);
            let invoice = world.next_period(index, Method::Card, now);
            world.move_subscription(index, "active", now);
            (Kind::Invoice, invoice)
        })
    }

    /// Starts the next period, but the card is declined: `past_due`. The change names the open invoice.
    pub fn fail_renewal(&self, subscription: &str) -> Change {
        self.act(|world, now| {
            let index = world.expect(Kind::Subscription, subscription);
            let invoice = world.next_period(index, Method::Delayed, now);
            // Prorations can leave nothing to pay, and so nothing to decline.
            let Some(payment) = world.invoices[invoice].payment else {
                world.move_subscription(index, "active", now);
                return (Kind::Invoice, invoice);
            };
            world.payments[payment].state = PaymentState::Failed;
            world.emit("invoice.payment_failed", Kind::Invoice, invoice, now);
            world.move_subscription(index, "past_due", now);
            (Kind::Invoice, invoice)
        })
    }

    /// Changes the price or quantity of a subscription with one item. See [`Sim::change_items`].
    pub fn change_plan(&self, subscription: &str, price: &str, quantity: i64, proration: Proration) -> Change {
        self.change_items(subscription, &[Item::new(price, quantity)], proration)
    }

    /// Replaces the items, a third of the way through what is left of the period. The change names the invoice if
    /// one was made, and otherwise the subscription.
    pub fn change_items(&self, subscription: &str, items: &[Item], proration: Proration) -> Change {
        self.act(|world, now| {
            let index = world.expect(Kind::Subscription, subscription);
            world.stock(items, true);
            let mut changed = world.subscriptions[index].clone();
            changed.changed_at += (changed.period.end - changed.changed_at) / 3;
            if proration != Proration::None && changed.status != "trialing" {
                let lines = world.prorate(&changed, items);
                changed.pending.extend(lines);
            }
            changed.items = items.to_vec();
            let due = if proration == Proration::Now { std::mem::take(&mut changed.pending) } else { Vec::new() };
            let customer = changed.customer;
            world.subscriptions[index] = changed;
            world.emit("customer.subscription.updated", Kind::Subscription, index, now);
            if due.is_empty() {
                return (Kind::Subscription, index);
            }
            (Kind::Invoice, world.bill(customer, Some(index), "subscription_update", due, Method::Card, now))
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

    /// Moves to any status, such as `past_due`, `unpaid`, `active`, or one that Stripe has yet to invent.
    pub fn set_subscription_status(&self, subscription: &str, status: &str) -> Change {
        self.act_on(Kind::Subscription, subscription, |world, index, now| world.move_subscription(index, status, now))
    }

    pub fn pause(&self, subscription: &str) -> Change {
        self.set_subscription_status(subscription, "paused")
    }

    pub fn resume(&self, subscription: &str) -> Change {
        self.set_subscription_status(subscription, "active")
    }

    /// Ends it now. This is also what the period's end does after [`Sim::cancel_at_period_end`].
    pub fn cancel(&self, subscription: &str) -> Change {
        self.set_subscription_status(subscription, "canceled")
    }

    pub fn cancel_at_period_end(&self, subscription: &str) -> Change {
        self.act_on(Kind::Subscription, subscription, |world, index, now| {
            world.subscriptions[index].cancel_at_period_end = true;
            world.emit("customer.subscription.updated", Kind::Subscription, index, now);
        })
    }
}

impl World {
    /// Returns the first invoice.
    pub(super) fn start_subscription(
        &mut self,
        customer: Index,
        spec: &Checkout,
        metadata: Metadata,
        at: i64,
    ) -> Index {
        let head = Head { index: self.subscriptions.len(), tenant: self.customers[customer].head.tenant, created: at };
        let (items, extras): (Vec<_>, Vec<_>) =
            spec.items.iter().cloned().partition(|item| self.prices[&item.price].recurring);
        assert!(!items.is_empty(), "a subscription needs a recurring price");
        let period = Period { start: at, end: at + if spec.trial { TRIAL } else { PERIOD } };
        let status = match spec.method {
            _ if spec.trial => "trialing",
            Method::Card | Method::Free => "active",
            Method::Delayed | Method::ManualCapture => "incomplete",
        };
        self.subscriptions.push(Subscription {
            head,
            customer,
            status: status.into(),
            items,
            metadata,
            period,
            trial: spec.trial.then_some(period),
            cancel_at_period_end: false,
            ended_at: None,
            latest_invoice: None,
            pending: extras.iter().map(|item| self.one_time_line(item, at)).collect(),
            changed_at: at,
        });
        self.enlist(Kind::Subscription, head, [Some(Scope::Customer(customer))]);
        self.emit("customer.subscription.created", Kind::Subscription, head.index, at);
        self.bill_period(head.index, "subscription_create", spec.method, at)
    }

    fn next_period(&mut self, index: Index, method: Method, at: i64) -> Index {
        let subscription = &mut self.subscriptions[index];
        assert!(subscription.ended_at.is_none(), "an ended subscription does not renew");
        let start = subscription.period.end;
        (subscription.period, subscription.changed_at) = (Period { start, end: start + PERIOD }, start);
        self.bill_period(index, "subscription_cycle", method, at)
    }

    fn bill_period(&mut self, index: Index, reason: &'static str, method: Method, at: i64) -> Index {
        let mut lines = std::mem::take(&mut self.subscriptions[index].pending);
        let Subscription { customer, period, trial, ref items, .. } = self.subscriptions[index];
        let on_trial = trial.is_some_and(|trial| trial.end == period.end);
        lines.extend(items.iter().enumerate().map(|(slot, item)| {
            let amount = if on_trial { 0 } else { self.cost(item) };
            Line { item: item.clone(), amount, period, proration: false, slot: Some(slot) }
        }));
        self.bill(customer, Some(index), reason, lines, method, at)
    }

    /// A credit for the unused time of each item that changes, and a charge for the rest of its replacement's.
    fn prorate(&self, subscription: &Subscription, items: &[Item]) -> Vec<Line> {
        let period = Period { start: subscription.changed_at, end: subscription.period.end };
        let terms = |item: Option<&Item>| item.map(|item| (item.price.clone(), item.quantity));
        let line = |slot, item: &Item, sign: i64| {
            let amount = sign * (self.cost(item) * (period.end - period.start) / PERIOD).max(1);
            Line { item: item.clone(), amount, period, proration: true, slot: Some(slot) }
        };
        (0..items.len().max(subscription.items.len()))
            .map(|slot| (slot, subscription.items.get(slot), items.get(slot)))
            .filter(|(_, old, new)| terms(*old) != terms(*new))
            .flat_map(|(slot, old, new)| [old.map(|old| line(slot, old, -1)), new.map(|new| line(slot, new, 1))])
            .flatten()
            .collect()
    }

    pub(super) fn move_subscription(&mut self, index: Index, status: &str, at: i64) {
        let subscription = &mut self.subscriptions[index];
        let event = match (subscription.status.as_str(), status) {
            (_, "canceled") => "customer.subscription.deleted",
            (_, "paused") => "customer.subscription.paused",
            ("paused", _) => "customer.subscription.resumed",
            _ => "customer.subscription.updated",
        };
        subscription.status = status.into();
        subscription.ended_at = matches!(status, "canceled" | "incomplete_expired").then_some(at);
        self.emit(event, Kind::Subscription, index, at);
    }
}
