//! Checkout Sessions.

use oncepaid_core::facts::{Buyer, OrderFacts, Origin, SessionState};
use oncepaid_core::statuses::{PaymentStatus, SessionMode, SessionStatus};
use oncepaid_core::{Metadata, OrderId};
use serde::Deserialize;

use crate::payments::PaymentIntent;
use crate::wire::{Expandable, Item, Link, id_of};
use crate::{Client, List, Query, Result};

const SESSIONS: &str = "v1/checkout/sessions";

#[derive(Debug, Deserialize)]
pub(crate) struct Session {
    pub id: OrderId,
    mode: SessionMode,
    status: Option<SessionStatus>,
    payment_status: PaymentStatus,
    livemode: bool,
    created: i64,
    metadata: Option<Metadata>,
    client_reference_id: Option<String>,
    customer: Link,
    customer_details: Option<CustomerDetails>,
    currency: Option<String>,
    amount_total: Option<i64>,
    invoice: Link,
    subscription: Link,
    payment_intent: Option<Expandable<PaymentIntent>>,
    line_items: Option<List<Item>>,
}

#[derive(Debug, Deserialize)]
struct CustomerDetails {
    email: Option<String>,
}

impl Session {
    fn into_facts(self, items: Vec<Item>) -> OrderFacts {
        let subscribes = self.mode == SessionMode::Subscription;
        let line = |item: Item| {
            let recurring = subscribes && item.has_recurring_price();
            item.into_line(recurring)
        };
        OrderFacts {
            id: self.id,
            session: Some(SessionState {
                mode: self.mode,
                status: self.status.unwrap_or_default(),
                payment_status: self.payment_status,
            }),
            invoice_id: id_of(self.invoice),
            invoice: None,
            subscription_id: id_of(self.subscription),
            livemode: self.livemode,
            created: self.created,
            buyer: Buyer {
                metadata: self.metadata.unwrap_or_default(),
                client_reference_id: self.client_reference_id,
                customer_id: id_of(self.customer),
                email: self.customer_details.and_then(|details| details.email),
            },
            currency: self.currency,
            amount_total: self.amount_total,
            items: items.into_iter().map(line).collect(),
            payments: self.payment_intent.into_iter().map(Into::into).collect(),
            amount_credited: None,
        }
    }

    /// The facts, if the session holds all of them.
    fn into_whole_facts(mut self) -> Option<OrderFacts> {
        let items = self.line_items.take().filter(|items| !items.has_more)?;
        let is_whole = self.payment_intent.as_ref().is_none_or(Expandable::is_whole);
        (is_whole && self.subscription.is_none()).then(|| self.into_facts(items.data))
    }
}

pub struct ListedSession {
    pub id: OrderId,
    pub created: i64,
    /// None when it takes further calls to know them.
    pub facts: Option<OrderFacts>,
}

pub struct SessionPage {
    pub sessions: Vec<ListedSession>,
    pub has_more: bool,
}

impl Client {
    /// A session with all of its items, and its payment's refunds and disputes. Usually one call.
    pub async fn session(&self, id: &str) -> Result<OrderFacts> {
        let expand = [("expand[]", "line_items"), ("expand[]", "payment_intent.latest_charge")];
        let mut session: Session = self.get("v1/checkout/sessions/{id}", id, &expand).await?;
        let more = ("v1/checkout/sessions/{id}/line_items", id, &[][..]);
        let embedded = session.line_items.take().or((session.mode == SessionMode::Setup).then(List::default));
        let items = self.all(more, embedded, |item| &item.id).await?;
        let intent = session.payment_intent.take();
        let mut facts = session.into_facts(items);
        if let Some(intent) = intent {
            facts.payments.push(self.payment(intent).await?);
        }
        Ok(facts)
    }

    /// A page of the complete sessions created from `first` to `last`, expanded as [`Client::session`] expands one.
    pub async fn sessions_created(&self, first: i64, last: i64, after: Option<&str>) -> Result<SessionPage> {
        let (first, last) = (first.to_string(), last.to_string());
        let query = [
            ("status", "complete"),
            ("created[gte]", &first),
            ("created[lte]", &last),
            ("expand[]", "data.line_items"),
            ("expand[]", "data.payment_intent.latest_charge"),
        ];
        let page: List<Session> = self.page(SESSIONS, "", &query, after).await?;
        let listed = |session: Session| ListedSession {
            id: session.id.clone(),
            created: session.created,
            facts: session.into_whole_facts(),
        };
        Ok(SessionPage { sessions: page.data.into_iter().map(listed).collect(), has_more: page.has_more })
    }

    pub(crate) async fn sessions_where(&self, filter: &Query<'_>) -> Result<Vec<Session>> {
        Ok(self.page(SESSIONS, "", filter, None).await?.data)
    }

    /// The session that began a subscription, if Checkout did.
    pub async fn origin(&self, subscription_id: &str) -> Result<Option<Origin>> {
        let sessions = self.sessions_where(&[("subscription", subscription_id)]).await?;
        let first = sessions.into_iter().rfind(|session| session.mode == SessionMode::Subscription);
        Ok(first.map(|session| session.into_facts(Vec::new())).map(|it| Origin { session_id: it.id, buyer: it.buyer }))
    }

    pub async fn is_subscribing_in_checkout(&self, customer_id: &str) -> Result<bool> {
        let open = self.sessions_where(&[("customer", customer_id), ("status", "open")]).await?;
        Ok(open.iter().any(|session| session.mode == SessionMode::Subscription))
    }
}
