//! Asking Stripe about what our own records lack.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use oncepaid_core::config::UserSource;
use oncepaid_core::facts::Cause;
use oncepaid_core::order::Status;
use oncepaid_core::time::stamp;
use oncepaid_core::{Kind, Source, Subject};
use oncepaid_store::installation;
use oncepaid_store::operator::orders::{self, Order};
use oncepaid_stripe::{Client, Error, Glance};
use oncepaid_webhook::Envelope;
use serde_json::value::RawValue;

use super::Story;
use super::buyer_search::Search;
use super::next_step::NextStep;
use crate::Operator;

/// Our own records are worth showing without Stripe's.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// Each costs a read.
const MAX_UNPAID_TO_CHECK: usize = 5;

impl Story {
    /// Whether Stripe may know of a payment that we do not: we have nothing, an order is unpaid, or the query is
    /// about a buyer.
    pub fn may_be_incomplete(&self) -> bool {
        self.is_unknown() || self.is_buyer || self.unpaid().next().is_some()
    }

    fn is_unknown(&self) -> bool {
        self.orders.is_empty() && self.subscriptions.is_empty() && self.users.is_empty() && self.jobs.is_empty()
    }

    fn unpaid(&self) -> impl Iterator<Item = &Order> {
        self.orders.iter().filter(|order| order.status == Status::AwaitingPayment)
    }

    /// Says in the story why Stripe's side of it is missing.
    fn without_stripe(mut self, why: impl std::fmt::Display) -> Self {
        self.stripe_error = Some(why.to_string());
        self
    }
}

impl Operator {
    /// Adds the payments that Stripe has and we lack, each with its next step.
    pub async fn ask_stripe(&self, mut story: Story) -> Result<Story> {
        let stripe = match self.planning.stripe.client() {
            Ok(stripe) => stripe,
            Err(error) => return Ok(story.without_stripe(error)),
        };
        let cutover = self.db.run(installation::current).await?.cutover;
        let user_from = self.planning.config.load().unwrap_or_default().user_from;
        let looking = look(&stripe, &story, &user_from, cutover.timestamp());
        let (seen, searched) = match tokio::time::timeout(PATIENCE, looking).await {
            Ok(Ok(found)) => found,
            Ok(Err(error)) => return Ok(story.without_stripe(error)),
            Err(_) => return Ok(story.without_stripe(format_args!("Stripe did not answer within {PATIENCE:?}"))),
        };
        // A refund, or an event that we never got, may be about an order that we have.
        if let ([only], true) = (&seen[..], story.is_empty()) {
            story = Story { query: story.query, ..self.story(&only.id).await? };
        }
        story.searched = searched;
        let names: Vec<String> = seen.iter().flat_map(Glance::names).collect();
        let recorded = self.db.run(async |db| orders::named(db, &names).await).await?;
        for glance in seen {
            let is_known = recorded.iter().any(|order| {
                order.names().any(|name| glance.names().any(|own| own == name))
                    && !(order.status == Status::AwaitingPayment && glance.is_paid())
            }) || story.subscriptions.iter().any(|subscription| *subscription.id == glance.id)
                || story.jobs.iter().any(|job| job.subject.id == glance.id && job.source != Source::FollowUp);
            if !is_known {
                story.next_steps.retain(|step| !step.is_all_clear && step.about != glance.id);
                story.next_steps.push(advise(&glance, cutover));
                story.only_at_stripe.push(glance);
            }
        }
        Ok(story)
    }
}

fn advise(glance: &Glance, cutover: DateTime<Utc>) -> NextStep {
    let (id, state) = (&glance.id, glance.state());
    if !glance.is_paid() {
        return NextStep::wait(id, format!("Stripe has {id} as {state}, so nothing is owed for it."));
    }
    // A replay overrides the cutover, and would serve it a second time.
    if let Some(created) = DateTime::from_timestamp(glance.created, 0).filter(|created| *created < cutover) {
        let text = format!(
            "Stripe has {id} as {state}. It dates from before oncepaid took over ({}), so the previous handler is taken \
             to have served it. If it did not, `oncepaid reconcile --since {}` brings it up for a decision.",
            stamp(cutover),
            stamp(created),
        );
        return NextStep::wait(id, text);
    }
    let cause = "If its webhook went missing, `oncepaid doctor` may say why, and `oncepaid reconcile` finds any others";
    let cause = match glance.object.as_str() {
        "payment_intent" => {
            format!("It is an order only with payment_intents = true and a metadata selector that matches it. {cause}")
        }
        "invoice" => format!("Outside a subscription, it is an order only if a line matches the catalog. {cause}"),
        _ => cause.to_owned(),
    };
    NextStep::replay(id, format!("Stripe has {id} as {state}, and oncepaid has not recorded that. {cause}."), None)
}

/// What Stripe has for the query, and for the story's unpaid orders, whose success webhook may have been lost.
async fn look(
    stripe: &Client,
    story: &Story,
    user_from: &[UserSource],
    cutover: i64,
) -> Result<(Vec<Glance>, Option<String>), Error> {
    let (mut seen, mut searched) = (Vec::new(), None);
    if story.is_buyer || story.is_unknown() && Kind::of_typed(&story.query).is_none() {
        let found = Search::new(story, user_from).run(stripe, cutover).await?;
        (seen, searched) = (found.0, Some(found.1));
    } else {
        match find(stripe, &story.query).await {
            Err(Error::NotFound) => {}
            found => seen.extend(found?),
        }
    }
    for order in story.unpaid().take(MAX_UNPAID_TO_CHECK) {
        if seen.iter().all(|glance| glance.id != *order.id) {
            seen.extend(stripe.as_account(order.account.as_ref()).glance(&order.subject()).await?);
        }
    }
    Ok((seen, searched))
}

/// The session, invoice, subscription or payment that a Stripe ID stands for.
pub(crate) async fn find(stripe: &Client, query: &str) -> Result<Option<Glance>, Error> {
    let Some(kind) = Kind::of_typed(query) else { return Ok(None) };
    let mut subject = Subject::new(kind, query);
    if kind == Kind::Event {
        let event: Box<RawValue> = stripe.get("v1/events/{id}", query, &[]).await?;
        subject = Envelope::parse(event.get().as_bytes()).map_or(subject, |envelope| envelope.job().subject);
    }
    if matches!(subject.kind, Kind::PaymentIntent | Kind::Charge) || subject.kind.is_reversal() {
        let Some(traced) = stripe.trace(&subject).await? else { return Ok(None) };
        subject = traced;
    }
    // A subscription's first invoice is the same order as its session, and may be on record only as that.
    if subject.kind == Kind::Invoice
        && let invoice = stripe.invoice(&subject.id).await?
        && let Some(subscription_id) = invoice.subscription_id().filter(|_| invoice.cause() == Cause::Start)
        && let Some(origin) = stripe.origin(&subscription_id).await?
    {
        subject = Subject::new(Kind::Session, &origin.session_id);
    }
    stripe.glance(&subject).await
}
