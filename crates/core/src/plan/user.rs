//! Whose order it is.

use super::{Recorded, Request};
use crate::config::UserSource;
use crate::facts::{Buyer, Facts, Gift, Own};
use crate::{Config, Metadata, UserId};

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
    let buyers = || origin(facts).into_iter().chain(facts.order.as_ref().map(|order| &order.buyer));
    let find = |source: &UserSource| match source {
        UserSource::Metadata(key) => metadata.get(key).map(UserId::from),
        UserSource::ClientReferenceId => {
            buyers().find_map(|buyer| buyer.client_reference_id.as_ref()).map(UserId::from)
        }
        UserSource::Customer => recorded.linked_user.clone(),
        UserSource::Email => {
            buyers().find_map(|buyer| buyer.email.as_ref()).map(|email| email.trim().to_lowercase().into())
        }
    };
    let granted = decided.filter(|order| order.standing.is_some()).and_then(|order| order.user_id.clone());
    granted
        .or_else(|| subscribed.and_then(|subscription| subscription.user_id.clone()))
        // An operator's choice outlasts a later hold for another reason.
        .or_else(|| decided.and_then(|order| order.user_id.clone()))
        .or_else(|| recorded.subscription.as_ref().and_then(|subscription| subscription.user_id.clone()))
        .or_else(|| config.user_from.iter().filter_map(find).find(|user| !user.trim().is_empty()))
        // Last, so that a replay of several orders cannot give away one that names its own user.
        .or_else(|| request.user_override.clone())
}
