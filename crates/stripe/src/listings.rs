//! Walking through an account's lists, a page at a time, reading only enough to tell whether a record is current.

use std::marker::PhantomData;
use std::ops::Range;

use oncepaid_core::facts::SubscriptionFacts;
use oncepaid_core::statuses::PaymentStatus;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

pub use crate::reversals::{Dispute, Refund, Reversal};
use crate::subscriptions::Subscription;
use crate::wire::Identified;
use crate::{Client, CreditNote, Invoice, Result};

/// The most that Stripe takes in one `types[]` filter.
pub const MAX_EVENT_TYPES: usize = 20;

/// A row of one of Stripe's lists.
pub trait Listed: DeserializeOwned {
    const ENDPOINT: &str;
    fn id(&self) -> &str;
}

pub struct Pages<T> {
    client: Client,
    query: Vec<(&'static str, String)>,
    after: Option<String>,
    has_more: bool,
    rows: PhantomData<fn() -> T>,
}

impl<T: Listed> Pages<T> {
    pub fn has_more(&self) -> bool {
        self.has_more
    }

    /// After a failure, the next call asks for the same page again.
    pub async fn next(&mut self) -> Result<Vec<T>> {
        let query: Vec<_> = self.query.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let page = self.client.page::<T>(T::ENDPOINT, "", &query, self.after.as_deref()).await?;
        self.after = page.data.last().map(|row| row.id().to_owned());
        self.has_more = page.has_more && self.after.is_some();
        Ok(page.data)
    }
}

/// Each takes the Unix seconds within which the rows were created. An end of `i64::MAX` is open.
impl Client {
    fn pages<T>(&self, created: Range<i64>, filters: &[(&'static str, &str)]) -> Pages<T> {
        let mut query: Vec<_> = filters.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        query.extend((created.start > 0).then(|| ("created[gte]", created.start.to_string())));
        query.extend((created.end < i64::MAX).then(|| ("created[lt]", created.end.to_string())));
        Pages { client: self.clone(), query, after: None, has_more: true, rows: PhantomData }
    }

    pub fn list_events(&self, created: Range<i64>, types: &[&str]) -> Pages<EventBody> {
        self.pages(created, &types.iter().map(|name| ("types[]", *name)).collect::<Vec<_>>())
    }

    pub fn list_completed_sessions(&self, created: Range<i64>) -> Pages<SessionSummary> {
        self.pages(created, &[("status", "complete")])
    }

    pub fn list_paid_invoices(&self, created: Range<i64>) -> Pages<Invoice> {
        self.pages(created, &[("status", "paid")])
    }

    pub fn list_refunds(&self, created: Range<i64>) -> Pages<Refund> {
        self.pages(created, &[("expand[]", "data.charge")])
    }

    pub fn list_disputes(&self, created: Range<i64>) -> Pages<Dispute> {
        self.pages(created, &[])
    }

    pub fn list_credit_notes(&self, created: Range<i64>) -> Pages<CreditNote> {
        self.pages(created, &[])
    }

    /// Stripe lists the cancelled ones apart from the rest.
    pub fn list_subscriptions(&self, created: Range<i64>) -> [Pages<SubscriptionSummary>; 2] {
        [self.pages(created.clone(), &[]), self.pages(created, &[("status", "canceled")])]
    }
}

/// An event, as a webhook would have carried it.
#[derive(Deserialize)]
#[serde(try_from = "Box<RawValue>")]
pub struct EventBody {
    pub id: String,
    pub json: Box<RawValue>,
}

impl TryFrom<Box<RawValue>> for EventBody {
    type Error = serde_json::Error;

    fn try_from(json: Box<RawValue>) -> serde_json::Result<Self> {
        Ok(Self { id: serde_json::from_str::<Identified>(json.get())?.id, json })
    }
}

#[derive(Deserialize)]
pub struct SessionSummary {
    pub id: String,
    pub created: i64,
    pub payment_status: PaymentStatus,
}

#[derive(Deserialize)]
#[serde(from = "Subscription")]
pub struct SubscriptionSummary {
    pub facts: SubscriptionFacts,
    /// Whether it has items beyond those in `facts`.
    pub has_more_items: bool,
}

impl From<Subscription> for SubscriptionSummary {
    fn from(subscription: Subscription) -> Self {
        Self { has_more_items: subscription.items.has_more, facts: subscription.into_facts().0 }
    }
}

macro_rules! listed {
    ($($row:ty: $endpoint:literal, $($id:tt).+;)*) => {$(
        impl Listed for $row {
            const ENDPOINT: &str = $endpoint;

            fn id(&self) -> &str {
                &self.$($id).+
            }
        }
    )*};
}

listed! {
    EventBody: "v1/events", id;
    SessionSummary: "v1/checkout/sessions", id;
    Invoice: "v1/invoices", id;
    Refund: "v1/refunds", id;
    Dispute: "v1/disputes", id;
    CreditNote: "v1/credit_notes", id;
    SubscriptionSummary: "v1/subscriptions", facts.id;
}
