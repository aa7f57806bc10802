//! Whose order it is.

use super::{Inputs, Recorded, Request};
use crate::config::UserSource;
use crate::facts::{Buyer, Facts, Gift, Own};
use crate::{Code, Config, Metadata, Reason, UserId, erasure};

const MOST_KEYS_TOLD: usize = 8;

fn origin(facts: &Facts) -> Option<&Buyer> {
    facts.subscription.as_ref()?.origin.as_ref().map(|origin| &origin.buyer)
}

/// That of the session that began the subscription.
pub(super) fn inherited<'a>(facts: &'a Facts, recorded: &'a Recorded) -> Option<&'a Metadata> {
    origin(facts).map(|it| &it.metadata).or(recorded.subscription.as_ref().map(|it| &it.metadata))
}

pub(super) fn metadata(facts: &Facts, recorded: &Recorded) -> Metadata {
    let subscription = facts.subscription.as_ref().map(|it| &it.metadata);
    let own = facts.order.as_ref().map(|it| &it.buyer.metadata);
    [inherited(facts, recorded), subscription, own].into_iter().flatten().flat_map(Metadata::clone).collect()
}

/// The user that Stripe's facts name. What is recorded may overrule them.
pub fn likely_user(facts: &Facts, request: &Request, config: &Config) -> Option<UserId> {
    if let Some(Own::User(user_id) | Own::Gift(Gift { user_id, .. })) = &facts.own {
        return Some(user_id.clone());
    }
    let nothing = Recorded::default();
    resolve(facts, &nothing, request, config, &metadata(facts, &nothing))
}

/// A user who has been granted something is never replaced.
pub(super) fn resolve(
    facts: &Facts,
    recorded: &Recorded,
    request: &Request,
    config: &Config,
    metadata: &Metadata,
) -> Option<UserId> {
    let decided = recorded.order.as_ref().filter(|order| order.standing.is_some() || order.approved);
    let subscribed = recorded.subscription.as_ref().filter(|subscription| subscription.adopted);
    let granted = decided.filter(|order| order.standing.is_some()).and_then(|order| order.user_id.clone());
    granted
        .or_else(|| subscribed.and_then(|subscription| subscription.user_id.clone()))
        // An operator's choice outlasts a later hold for another reason.
        .or_else(|| decided.and_then(|order| order.user_id.clone()))
        .or_else(|| recorded.subscription.as_ref().and_then(|subscription| subscription.user_id.clone()))
        .or_else(|| named(facts, recorded, config, metadata).map(|user| as_known_now(user, recorded)))
        // Last, so that a replay of several orders cannot give away one that names its own user.
        .or_else(|| request.user_override.clone())
}

fn buyers(facts: &Facts) -> impl Iterator<Item = &Buyer> {
    origin(facts).into_iter().chain(facts.order.as_ref().map(|order| &order.buyer))
}

fn reference(facts: &Facts) -> Option<&str> {
    buyers(facts).find_map(|buyer| buyer.client_reference_id.as_deref())
}

fn is_customer_unread(facts: &Facts) -> bool {
    facts.customer_id().is_some() && facts.customer_metadata().is_none()
}

fn named(facts: &Facts, recorded: &Recorded, config: &Config, metadata: &Metadata) -> Option<UserId> {
    // A later source must not stand in for one that could not be read.
    let is_known =
        |source: &&UserSource| !matches!(source, UserSource::CustomerMetadata(_) if is_customer_unread(facts));
    let find = |source: &UserSource| match source {
        UserSource::Metadata(key) => metadata.get(key).map(UserId::from),
        UserSource::ClientReferenceId => reference(facts).map(UserId::from),
        UserSource::Customer => recorded.linked_user.clone(),
        UserSource::CustomerMetadata(key) => facts.customer_metadata()?.get(key).map(UserId::from),
        UserSource::Email => {
            buyers(facts).find_map(|buyer| buyer.email.as_ref()).map(|email| email.trim().to_lowercase().into())
        }
    };
    config.user_from.iter().take_while(is_known).filter_map(find).find(|user| !user.trim().is_empty())
}

fn as_known_now(user: UserId, recorded: &Recorded) -> UserId {
    match (&recorded.merged, recorded.stand_in()) {
        (Some((from, into)), _) if *from == user => into.clone(),
        (_, Some(stand_in)) if erasure::is_address(&user) => stand_in.clone(),
        _ => user,
    }
}

/// The hold for want of a user, with what the payment has instead.
pub(super) fn missing(inputs: &Inputs, id: &str) -> Reason {
    let (facts, config) = (inputs.facts, &inputs.rules.config);
    let found = UserSource::found_in(&inputs.metadata, reference(facts), facts.customer_metadata());
    let mut sources: Vec<_> = found.map(|(source, _)| source).collect();
    sources.sort_by_key(|source| source.likeness().unwrap_or(usize::MAX));
    let mut text = "It grants credits or entitlements, and names no user".to_owned();
    if is_customer_unread(facts) && config.reads_customers() {
        text += ". Its Customer's metadata is unknown, since STRIPE_SECRET_KEY may not read Customers";
    }
    if let Some(likeliest) = sources.first() {
        let names: Vec<_> = sources.iter().take(MOST_KEYS_TOLD).map(ToString::to_string).collect();
        let line = UserSource::line(config.user_from.iter().filter(|it| *it != likeliest).chain([likeliest]));
        text += &format!(". It has {}. If {likeliest} is the user's ID, set `{line}`", names.join(", "));
    }
    Code::NoUser.as_in(text).about(id)
}
