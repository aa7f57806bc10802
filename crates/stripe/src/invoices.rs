//! Invoices.

use std::collections::HashMap;

use futures_util::future::OptionFuture;
use oncepaid_core::facts::{
    Buyer, Cause, Facts, InvoiceFacts, Line, OrderFacts, Payment, Period, Price, SubscriptionFacts,
};
use oncepaid_core::statuses::{InvoiceStatus, SubscriptionStatus};
use oncepaid_core::{InvoiceId, Metadata, SubscriptionId};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::customers::{self, Customer};
use crate::payments::InvoicePayment;
use crate::wire::{self, Expandable, Link, id_of};
use crate::{Client, Error, List, Result};

const INVOICE: &str = "v1/invoices/{id}";
/// A sent invoice has no due date while it is a draft, which is for an hour.
const DRAFT_DUE_SECS: i64 = 86_400;

/// An invoice as first read. [`Client::invoice_facts`] reads the rest of what it takes to know it.
#[derive(Clone, Debug, Deserialize)]
pub struct Invoice {
    pub(crate) id: InvoiceId,
    status: Option<InvoiceStatus>,
    billing_reason: Option<String>,
    livemode: bool,
    pub created: i64,
    customer: Option<Expandable<Customer>>,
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
    pub(crate) payments: Option<List<InvoicePayment>>,
}

#[derive(Clone, Debug, Deserialize)]
struct InvoiceParent {
    subscription_details: Option<SubscriptionDetails>,
}

/// It stands here because it and its invoice can each be expanded within the other.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Subscription {
    pub id: SubscriptionId,
    pub status: SubscriptionStatus,
    pub created: i64,
    pub livemode: bool,
    pub billing_cycle_anchor: Option<i64>,
    pub cancel_at: Option<i64>,
    pub cancel_at_period_end: Option<bool>,
    pub ended_at: Option<i64>,
    pub trial_start: Option<i64>,
    pub trial_end: Option<i64>,
    pub latest_invoice: Option<Expandable<Invoice>>,
    pub customer: Option<Expandable<Customer>>,
    pub metadata: Option<Metadata>,
    pub items: List<wire::Item>,
}

#[derive(Clone, Debug, Deserialize)]
struct SubscriptionDetails {
    subscription: Option<Expandable<Box<Subscription>>>,
}

#[derive(Clone, Debug, Deserialize)]
struct Transitions {
    paid_at: Option<i64>,
}

#[derive(Clone, Debug, Deserialize)]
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

#[derive(Clone, Debug, Deserialize)]
struct LinePeriod {
    start: i64,
    end: i64,
}

#[derive(Clone, Debug, Deserialize)]
struct LineParent {
    subscription_item_details: Option<LineDetails>,
    invoice_item_details: Option<LineDetails>,
}

#[derive(Clone, Debug, Deserialize)]
struct LineDetails {
    subscription_item: Option<String>,
    proration: Option<bool>,
    proration_details: Option<ProrationDetails>,
}

#[derive(Clone, Debug, Deserialize)]
struct ProrationDetails {
    credited_items: Option<IgnoredAny>,
}

#[derive(Clone, Debug, Deserialize)]
struct Pricing {
    price_details: Option<PriceDetails>,
}

#[derive(Clone, Debug, Deserialize)]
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
    fn subscription(&self) -> Option<&Expandable<Box<Subscription>>> {
        self.parent.as_ref()?.subscription_details.as_ref()?.subscription.as_ref()
    }

    pub fn subscription_id(&self) -> Option<SubscriptionId> {
        self.subscription().map(|it| it.id(|subscription| &subscription.id).into())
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
    pub fn known_to(subscription: Option<&SubscriptionFacts>) -> Self {
        Self(
            subscription
                .into_iter()
                .flat_map(SubscriptionFacts::prices)
                .map(|price| (price.id.clone(), price.clone()))
                .collect(),
        )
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
        self.get_with_customer((INVOICE, id, &[]), "customer").await
    }

    /// An invoice as an order, with its subscription. Usually two calls side by side.
    pub async fn subscribed_invoice(&self, id: &str) -> Result<Facts> {
        let (invoice, payments) = futures_util::try_join!(
            self.get_with_customer(
                (INVOICE, id, &[("expand[]", "parent.subscription_details.subscription")]),
                "customer"
            ),
            self.invoice_payments(id),
        )?;
        self.with_subscription(invoice, payments).await
    }

    pub(crate) async fn with_subscription(&self, invoice: Invoice, payments: Vec<Payment>) -> Result<Facts> {
        let reading = invoice.subscription().cloned().map(|it| self.whole_subscription(it, Some(&invoice)));
        let subscription = OptionFuture::from(reading).await.transpose()?;
        let order = self.invoice_facts(invoice, subscription.as_ref(), Some(payments)).await?;
        Ok(Facts { subscription, ..order.into() })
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
    pub async fn invoice_facts(
        &self,
        mut invoice: Invoice,
        subscription: Option<&SubscriptionFacts>,
        payments: Option<Vec<Payment>>,
    ) -> Result<OrderFacts> {
        let payments = match payments {
            _ if invoice.amount_due == Some(0) => Vec::new(),
            Some(read) => read,
            None => self.invoice_payments(&invoice.id).await?,
        };
        let mut order = OrderFacts {
            id: (*invoice.id).into(),
            invoice_id: Some(invoice.id.clone()),
            subscription_id: invoice.subscription_id(),
            livemode: invoice.livemode,
            created: invoice.created,
            buyer: Buyer {
                metadata: invoice.metadata.take().unwrap_or_default(),
                email: invoice.customer_email.take(),
                ..customers::buyer(invoice.customer.take())
            },
            currency: invoice.currency.take(),
            amount_total: invoice.total,
            payments,
            amount_credited: Some(self.amount_credited(&invoice).await?),
            ..OrderFacts::default()
        };
        let mut read = subscription.iter().flat_map(|it| it.invoices.iter().flatten());
        let billed = match read.find(|it| it.id == invoice.id && Some(&it.status) == invoice.status.as_ref()) {
            Some(same) => same.clone(),
            None => self.billed(invoice, &mut Prices::known_to(subscription)).await?,
        };
        (order.items, order.invoice) = (billed.lines.clone(), Some(billed));
        Ok(order)
    }
}
