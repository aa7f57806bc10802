//! Invoices: making, paying and voiding them.

use super::{Change, DAY};
use crate::Sim;
use crate::records::*;
use crate::spec::{Checkout, Item, Metadata, Method};
use crate::world::{Scope, World};

const DAYS_TO_PAY: i64 = 30;

impl Sim {
    /// An invoice that belongs to no session and no subscription, with the spec's items, customer and metadata.
    pub fn manual_invoice(&self, spec: Checkout) -> Change {
        self.act(|world, now| {
            world.stock(&spec.items, false);
            let customer = world.customer(self.tenant, spec.customer.as_deref(), spec.email.as_deref());
            (Kind::Invoice, world.bill_once(customer, &spec, spec.metadata.clone(), spec.paid_at.unwrap_or(now)))
        })
    }

    /// A payment made with neither Checkout nor an invoice, for what the spec's items cost. The change names its
    /// PaymentIntent.
    pub fn direct_payment(&self, spec: Checkout) -> Change {
        self.act(|world, now| {
            world.stock(&spec.items, false);
            let (amount, at) = (spec.items.iter().map(|item| world.cost(item)).sum(), spec.paid_at.unwrap_or(now));
            let customer =
                spec.customer.as_deref().map(|id| world.customer(self.tenant, Some(id), spec.email.as_deref()));
            let payment = world.charge(self.tenant, customer, amount, "usd".into(), Method::Card, at);
            world.payments[payment].metadata = spec.metadata;
            world.emit("payment_intent.succeeded", Kind::PaymentIntent, payment, at);
            (Kind::PaymentIntent, payment)
        })
    }

    /// Sets a key of a customer's metadata, and makes the customer if it is new.
    pub fn tag_customer(&self, customer: &str, key: &str, value: &str) {
        let mut world = self.shared.write();
        let index = world.customer(self.tenant, Some(customer), None);
        world.customers[index].metadata.push((key.into(), value.into()));
    }

    /// A draft's hour is over, and it is collected.
    pub fn finalize_invoice(&self, invoice: &str) -> Change {
        self.act_on(Kind::Invoice, invoice, |world, index, now| world.collect(index, Method::Card, now))
    }

    /// An open invoice is paid. If it is the latest, a subscription that was waiting for it becomes active.
    pub fn pay_invoice(&self, invoice: &str) -> Change {
        self.act_on(Kind::Invoice, invoice, |world, index, now| {
            let payment = world.invoices[index].payment.unwrap_or_else(|| world.charge_for(index, Method::Card, now));
            world.payments[payment].state = PaymentState::Succeeded;
            world.payments[payment].charged_at = now;
            world.mark_invoice_paid(index, now);
        })
    }

    /// The seller marks an open invoice as paid, with no money through Stripe.
    pub fn pay_invoice_out_of_band(&self, invoice: &str) -> Change {
        self.act_on(Kind::Invoice, invoice, World::mark_invoice_paid)
    }

    pub fn void_invoice(&self, invoice: &str) -> Change {
        self.act_on(Kind::Invoice, invoice, World::void_invoice)
    }
}

impl World {
    pub(super) fn one_time_line(&self, item: &Item, at: i64) -> Line {
        let period = Period { start: at, end: at };
        Line { item: item.clone(), amount: self.cost(item), period, proration: false, credited: None, slot: None }
    }

    pub(super) fn bill_once(&mut self, customer: Index, spec: &Checkout, metadata: Metadata, at: i64) -> Index {
        let lines = spec.items.iter().map(|item| self.one_time_line(item, at)).collect();
        let invoice = self.draft(customer, None, "manual", lines, at);
        self.invoices[invoice].metadata = metadata;
        self.collect(invoice, spec.method, at);
        invoice
    }

