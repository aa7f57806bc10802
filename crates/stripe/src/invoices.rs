//! Subscriptions' invoices.

use std::collections::HashMap;

use oncepaid_core::Metadata;
use oncepaid_core::facts::{Buyer, InvoiceFacts, Line, OrderFacts, Period, Price, SubscriptionFacts};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::wire::{self, Link, id_of};
use crate::{Client, Error, List, Result};

/// Stripe's longest billing interval.
const THREE_YEARS_SECS: i64 = 3 * 366 * 86_400;

/// An invoice as first read. [`Client::invoice_facts`] reads the rest of what it takes to know it.
#[derive(Debug, Deserialize)]
pub struct Invoice {
    pub(crate) id: String,
    status: Option<String>,
    billing_reason: Option<String>,
    livemode: bool,
    created: i64,
    customer: Link,
    customer_email: Option<String>,
    currency: Option<String>,
    total: Option<i64>,
    amount_due: Option<i64>,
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
    pub fn subscription_id(&self) -> Option<String> {
        id_of(self.parent.as_ref()?.subscription_details.as_ref()?.subscription.clone())
    }

    pub fn is_first(&self) -> bool {
        self.billing_reason.as_deref() == Some("subscription_create")
    }

    pub fn paid_at(&self) -> Option<i64> {
        self.status_transitions.as_ref()?.paid_at
    }
}

/// An invoice's lines name their prices; lookup keys and metadata are on the prices themselves.
struct Prices(HashMap<String, Price>);

impl Prices {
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

    async fn lines(&self, invoice: &mut Invoice) -> Result<Vec<Line>> {
        let more = ("v1/invoices/{id}/lines", invoice.id.as_str(), &[][..]);
        Ok(self.all(more, invoice.lines.take(), |line| &line.id).await?.into_iter().map(Line::from).collect())
    }

    /// `with_history` also reads what earlier invoices billed for the same periods, which only credits depend on.
    pub async fn invoice_facts(
        &self,
        mut invoice: Invoice,
        subscription: &SubscriptionFacts,
        with_history: bool,
    ) -> Result<OrderFacts> {
        let current = subscription.items.iter().filter_map(|item| item.price.clone());
        let mut prices = Prices(current.map(|price| (price.id.clone(), price)).collect());
        let mut items = self.lines(&mut invoice).await?;
        prices.fill(self, &mut items).await?;
        let billed: Vec<Line> = items.iter().filter(|line| line.recurring).cloned().collect();
        let mut billed_earlier = Vec::new();
        // A first invoice paid by bank debit can be overtaken by a later one, if there is one.
        let is_only = invoice.is_first() && subscription.latest_invoice_id.as_ref().is_none_or(|id| *id == invoice.id);
        if with_history && !is_only && invoice.paid_at().is_some() {
            billed_earlier = self.billed_earlier(&invoice, &billed, subscription).await?;
            prices.fill(self, &mut billed_earlier).await?;
        }
        let payments =
            if invoice.amount_due == Some(0) { Vec::new() } else { self.invoice_payments(&invoice.id).await? };
        Ok(OrderFacts {
            session: None,
            invoice_id: Some(invoice.id.clone()),
            invoice: Some(InvoiceFacts { paid_at: invoice.paid_at(), status: invoice.status, billed, billed_earlier }),
            id: invoice.id,
            subscription_id: Some(subscription.id.clone()),
            livemode: invoice.livemode,
            created: invoice.created,
            buyer: Buyer {
                metadata: invoice.metadata.unwrap_or_default(),
                client_reference_id: None,
                customer_id: id_of(invoice.customer),
                email: invoice.customer_email,
            },
            currency: invoice.currency,
            amount_total: invoice.total,
            items,
            payments,
        })
    }

    /// The lines for the periods of `billed` on the invoices paid before `invoice`, in the order of payment.
    async fn billed_earlier(
        &self,
        invoice: &Invoice,
        billed: &[Line],
        subscription: &SubscriptionFacts,
    ) -> Result<Vec<Line>> {
        let intervals = billed.iter().filter_map(|line| line.price.as_ref()?.interval_secs);
        let interval = intervals.max().unwrap_or(THREE_YEARS_SECS).min(THREE_YEARS_SECS);
        // A renewal also settles the period before it, which was first billed one interval ago.
        let since = (invoice.created - 2 * interval).to_string();
        let owner =
            subscription.customer_id.as_deref().map_or(("subscription", &*subscription.id), |id| ("customer", id));
        let query = [owner, ("status", "paid"), ("created[gte]", &since)];
        let mut paid = self.all(("v1/invoices", "", &query), None, |other: &Invoice| &other.id).await?;
        // The list is newest first, and the sort is stable, so payments within one second keep their order.
        paid.reverse();
        paid.sort_by_key(Invoice::paid_at);

        let ends: Vec<i64> = billed.iter().filter_map(|line| Some(line.period.as_ref()?.end)).collect();
        let mut earlier = Vec::new();
        for mut other in
            paid.into_iter().take_while(|other| other.id != invoice.id && other.paid_at() <= invoice.paid_at())
        {
            if other.subscription_id().as_ref() == Some(&subscription.id) {
                let mut lines = self.lines(&mut other).await?;
                lines.retain(|line| line.period.as_ref().is_some_and(|period| ends.contains(&period.end)));
                lines.sort_by_key(|line| {
                    line.amount >= 0 && line.period.as_ref().is_some_and(|period| !period.credited)
                });
                earlier.extend(lines);
            }
        }
        Ok(earlier)
    }
}
