//! Walking through an account's lists, a page at a time, reading only enough to tell whether a record is current.

use std::collections::HashSet;
use std::marker::PhantomData;
use std::ops::Range;
use std::time::Duration;

use oncepaid_core::facts::{OrderFacts, SubscriptionFacts};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::invoices::Subscription;
pub use crate::list::Listed;
use crate::payments::Sale;
pub use crate::reversals::{Dispute, Refund, Reversal};
use crate::sessions::Session;
use crate::wire::Identified;
use crate::{Client, CreditNote, Customer, Error, Invoice, List, Result};

/// The most that Stripe takes in one `types[]` filter.
pub const MAX_EVENT_TYPES: usize = 20;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// About 8 s of an outage.
const TRIES_WHEN_UNAVAILABLE: u32 = 6;
/// About 4 minutes: live work has the budget first.
const TRIES_WHEN_THROTTLED: u32 = 35;

pub struct Pages<T> {
    client: Client,
    query: Vec<(&'static str, String)>,
    with_customers: bool,
    after: Option<String>,
    /// Every earlier `after`.
    passed: HashSet<String>,
    has_more: bool,
    rows: PhantomData<fn() -> T>,
}

impl<T: Listed> Pages<T> {
    pub fn has_more(&self) -> bool {
        self.has_more
    }

    /// Outlasts throttling, and a short outage.
    pub async fn next(&mut self) -> Result<Vec<T>> {
        let query: Vec<_> = self.query.iter().map(|(name, value)| (*name, value.as_str())).collect();
        let (mut tries, mut pause, after) = (0, FIRST_PAUSE, self.after.as_deref());
        let page: List<T> = loop {
            tries += 1;
            let answer = match self.with_customers {
                true => self.client.page_with_customers(T::ENDPOINT, &query, after).await,
                false => self.client.page(T::ENDPOINT, "", &query, after).await,
            };
            match answer {
                Err(Error::Throttled) if tries < TRIES_WHEN_THROTTLED => {}
                Err(Error::Unavailable { .. }) if tries < TRIES_WHEN_UNAVAILABLE => {}
                answer => break answer?,
            }
            tokio::time::sleep(pause).await;
            pause = (2 * pause).min(LONGEST_PAUSE);
        };
        self.after = page.data.last().map(|row| row.id().to_owned());
        self.has_more = page.has_more;
        if page.has_more && !self.after.as_ref().is_some_and(|last| self.passed.insert(last.clone())) {
            return Err(Error::unavailable(format!("{} says that it has more, and does not advance", T::ENDPOINT)));
        }
        Ok(page.data)
    }
}

/// Each takes the Unix seconds within which the rows were created. An end of `i64::MAX` is open.
impl Client {
    fn pages<T>(&self, created: Range<i64>, filters: &[(&'static str, &str)]) -> Pages<T> {
        let mut query: Vec<_> = filters.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
        query.extend((created.start > 0).then(|| ("created[gte]", created.start.to_string())));
        query.extend((created.end < i64::MAX).then(|| ("created[lt]", created.end.to_string())));
        Pages {
            client: self.clone(),
            query,
            with_customers: false,
            after: None,
            passed: HashSet::new(),
            has_more: true,
            rows: PhantomData,
        }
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

    pub fn list_intents(&self, created: Range<i64>) -> Pages<Sale> {
        self.pages(created, &[])
    }

    pub fn list_customers(&self) -> Pages<Customer> {
        self.pages(0..i64::MAX, &[])
    }

    /// Those that are not cancelled, with their customers.
    pub fn list_subscribers(&self, created: Range<i64>) -> Pages<SubscriptionSummary> {
        Pages { with_customers: true, ..self.pages(created, &[]) }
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
#[serde(from = "Session")]
pub struct SessionSummary(pub OrderFacts);

impl From<Session> for SessionSummary {
    fn from(session: Session) -> Self {
        Self(session.into_facts(Vec::new()))
    }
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
    SessionSummary: "v1/checkout/sessions", 0.id;
    Sale: "v1/payment_intents", id;
    Customer: "v1/customers", id;
    Invoice: "v1/invoices", id;
    Refund: "v1/refunds", id;
    Dispute: "v1/disputes", id;
    CreditNote: "v1/credit_notes", id;
    SubscriptionSummary: "v1/subscriptions", facts.id;
}