    pub(super) fn draft(
        &mut self,
        customer: Index,
        subscription: Option<Index>,
        billing_reason: &'static str,
        lines: Vec<Line>,
        at: i64,
    ) -> Index {
        let head = Head { index: self.invoices.len(), tenant: self.customers[customer].head.tenant, created: at };
        self.invoices.push(Invoice {
            head,
            customer,
            subscription,
            session: None,
            billing_reason,
            status: "draft",
            total: lines.iter().map(|line| line.amount).sum(),
            lines: lines.into(),
            starting_balance: 0,
            due_date: None,
            paid_at: None,
            payment: None,
            noted: 0,
            metadata: Vec::new(),
        });
        self.enlist(Kind::Invoice, head, [Some(Scope::Customer(customer)), subscription.map(Scope::Subscription)]);
        if let Some(subscription) = subscription {
            self.subscriptions[subscription].latest_invoice = Some(head.index);
        }
        head.index
    }

    /// Finalises a draft, and tries to collect what the customer's balance leaves of it.
    pub(super) fn collect(&mut self, index: Index, method: Method, at: i64) {
        let invoice = &mut self.invoices[index];
        assert_eq!(invoice.status, "draft", "only a draft is finalised");
        invoice.status = "open";
        if method == Method::Free {
            invoice.total = 0;
        }
        if let Some(subscription) = invoice.subscription.map(|index| &self.subscriptions[index]) {
            if subscription.collection_paused {
                return self.void_invoice(index, at);
            }
            let balance = &mut self.customers[invoice.customer].balance;
            invoice.starting_balance = *balance;
            *balance = invoice.ending_balance();
            invoice.due_date = subscription.sends_invoices.then_some(subscription.clock + DAYS_TO_PAY * DAY);
        }
        if invoice.amount_due() == 0 {
            return self.mark_invoice_paid(index, at);
        }
        if invoice.due_date.is_some() {
            return self.emit("invoice.sent", Kind::Invoice, index, at);
        }
        let payment = self.charge_for(index, method, at);
        match self.payments[payment].state {
            PaymentState::Succeeded => self.mark_invoice_paid(index, at),
            PaymentState::Failed => self.emit("invoice.payment_failed", Kind::Invoice, index, at),
            PaymentState::Processing | PaymentState::Authorised => {}
        }
    }

    fn charge_for(&mut self, index: Index, method: Method, at: i64) -> Index {
        let invoice = &self.invoices[index];
        let currency = self.currency(invoice.lines.first().map(|line| &line.item)).to_owned();
        let payment =
            self.charge(invoice.head.tenant, Some(invoice.customer), invoice.amount_due(), currency, method, at);
        (self.invoices[index].payment, self.payments[payment].invoice) = (Some(payment), Some(index));
        let scopes = [Some(Scope::Invoice(index)), Some(Scope::Payment(payment))];
        self.enlist(Kind::InvoicePayment, self.payments[payment].head, scopes);
        payment
    }

    pub(super) fn mark_invoice_paid(&mut self, index: Index, at: i64) {
        let invoice = &mut self.invoices[index];
        assert_eq!(invoice.status, "open", "only an open invoice is paid");
        (invoice.status, invoice.paid_at) = ("paid", Some(at));
        if let Some(subscription) = invoice.subscription {
            let Subscription { status, latest_invoice, .. } = &self.subscriptions[subscription];
            if *latest_invoice == Some(index) && matches!(status.as_str(), "incomplete" | "past_due" | "unpaid") {
                self.move_subscription(subscription, "active", at);
            }
        }
        self.emit("invoice.paid", Kind::Invoice, index, at);
    }

    /// What it took of the customer's balance goes back there.
    pub(super) fn void_invoice(&mut self, index: Index, at: i64) {
        let invoice = &mut self.invoices[index];
        assert_eq!(invoice.status, "open", "only an open invoice is voided");
        invoice.status = "void";
        self.customers[invoice.customer].balance += invoice.starting_balance;
        self.emit("invoice.voided", Kind::Invoice, index, at);
    }
}
