//! A subscription's access, which needs a live status and paid time.

use chrono::DateTime;

use super::paid_time::Statement;
use super::payment::{unknown_status, worst_dispute};
use super::{Inputs, Refused, summary, terms, user};
use crate::facts::{Cause, Line, SubscriptionFacts};
use crate::order::{Access, Order, Standing};
use crate::statuses::SubscriptionStatus::*;
use crate::subscription::{Billing, Subscription};
use crate::wallet::{Action, Lapse, Origin};
use crate::{Code, InvoiceId, Reason};

/// Also gives what its credits do now, if anything, apart from its order's own.
pub(super) fn plan(inputs: &Inputs, facts: &SubscriptionFacts, order: Option<&Order>) -> (Subscription, Vec<Action>) {
    let mut next = inputs.recorded.subscription.clone().unwrap_or_default();
    next.id = facts.id.clone();
    next.account = inputs.request.account.clone().or(next.account);
    next.livemode = Some(facts.livemode);
    next.customer_id = facts.customer_id.clone();
    next.status = Some(facts.status.clone());
    if let Some(origin) = &facts.origin {
        next.metadata = origin.buyer.metadata.clone();
    }
    // An order may be recorded under its invoice's ID though it has a session.
    let began_here = inputs.facts.order.as_ref().is_some_and(|read| read.session.is_some());
    let order_id = order.map(|order| order.id.clone());
    let origin_id = facts.origin.as_ref().map(|origin| origin.session_id.clone());
    next.first_order_id = if began_here { order_id } else { next.first_order_id.or(origin_id).or(order_id) };

    let is_new = facts.created >= inputs.recorded.cutover.timestamp();
    let ours = inputs.foreign(&facts.items).is_none() && (is_new || inputs.request.named);
    // An empty config cannot say whose it is.
    let undecided = ours && inputs.rules.config.is_empty() && !inputs.request.named;
    next.served |= order.is_some_and(|order| order.standing.is_some());
    next.adopted |= next.served || (ours && !undecided);
    if next.adopted && next.standing.is_some() {
        next.user_id = next.user_id.or_else(|| inputs.user.clone());
    } else {
        next.user_id = inputs.user.clone();
    }
    next.trial_granted |= order.and_then(|order| order.terms.as_ref()).is_some_and(|terms| terms.trial);
    record_billing(&mut next.billing, facts, inputs, order);

    let refused = match order.filter(|order| Some(&order.id) == next.first_order_id.as_ref()) {
        Some(first) => Refused::of(first.status, first.dismissed.is_some()),
        None => inputs.recorded.first_order,
    };
    let hold = match next.adopted {
        true => follow(&mut next, facts, inputs, refused).err(),
        false => undecided.then(|| Code::EmptyConfig.reason()),
    };
    next.held_under = hold.as_ref().map(|_| inputs.rules.digest.clone());
    (next.reason_code, next.reason) = hold.map(|reason| (reason.code, reason.text)).unzip();
    let ends = access_ends(&next.billing, inputs).filter(|ends| *ends > inputs.now.timestamp());
    next.billing.access_until = ends.filter(|_| next.standing == Some(Standing::Active));
    summary::update(inputs, &mut next, items_in_force(inputs, facts).as_deref());

    let release = release(&mut next, facts, inputs);
    let next_month = next.billing.months.first().copied().filter(|_| has_months_running(&next));
    let review_at = next.billing.access_until.into_iter().chain(next_month).min();
    next.review_at = review_at.and_then(|at| DateTime::from_timestamp(at, 0));
    let lapse = next.adopted.then(|| Action::Lapse(lapse(&next, facts, inputs)));
    (next, release.into_iter().chain(lapse).collect())
}

/// Once for an imported subscription: the invoices that have paid for the present, if they give credits by the month.
pub(super) fn invoices_with_months(
    inputs: &Inputs,
    facts: &SubscriptionFacts,
    next: &mut Subscription,
) -> Vec<InvoiceId> {
    let is_ready =
        facts.invoices.is_some() && next.standing.is_some() && next.reason_code.is_none() && next.user_id.is_some();
    let is_monthly = facts.items.iter().any(|item| inputs.product(item).is_some_and(|product| product.every.is_some()));
    if is_ready && std::mem::take(&mut next.billing.awaits_months) && is_monthly {
        next.billing.paid_by.clone()
    } else {
        Vec::new()
    }
}

