//! What becomes of a subject that Stripe will not show, and of a test grant once the shop is live.

use super::{Changes, Inputs, OrderChange, grants, order, summary};
use crate::facts::Unreadable;
use crate::notice::OrderNotice;
use crate::order::{Order, Standing, Status};
use crate::subscription::{Billing, Subscription};
use crate::{Code, Kind, Reason, Subject};

pub(super) fn plan(inputs: &Inputs, subject: &Subject, why: Unreadable) -> Changes {
    let recorded = inputs.recorded;
    let is_over = why == Unreadable::TestEventUnderLiveKey && !recorded.served.test;
    let mut changes = Changes::default();
    if let Some(prior) = recorded.subscription.as_ref().filter(|it| is_over && it.livemode != Some(true)) {
        let mut next = ended_subscription(prior);
        summary::update(inputs, &mut next, None);
        grants::subscription_access(inputs, &next, &mut changes);
        changes.subscription = Some(next).filter(|next| next != prior);
    }
    changes.order = match &recorded.order {
        Some(prior) if prior.standing.is_some() && is_over && prior.livemode != Some(true) => {
            let change = order::conclude(inputs, prior, ended_order(prior));
            change.inspect(|change| grants::write_off(prior, &change.order, &mut changes))
        }
        Some(prior)
            if prior.standing.is_some() || prior.refund_staged || (prior.is_left_alone() && !inputs.request.named) =>
        {
            None
        }
        Some(prior) => set_aside(inputs, prior, &prior.id, why),
        // Only a session is known to be an order without reading it.
        None if subject.kind == Kind::Session => set_aside(inputs, &Order::default(), &subject.id, why),
        None => None,
    };
    changes
}

fn set_aside(inputs: &Inputs, prior: &Order, id: &str, why: Unreadable) -> Option<OrderChange> {
    let mut order = Order { id: id.into(), livemode: inputs.request.livemode.or(prior.livemode), ..prior.clone() };
    let status = if why == Unreadable::TestEventUnderLiveKey { Status::Skipped } else { Status::Held };
    order.set(status, Some(why.reason()));
    order::conclude(inputs, prior, OrderChange::of(order))
}

fn ended_order(prior: &Order) -> OrderChange {
    let mut change = OrderChange::of(Order { standing: Some(Standing::Revoked), ..prior.clone() });
    change.order.set(Status::Revoked, Some(Code::TestMode.reason()));
    change
        .notices
        .extend((prior.was_served() && prior.standing != change.order.standing).then_some(OrderNotice::Revoked));
    change
}

fn ended_subscription(prior: &Subscription) -> Subscription {
    Subscription {
        standing: prior.standing.and(Some(Standing::Revoked)),
        review_at: None,
        billing: Billing { access_until: None, ..prior.billing.clone() },
        reason_code: None,
        reason: None,
        held_under: None,
        ..prior.clone()
    }
}

impl Unreadable {
    pub fn reason(self) -> Reason {
        match self {
            Self::TestEventUnderLiveKey => Code::TestEvent.reason(),
            Self::LiveEventUnderTestKey => Code::LiveEvent.reason(),
            Self::NotFound => Code::NotFound.reason(),
        }
    }
}
