//! The months of a line whose product has `every`. A week or a year counts as a month here.

use super::Inputs;
use crate::config::{Every, Product};
use crate::facts::{Line, Period};
use crate::time::{Interval, anchor_day};
use crate::{Code, Reason};

/// Ten years of weeks. It only stops a period that makes no sense.
const MOST: i32 = 530;

/// A stretch of a line's time, and how much of its credits that earns; negative for unused time.
pub(super) struct Stretch {
    pub period: Period,
    pub share: f64,
}

/// Cuts `period` at each month's start, counting from `origin`.
pub(super) fn cut(period: &Period, every: Every, origin: i64, anchor_day: u32) -> Vec<Stretch> {
    let start_of = |month: i32| every.interval().step(origin, month, anchor_day);
    let first = (-MOST..=0).rfind(|&month| start_of(month) <= Some(period.start)).unwrap_or(0);
    let months = (first..MOST).map_while(|month| start_of(month).zip(start_of(month + 1)));
    let covered = months.take_while(|(start, _)| *start < period.end).filter(|(_, end)| *end > period.start);
    let stretch = |(from, to): (i64, i64)| {
        let (start, end) = (from.max(period.start), to.min(period.end));
        Stretch { period: Period { start, end, ..period.clone() }, share: (end - start) as f64 / (to - from) as f64 }
    };
    covered.map(stretch).collect()
}

/// The line's months, or without any, its whole period.
pub(super) fn of(inputs: &Inputs, line: &Line, period: &Period, product: &Product) -> Result<Vec<Stretch>, Reason> {
    let is_part = period.prorated || line.is_credit();
    let billed = line.price.as_ref().and_then(|price| price.interval);
    let (every, billed) = match product.every.zip(billed) {
        _ if let Some(every) = product.every
            && !every.fits(billed) =>
        {
            return Err(too_long(product));
        }
        Some((every, billed)) if every.interval() != billed => (every, billed),
        _ => {
            return Ok(vec![Stretch {
                period: period.clone(),
                share: if is_part { share(line, period) } else { 1.0 },
            }]);
        }
    };
    let anchor = inputs.facts.subscription.as_ref().and_then(|subscription| subscription.billing_anchor);
    let day = match billed {
        Interval::Months(_) => anchor_day(period.end, anchor.into_iter().chain((!is_part).then_some(period.start))),
        Interval::Days(_) => 0,
    };
    // A proration's months are those of the whole period that it is the rest of.
    let origin = billed.step(period.end, -1, day).filter(|_| is_part).unwrap_or(period.start);
    let sign = if line.is_credit() { -1.0 } else { 1.0 };
    Ok(cut(period, every, origin, day).into_iter().map(|it| Stretch { share: sign * it.share, ..it }).collect())
}

pub(super) fn too_long(product: &Product) -> Reason {
    Code::EveryTooLong.because(product.name())
}

/// The part of the price's interval that a proration covers; negative for unused time.
pub(super) fn share(line: &Line, period: &Period) -> f64 {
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
