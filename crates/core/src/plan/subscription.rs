//! A subscription's access, which follows its current items and status.

use super::payment::unknown_status;
use super::{Inputs, periods, terms};
use crate::Reason;
use crate::facts::{Line, SubscriptionFacts};
use crate::order::{Access, Order, Standing, Status};
use crate::subscription::Subscription;

pub(super) fn has_ended(facts: &SubscriptionFacts) -> bool {
    matches!(facts.status.as_str(), "canceled" | "incomplete_expired")
}

pub(super) fn plan(inputs: &Inputs, facts: &SubscriptionFacts, order: Option<&Order>) -> Subscription {
    let mut next = inputs.recorded.subscription.clone().unwrap_or_default();
    next.id = facts.id.clone();
    next.account = inputs.request.account.clone().or(next.account);
    next.customer_id = facts.customer_id.clone();
    next.status = Some(facts.status.clone());
    if let Some(origin) = &facts.origin {
        next.metadata = origin.buyer.metadata.clone();
    }
    // An order may be recorded under its invoice's ID though it has a session.
    let began_here = inputs.facts.read_order().is_some_and(|read| read.session.is_some());
    let order_id = order.map(|order| order.id.clone());
    let origin_id = facts.origin.as_ref().map(|origin| origin.session_id.clone());
    next.first_order_id = if began_here { order_id } else { next.first_order_id.or(origin_id).or(order_id) };

    let has_terms = order.is_some_and(|order| order.standing.is_some());
    let ours = inputs.foreign(&facts.items).is_none();
    next.adopted |= has_terms || (ours && (facts.created >= inputs.rules.cutover.timestamp() || inputs.request.named));
    if next.adopted && next.standing.is_some() {
        next.user_id = next.user_id.or_else(|| inputs.user.clone());
    } else {
        next.user_id = inputs.user.clone();
    }
    let invoice = inputs.facts.read_order().and_then(|read| read.invoice.as_ref());
    let has_trial = |lines: &[Line]| lines.iter().any(|line| periods::is_trial(inputs, line));
    next.trial_granted |=
        has_terms && invoice.is_some_and(|it| has_trial(&it.billed) && !has_trial(&it.billed_earlier));

    let rejected = match order.filter(|order| Some(&order.id) == next.first_order_id.as_ref()) {
        Some(first) => first.status == Status::Rejected,
        None => inputs.recorded.first_order_rejected,
    };
    let hold = if next.adopted { follow(&mut next, facts, inputs, rejected).err() } else { None };
    next.held_under = hold.as_ref().map(|_| inputs.rules.digest.clone());
    (next.reason_code, next.reason) = hold.map(|reason| (reason.code, reason.text)).unzip();
    next
}

/// An error holds the subscription, which keeps the access that it has.
fn follow(next: &mut Subscription, facts: &SubscriptionFacts, inputs: &Inputs, rejected: bool) -> Result<(), Reason> {
    let standing = match facts.status.as_str() {
        "trialing" | "active" | "past_due" => Standing::Active,
        "incomplete" | "incomplete_expired" if next.standing.is_none() => return Ok(()),
        "incomplete" | "unpaid" | "paused" => Standing::Suspended,
        "canceled" | "incomplete_expired" => Standing::Revoked,
        other => return Err(unknown_status("subscription status", other)),
    };
    if rejected && standing != Standing::Revoked {
        next.standing = next.standing.and(Some(Standing::Revoked));
        return Err(Reason::new("rejected", "A SQL hook rejected its first order. Cancel it in Stripe."));
    }
    match access(facts, inputs, next.user_id.is_some()) {
        Ok(access) => (next.access, next.standing) = (access, Some(standing)),
        Err(reason) => {
            next.standing = next.standing.and(Some(standing));
            if standing == Standing::Active {
                return Err(reason);
            }
        }
    }
    Ok(())
}

fn access(facts: &SubscriptionFacts, inputs: &Inputs, has_user: bool) -> Result<Access, Reason> {
    // Keys derive from the prefix and not the item, so a change of plan keeps them.
    let access = terms::access(inputs, &facts.id, &inputs.match_all(&facts.items)?, |_, prefix| prefix)?;
    if !has_user && !access.entitlements.is_empty() {
        return Err(terms::no_user(&facts.id));
    }
    Ok(access)
}
