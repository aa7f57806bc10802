//! Checkout Sessions and their payments.

use std::sync::Arc;

use super::Change;
use crate::Sim;
use crate::events::Event;
use crate::records::*;
use crate::spec::{Checkout, Method, Mode};
use crate::world::{Scope, Tenant, World};

/// A Checkout Session, or a subscription made without one, and the objects that came with it.
#[derive(Clone, Debug)]
pub struct Sale {
    /// The session; from [`Sim::subscribe`], the first invoice.
    pub id: String,
    pub payment_intent: Option<String>,
    pub charge: Option<String>,
    pub customer: Option<String>,
    pub subscription: Option<String>,
    pub invoice: Option<String>,
    /// Oldest first. A one-time payment has only `checkout.session.completed`.
    pub events: Vec<Event>,
}

impl Sale {
    /// The event that announces it: `checkout.session.completed`, or `invoice.paid` without Checkout.
    pub fn event(&self) -> &Event {
        self.events.last().expect("an open session has no event")
    }

    pub fn subscription_id(&self) -> &str {
        self.subscription.as_deref().expect("this sale started no subscription")
    }

    pub(super) fn of(world: &World, change: Change) -> Self {
        let (payment, customer, subscription, invoice) = match world.find(Kind::Session, &change.id) {
            Some(head) => {
                let session = &world.sessions[head.index];
                (session.payment, session.customer, session.subscription, session.invoice)
            }
            None => {
                let invoice = &world.invoices[world.expect(Kind::Invoice, &change.id)];
                (invoice.payment, Some(invoice.customer), invoice.subscription, Some(invoice.head.index))
            }
        };
        Self {
            id: change.id,
            payment_intent: payment.map(|index| world.id(Kind::PaymentIntent, index)),
            charge: payment.map(|index| world.id(Kind::Charge, index)),
            customer: customer.map(|index| world.customers[index].id.clone()),
            subscription: subscription.map(|index| world.id(Kind::Subscription, index)),
            invoice: invoice.map(|index| world.id(Kind::Invoice, index)),
            events: change.events,
        }
    }
}

impl Sim {
    pub fn checkout(&self, spec: Checkout) -> Sale {
        let change = self.act(|world, now| {
            let (at, open) = (spec.paid_at.unwrap_or(now), spec.open);
            let session = world.open_session(self.tenant, spec, at);
            if !open {
                world.complete_session(session, at);
            }
            (Kind::Session, session)
        });
        Sale::of(&self.shared.read(), change)
    }

    /// The buyer finishes an open session.
    pub fn complete(&self, session: &str) -> Sale {
        let change = self.act_on(Kind::Session, session, World::complete_session);
        Sale::of(&self.shared.read(), change)
    }

    /// An unpaid session's money arrives.
    pub fn clear_debit(&self, session: &str) -> Change {
        self.act_on(Kind::Session, session, |world, index, now| {
            let Session { payment, invoice, ref spec, .. } = world.sessions[index];
            let (payment, method) = (payment.expect("only a session with a payment settles"), spec.method);
            world.payments[payment].state = PaymentState::Succeeded;
            if let Some(invoice) = invoice {
                world.mark_invoice_paid(invoice, now);
            }
            // Stripe does not promise that a capture reaches the session.
            if method == Method::ManualCapture {
                return world.emit("payment_intent.succeeded", Kind::PaymentIntent, payment, now);
            }
            world.sessions[index].payment_status = "paid";
            world.emit("checkout.session.async_payment_succeeded", Kind::Session, index, now);
        })
    }

    /// Captures part of an authorised payment, and releases the rest.
    pub fn capture(&self, session: &str, amount: i64) -> Change {
        self.act_on(Kind::Session, session, |world, index, _| {
            let payment = world.sessions[index].payment.expect("only a session with a payment is captured");
            world.payments[payment].released = world.payments[payment].amount - amount;
        });
        self.clear_debit(session)
    }

    /// An unpaid session's payment fails. The session stays complete and unpaid, and a subscription `active`.
    pub fn fail(&self, session: &str) -> Change {
        self.act_on(Kind::Session, session, |world, index, now| {
            let Session { payment, invoice, .. } = world.sessions[index];
            world.payments[payment.expect("only a session with a payment fails")].state = PaymentState::Failed;
            if let Some(invoice) = invoice {
                world.emit("invoice.payment_failed", Kind::Invoice, invoice, now);
                world.void_invoice(invoice, now);
            }
            world.emit("checkout.session.async_payment_failed", Kind::Session, index, now);
        })
    }

