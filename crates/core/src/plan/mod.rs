//! The one decision: given what Stripe says and what is recorded, what changes?

mod amending;
mod credits;
mod gift;
mod grants;
mod matching;
mod months;
mod order;
mod paid_time;
mod payment;
mod refusal;
mod subscription;
mod summary;
mod terms;
#[cfg(test)]
mod tests;
mod unreadable;
mod user;

use std::collections::{BTreeMap, BTreeSet};

pub use amending::amend;
use chrono::{DateTime, Utc};
pub use payment::disputed;
pub use refusal::Refused;
pub use user::likely_user;

use crate::facts::{Facts, Own};
use crate::mode::Served;
use crate::notice::OrderNotice;
use crate::order::{License, Order, Status};
use crate::statuses::IntentStatus;
use crate::subscription::Subscription;
use crate::wallet::{Action, Move};
use crate::{
    AccountId, ChargeId, Config, CustomerId, InvoiceId, Keys, Kind, Metadata, NewJob, OrderId, Source, UserId,
};

pub struct Rules {
    pub config: Config,
    pub keys: Keys,
    /// Changes with anything that could change a plan.
    pub digest: String,
}

/// What Postgres holds about the subject.
#[derive(Clone, Debug, Default)]
pub struct Recorded {
    /// Found by its ID, its invoice's or its payment's.
    pub order: Option<Order>,
    pub subscription: Option<Subscription>,
    /// Why the order that began the subscription will not be served, if it will not.
    pub first_order: Option<Refused>,
    /// The user linked to the Stripe customer.
    pub linked_user: Option<UserId>,
    /// The user that Stripe's facts name, if they were merged, and into whom.
    pub merged: Option<(UserId, UserId)>,
    /// Set if the buyer has been erased since the subject was made.
    pub erased_as: Option<UserId>,
    /// The lookup key by which each price last matched.
    pub lookup_keys: BTreeMap<String, String>,
    /// Those of the users that it may belong to who have had trial credits.
    pub had_trial: BTreeSet<UserId>,
    pub cutover: DateTime<Utc>,
    /// When a version that serves one-off payments came to a database that had another.
    pub one_offs_since: Option<DateTime<Utc>>,
    pub served: Served,
    /// By the database's clock, which every worker shares.
    pub now: DateTime<Utc>,
}

/// What the subject's jobs ask for, taken together.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub account: Option<AccountId>,
    pub livemode: Option<bool>,
    /// Something pointed at this very payment, as a refund or a scheduled reconcile does not.
    pub direct: bool,
    pub named: bool,
    pub event_created: Option<i64>,
    pub user_override: Option<UserId>,
    /// The hooks that are to be told of the subject.
    pub announce_to: BTreeSet<String>,
    /// What a SQL hook said when it rejected the order.
    pub rejection: Option<String>,
}

impl Recorded {
    /// What stands in for the buyer, if the subject's records are erased.
    pub fn stand_in(&self) -> Option<&UserId> {
        match (&self.order, &self.subscription) {
            (Some(order), _) => order.erased_as.as_ref(),
            (None, Some(subscription)) => subscription.erased_as.as_ref(),
            (None, None) => self.erased_as.as_ref(),
        }
    }
}

impl OrderChange {
    fn of(order: Order) -> Self {
        Self { order, replaces: None, notices: Vec::new(), customer_credit: 0, refund_charges: Vec::new() }
    }
}

impl Request {
    pub fn of<'a>(jobs: impl IntoIterator<Item = &'a NewJob>) -> Self {
        let mut request = Self::default();
        for job in jobs {
            let direct = !matches!(job.source, Source::Reversal | Source::Scheduled | Source::FollowUp);
            request.direct |= direct;
            request.named |= job.source == Source::Named;
            request.account = request.account.or_else(|| job.account.clone());
            request.livemode = request.livemode.or(job.livemode);
            request.event_created =
                request.event_created.max(job.event_created.filter(|_| job.source != Source::Reversal));
            request.user_override = job.user_override.clone().or(request.user_override);
            request.announce_to.extend(job.announce_to.clone());
        }
        request
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct OrderChange {
    pub order: Order,
    /// The never-served record of the same payment under its invoice's ID, which this one replaces.
    pub replaces: Option<OrderId>,
    pub notices: Vec<OrderNotice>,
    /// To add to the buyer's Stripe balance; negative takes it back.
    pub customer_credit: i64,
    pub refund_charges: Vec<ChargeId>,
}

/// Empty when the record already agrees with Stripe.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    pub order: Option<OrderChange>,
    pub subscription: Option<Subscription>,
    pub moves: Vec<Move>,
    pub licenses: Vec<License>,
    /// A Stripe customer and the user to link it to.
    pub link: Option<(CustomerId, UserId)>,
    /// A user who has their trial credits now, and the order that gives them.
    pub trial: Option<(UserId, OrderId)>,
    /// Prices and the lookup keys that they matched by.
    pub lookup_keys: BTreeMap<String, String>,
    /// Stripe sends no event for some payments, so an unpaid order is read again after this many seconds.
    pub recheck_secs: Option<i64>,
    /// Invoices to read, for their months to come.
    pub invoices: Vec<InvoiceId>,
}

