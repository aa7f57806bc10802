//! Invoices: making, paying and voiding them.

use super::Change;
use crate::Sim;
use crate::records::*;
use crate::spec::{Item, Method};
use crate::world::{Scope, World};

impl Sim {
    /// A paid invoice that belongs to no session and no subscription.
    pub fn manual_invoice(&self, customer: &str, items: &[Item]) -> Change {
        self.act(|world, now| {
            world.stock(items, false);
            let customer = world.customer(self.tenant, Some(customer), None);
            (Kind::Invoice, world.bill_once(customer, items, Method::Card, now))
        })
    }

    /// A payment made with neither Checkout nor an invoice. The change names its PaymentIntent.
    pub fn direct_payment(&self, amount: i64) -> Change {
        self.act(|world, now| {
            let payment = world.charge(self.tenant, None, amount, "usd".into(), Method::Card, now);
            world.emit("payment_intent.succeeded", Kind::PaymentIntent, payment, now);
            (Kind::PaymentIntent, payment)
        })
    }

    /// An open invoice is paid. If it is the latest, a subscription that was waiting for it becomes active.
    pub fn pay_invoice(&self, invoice: &str) -> Change {
        self.act_on(Kind::Invoice, invoice, |world, index, now| {
            if let Some(payment) = world.invoices[index].payment {
                world.payments[payment].state = PaymentState::Succeeded;
                world.payments[payment].charged_at = now;
            }
            world.mark_invoice_paid(index, now);
        })
    }

    /// The seller marks an open invoice as paid, with no money through Stripe.
    pub fn pay_invoice_out_of_band(&self, invoice: &str) -> Change {
        self.act_on(Kind::Invoice, invoice, World::mark_invoice_paid)
    }

    pub fn void_invoice(&self, invoice: &str) -> Change {
        self.act_on(Kind::Invoice, invoice, |world, index, now| {
            world.invoices[index].status = "void";
            world.emit("invoice.voided", Kind::Invoice, index, now);
        })
    }
}

impl World {
    pub(super) fn one_time_line(&self, item: &Item, at: i64) -> Line {
        let period = Period { start: at, end: at };
        Line { item: item.clone(), amount: self.cost(item), period, proration: false, slot: None }
    }

    pub(super) fn bill_once(&mut self, customer: Index, items: &[Item], method: Method, at: i64) -> Index {
        let lines = items.iter().map(|item| self.one_time_line(item, at)).collect();
        self.bill(customer, None, "manual", lines, method, at)
    }

    /// Makes an invoice and tries to collect it.
    pub(super) fn bill(
        &mut self,
        customer: Index,
        subscription: Option<Index>,
        billing_reason: &'static str,
        lines: Vec<Line>,
        method: Method,
        at: i64,
    ) -> Index {
        let head = Head { index: self.invoices.len(), tenant: self.customers[customer].head.tenant, created: at };
        let total = if method == Method::Free { 0 } else { lines.iter().map(|line| line.amount).sum() };
        let currency = self.currency(lines.first().map(|line| &line.item)).to_owned();
        let payment = (total > 0).then(|| self.charge(head.tenant, Some(customer), total, currency, method, at));
        self.invoices.push(Invoice {
            head,
            customer,
            subscription,
            session: None,
            billing_reason,
            status: "open",
            lines: lines.into(),
            total,
            paid_at: None,
            payment,
        });
        self.enlist(Kind::Invoice, head, [Some(Scope::Customer(customer)), subscription.map(Scope::Subscription)]);
        if let Some(subscription) = subscription {
            self.subscriptions[subscription].latest_invoice = Some(head.index);
        }
        if let Some(payment) = payment {
            self.payments[payment].invoice = Some(head.index);
            let scopes = [Some(Scope::Invoice(head.index)), Some(Scope::Payment(payment))];
            self.enlist(Kind::InvoicePayment, self.payments[payment].head, scopes);
        }
        if payment.is_none_or(|payment| self.payments[payment].state == PaymentState::Succeeded) {
            self.mark_invoice_paid(head.index, at);
        }
        head.index
    }

    pub(super) fn mark_invoice_paid(&mut self, index: Index, at: i64) {
        let invoice = &mut self.invoices[index];
        assert_eq!(invoice.status, "open", "only an open invoice is paid");
        (invoice.status, invoice.paid_at) = ("paid", Some(at));
        let (subscription, session) = (invoice.subscription, invoice.session);
        if let Some(session) = session {
            self.sessions[session].payment_status = "paid";
        }
        if let Some(subscription) = subscription {
            let Subscription { status, latest_invoice, .. } = &self.subscriptions[subscription];
            if *latest_invoice == Some(index) && matches!(status.as_str(), "incomplete" | "past_due" | "unpaid") {
                self.move_subscription(subscription, "active", at);
            }
        }
        self.emit("invoice.paid", Kind::Invoice, index, at);
    }
}
