//! Subscriptions' invoices.

use std::collections::HashMap;

use oncepaid_core::facts::{Buyer, Cause, InvoiceFacts, Line, OrderFacts, Period, Price, SubscriptionFacts};
use oncepaid_core::statuses::InvoiceStatus;
use oncepaid_core::{InvoiceId, Metadata, SubscriptionId};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::wire::{self, Link, id_of};
use crate::{Client, Error, List, Result};

/// A sent invoice has no due date while it is a draft, which is for an hour.
const DRAFT_DUE_SECS: i64 = 86_400;

/// An invoice as first read. [`Client::invoice_facts`] reads the rest of what it takes to know it.
#[derive(Debug, Deserialize)]
pub struct Invoice {
    pub(crate) id: InvoiceId,
    status: Option<InvoiceStatus>,
    billing_reason: Option<String>,
    livemode: bool,
    created: i64,
    customer: Link,
    customer_email: Option<String>,
    currency: Option<String>,
    total: Option<i64>,
    amount_due: Option<i64>,
    collection_method: Option<String>,
    due_date: Option<i64>,
    pre_payment_credit_notes_amount: Option<i64>,
    pub(crate) post_payment_credit_notes_amount: Option<i64>,
    metadata: Option<Metadata>,
    parent: Option<InvoiceParent>,
    status_transitions: Option<Transitions>,
    lines: Option<List<InvoiceLine>>,
}

#[derive(Debug, Deserialize)]
struct InvoiceParent {
    subscription_details: Option<SubscriptionDetails>,
}

#[derive(Debug, Deserialize)]
struct SubscriptionDetails {
    subscription: Link,
}

#[derive(Debug, Deserialize)]
struct Transitions {
    paid_at: Option<i64>,
}

#[derive(Debug, Deserialize)]
struct InvoiceLine {
    id: String,
    amount: i64,
    description: Option<String>,
    quantity: Option<i64>,
    metadata: Option<Metadata>,
    period: LinePeriod,
    parent: Option<LineParent>,
    pricing: Option<Pricing>,
}

#[derive(Debug, Deserialize)]
struct LinePeriod {
    start: i64,
    end: i64,
}

#[derive(Debug, Deserialize)]
struct LineParent {
    subscription_item_details: Option<LineDetails>,
    invoice_item_details: Option<LineDetails>,
}

#[derive(Debug, Deserialize)]
struct LineDetails {
    subscription_item: Option<String>,
    proration: Option<bool>,
    proration_details: Option<ProrationDetails>,
}

#[derive(Debug, Deserialize)]
struct ProrationDetails {
    credited_items: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
struct Pricing {
    price_details: Option<PriceDetails>,
}

#[derive(Debug, Deserialize)]
struct PriceDetails {
    price: Link,
    product: Link,
}

impl From<InvoiceLine> for Line {
    fn from(line: InvoiceLine) -> Self {
        let billing = line.parent.and_then(|parent| {
            parent.subscription_item_details.or(parent.invoice_item_details.filter(|it| it.proration == Some(true)))
        });
        let period = billing.map(|details| Period {
            credited: line.amount == 0 && details.proration_details.is_some_and(|it| it.credited_items.is_some()),
            prorated: details.proration == Some(true),
            item_id: details.subscription_item,
            start: line.period.start,
            end: line.period.end,
        });
        let price = line.pricing.and_then(|pricing| pricing.price_details).and_then(|details| {
            Some(Price { id: id_of(details.price)?, product_id: id_of(details.product), ..Price::default() })
        });
        Self {
            id: line.id,
            price,
            description: line.description,
            quantity: line.quantity.unwrap_or(1),
            amount: line.amount,
            metadata: line.metadata.unwrap_or_default(),
            recurring: period.is_some(),
            period,
        }
    }
}

impl Invoice {
    pub fn subscription_id(&self) -> Option<SubscriptionId> {
        id_of(self.parent.as_ref()?.subscription_details.as_ref()?.subscription.clone())
    }

