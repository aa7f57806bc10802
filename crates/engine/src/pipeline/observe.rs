//! Reads a subject from Stripe, with no transaction open.

use std::time::Duration;

use chrono::Utc;
use oncepaid_core::facts::{Cause, Facts, OrderFacts, Origin, Own, SubscriptionFacts, Unreadable};
use oncepaid_core::{Code, Config, Kind, Lane, Outcome, Source, Subject, USER_PREFIX};
use oncepaid_store::{Db, accounts, orders, subscriptions};
use oncepaid_stripe::{Client, Error};

use super::{Step, Unit, events};
use crate::lease::Lease;

/// Stripe may tell of a subscription a moment before its Checkout Session names it.
const CHECKOUT_LAG_SECS: i64 = 2;
/// How long to wait for that if the customer is seen to have such a Checkout open.
const OPEN_CHECKOUT_LAG_SECS: i64 = 30;

/// An early end travels as the error, so that `?` can carry it.
type Reading<T> = Result<T, Step>;

pub struct Observer<'a> {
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
            (Some(false), true, _) => self.unreadable(Unreadable::TestEventUnderLiveKey).await,
            (Some(true), false, _) => self.unreadable(Unreadable::LiveEventUnderTestKey).await,
            (.., Kind::Session) => self.session(id).await,
            (.., Kind::Invoice) => self.invoice(id).await,
            (.., Kind::Subscription) => self.subscription(id).await.map(|it| apply(None, Some(it))),
            (.., Kind::PaymentIntent | Kind::Charge | Kind::Refund | Kind::Dispute | Kind::CreditNote) => {
                self.trace().await
            }
            (.., Kind::Gift) => self.gift(id).await,
            (.., Kind::User) => Ok(own(Own::User(id.trim_prefix(USER_PREFIX).into()))),
            (.., Kind::Event) => events::load(self.db, id).await,
            (.., Kind::Stream) => unreachable!("streams go to the courier"),
        };
        reading.unwrap_or_else(|early_end| early_end)
    }

    async fn unreadable(&self, why: Unreadable) -> Reading<Step> {
        let subject = &self.unit.subject;
        let is_planned = match (subject.kind, why) {
            (Kind::Session | Kind::Invoice | Kind::Subscription, Unreadable::TestEventUnderLiveKey) => true,
            (_, Unreadable::TestEventUnderLiveKey) => return Ok(Step::End(Outcome::Done)),
            // An order with grants is not held, so its job has to be: it may be the only news of a refund.
            (Kind::Session, _) => !self.db.run(async |db| orders::is_decided(db, &subject.id).await).await?,
            _ => false,
        };
        let facts = || Box::new(Facts { unreadable: Some((subject.clone(), why)), ..Facts::default() });
        Ok(if is_planned { Step::Apply(facts()) } else { Step::End(Outcome::Held(why.reason())) })
    }

    async fn session(&self, id: &str) -> Reading<Step> {
        let mut order = match self.stripe.session(id).await {
            Err(Error::NotFound | Error::Rejected { .. }) if self.is_only_for(&[Source::Buyer]) => {
                return Ok(Step::Forget);
            }
            Err(Error::NotFound) => return self.unreadable(Unreadable::NotFound).await,
            read => read?,
        };
        let Some(subscription_id) = &order.subscription_id else {
            // A credit note has an event of its own, so the usual read need not look for one.
            if let Some(invoice_id) = &order.invoice_id
                && !self.is_only_for(&[Source::Webhook, Source::Buyer, Source::FollowUp])
            {
                order.amount_credited =
                    Some(self.stripe.amount_credited(&self.stripe.invoice(invoice_id).await?).await?);
            }
            return Ok(order.into());
        };
        self.claim(subscription_id).await?;
        let invoice = match &order.invoice_id {
            Some(invoice_id) => Some(self.stripe.invoice(invoice_id).await?),
            None => None,
        };
        let subscription = self.stripe.subscription(subscription_id).await?;
        if let Some(invoice) = invoice {
            let first = self.stripe.invoice_facts(invoice, &subscription).await?;
            (order.invoice, order.payments, order.amount_credited) =
                (first.invoice, first.payments, first.amount_credited);
        }
        let origin = Origin { session_id: order.id.clone(), buyer: order.buyer.clone() };
        Ok(apply(Some(order), Some(SubscriptionFacts { origin: Some(origin), ..subscription })))
    }

    async fn gift(&self, id: &str) -> Reading<Step> {
        let gift = self.db.run(async |db| accounts::gift(db, id).await).await?;
        Ok(gift.map_or(Step::Forget, |gift| own(Own::Gift(gift))))
    }

    fn is_only_for(&self, sources: &[Source]) -> bool {
        self.unit.specs().all(|job| sources.contains(&job.source))
    }

    async fn invoice(&self, id: &str) -> Reading<Step> {
        let invoice = self.stripe.invoice(id).await?;
        let Some(subscription_id) = invoice.subscription_id() else { return self.one_time_invoice(id).await };
        let is_first = invoice.cause() == Cause::Start;
        if is_first && let Some(origin) = self.stripe.origin(&subscription_id).await? {
            return Ok(Step::Redirect(Subject::new(Kind::Session, &origin.session_id)));
        }
        self.claim(&subscription_id).await?;
        let subscription = self.subscription(&subscription_id).await?;
        if let Some(origin) = subscription.origin.as_ref().filter(|_| is_first) {
            return Ok(Step::Redirect(Subject::new(Kind::Session, &origin.session_id)));
        }
        let order = self.stripe.invoice_facts(invoice, &subscription).await?;
        Ok(apply(Some(order), Some(subscription)))
    }

    /// A session's invoice is served through the session, and matters only once it has a credit note.
    /// Other invoices outside a subscription grant nothing.
    async fn one_time_invoice(&self, id: &str) -> Reading<Step> {
        if self.unit.specs().all(|job| job.source != Source::Reversal) {
            return Ok(Step::End(Outcome::Done));
        }
        let recorded = self.db.run(async |db| orders::paid_by(db, id, false).await).await?;
        let session = match recorded.filter(|order| order.kind == Kind::Session) {
            None => self.stripe.session_invoiced_by(id).await?,
            recorded => recorded,
        };
        Ok(session.map_or(Step::End(Outcome::Done), Step::Redirect))
    }

    async fn claim(&self, subscription_id: &str) -> Reading<()> {
        match self.lease {
            Some(lease) if !lease.extend(self.db, &self.unit.subject.id, subscription_id).await? => {
                Err(Step::End(Outcome::Snooze(Duration::from_millis(100), Code::Busy.reason())))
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
                return Err(Step::End(Outcome::Snooze(Duration::from_secs(1), Code::Waiting.reason())));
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

    /// Finds the order behind a payment or its reversal. A payment that was never ours ends quietly.
    async fn trace(&self) -> Reading<Step> {
        let subject = &self.unit.subject;
        // Every payment has PaymentIntent events, and only a recorded, unpaid order can be waiting for one.
        let only_unpaid = self.unit.specs().all(|job| job.lane == Lane::Events);
        let mut order = self.db.run(async |db| orders::paid_by(db, &subject.id, only_unpaid).await).await?;
        if order.is_none() && !only_unpaid {
            order = self.stripe.trace(subject).await?.filter(|found| found.kind != Kind::PaymentIntent);
        }
        Ok(order.map_or(Step::End(Outcome::Done), Step::Redirect))
    }
}

fn own(own: Own) -> Step {
    Step::Apply(Box::new(Facts { own: Some(own), ..Facts::default() }))
}

fn apply(order: Option<OrderFacts>, subscription: Option<SubscriptionFacts>) -> Step {
    Step::Apply(Box::new(Facts { order, subscription, ..Facts::default() }))
}

impl From<OrderFacts> for Step {
    fn from(order: OrderFacts) -> Self {
        apply(Some(order), None)
    }
}