fn has_months_running(subscription: &Subscription) -> bool {
    matches!(subscription.standing, Some(Standing::Active) | None)
}

/// Months are given only by a read of Stripe, so none comes after an end whose event is late or lost. They wait while
/// the access is suspended.
fn release(next: &mut Subscription, facts: &SubscriptionFacts, inputs: &Inputs) -> Option<Action> {
    let (clock, is_last) = (facts.clock(inputs.now.timestamp()), facts.status.has_ended());
    let until = facts.ended_at.filter(|_| is_last).map_or(clock, |ended_at| ended_at - 1);
    let first = *next.billing.months.first()?;
    if !is_last && (first > until || !has_months_running(next)) {
        return None;
    }
    next.billing.months.retain(|&start| start > until && !is_last);
    let origin =
        Origin { order_id: next.first_order_id.clone().unwrap_or_default(), subscription_id: Some(next.id.clone()) };
    Some(Action::Release { origin, until, is_last })
}

/// Without the changes that are unpaid. None if that cannot be told without its invoices.
fn items_in_force(inputs: &Inputs, facts: &SubscriptionFacts) -> Option<Vec<Line>> {
    let had_unpaid_change = inputs.recorded.subscription.as_ref().is_some_and(|it| it.billing.has_unpaid_change);
    Statement::of(facts).map(|it| it.paid_items()).or_else(|| (!had_unpaid_change).then(|| facts.items.clone()))
}

fn record_billing(billing: &mut Billing, facts: &SubscriptionFacts, inputs: &Inputs, order: Option<&Order>) {
    billing.latest_invoice_id = facts.latest_invoice_id.clone();
    if let Some(statement) = Statement::of(facts) {
        statement.record_in(billing);
    }
    let Some((read, invoice)) = inputs.facts.order.as_ref().and_then(|it| Some((it, it.invoice.as_ref()?))) else {
        return;
    };
    match worst_dispute(read) {
        Ok(Standing::Active) => drop(billing.disputes.remove(&invoice.id)),
        Ok(standing) => drop(billing.disputes.insert(invoice.id.clone(), standing)),
        // The order is held for it.
        Err(_) => {}
    }
    if let Some(terms) = order.and_then(|order| order.terms.as_ref()) {
        billing.months.extend(terms.timed.iter().filter_map(|it| it.starts_at));
        // A free month grants nothing in place of the last credits, and a stretched period has had its own.
        let renews = facts
            .new_periods(invoice)
            .into_iter()
            .filter(|(line, period)| !facts.is_trial(line) && (!period.prorated || invoice.cause != Cause::Change));
        for (item_id, start) in renews.filter_map(|(line, period)| Some((line.item_id()?, period.start))) {
            let renewed = billing.renewed.entry(item_id.to_owned()).or_insert(start);
            *renewed = start.max(*renewed);
        }
        let latest = billing.renewed.values().copied().max();
        billing.renewed.retain(|id, start| Some(*start) == latest || facts.items.iter().any(|item| item.id == *id));
    }
}

/// When the access ends unless more is paid. None if it has not begun.
fn access_ends(billing: &Billing, inputs: &Inputs) -> Option<i64> {
    let grace = inputs.rules.config.grace.as_secs() as i64;
    billing.paid_until.map(|until| until.saturating_add(grace)).max(billing.due_at)
}

fn has_time_left(billing: &Billing, facts: &SubscriptionFacts, inputs: &Inputs) -> bool {
    access_ends(billing, inputs) > Some(facts.clock(inputs.now.timestamp()))
}

/// What its status and its payments allow. None while it has never had access.
fn standing(next: &Subscription, facts: &SubscriptionFacts, inputs: &Inputs) -> Result<Option<Standing>, Reason> {
    let billing = &next.billing;
    let by_status = match &facts.status {
        Trialing | Active | PastDue => Standing::Active,
        Incomplete | IncompleteExpired if next.standing.is_none() => return Ok(None),
        Incomplete | Unpaid | Paused => Standing::Suspended,
        Canceled | IncompleteExpired => return Ok(Some(Standing::Revoked)),
        Other(other) => return Err(unknown_status("subscription status", other)),
    };
    let by_time = match has_time_left(billing, facts, inputs) {
        true => Standing::Active,
        false if billing.paid_until.is_none() && next.standing.is_none() => return Ok(None),
        false => Standing::Suspended,
    };
    let by_disputes = billing.paid_by.iter().filter_map(|invoice| billing.disputes.get(invoice));
    Ok(by_disputes.copied().chain([by_status, by_time]).max())
}

