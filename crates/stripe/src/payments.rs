//! PaymentIntents and charges, what has reversed them, and the way from them back to an order.

use oncepaid_core::facts::{self, Buyer, Line, OrderFacts, Payment};
use oncepaid_core::statuses::IntentStatus;
use oncepaid_core::{ChargeId, IntentId, InvoiceId, Kind, Metadata, OrderId, Subject};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::customers::{self, Customer};
use crate::list::Listed;
use crate::reversals::{Dispute, Refund};
use crate::wire::{Expandable, Link, id_of};
use crate::{Client, Error, List, Result};

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct PaymentIntent {
    id: IntentId,
    status: Option<IntentStatus>,
    latest_charge: Option<Expandable<Charge>>,
}

/// A PaymentIntent, as much as it takes to be an order of its own.
#[derive(Deserialize)]
pub struct Sale {
    pub(crate) id: IntentId,
    pub status: Option<IntentStatus>,
    latest_charge: Option<Expandable<Charge>>,
    livemode: bool,
    pub created: i64,
    amount: i64,
    amount_received: Option<i64>,
    currency: Option<String>,
    description: Option<String>,
    receipt_email: Option<String>,
    customer: Option<Expandable<Customer>>,
    pub metadata: Option<Metadata>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Charge {
    id: ChargeId,
    created: i64,
    paid: bool,
    amount: i64,
    amount_captured: Option<i64>,
    amount_refunded: i64,
    refunded: bool,
    disputed: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct InvoicePayment {
    id: String,
    invoice: Link,
    status: Option<IntentStatus>,
    payment: InvoicePaymentSource,
}

#[derive(Clone, Debug, Deserialize)]
struct InvoicePaymentSource {
    payment_intent: Option<Expandable<PaymentIntent>>,
    charge: Option<Expandable<Charge>>,
}

impl From<Charge> for facts::Charge {
    fn from(Charge { id, created, paid, amount, amount_captured, amount_refunded, refunded, .. }: Charge) -> Self {
        let amount = amount_captured.filter(|captured| *captured > 0).unwrap_or(amount);
        Self { id, created, paid, amount, amount_refunded, refunded, ..Self::default() }
    }
}

impl InvoicePayment {
    /// For one that a list has named: its payment, if that is a PaymentIntent.
    pub(crate) fn named(self) -> Option<Payment> {
        self.payment.payment_intent.map(Into::into)
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.status == Some(IntentStatus::Canceled)
    }
}

impl Expandable<PaymentIntent> {
    /// Whether it is expanded down to a charge that has no refund or dispute to look up.
    pub(crate) fn is_whole(&self) -> bool {
        let Self::Object(intent) = self else { return false };
        match &intent.latest_charge {
            None => true,
            Some(Expandable::Id(_)) => false,
            Some(Expandable::Object(charge)) => charge.amount_refunded == 0 && !charge.disputed,
        }
    }
}

/// Only as much as was expanded; [`Client::payment`] reads the rest.
impl From<Expandable<PaymentIntent>> for Payment {
    fn from(intent: Expandable<PaymentIntent>) -> Self {
        match intent {
            Expandable::Id(id) => Self { intent_id: Some(id.into()), ..Self::default() },
            Expandable::Object(PaymentIntent { id, status, latest_charge }) => {
                let charge = latest_charge.and_then(Expandable::object).map(Into::into);
                Self { intent_id: Some(id), intent_status: status, charge }
            }
        }
    }
}

impl Client {
    /// A PaymentIntent as an order of one item.
    pub async fn intent(&self, id: &str) -> Result<OrderFacts> {
        let sale: Sale = self
            .get_with_customer(("v1/payment_intents/{id}", id, &[("expand[]", "latest_charge")]), "customer")
            .await?;
        let intent = PaymentIntent { id: sale.id.clone(), status: sale.status, latest_charge: sale.latest_charge };
        let (buyer, amount) =
            (customers::buyer(sale.customer), sale.amount_received.filter(|it| *it > 0).unwrap_or(sale.amount));
        Ok(OrderFacts {
            id: (*sale.id).into(),
            livemode: sale.livemode,
            created: sale.created,
            buyer: Buyer {
                metadata: sale.metadata.unwrap_or_default(),
                email: sale.receipt_email.or(buyer.email),
                ..buyer
            },
            currency: sale.currency,
            amount_total: Some(amount),
            items: vec![Line {
                id: sale.id.into(),
                description: sale.description,
                quantity: 1,
                amount,
                ..Line::default()
            }],
            payments: vec![self.payment(Expandable::Object(intent)).await?],
            ..OrderFacts::default()
        })
    }

    pub(crate) async fn payment(&self, intent: Expandable<PaymentIntent>) -> Result<Payment> {
        let intent = match intent {
            Expandable::Object(intent) => intent,
            Expandable::Id(id) => self.get("v1/payment_intents/{id}", &id, &[("expand[]", "latest_charge")]).await?,
        };
        let charge = match intent.latest_charge {
            Some(charge) => Some(self.charge(charge).await?),
            None => None,
        };
        Ok(Payment { intent_id: Some(intent.id), intent_status: intent.status, charge })
    }

    async fn charge(&self, charge: Expandable<Charge>) -> Result<facts::Charge> {
        let charge = match charge {
            Expandable::Object(charge) => charge,
            Expandable::Id(id) => self.get("v1/charges/{id}", &id, &[]).await?,
        };
        let refunds: Vec<Refund> = self.reversals(&charge.id, charge.amount_refunded > 0).await?;
        let disputes: Vec<Dispute> = self.reversals(&charge.id, charge.disputed).await?;
        let (refunds, disputes) = (refunds.iter().map(Into::into).collect(), disputes.iter().map(Into::into).collect());
        Ok(facts::Charge { refunds, disputes, ..charge.into() })
    }

    async fn reversals<Row: Listed>(&self, charge_id: &str, has_any: bool) -> Result<Vec<Row>> {
        self.all((Row::ENDPOINT, "", &[("charge", charge_id)]), (!has_any).then(List::default), Row::id).await
    }

    pub(crate) async fn invoice_payments(&self, invoice_id: &str) -> Result<Vec<Payment>> {
        let query = [("invoice", invoice_id), ("expand[]", "data.payment.payment_intent.latest_charge")];
        let rows = match self.all(("v1/invoice_payments", "", &query), None, |row: &InvoicePayment| &row.id).await {
            Err(Error::Throttled) => self.embedded_payments(invoice_id).await?,
            listed => listed?,
        };
        let mut payments = Vec::new();
        for row in rows {
            match row.payment {
                _ if row.is_cancelled() => {}
                InvoicePaymentSource { payment_intent: Some(intent), .. } => payments.push(self.payment(intent).await?),
                InvoicePaymentSource { charge: Some(charge), .. } => {
                    payments.push(Payment { charge: Some(self.charge(charge).await?), ..Payment::default() });
                }
                _ => {}
            }
        }
        Ok(payments)
    }

    /// Stripe serves only a few lists at once, and a backlog's pages may have them all. This way takes one call more.
    async fn embedded_payments(&self, invoice_id: &str) -> Result<Vec<InvoicePayment>> {
        #[derive(Deserialize)]
        struct Invoice {
            payments: Option<List<InvoicePayment>>,
        }
        let invoice: Invoice = self.get("v1/invoices/{id}", invoice_id, &[("expand[]", "payments")]).await?;
        invoice.payments.filter(|rows| !rows.has_more).map(|rows| rows.data).ok_or(Error::Throttled)
    }

    /// The PaymentIntent behind a charge, refund or dispute.
    async fn payment_intent_of(&self, subject: &Subject) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Pointer {
            payment_intent: Link,
            charge: Link,
        }
        let endpoint = match subject.kind {
            Kind::Charge => "v1/charges/{id}",
            Kind::Refund => "v1/refunds/{id}",
            Kind::Dispute => "v1/disputes/{id}",
            _ => return Ok(Some(subject.id.clone())),
        };
        let pointer: Pointer = self.get(endpoint, &subject.id, &[]).await?;
        match (id_of(pointer.payment_intent), id_of::<ChargeId>(pointer.charge)) {
            (None, Some(charge)) => {
                Ok(id_of(self.get::<Pointer>("v1/charges/{id}", &charge, &[]).await?.payment_intent))
            }
            (intent, _) => Ok(intent),
        }
    }

    /// The session or invoice behind a payment, a refund, a dispute or a credit note; else its PaymentIntent, if any.
    pub async fn trace(&self, subject: &Subject) -> Result<Option<Subject>> {
        if subject.kind == Kind::CreditNote {
            return Ok(self.credit_note(&subject.id).await?.invoice_id().map(|id| Subject::new(Kind::Invoice, &id)));
        }
        let Some(intent_id) = self.payment_intent_of(subject).await? else { return Ok(None) };
        if let Some(order) = self.paid_by(&intent_id).await? {
            return Ok(Some(order));
        }
        // The lists are empty for another account's payment too, which must not pass for one that was never ours.
        if subject.kind == Kind::PaymentIntent {
            self.get::<IgnoredAny>("v1/payment_intents/{id}", &intent_id, &[]).await?;
        }
        Ok(Some(Subject::new(Kind::PaymentIntent, &intent_id)))
    }

    /// The Checkout Session, if any, that made an invoice outside a subscription.
    pub async fn session_invoicing(&self, invoice: &OrderFacts) -> Result<Option<OrderId>> {
        match (invoice.payment().and_then(|payment| payment.intent_id.as_ref()), &invoice.buyer.customer_id) {
            (Some(intent_id), _) => {
                Ok(self.sessions_where(&[("payment_intent", intent_id)]).await?.pop().map(|it| it.id))
            }
            // A free session has no payment to be found by.
            (None, Some(customer_id)) => self.session_of_invoice(customer_id, &invoice.id).await,
            (None, None) => Ok(None),
        }
    }

    /// The session or invoice that a PaymentIntent paid for.
    pub async fn paid_by(&self, intent_id: &str) -> Result<Option<Subject>> {
        if let Some(session) = self.sessions_where(&[("payment_intent", intent_id)]).await?.pop() {
            return Ok(Some(Subject::new(Kind::Session, &session.id)));
        }
        let query = [("payment[type]", "payment_intent"), ("payment[payment_intent]", intent_id)];
        let mut payments: List<InvoicePayment> = self.page("v1/invoice_payments", "", &query, None).await?;
        Ok(payments
            .data
            .pop()
            .and_then(|payment| id_of(payment.invoice))
            .map(|id: InvoiceId| Subject::new(Kind::Invoice, &id)))
    }
}
