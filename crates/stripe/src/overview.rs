//! What operators look up: an object at a glance, the prices on sale and the webhook endpoints.

use oncepaid_core::{Kind, Metadata, Subject, facts};
use serde::{Deserialize, Serialize};

use crate::sessions::CustomerDetails;
use crate::wire::{Link, id_of};
use crate::{Client, List, Query, Result, wire};

/// A Checkout Session, invoice, subscription or PaymentIntent, in brief.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Glance {
    pub id: String,
    pub object: String,
    pub created: i64,
    pub status: Option<String>,
    pub payment_status: Option<String>,
    pub currency: Option<String>,
    #[serde(alias = "total", alias = "amount")]
    pub amount_total: Option<i64>,
    /// A session's, under which the same payment may be on record.
    #[serde(default, skip_serializing)]
    invoice: Link,
    #[serde(flatten, skip_serializing)]
    pub buyer: Hints,
}

/// What a session or an invoice tells of its buyer.
#[derive(Clone, Debug, Deserialize)]
pub struct Hints {
    #[serde(default)]
    customer: Link,
    customer_email: Option<String>,
    customer_details: Option<CustomerDetails>,
    pub client_reference_id: Option<String>,
    pub metadata: Option<Metadata>,
}

impl Hints {
    pub fn customer_id(&self) -> Option<String> {
        id_of(self.customer.clone())
    }

    pub fn email(&self) -> Option<&str> {
        self.customer_details.as_ref().and_then(|it| it.email.as_deref()).or(self.customer_email.as_deref())
    }
}

impl Glance {
    pub fn names(&self) -> impl Iterator<Item = String> {
        std::iter::once(self.id.clone()).chain(id_of(self.invoice.clone()))
    }

    /// Whether it may have earned a grant.
    pub fn is_paid(&self) -> bool {
        let is_unpaid = self.payment_status.as_deref() == Some("unpaid");
        let status = self.status.as_deref();
        !is_unpaid && matches!(status, Some("complete" | "paid" | "succeeded" | "active" | "trialing" | "past_due"))
    }

    /// `complete and paid`.
    pub fn state(&self) -> String {
        let outside = (self.object == "payment_intent").then_some("made outside Checkout");
        let parts = [self.status.as_deref(), self.payment_status.as_deref(), outside];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" and ")
    }
}

#[derive(Clone, Debug, Deserialize)]
pub struct WebhookEndpoint {
    id: String,
    pub url: String,
    pub status: String,
    pub enabled_events: Vec<String>,
}

impl Client {
    /// None for a kind that has no state worth telling.
    pub async fn glance(&self, subject: &Subject) -> Result<Option<Glance>> {
        let endpoint = match subject.kind {
            Kind::Session => "v1/checkout/sessions/{id}",
            Kind::Invoice => "v1/invoices/{id}",
            Kind::Subscription => "v1/subscriptions/{id}",
            Kind::PaymentIntent => "v1/payment_intents/{id}",
            _ => return Ok(None),
        };
        self.get(endpoint, &subject.id, &[]).await
    }

    /// The newest 100 completed Checkout Sessions that pass the list's `filters`.
    pub async fn latest_sessions(&self, filters: &Query<'_>) -> Result<List<Glance>> {
        self.page("v1/checkout/sessions", "", &[filters, &[("status", "complete")]].concat(), None).await
    }

    /// The same for the paid invoices that were made from the Unix time `since` on.
    pub async fn latest_invoices(&self, filters: &Query<'_>, since: i64) -> Result<List<Glance>> {
        let since = since.to_string();
        self.page("v1/invoices", "", &[filters, &[("status", "paid"), ("created[gte]", &since)]].concat(), None).await
    }

    pub async fn active_prices(&self) -> Result<Vec<facts::Price>> {
        let prices = self.all(("v1/prices", "", &[("active", "true")]), None, |price: &wire::Price| &price.id).await?;
        Ok(prices.into_iter().map(Into::into).collect())
    }

    pub async fn webhook_endpoints(&self) -> Result<Vec<WebhookEndpoint>> {
        self.all(("v1/webhook_endpoints", "", &[]), None, |endpoint: &WebhookEndpoint| &endpoint.id).await
    }
}