/// An error holds the subscription, which gains nothing and keeps the access that it has while that is paid for.
fn follow(
    next: &mut Subscription,
    facts: &SubscriptionFacts,
    inputs: &Inputs,
    refused: Option<Refused>,
) -> Result<(), Reason> {
    let standing = standing(next, facts, inputs).inspect_err(|_| {
        if !has_time_left(&next.billing, facts, inputs) {
            next.standing = next.standing.map(|standing| standing.max(Standing::Suspended));
        }
    });
    let Some(standing) = standing? else { return Ok(()) };
    if refused == Some(Refused::Rejected) && !facts.status.has_ended() {
        next.standing = next.standing.and(Some(Standing::Revoked));
        return Err(Code::Rejected.saying("A SQL hook rejected its first order. Cancel it in Stripe."));
    }
    if refused == Some(Refused::Dismissed) && !next.served {
        next.standing = next.standing.and(Some(Standing::Revoked));
        return Ok(());
    }
    match access(next, facts, inputs) {
        Ok(access) => {
            next.access = Access { withdrawn: std::mem::take(&mut next.access.withdrawn), ..access };
            next.standing = Some(standing);
        }
        Err(reason) => {
            next.standing = next.standing.and(Some(standing));
            if standing == Standing::Active {
                return Err(reason);
            }
        }
    }
    Ok(())
}

fn access(next: &Subscription, facts: &SubscriptionFacts, inputs: &Inputs) -> Result<Access, Reason> {
    let Some(items) = items_in_force(inputs, facts) else { return Ok(next.access.clone()) };
    let is_only_metered = items.iter().all(Line::is_metered);
    let has_no_product = items.iter().all(|item| inputs.product(item).is_none());
    let matched = inputs.match_all(&items, |item| !item.is_metered() || has_no_product)?;
    if inputs.rules.config.products.is_empty() {
        return Ok(next.access.clone());
    }
    let (metered, mut keyed): (Vec<_>, Vec<_>) = matched.into_iter().partition(|(item, _)| item.is_metered());
    let one_key = metered.iter().find(|(_, product)| is_only_metered && product.license.is_some());
    let one_key = one_key.map(|&(item, product)| (Line { quantity: 1, ..item.clone() }, product));
    keyed.extend(one_key.iter().map(|(item, product)| (item, *product)));

    let last_paid =
        facts.invoices.iter().flatten().filter_map(|invoice| invoice.paid_at).max().unwrap_or(facts.created);
    // Keys derive from the prefix and not the item, so a change of plan keeps them.
    let mut access = terms::access(inputs, &facts.id, last_paid, &keyed, |_, prefix| prefix)?;
    metered.iter().for_each(|(_, product)| access.include(product));
    if next.user_id.is_none() && access.needs_user() {
        return Err(user::missing(inputs, &facts.id));
    }
    Ok(access)
}

/// Allowances last until the next period's credits are granted, or the access ends. A dispute only interrupts it.
fn lapse(next: &Subscription, facts: &SubscriptionFacts, inputs: &Inputs) -> Lapse {
    let is_just_paid = facts.invoices.iter().flatten().next().is_some_and(|latest| latest.is_paid());
    let has_ended = match facts.status {
        Canceled | IncompleteExpired | Paused => true,
        Unpaid if !is_just_paid => true,
        _ => next.billing.paid_until.is_some() && !has_time_left(&next.billing, facts, inputs),
    };
    let subscription_id = next.id.clone();
    if has_ended || next.standing == Some(Standing::Revoked) {
        return Lapse {
            subscription_id,
            by_item: Default::default(),
            otherwise: i64::MAX,
            spares_withheld: !has_ended,
        };
    }
    let renewed = &next.billing.renewed;
    let of_item = |item: &Line| (item.id.clone(), renewed.get(&item.id).copied().unwrap_or(i64::MIN));
    let otherwise = renewed.values().copied().max().unwrap_or(i64::MIN);
    Lapse { subscription_id, by_item: facts.items.iter().map(of_item).collect(), otherwise, spares_withheld: false }
}
