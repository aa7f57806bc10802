//! Subscriptions: their start and their status.

use super::renewals::period_end;
use super::{Change, DAY, Sale};
use crate::Sim;
use crate::records::*;
use crate::spec::{Checkout, Metadata, Method};
use crate::world::{Scope, World};

const TRIAL: i64 = 14 * DAY;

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
        self.update(subscription, |subscription| subscription.cancel_at_period_end = true)
    }

    /// While it is paused, the status stays `active` and each new invoice is voided.
    pub fn pause_collection(&self, subscription: &str, paused: bool) -> Change {
        self.update(subscription, |subscription| subscription.collection_paused = paused)
    }

    fn update(&self, subscription: &str, change: impl FnOnce(&mut Subscription)) -> Change {
        self.act_on(Kind::Subscription, subscription, |world, index, now| {
            change(&mut world.subscriptions[index]);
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
            spec.items.iter().cloned().partition(|item| self.prices[&item.price].months.is_some());
        let end = if spec.trial { at + TRIAL } else { period_end(at, at, self.months_of(&items)) };
        let period = Period { start: at, end };
        let status = match spec.method {
            _ if spec.trial => "trialing",
            Method::Declined => "incomplete",
            _ => "active",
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
            clock: at,
            anchor: if spec.trial { end } else { at },
            usage: 0,
            classic: spec.classic,
            sends_invoices: spec.method == Method::Sent,
            collection_paused: false,
        });
        self.enlist(Kind::Subscription, head, [Some(Scope::Customer(customer))]);
        self.emit("customer.subscription.created", Kind::Subscription, head.index, at);
        let invoice = self.draft_period(head.index, "subscription_create", at);
        self.collect(invoice, spec.method, at);
        invoice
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