    /// An open session runs out.
    pub fn expire(&self, session: &str) -> Change {
        self.act_on(Kind::Session, session, |world, index, now| {
            assert_eq!(world.sessions[index].status, "open", "only an open session expires");
            world.sessions[index].status = "expired";
            world.emit("checkout.session.expired", Kind::Session, index, now);
        })
    }
}

impl World {
    pub(crate) fn open_session(&mut self, tenant: Tenant, spec: Checkout, at: i64) -> Index {
        self.stock(&spec.items, spec.mode == Mode::Subscription);
        let head = Head { index: self.sessions.len(), tenant, created: spec.created.unwrap_or(at) };
        let customer = spec.customer.as_deref().map(|id| self.customer(tenant, Some(id), spec.email.as_deref()));
        self.sessions.push(Session {
            head,
            status: "open",
            payment_status: if spec.mode == Mode::Setup { "no_payment_required" } else { "unpaid" },
            spec: Arc::new(spec),
            customer,
            payment: None,
            subscription: None,
            invoice: None,
        });
        self.enlist(Kind::Session, head, [customer.map(Scope::Customer)]);
        head.index
    }

    fn complete_session(&mut self, index: Index, at: i64) {
        let mut session = self.sessions[index].clone();
        assert_eq!(session.status, "open", "only an open session completes");
        let (spec, tenant) = (session.spec.clone(), session.head.tenant);
        if spec.mode == Mode::Subscription || spec.invoiced {
            let customer = session.customer.unwrap_or_else(|| self.customer(tenant, None, spec.email.as_deref()));
            let invoice = match spec.mode {
                Mode::Subscription => self.start_subscription(customer, &spec, spec.subscription_metadata.clone(), at),
                _ => self.bill_once(customer, &spec, Vec::new(), at),
            };
            self.invoices[invoice].session = Some(index);
            let Invoice { payment, subscription, .. } = self.invoices[invoice];
            session = Session { customer: Some(customer), invoice: Some(invoice), payment, subscription, ..session };
        } else if spec.method != Method::Free {
            let amount = spec.items.iter().map(|item| self.cost(item)).fold(0, i64::saturating_add);
            let currency = self.currency(spec.items.first()).to_owned();
            session.payment =
                (amount > 0).then(|| self.charge(tenant, session.customer, amount, currency, spec.method, at));
        }
        session.payment.iter().for_each(|&payment| self.payments[payment].metadata = spec.payment_metadata.clone());
        session.status = "complete";
        session.payment_status = match session.payment {
            Some(payment) if self.payments[payment].state != PaymentState::Succeeded => "unpaid",
            None if !spec.trial => "no_payment_required",
            _ => "paid",
        };
        // A subscription's session does not know its PaymentIntent; only its invoice does.
        let own_payment = session.payment.filter(|_| spec.mode == Mode::Payment);
        let scopes = [
            session.customer.map(Scope::Customer),
            session.subscription.map(Scope::Subscription),
            own_payment.map(Scope::Payment),
        ];
        self.enlist(Kind::Session, session.head, scopes);
        if let Some(payment) =
            session.payment.filter(|_| session.payment_status == "paid" && !spec.payment_metadata.is_empty())
        {
            self.emit("payment_intent.succeeded", Kind::PaymentIntent, payment, at);
        }
        self.sessions[index] = session;
        self.emit("checkout.session.completed", Kind::Session, index, at);
    }

    pub(super) fn charge(
        &mut self,
        tenant: Tenant,
        customer: Option<Index>,
        amount: i64,
        currency: String,
        method: Method,
        at: i64,
    ) -> Index {
        let head = Head { index: self.payments.len(), tenant, created: at };
        let state = match method {
            Method::Delayed => PaymentState::Processing,
            Method::ManualCapture => PaymentState::Authorised,
            Method::Declined => PaymentState::Failed,
            Method::Card | Method::Free | Method::Sent => PaymentState::Succeeded,
        };
        self.payments.push(Payment {
            head,
            state,
            charged_at: at,
            amount,
            released: 0,
            refunded: 0,
            disputed: false,
            currency,
            customer,
            invoice: None,
            metadata: Vec::new(),
        });
        self.enlist(Kind::PaymentIntent, head, [customer.map(Scope::Customer)]);
        self.enlist(Kind::Charge, head, [customer.map(Scope::Customer), Some(Scope::Payment(head.index))]);
        head.index
    }
}