    pub fn cause(&self) -> Cause {
        match self.billing_reason.as_deref() {
            Some("subscription_create") => Cause::Start,
            Some("subscription_cycle") => Cause::Renewal,
            Some("subscription_update") => Cause::Change,
            _ => Cause::Other,
        }
    }

    pub fn paid_at(&self) -> Option<i64> {
        self.status_transitions.as_ref()?.paid_at
    }
}

/// An invoice's lines name their prices; lookup keys and metadata are on the prices themselves.
pub(crate) struct Prices(HashMap<String, Price>);

impl Prices {
    pub fn known_to(subscription: &SubscriptionFacts) -> Self {
        Self(subscription.prices().map(|price| (price.id.clone(), price.clone())).collect())
    }

    async fn fill(&mut self, stripe: &Client, lines: &mut [Line]) -> Result<()> {
        for price in lines.iter_mut().filter_map(|line| line.price.as_mut()) {
            if !self.0.contains_key(&price.id) {
                let whole = match stripe.get::<wire::Price>("v1/prices/{id}", &price.id, &[]).await {
                    Err(Error::NotFound) => price.clone(),
                    found => found?.into(),
                };
                self.0.insert(price.id.clone(), whole);
            }
            *price = self.0[&price.id].clone();
        }
        Ok(())
    }
}

impl Client {
    pub async fn invoice(&self, id: &str) -> Result<Invoice> {
        self.get("v1/invoices/{id}", id, &[]).await
    }

    /// An invoice with all of its lines, and their prices.
    pub(crate) async fn billed(&self, mut invoice: Invoice, prices: &mut Prices) -> Result<InvoiceFacts> {
        let more = ("v1/invoices/{id}/lines", &*invoice.id, &[][..]);
        let lines = self.all(more, invoice.lines.take(), |line| &line.id).await?;
        let mut lines: Vec<Line> = lines.into_iter().map(Line::from).collect();
        prices.fill(self, &mut lines).await?;
        let is_sent = invoice.collection_method.as_deref() == Some("send_invoice");
        Ok(InvoiceFacts {
            cause: invoice.cause(),
            paid_at: invoice.paid_at(),
            id: invoice.id,
            status: invoice.status.unwrap_or_default(),
            created: invoice.created,
            due_at: is_sent.then(|| invoice.due_date.unwrap_or(invoice.created + DRAFT_DUE_SECS)),
            total: invoice.total.unwrap_or(0) - invoice.pre_payment_credit_notes_amount.unwrap_or(0),
            lines,
        })
    }

    /// An invoice as an order, with its payments and what has reversed them.
    pub async fn invoice_facts(&self, mut invoice: Invoice, subscription: &SubscriptionFacts) -> Result<OrderFacts> {
        let payments =
            if invoice.amount_due == Some(0) { Vec::new() } else { self.invoice_payments(&invoice.id).await? };
        let mut order = OrderFacts {
            id: (*invoice.id).into(),
            invoice_id: Some(invoice.id.clone()),
            subscription_id: Some(subscription.id.clone()),
            livemode: invoice.livemode,
            created: invoice.created,
            buyer: Buyer {
                metadata: invoice.metadata.take().unwrap_or_default(),
                client_reference_id: None,
                customer_id: id_of(invoice.customer.take()),
                email: invoice.customer_email.take(),
            },
            currency: invoice.currency.take(),
            amount_total: invoice.total,
            payments,
            amount_credited: Some(self.amount_credited(&invoice).await?),
            ..OrderFacts::default()
        };
        let mut read = subscription.invoices.iter().flatten();
        let billed = match read.find(|it| it.id == invoice.id && Some(&it.status) == invoice.status.as_ref()) {
            Some(same) => same.clone(),
            None => self.billed(invoice, &mut Prices::known_to(subscription)).await?,
        };
        (order.items, order.invoice) = (billed.lines.clone(), Some(billed));
        Ok(order)
    }
}
