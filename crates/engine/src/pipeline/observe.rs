//! Reads a subject from Stripe, with no transaction open.

use std::time::Duration;

use chrono::Utc;
use oncepaid_core::facts::{Cause, Facts, OrderFacts, Own, SubscriptionFacts, Unreadable};
use oncepaid_core::{
    Amendment, Code, Config, InvoiceId, Kind, Lane, Metadata, Outcome, Request, Source, Subject, SubscriptionId,
    USER_PREFIX, likely_user,
};
use oncepaid_store::{Db, accounts, orders, subscriptions};
use oncepaid_stripe::{Client, Error};

use super::{Step, Unit, events};
use crate::lease::{Belonging, Lease};

/// Stripe may tell of a subscription a moment before its Checkout Session names it.
const CHECKOUT_LAG_SECS: i64 = 2;
/// How long to wait for that if the customer is seen to have such a Checkout open.
const OPEN_CHECKOUT_LAG_SECS: i64 = 30;

const DONE: Step = Step::End(Outcome::Done);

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
            return DONE;
        }
        if self.unit.specs().any(|job| job.source == Source::Unknown) {
            return Step::End(Outcome::Held(Code::UnknownJob.reason()));
        }
        let reading = match (self.unit.request.livemode, self.stripe.is_live(), kind) {
            _ if self.unit.specs().all(|job| job.announce_to.is_some())
                && let Some(step) = self.announcement() =>
            {
                Ok(step)
            }
            (Some(false), true, _) => self.unreadable(Unreadable::TestEventUnderLiveKey).await,
            (Some(true), false, _) => self.unreadable(Unreadable::LiveEventUnderTestKey).await,
            (.., Kind::Session) => self.session(id).await,
            (.., Kind::Invoice) => self.invoice(id).await,
            (.., Kind::Subscription) => self.subscription(id).await,
            (.., Kind::PaymentIntent | Kind::Charge | Kind::Refund | Kind::Dispute | Kind::CreditNote) => {
                self.trace().await
            }
            (.., Kind::Gift) => self.gift(id).await,
            (.., Kind::License) => Ok(DONE),
            (.., Kind::User) => Ok(own(Own::User(id.trim_prefix(USER_PREFIX).into()))),
            (.., Kind::Amendment) => {
                Ok(Amendment::read(id, self.unit.request.user_override.clone()).map_or(Step::Forget, Step::Amend))
            }
            (.., Kind::Event) => events::load(self.db, id).await,
            (.., Kind::Stream | Kind::Unknown) => Ok(Step::End(Outcome::Held(Code::UnknownJob.reason()))),
        };
        match reading {
            Ok(Step::Apply(facts)) => self.with_customer(facts).await,
            other => other,
        }
        .unwrap_or_else(|early_end| early_end)
    }

    /// None if it is to be read as usual.
    fn announcement(&self) -> Option<Step> {
        let Unit { subject, request, .. } = self.unit;
        if let Some(name) =
            request.announce_to.iter().find(|name| self.config.hooks.iter().all(|hook| hook.name != **name))
        {
            return Some(Step::End(Outcome::Retry(Code::HookMissing.because(name))));
        }
        let needs_no_read = subject.kind == Kind::Subscription && self.unit.specs().all(|job| job.lane == Lane::Clock);
        needs_no_read.then(|| own(Own::Subscription(subject.id.as_str().into())))
    }

    /// A key that could not expand the Customer may have been given the permission since.
    async fn with_customer(&self, mut facts: Box<Facts>) -> Reading<Step> {
        if let Some(id) =
            facts.customer_id().filter(|_| facts.customer_metadata().is_none() && self.config.reads_customers())
            && likely_user(&facts, &Request::default(), self.config).is_none()
        {
            let metadata = match self.stripe.customer(id).await {
                Err(Error::Refused { status: 403, .. }) => None,
                Err(Error::NotFound) => Some(Metadata::new()),
                read => Some(read?.metadata.unwrap_or_default()),
            };
            facts.order.iter_mut().for_each(|order| order.buyer.customer_metadata = metadata.clone());
            facts.subscription.iter_mut().for_each(|subscription| subscription.customer_metadata = metadata.clone());
        }
        Ok(Step::Apply(facts))
    }

    async fn unreadable(&self, why: Unreadable) -> Reading<Step> {
        let subject = &self.unit.subject;
        let is_planned = match (subject.kind, why) {
            (
                Kind::Session | Kind::Invoice | Kind::PaymentIntent | Kind::Subscription,
                Unreadable::TestEventUnderLiveKey,
            ) => true,
            (_, Unreadable::TestEventUnderLiveKey) => return Ok(DONE),
            // An order with grants is not held, so its job has to be: it may be the only news of a refund.
            (Kind::Session, _) => !self.db.run(async |db| orders::is_decided(db, &subject.id).await).await?,
            _ => false,
        };
        let facts = || Box::new(Facts { unreadable: Some((subject.clone(), why)), ..Facts::default() });
        Ok(if is_planned { Step::Apply(facts()) } else { Step::End(Outcome::Held(why.reason())) })
    }

    async fn session(&self, id: &str) -> Reading<Step> {
        let read = match self.unit.subscription_id() {
            Some(subscription_id) => self.under_claim(subscription_id.clone(), self.unit.invoice_id()).await?,
            None => match self.stripe.session(id).await {
                Ok(OrderFacts { subscription_id: Some(subscription_id), invoice_id, .. }) => {
                    self.under_claim(subscription_id, invoice_id.as_ref()).await?
                }
                read => read.map(Facts::from),
            },
        };
        let mut facts = match read {
            Err(Error::NotFound | Error::Rejected { .. }) if self.is_only_for(&[Source::Buyer]) => {
                return Ok(Step::Forget);
            }
            Err(Error::NotFound) => return self.unreadable(Unreadable::NotFound).await,
            read => read?,
        };
        // A credit note has an event of its own, so the usual read need not look for one.
        if let Some(OrderFacts { invoice_id: Some(invoice_id), amount_credited: credited @ None, .. }) =
            &mut facts.order
            && !self.is_only_for(&[Source::Webhook, Source::Buyer, Source::FollowUp])
        {
            *credited = Some(self.stripe.amount_credited(&self.stripe.invoice(invoice_id).await?).await?);
        }
        Ok(facts.into())
    }

    /// Reads a session or an invoice with its subscription, which is claimed first.
    async fn under_claim(
        &self,
        mut subscription_id: SubscriptionId,
        invoice_id: Option<&InvoiceId>,
    ) -> Reading<Result<Facts, Error>> {
        let Subject { kind, id } = &self.unit.subject;
        loop {
            // The invoice's own event may be all that makes an early order known directly.
            let invoice = invoice_id.filter(|_| self.unit.request.direct).map(|id| &**id);
            let wanted = vec![Belonging { subject: id, subscription_id: &subscription_id, invoice_id: invoice }];
            if let Some(lease) = self.lease
                && lease.extend(self.db, self.config, wanted).await?.is_empty()
            {
                return Err(Step::End(Outcome::Snooze(Duration::from_millis(100), Code::Busy.reason())));
            }
            let read = match kind {
                Kind::Session => self.stripe.subscribing_session(id, invoice_id).await,
                _ => self.stripe.subscribed_invoice(id).await,
            };
            match read {
                Ok(Facts { subscription: Some(real), .. }) if real.id != subscription_id => subscription_id = real.id,
                read => return Ok(read),
            }
        }
    }

    async fn gift(&self, id: &str) -> Reading<Step> {
        let gift = self.db.run(async |db| accounts::gift(db, id).await).await?;
        Ok(gift.map_or(Step::Forget, |gift| own(Own::Gift(gift))))
    }

    fn is_only_for(&self, sources: &[Source]) -> bool {
        self.unit.specs().all(|job| sources.contains(&job.source))
    }

    async fn invoice(&self, id: &str) -> Reading<Step> {
        let recorded = self.db.run(async |db| orders::paid_by(db, id, false).await).await?;
        if let Some(session) = recorded.filter(|order| order.kind == Kind::Session) {
            return Ok(Step::Redirect(session));
        }
        let mut facts = match self.unit.subscription_id() {
            Some(subscription_id) => self.under_claim(subscription_id.clone(), None).await??,
            None => match self.stripe.invoice(id).await? {
                invoice if let Some(subscription_id) = invoice.subscription_id() => {
                    self.under_claim(subscription_id, None).await??
                }
                invoice => self.stripe.invoice_facts(invoice, None, None).await?.into(),
            },
        };
        let session_id = match (&facts.order, &mut facts.subscription) {
            (Some(order), Some(subscription)) => {
                let is_first = order.invoice.as_ref().is_some_and(|invoice| invoice.cause == Cause::Start);
                self.find_origin(subscription, is_first).await?;
                subscription.origin.as_ref().filter(|_| is_first).map(|origin| origin.session_id.clone())
            }
            (Some(order), None) => self.stripe.session_invoicing(order).await?,
            (None, _) => None,
        };
        Ok(session_id.map_or_else(|| facts.into(), |id| Step::Redirect(Subject::new(Kind::Session, &id))))
    }

    async fn subscription(&self, id: &str) -> Reading<Step> {
        let mut subscription = self.stripe.subscription(id).await?;
        self.find_origin(&mut subscription, false).await?;
        Ok(Facts::from(subscription).into())
    }

    /// Unless it is `needed`, only if the record lacks what it gives.
    async fn find_origin(&self, subscription: &mut SubscriptionFacts, needed: bool) -> Reading<()> {
        let recorded = self.db.run(async |db| subscriptions::find(db, &[&subscription.id]).await).await?.pop();
        if needed || !recorded.as_ref().is_some_and(|recorded| recorded.knows_origin()) {
            subscription.origin = self.stripe.origin(&subscription.id).await?;
            if subscription.origin.is_none() && recorded.is_none() && self.checkout_may_follow(subscription).await? {
                return Err(Step::End(Outcome::Snooze(Duration::from_secs(1), Code::Waiting.reason())));
            }
        }
        Ok(())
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
        let recorded =
            async |only_unpaid| self.db.run(async |db| orders::paid_by(db, &subject.id, only_unpaid).await).await;
        // Every payment has PaymentIntent events. They matter to an unpaid order, and may be an order themselves.
        if self.unit.specs().all(|job| job.lane == Lane::Events) {
            let may_be_order = self.config.payment_intents && recorded(false).await?.is_none();
            return Ok(recorded(true).await?.or(may_be_order.then(|| subject.clone())).map_or(DONE, Step::Redirect));
        }
        let known = recorded(false).await?;
        if let Some(order) = known.clone().filter(|order| order != subject) {
            return Ok(Step::Redirect(order));
        }
        let may_be_order = self.config.payment_intents || known.is_some();
        if subject.kind != Kind::PaymentIntent || !may_be_order {
            let found = self.stripe.trace(subject).await?;
            return Ok(found.filter(|it| it.kind != Kind::PaymentIntent || may_be_order).map_or(DONE, Step::Redirect));
        }
        let intent = self.stripe.intent(&subject.id).await?;
        if known.is_none() && self.is_only_for(&[Source::Webhook]) && !self.config.takes_intent(&intent.buyer.metadata)
        {
            return Ok(DONE);
        }
        Ok(self.stripe.paid_by(&subject.id).await?.map_or_else(|| Facts::from(intent).into(), Step::Redirect))
    }
}

fn own(own: Own) -> Step {
    Facts { own: Some(own), ..Facts::default() }.into()
}
