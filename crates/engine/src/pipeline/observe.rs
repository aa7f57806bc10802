//! Reads a subject from Stripe, with no transaction open.

use std::time::Duration;

use chrono::Utc;
use oncepaid_core::facts::{Facts, Observed, OrderFacts, SubscriptionFacts, Unreadable};
use oncepaid_core::{Config, Kind, Lane, Outcome, Reason, Source, Subject};
use oncepaid_store::{Db, orders, subscriptions};
use oncepaid_stripe::{Client, Error};

use super::{Step, Unit, events};
use crate::lease::Lease;

/// Stripe may tell of a subscription a moment before its Checkout Session names it.
const CHECKOUT_LAG_SECS: i64 = 2;
/// How long to wait for that if the customer is seen to have such a Checkout open.
const OPEN_CHECKOUT_LAG_SECS: i64 = 30;

/// An early end travels as the error, so that `?` can carry it.
type Reading<T> = Result<T, Step>;

pub(crate) struct Observer<'a> {
    pub db: &'a Db,
    /// Already set to the unit's account.
    pub stripe: Client,
    pub config: &'a Config,
    /// None in a dry run, which claims nothing.
    pub lease: Option<&'a Lease>,
    pub unit: &'a Unit,
}

impl Observer<'_> {
    pub async fn observe(&self) -> Step {
        let Subject { kind, id } = &self.unit.subject;
        if *kind == Kind::Event && !events::is_wanted(self.config, self.unit) {
            return Step::End(Outcome::Done);
        }
        let reading = match (self.unit.request.livemode, self.stripe.is_live(), kind) {
            (Some(false), true, _) => Ok(self.unreadable(Unreadable::TestEventUnderLiveKey)),
            (Some(true), false, _) => Ok(self.unreadable(Unreadable::LiveEventUnderTestKey)),
            (.., Kind::Session) => self.session(id).await,
            (.., Kind::Invoice) => self.invoice(id).await,
            (.., Kind::Subscription) => self.subscription(id).await.map(|it| apply(None, Some(it))),
            (.., Kind::PaymentIntent | Kind::Charge | Kind::Refund | Kind::Dispute) => self.trace().await,
            (.., Kind::Event) => events::load(self.db, id).await,
            (.., Kind::Stream) => unreachable!("streams go to the courier"),
        };
        reading.unwrap_or_else(|early_end| early_end)
    }

    fn unreadable(&self, why: Unreadable) -> Step {
        let Subject { kind, id } = self.unit.subject.clone();
        match (kind, why) {
            // Only a session is known to be an order without reading it.
            (Kind::Session, _) => {
                Step::Apply(Box::new(Facts { order: Some(Observed::Unreadable { id, why }), subscription: None }))
            }
            (_, Unreadable::TestEventUnderLiveKey) => Step::End(Outcome::Done),
            _ => Step::End(Outcome::Held(why.reason())),
        }
    }

    /// The step for a failure to read the subject itself.
    fn failed(&self, error: Error) -> Step {
        match error {
            Error::NotFound | Error::Rejected { .. } if self.unit.specs().all(|job| job.source == Source::Buyer) => {
                Step::Forget
            }
            Error::NotFound => self.unreadable(Unreadable::NotFound),
            other => other.into(),
        }
    }

    async fn session(&self, id: &str) -> Reading<Step> {
        let mut order = self.stripe.session(id).await.map_err(|error| self.failed(error))?;
        let Some(subscription_id) = &order.subscription_id else { return Ok(apply(Some(order), None)) };
        self.claim(subscription_id).await?;
        let invoice = match &order.invoice_id {
            Some(invoice_id) => Some(self.stripe.invoice(invoice_id).await?),
            None => None,
        };
        let subscription = self.stripe.subscription(subscription_id).await?;
        if let Some(invoice) = invoice {
            let first = self.stripe.invoice_facts(invoice, &subscription, self.config.grants_credit()).await?;
            (order.invoice, order.payments) = (first.invoice, first.payments);
        }
        let origin = oncepaid_core::facts::Origin { session_id: order.id.clone(), buyer: order.buyer.clone() };
        Ok(apply(Some(order), Some(SubscriptionFacts { origin: Some(origin), ..subscription })))
    }

    async fn invoice(&self, id: &str) -> Reading<Step> {
        let invoice = self.stripe.invoice(id).await.map_err(|error| self.failed(error))?;
        // A one-time session's invoice is served through the session; other invoices grant nothing.
        let Some(subscription_id) = invoice.subscription_id() else { return Ok(Step::End(Outcome::Done)) };
        if invoice.is_first()
            && let Some(origin) = self.stripe.origin(&subscription_id).await?
        {
            return Ok(Step::Redirect(Subject::new(Kind::Session, origin.session_id)));
        }
        self.claim(&subscription_id).await?;
        let subscription = self.subscription(&subscription_id).await?;
        if let Some(origin) = subscription.origin.as_ref().filter(|_| invoice.is_first()) {
            return Ok(Step::Redirect(Subject::new(Kind::Session, origin.session_id.clone())));
        }
        let order = self.stripe.invoice_facts(invoice, &subscription, self.config.grants_credit()).await?;
        Ok(apply(Some(order), Some(subscription)))
    }

    async fn claim(&self, subscription_id: &str) -> Reading<()> {
        match self.lease {
            Some(lease) if !lease.extend(self.db, &self.unit.subject.id, subscription_id).await? => {
                let reason = Reason::new("busy", "Another job is reading its subscription.");
                Err(Step::End(Outcome::Snooze(Duration::from_millis(100), reason)))
            }
            _ => Ok(()),
        }
    }

    async fn subscription(&self, id: &str) -> Reading<SubscriptionFacts> {
        let mut subscription = self.stripe.subscription(id).await?;
        let recorded = self.db.run(async |db| subscriptions::find(db, id).await).await?;
        if !recorded.as_ref().is_some_and(|recorded| recorded.knows_origin()) {
            subscription.origin = self.stripe.origin(id).await?;
            if subscription.origin.is_none() && recorded.is_none() && self.checkout_may_follow(&subscription).await? {
                let reason =
                    Reason::new("waiting", "Waiting to see whether a Checkout Session began its subscription.");
                return Err(Step::End(Outcome::Snooze(Duration::from_secs(1), reason)));
            }
        }
        Ok(subscription)
    }

    async fn checkout_may_follow(&self, subscription: &SubscriptionFacts) -> Reading<bool> {
        let age = (Utc::now().timestamp() - subscription.created).abs();
        Ok(match &subscription.customer_id {
            _ if self.lease.is_none() => false,
            _ if age < CHECKOUT_LAG_SECS => true,
            Some(customer) if age < OPEN_CHECKOUT_LAG_SECS => self.stripe.is_subscribing_in_checkout(customer).await?,
            _ => false,
        })
    }

    /// Finds the order behind a payment, a refund or a dispute. A payment that was never ours ends quietly.
    async fn trace(&self) -> Reading<Step> {
        let subject = &self.unit.subject;
        // Every payment has PaymentIntent events, and only a recorded, unpaid order can be waiting for one.
        let only_unpaid = self.unit.specs().all(|job| job.lane == Lane::Events);
        let mut order = self.db.run(async |db| orders::paid_by(db, &subject.id, only_unpaid).await).await?;
        if order.is_none() && !only_unpaid {
            order = match self.stripe.payment_intent_of(subject).await {
                Ok(Some(intent_id)) => self.stripe.paid_by(&intent_id).await?,
                Ok(None) | Err(Error::NotFound) => None,
                Err(error) => return Err(error.into()),
            };
        }
        Ok(order.map_or(Step::End(Outcome::Done), Step::Redirect))
    }
}

fn apply(order: Option<OrderFacts>, subscription: Option<SubscriptionFacts>) -> Step {
    Step::Apply(Box::new(Facts { order: order.map(|order| Observed::Read(Box::new(order))), subscription }))
}

impl From<OrderFacts> for Step {
    fn from(order: OrderFacts) -> Self {
        apply(Some(order), None)
    }
}
