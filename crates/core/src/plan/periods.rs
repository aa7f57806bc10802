//! Recurring credits: each period is topped up to the most that was billed for it.
//!
//! An invoice's share comes from the invoices that were paid before it, not from those that were processed before it,
//! so a refund takes back the same amount in whatever order the events arrive.

use std::collections::{BTreeMap, BTreeSet};

use super::Inputs;
use crate::Reason;
use crate::config::Product;
use crate::facts::{InvoiceFacts, Line, Period};
use crate::order::{AllowanceTerms, Terms};

struct Billed<'a> {
    line: &'a Line,
    period: &'a Period,
    product: Option<&'a Product>,
    trial: bool,
}

impl Billed<'_> {
    fn level(&self, each: impl Fn(&Self, &Product) -> u32) -> i64 {
        let product = self.product.filter(|_| !self.line.is_credit());
        product.map_or(0, |product| self.line.times(each(self, product)))
    }
}

/// The highest total that the period's items reached. Lines come in the order in which they were paid; each one
/// sets its item's level, and a credit for unused time sets it to nothing.
fn peak(lines: &[&Billed], each: impl Fn(&Billed, &Product) -> u32) -> i64 {
    let mut in_time = lines.to_vec();
    in_time.sort_by_key(|billed| billed.period.start);
    let mut levels = BTreeMap::<&str, i64>::new();
    let mut highest = 0;
    for billed in in_time {
        let price_id = billed.line.price.as_ref().map(|price| price.id.as_str());
        let item = billed.period.item_id.as_deref().or(price_id).unwrap_or(&billed.line.id);
        levels.insert(item, billed.level(&each));
        highest = highest.max(levels.values().sum());
    }
    highest
}

/// Stripe bills a trial as a line of nothing that starts before the trial's end.
pub(super) fn is_trial(inputs: &Inputs, line: &Line) -> bool {
    let trial_end = inputs.facts.subscription.as_ref().and_then(|subscription| subscription.trial_end);
    let priced = line.price.as_ref().is_some_and(|price| price.unit_amount > Some(0));
    let within = |(period, end): (&Period, i64)| period.start < end || (period.start == end && priced);
    line.amount == 0 && line.period.as_ref().zip(trial_end).is_some_and(within)
}

fn billed<'a>(inputs: &Inputs<'a>, lines: &'a [Line]) -> Vec<Billed<'a>> {
    let describe = |line: &'a Line| {
        Some(Billed {
            line,
            period: line.period.as_ref()?,
            product: inputs.product(line),
            trial: is_trial(inputs, line),
        })
    };
    lines.iter().filter_map(describe).collect()
}

pub(super) fn add_recurring(inputs: &Inputs, invoice: &InvoiceFacts, terms: &mut Terms) -> Result<(), Reason> {
    inputs.match_all(&invoice.billed)?;
    let earlier = billed(inputs, &invoice.billed_earlier);
    let mut own = billed(inputs, &invoice.billed);
    // Within a change of plan, the old item ends before the new one begins.
    own.sort_by_key(|billed| (billed.period.start, !billed.line.is_credit()));

    let trial_spent = earlier.iter().any(|billed| billed.trial)
        || inputs.recorded.subscription.as_ref().is_some_and(|subscription| subscription.trial_granted);
    let credits = |billed: &Billed, product: &Product| match billed.trial {
        true if trial_spent => 0,
        true => product.trial_credits,
        false => product.credits,
    };
    for end in own.iter().map(|billed| billed.period.end).collect::<BTreeSet<_>>() {
        let before: Vec<_> = earlier.iter().filter(|billed| billed.period.end == end).collect();
        let added: Vec<_> = own.iter().filter(|billed| billed.period.end == end).collect();
        let after = [before.as_slice(), added.as_slice()].concat();
        let top_up = |each: &dyn Fn(&Billed, &Product) -> u32| (peak(&after, each) - peak(&before, each)).max(0);

        let total = top_up(&credits);
        terms.credits += total;
        terms.customer_credit += top_up(&|billed, product| if billed.trial { 0 } else { product.customer_credit });
        let expiring =
            total.min(top_up(&|billed, product| if product.expires() { credits(billed, product) } else { 0 }));
        let source =
            added.iter().find(|billed| !billed.line.is_credit() && billed.product.is_some_and(Product::expires));
        if let Some(Billed { period, .. }) = source.filter(|_| expiring > 0) {
            let item_id = period.item_id.clone();
            terms.allowances.push(AllowanceTerms {
                credits: expiring,
                item_id,
                period_start: period.start,
                period_end: end,
            });
        }
    }
    Ok(())
}
