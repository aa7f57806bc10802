//! A subscription invoice's credits, worked out from its own lines.

use super::Inputs;
use crate::Reason;
use crate::config::Product;
use crate::facts::{InvoiceFacts, Line, Period};
use crate::order::{AllowanceTerms, Terms, UnusedTime};

/// Shares that add up to a whole number can miss it by a floating-point error.
const ROUNDING_SLACK: f64 = 1e-6;

fn round_down(net: f64) -> i64 {
    (net + ROUNDING_SLACK).floor().clamp(-(2f64.powi(53)), 2f64.powi(53)) as i64
}

/// The part of the price's interval that a proration covers; negative for unused time.
fn share(line: &Line, period: &Period) -> f64 {
    let sign = if line.is_credit() { -1.0 } else { 1.0 };
    let Some((price, interval)) = line.price.as_ref().and_then(|price| Some((price, price.interval?))) else {
        return 0.0;
    };
    let covered = period.end.saturating_sub(period.start).max(0) as f64;
    let shares = interval.lengths_up_to(period.end).into_iter().map(|length| covered / length.max(1) as f64);
    // Where the calendar leaves the period's length open, the amount shows which one Stripe used.
    let list_price = price.unit_amount.unwrap_or(0).saturating_mul(line.quantity);
    let billed = if list_price > 0 { (line.amount as f64 / list_price as f64).abs() } else { 0.0 };
    sign * shares.min_by(|a, b| (a - billed).abs().total_cmp(&(b - billed).abs())).unwrap_or(0.0)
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

pub(super) fn add_recurring(inputs: &Inputs, invoice: &InvoiceFacts, terms: &mut Terms) -> Result<(), Reason> {
    let is_trial = |line: &Line| inputs.facts.subscription.as_ref().is_some_and(|it| it.is_trial(line));
    let had_trial = inputs.recorded.subscription.as_ref().is_some_and(|subscription| subscription.trial_granted)
        || inputs.user.as_ref().is_some_and(|user| inputs.recorded.had_trial.contains(user));

    let mut prorations = Vec::new();
    for (line, product) in inputs.match_all(invoice.licensed().map(|(line, _)| line), |line| !line.is_credit())? {
        let Some(period) = &line.period else { continue };
        let credits = match (period.prorated || line.is_credit(), is_trial(line)) {
            (false, false) => {
                terms.customer_credit += line.times(product.customer_credit);
                line.times(product.credits)
            }
            (false, true) if !had_trial => {
                terms.trial |= line.times(product.trial_credits) > 0;
                line.times(product.trial_credits)
            }
            (true, false) => {
                prorations.push(Proration { line, period, product });
                0
            }
            (_, true) => 0,
        };
        terms.credits += credits;
        if product.expires() {
            add_allowance(terms, period, credits);
        }
    }
    add_prorations(&prorations, invoice, terms);
    Ok(())
}

struct Proration<'a> {
    line: &'a Line,
    period: &'a Period,
    product: &'a Product,
}

fn add_prorations(prorations: &[Proration], invoice: &InvoiceFacts, terms: &mut Terms) {
    let net = |each: fn(&Product) -> u32| {
        round_down(prorations.iter().map(|it| it.line.times(each(it.product)) as f64 * share(it.line, it.period)).sum())
    };
    let credits = net(|product| product.credits);
    terms.credits += credits;
    terms.customer_credit += net(|product| product.customer_credit);
    if credits < 0 {
        let from = prorations.iter().filter(|it| it.line.is_credit()).map(|it| it.period.start).min();
        terms.unused_time = from.map(|from| UnusedTime { credits: -credits, from });
        return;
    }
    let lasting = net(|product| if product.expires() { 0 } else { product.credits }).clamp(0, credits);
    let Some(upgrade) = prorations.iter().rfind(|it| it.product.expires() && !it.line.is_credit()) else { return };
    // Billed with a renewal, it joins the new period's credits, since its own period is over.
    let bought = invoice.licensed().filter(|(line, _)| !line.is_credit()).map(|(_, period)| period);
    let joins = bought.max_by_key(|period| (period.start, period.item_id == upgrade.period.item_id));
    add_allowance(terms, joins.unwrap_or(upgrade.period), credits - lasting);
}
