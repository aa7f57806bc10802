//! Checkout Sessions.

use futures_util::future::OptionFuture;
use oncepaid_core::facts::{Buyer, Facts, OrderFacts, Origin, SessionState};
use oncepaid_core::statuses::{PaymentStatus, SessionMode, SessionStatus};
use oncepaid_core::{InvoiceId, Metadata, OrderId};
use serde::Deserialize;

use crate::customers::{self, Customer};
use crate::invoices::Subscription;
use crate::payments::PaymentIntent;
use crate::wire::{Expandable, Item};
use crate::{Client, Invoice, List, Query, Result};

pub(crate) const SESSIONS: &str = "v1/checkout/sessions";
const SESSION: &str = "v1/checkout/sessions/{id}";

#[derive(Debug, Deserialize)]
pub(crate) struct Session {
    pub id: OrderId,
    mode: SessionMode,
    status: Option<SessionStatus>,
    payment_status: PaymentStatus,
    livemode: bool,
    pub created: i64,
    metadata: Option<Metadata>,
    client_reference_id: Option<String>,
    customer: Option<Expandable<Customer>>,
    customer_details: Option<CustomerDetails>,
    currency: Option<String>,
    amount_total: Option<i64>,
    invoice: Option<Expandable<Box<Invoice>>>,
    pub subscription: Option<Expandable<Box<Subscription>>>,
    payment_intent: Option<Expandable<PaymentIntent>>,
    line_items: Option<List<Item>>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct CustomerDetails {
    pub email: Option<String>,
}

impl Session {
    pub(crate) fn into_facts(self, items: Vec<Item>) -> OrderFacts {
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
            invoice_id: self.invoice.map(|it| it.id(|invoice| &invoice.id).into()),
            invoice: None,
            subscription_id: self.subscription.map(|it| it.id(|subscription| &subscription.id).into()),
            livemode: self.livemode,
            created: self.created,
            buyer: Buyer {
                metadata: self.metadata.unwrap_or_default(),
                client_reference_id: self.client_reference_id,
                email: self.customer_details.and_then(|details| details.email),
                ..customers::buyer(self.customer)
            },
            currency: self.currency,
            amount_total: self.amount_total,
            items: items.into_iter().map(line).collect(),
            payments: self.payment_intent.into_iter().map(Into::into).collect(),
            amount_credited: None,
        }
    }

    /// The facts, if the session holds all of them.
    pub(crate) fn into_whole_facts(mut self) -> Option<OrderFacts> {
        let items = self.line_items.take().filter(|items| !items.has_more)?;
        let is_whole = self.payment_intent.as_ref().is_none_or(Expandable::is_whole);
        (is_whole && self.subscription.is_none()).then(|| self.into_facts(items.data))
    }
}

impl Client {
    /// A session with all of its items, and its payment's refunds and disputes. Usually one call.
    pub async fn session(&self, id: &str) -> Result<OrderFacts> {
        let expand = [("expand[]", "line_items"), ("expand[]", "payment_intent.latest_charge")];
        self.whole_session(self.get_with_customer((SESSION, id, &expand), "customer").await?).await
    }

    /// A session with the subscription that it began and that one's first invoice. Given the right `invoice_id`, it is
    /// usually two calls side by side.
    pub async fn subscribing_session(&self, id: &str, invoice_id: Option<&InvoiceId>) -> Result<Facts> {
        let expand = [("expand[]", "line_items"), ("expand[]", "subscription"), ("expand[]", "invoice")];
        let (session, payments) = futures_util::join!(
            self.get_with_customer::<Session>((SESSION, id, &expand), "customer"),
            OptionFuture::from(invoice_id.map(|id| self.invoice_payments(id))),
        );
        let session = session?;
        let invoice = session.invoice.clone().and_then(Expandable::object);
        let subscription = session.subscription.clone();
        let mut order = self.whole_session(session).await?;
        let Some(subscription) = subscription else { return Ok(order.into()) };
        let mut subscription = self.whole_subscription(subscription, invoice.as_deref()).await?;
        if let Some(invoice) = invoice {
            let payments = payments.filter(|_| invoice_id == Some(&invoice.id)).transpose()?;
            let first = self.invoice_facts(*invoice, Some(&subscription), payments).await?;
            (order.invoice, order.payments, order.amount_credited) =
                (first.invoice, first.payments, first.amount_credited);
        }
        subscription.origin = Some(Origin { session_id: order.id.clone(), buyer: order.buyer.clone() });
        Ok(Facts { subscription: Some(subscription), ..order.into() })
    }

    async fn whole_session(&self, mut session: Session) -> Result<OrderFacts> {
        let id = &*session.id.clone();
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

    pub(crate) async fn sessions_where(&self, filter: &Query<'_>) -> Result<Vec<Session>> {
        Ok(self.page(SESSIONS, "", filter, None).await?.data)
    }

    /// The session that began a subscription, if Checkout did.
    pub async fn origin(&self, subscription_id: &str) -> Result<Option<Origin>> {
        let sessions = self.sessions_where(&[("subscription", subscription_id)]).await?;
        let first = sessions.into_iter().rfind(|session| session.mode == SessionMode::Subscription);
        Ok(first.map(|session| session.into_facts(Vec::new())).map(|it| Origin { session_id: it.id, buyer: it.buyer }))
    }

    /// The session, among a customer's latest, that made an invoice.
    pub(crate) async fn session_of_invoice(&self, customer_id: &str, invoice_id: &str) -> Result<Option<OrderId>> {
        let made = |session: &Session| session.invoice.as_ref().is_some_and(|it| it.id(|it| &it.id) == invoice_id);
        Ok(self.sessions_where(&[("customer", customer_id)]).await?.into_iter().find(made).map(|session| session.id))
    }

    pub async fn is_subscribing_in_checkout(&self, customer_id: &str) -> Result<bool> {
        let open = self.sessions_where(&[("customer", customer_id), ("status", "open")]).await?;
        Ok(open.iter().any(|session| session.mode == SessionMode::Subscription))
    }
}
