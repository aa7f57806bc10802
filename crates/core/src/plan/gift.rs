//! A product without a payment, as an order.

use super::{Inputs, OrderChange, months, order, terms};
use crate::config::Product;
use crate::facts::{Gift, Line, Period};
use crate::notice::OrderNotice;
use crate::order::{Item, Order, Standing, Status, Terms, TimedTerms};
use crate::time::Interval;
use crate::{Code, Kind, Reason};

/// How long monthly credits go on for a gift that has no end, which is also the latest end that one may have.
const LONGEST: Interval = Interval::Months(120);

pub(super) fn plan(inputs: &Inputs, gift: &Gift) -> Option<OrderChange> {
    let blank = Order::default();
    let prior = inputs.recorded.order.as_ref().unwrap_or(&blank);
    if prior.is_left_alone() && !inputs.request.named {
        return None;
    }
    let user_id = prior.user_id.clone().or(Some(gift.user_id.clone()));
    let items = vec![Item { description: Some(gift.product.clone()), quantity: 1, ..Item::default() }];
    let mut change = OrderChange::of(Order { id: gift.id.clone(), kind: Kind::Gift, user_id, items, ..prior.clone() });
    let order = &mut change.order;
    if order.terms.is_none() {
        match (work_out(inputs, gift), &inputs.request.rejection) {
            (Err(reason), _) => order.set(Status::Held, Some(reason)),
            (Ok(_), Some(message)) => order.set(Status::Rejected, Some(Code::Rejected.because(message))),
            (Ok(terms), None) => {
                (order.terms, order.standing, order.fulfilled_at) =
                    (Some(terms), Some(Standing::Active), Some(inputs.now));
                order.set(Status::Fulfilled, None);
                change.notices.push(OrderNotice::Fulfilled);
            }
        }
    }
    // Only its access ends: credits that carry over are the user's to keep.
    if order.standing == Some(Standing::Active) && gift.until.is_some_and(|until| until <= inputs.now.timestamp()) {
        order.standing = Some(Standing::Revoked);
        order.set(Status::Revoked, Some(Code::GiftEnded.reason()));
        change.notices.push(OrderNotice::Revoked);
    }
    order::conclude(inputs, prior, change)
}

fn work_out(inputs: &Inputs, gift: &Gift) -> Result<Terms, Reason> {
    let product = inputs.rules.config.giftable().find(|product| product.name() == gift.product);
    let product =
        product.ok_or_else(|| Code::UnknownPrice.as_in(format_args!("No [[product]] is named {:?}", gift.product)))?;
    let line = Line { quantity: 1, ..Line::default() };
    let access = terms::access(inputs, &gift.id, gift.given_at, &[(&line, product)], |_, prefix| prefix)?;
    let timed = credits(gift, product);
    Ok(Terms { credits: timed.iter().map(|it| it.credits).sum(), timed, access, ..Terms::default() })
}

/// A month that has begun is given whole. With no renewal to wait for, an allowance runs out at a set time.
fn credits(gift: &Gift, product: &Product) -> Vec<TimedTerms> {
    let mut stretches = vec![(gift.given_at, gift.until)];
    if let Some(every) = product.every {
        let end = gift.until.or(LONGEST.after(gift.given_at)).unwrap_or(gift.given_at);
        let period = Period { start: gift.given_at, end: end.max(gift.given_at + 1), ..Period::default() };
        let months = months::cut(&period, every, gift.given_at, 0);
        stretches = months.iter().map(|month| (month.period.start, Some(month.period.end))).collect();
    }
    let terms = |(start, end): (i64, Option<i64>)| TimedTerms {
        credits: product.credits.into(),
        starts_at: (start > gift.given_at).then_some(start),
        expires_at: end.filter(|_| product.expires()).or(product.expiry(start)),
        ..TimedTerms::default()
    };
    stretches.into_iter().filter(|_| product.credits > 0).map(terms).collect()
}
