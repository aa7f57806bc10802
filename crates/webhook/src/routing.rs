//! Which job an event causes. An event only names a subject: the worker asks Stripe for the facts.

use chrono::Utc;
use oncepaid_core::{Kind, Lane, NewJob, Source, Subject};

use crate::Envelope;

/// The event types that a Stripe endpoint should send to oncepaid.
pub const EVENT_TYPES: &[&str] = &[
    "checkout.session.completed",
    "checkout.session.async_payment_succeeded",
    "checkout.session.async_payment_failed",
    "checkout.session.expired",
    "payment_intent.succeeded",
    "payment_intent.payment_failed",
    "payment_intent.canceled",
    "invoice.paid",
    "customer.subscription.created",
    "customer.subscription.updated",
    "customer.subscription.deleted",
    "customer.subscription.paused",
    "customer.subscription.resumed",
    "charge.refunded",
    "refund.updated",
    "refund.failed",
    "charge.dispute.created",
    "charge.dispute.updated",
    "charge.dispute.closed",
    "credit_note.created",
    "credit_note.voided",
];

/// A new subscription's own events wait up to this long from their time. If Checkout began it, the session's event
/// comes meanwhile, and its one read answers them all.
const CHECKOUT_LAG_SECS: f64 = 2.0;
const LEAST_WAIT_SECS: f64 = 0.1;

impl Envelope {
    /// Every event has a job, because a `stripe:<type>` hook may want it and only workers know the hooks.
    pub fn job(&self) -> NewJob {
        let for_hooks = || NewJob::new(Lane::Events, Subject::new(Kind::Event, &self.id), Source::Webhook);
        NewJob {
            account: self.account.clone(),
            livemode: self.livemode,
            event_id: Some(self.id.clone()),
            event_type: Some(self.event_type.clone()),
            event_created: self.created,
            ..self.job_for_object().unwrap_or_else(for_hooks)
        }
    }

    fn job_for_object(&self) -> Option<NewJob> {
        let object_id = self.object_id.as_deref()?;
        let sync = |lane, kind| NewJob::new(lane, Subject::new(kind, object_id), Source::Webhook);
        let reversal = |kind| {
            let subject = match &self.payment_intent {
                Some(payment_intent) => Subject::new(Kind::PaymentIntent, payment_intent),
                None => Subject::new(kind, object_id),
            };
            NewJob::new(Lane::Payments, subject, Source::Reversal)
        };
        let snapshot_type = self.event_type.trim_prefix("v1.");
        let billed =
            |lane, kind| NewJob { subscription_id: self.subscription.clone().map(Into::into), ..sync(lane, kind) };
        let age = self.created.map_or(f64::MAX, |created| (Utc::now().timestamp() - created) as f64);
        let delay_secs = (CHECKOUT_LAG_SECS - age).clamp(LEAST_WAIT_SECS, CHECKOUT_LAG_SECS);
        Some(match snapshot_type.rsplit_once('.')? {
            ("checkout.session", "created") => return None,
            ("checkout.session", _) if self.subscription.is_some() => {
                NewJob { invoice_id: self.invoice.clone().map(Into::into), ..billed(Lane::Payments, Kind::Session) }
            }
            // A backlog is read from the list of completed sessions, which an expired one is not in.
            ("checkout.session", action) if action != "expired" && self.object_created.is_some() => {
                NewJob { subject_created: self.object_created, ..sync(Lane::Sessions, Kind::Session) }
            }
            ("checkout.session", _) => sync(Lane::Payments, Kind::Session),
            ("invoice", "paid" | "payment_succeeded") => match self.billing_reason.as_deref() {
                Some("subscription_create") => NewJob { delay_secs, ..billed(Lane::Payments, Kind::Invoice) },
                Some("subscription_cycle") => {
                    NewJob { subject_created: self.object_created, ..billed(Lane::Invoices, Kind::Invoice) }
                }
                _ => billed(Lane::Payments, Kind::Invoice),
            },
            ("customer.subscription", "created") => NewJob { delay_secs, ..sync(Lane::Payments, Kind::Subscription) },
            ("customer.subscription", _) => sync(Lane::Subscriptions, Kind::Subscription),
            ("charge", "refunded" | "captured") => reversal(Kind::Charge),
            ("charge.refund", "updated") | ("refund", _) => reversal(Kind::Refund),
            ("charge.dispute", _) => reversal(Kind::Dispute),
            ("credit_note", _) => {
                let invoice = self.invoice.as_ref().map(|id| Subject::new(Kind::Invoice, id));
                NewJob::new(
                    Lane::Payments,
                    invoice.unwrap_or(Subject::new(Kind::CreditNote, object_id)),
                    Source::Reversal,
                )
            }
            // Most matter to no order, which Postgres and the config can tell.
            ("payment_intent", "succeeded" | "payment_failed" | "canceled") => sync(Lane::Events, Kind::PaymentIntent),
            _ => return None,
        })
    }
}