impl Changes {
    /// Whether they touch a payment or a subscription that has grants.
    pub fn serves(&self) -> bool {
        self.order.as_ref().is_some_and(|change| change.order.standing.is_some() && change.order.kind != Kind::Gift)
            || self.subscription.as_ref().is_some_and(|subscription| subscription.standing.is_some())
    }
}

/// Everything that a plan is made from.
struct Inputs<'a> {
    facts: &'a Facts,
    recorded: &'a Recorded,
    request: &'a Request,
    rules: &'a Rules,
    now: DateTime<Utc>,
    /// The order's, over its subscription's, over that of the session that began the subscription.
    metadata: Metadata,
    user: Option<UserId>,
}

pub fn plan(facts: &Facts, recorded: &Recorded, request: &Request, rules: &Rules) -> Changes {
    let now = recorded.now;
    let metadata = user::metadata(facts, recorded);
    let user = user::resolve(facts, recorded, request, &rules.config, &metadata);
    let inputs = Inputs { facts, recorded, request, rules, now, metadata, user };
    if let Some((subject, why)) = &facts.unreadable {
        return unreadable::plan(&inputs, subject, *why);
    }

    let change = match &facts.own {
        Some(Own::User(id)) => {
            return Changes {
                moves: vec![Move { user_id: id.clone(), action: Action::PassTime }],
                ..Changes::default()
            };
        }
        Some(Own::Subscription(_)) => return Changes::default(),
        Some(Own::Gift(gift)) => gift::plan(&inputs, gift),
        None => facts.order.as_ref().and_then(|facts| order::plan(&inputs, facts)),
    };
    let order = change.as_ref().map(|change| &change.order).or(recorded.order.as_ref());
    let (mut subscription, actions) =
        facts.subscription.as_ref().map(|facts| subscription::plan(&inputs, facts, order)).unzip();

    let mut changes = Changes::default();
    grants::follow(&inputs, order, subscription.as_ref().zip(actions), &mut changes);
    let ours =
        order.is_some_and(|order| order.standing.is_some()) || subscription.as_ref().is_some_and(|it| it.adopted);
    if ours {
        changes.lookup_keys = matching::newly_matched_keys(&inputs);
        if recorded.linked_user.is_none() {
            changes.link = facts.customer_id().cloned().zip(inputs.user.clone());
        }
    }
    let has_trial = |order: &&Order| order.terms.as_ref().is_some_and(|terms| terms.trial);
    if let Some(order) = order.filter(has_trial).filter(|_| recorded.order.as_ref().filter(has_trial).is_none()) {
        changes.trial = order.user_id.clone().zip(Some(order.id.clone()));
    }
    if let Some(read) = facts.order.as_ref().filter(|_| order.is_some_and(|it| it.status == Status::AwaitingPayment)) {
        // A capture's event finds only recorded orders, so it was missed if it came during this first read.
        let uncaptured = read.payments.iter().any(|it| it.intent_status == Some(IntentStatus::RequiresCapture));
        let just_recorded = recorded.order.as_ref().is_none_or(|prior| prior.payment_intent_id.is_none());
        // Doubling with the order's age keeps a debit that takes weeks to a few dozen reads.
        let slowly = (now.timestamp() - read.created).clamp(60, 12 * 3600);
        changes.recheck_secs = Some(if uncaptured && just_recorded { 1 } else { slowly });
    }
    if let Some((next, read)) = subscription.as_mut().zip(facts.subscription.as_ref()) {
        changes.invoices = subscription::invoices_with_months(&inputs, read, next);
        recorded.stand_in().inspect(|stand_in| next.erase(stand_in));
    }
    changes.subscription = subscription.filter(|new| recorded.subscription.as_ref() != Some(new));
    changes.order = change;
    changes
}
