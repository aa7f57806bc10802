//! A subscription invoice's credits, worked out from its own lines.

use std::collections::BTreeMap;

use super::{Inputs, months};
use crate::Reason;
use crate::config::Product;
use crate::facts::{InvoiceFacts, Period};
use crate::order::{AllowanceTerms, Terms, TimedTerms, UnusedTime};

/// Shares that add up to a whole number can miss it by a floating-point error.
const ROUNDING_SLACK: f64 = 1e-6;

fn round_down(net: f64) -> i64 {
    (net + ROUNDING_SLACK).floor().clamp(-(2f64.powi(53)), 2f64.powi(53)) as i64
}

fn add_allowance(terms: &mut Terms, period: &Period, credits: i64) {
    let Period { item_id, start, end, .. } = period.clone();
    let is_same = |it: &&mut AllowanceTerms| it.item_id == item_id && it.period_start == start;
    match terms.allowances.iter_mut().find(is_same) {
        Some(same) => same.credits += credits,
        None if credits == 0 => {}
        None => terms.allowances.push(AllowanceTerms { credits, item_id, period_start: start, period_end: end }),
    }
}

/// What one line gives for one stretch of time.
struct Part<'a> {
    product: &'a Product,
    period: Period,
    /// Negative for unused time.
    credits: f64,
    is_credit: bool,
}

impl Part<'_> {
    fn can_expire(&self) -> bool {
        self.product.expires() || self.product.expires_after.is_some()
    }

    /// Adds credits that are given at once, on this part's terms. An allowance lasts for `period`.
    fn give(&self, terms: &mut Terms, credits: i64, period: &Period, paid_at: i64) {
        terms.give(credits, self.product.expiry(paid_at));
        if self.product.expires() {
            add_allowance(terms, period, credits);
        }
    }
}

fn net<'a>(parts: impl IntoIterator<Item = &'a Part<'a>>) -> i64 {
    round_down(parts.into_iter().map(|part| part.credits).sum())
}

pub(super) fn add_recurring(
    inputs: &Inputs,
    invoice: &InvoiceFacts,
    paid_at: i64,
    terms: &mut Terms,
) -> Result<(), Reason> {
    let had_trial = inputs.recorded.subscription.as_ref().is_some_and(|subscription| subscription.trial_granted)
        || inputs.user.as_ref().is_some_and(|user| inputs.recorded.had_trial.contains(user));
    let (mut prorations, mut later, mut bought) = (Vec::new(), Vec::new(), Vec::new());
    let mut prorated_customer_credit = 0.0;
    for (line, product) in inputs.match_all(invoice.licensed().map(|(line, _)| line), |line| !line.is_credit())? {
        let Some(period) = &line.period else { continue };
        let (is_credit, is_whole) = (line.is_credit(), !period.prorated && !line.is_credit());
        if inputs.facts.subscription.as_ref().is_some_and(|it| it.is_trial(line)) {
            let credits = if is_whole && !had_trial { line.times(product.trial_credits) } else { 0 };
            terms.trial |= credits > 0;
            Part { product, period: period.clone(), credits: 0.0, is_credit }.give(terms, credits, period, paid_at);
            bought.extend((!is_credit).then(|| period.clone()));
            continue;
        }
        match is_whole {
            true => terms.customer_credit += line.times(product.customer_credit),
            false => {
                prorated_customer_credit += line.times(product.customer_credit) as f64 * months::share(line, period)
            }
        }
        let each = inputs.credits(line, product)? as f64;
        for (index, stretch) in months::of(inputs, line, period, product)?.into_iter().enumerate() {
            let part = Part { product, period: stretch.period, credits: each * stretch.share, is_credit };
            // A proration that is billed late has its past months at once.
            if index > 0 && (is_whole || part.period.start > invoice.created) {
                later.push(part);
                continue;
            }
            bought.extend((!is_credit).then(|| part.period.clone()));
            if is_whole { part.give(terms, net([&part]), &part.period, paid_at) } else { prorations.push(part) }
        }
    }
    terms.customer_credit += round_down(prorated_customer_credit);
    add_prorations(&prorations, &bought, paid_at, terms);
    add_months(&later, terms);
    Ok(())
}

fn add_prorations(prorations: &[Part], bought: &[Period], paid_at: i64, terms: &mut Terms) {
    let credits = net(prorations);
    let upgrade = prorations.iter().rfind(|it| it.can_expire() && !it.is_credit);
    let Some(upgrade) = upgrade.filter(|_| credits >= 0) else {
        terms.credits += credits;
        let from = prorations.iter().filter(|it| it.is_credit && credits < 0).map(|it| it.period.start).min();
        terms.unused_time = from.map(|from| UnusedTime { credits: -credits, from });
        return;
    };
    let lasting = net(prorations.iter().filter(|it| !it.can_expire())).clamp(0, credits);
    terms.credits += lasting;
    // Billed with a renewal, it joins the new period's credits, since its own period is over.
    let joins = bought.iter().max_by_key(|period| (period.start, period.item_id == upgrade.period.item_id));
    upgrade.give(terms, credits - lasting, joins.unwrap_or(&upgrade.period), paid_at);
}

/// Each item's later months, netted one by one.
fn add_months(parts: &[Part], terms: &mut Terms) {
    let mut months = BTreeMap::<_, Vec<&Part>>::new();
    parts.iter().for_each(|part| months.entry((part.period.start, &part.period.item_id)).or_default().push(part));
    for ((start, item_id), parts) in months {
        let (credits, bought) = (net(parts.iter().copied()), parts.iter().rfind(|part| !part.is_credit));
        terms.credits += credits;
        terms.timed.extend((credits != 0).then(|| TimedTerms {
            credits,
            item_id: item_id.clone(),
            starts_at: Some(start),
            period_end: bought.filter(|part| part.product.expires()).map(|part| part.period.end),
            expires_at: bought.and_then(|part| part.product.expiry(start)),
        }));
    }
}
