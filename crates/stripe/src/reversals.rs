//! Refunds and disputes.

use oncepaid_core::statuses::{DisputeStatus, RefundStatus};
use oncepaid_core::{Kind, Subject, facts};
use serde::Deserialize;

use crate::wire::{Expandable, Link};

pub type Refund = Reversal<RefundStatus>;
pub type Dispute = Reversal<DisputeStatus>;

#[derive(Deserialize)]
pub struct Reversal<Status> {
    pub(crate) id: String,
    pub created: i64,
    pub amount: i64,
    pub status: Option<Status>,
    payment_intent: Link,
    charge: Option<Expandable<ChargeTotals>>,
    payment_method_details: Option<DisputedMethod>,
}

#[derive(Deserialize)]
pub struct ChargeTotals {
    id: String,
    pub amount: i64,
    pub amount_refunded: i64,
}

#[derive(Deserialize)]
struct DisputedMethod {
    card: Option<DisputedCard>,
}

#[derive(Deserialize)]
struct DisputedCard {
    case_type: Option<String>,
}

impl<Status> Reversal<Status> {
    /// The payment that it reverses, named as its webhook would name it.
    pub fn payment(&self) -> Option<Subject> {
        let intent = self.payment_intent.as_ref().map(|it| Subject::new(Kind::PaymentIntent, it.id(|it| &it.id)));
        intent.or_else(|| Some(Subject::new(Kind::Charge, self.charge.as_ref()?.id(|totals| &totals.id))))
    }

    pub fn charge_totals(&self) -> Option<&ChargeTotals> {
        if let Some(Expandable::Object(totals)) = &self.charge { Some(totals) } else { None }
    }
}

impl From<&Refund> for facts::Refund {
    fn from(refund: &Refund) -> Self {
        Self { amount: refund.amount, status: refund.status.clone().unwrap_or_default() }
    }
}

impl From<&Dispute> for facts::Dispute {
    fn from(dispute: &Dispute) -> Self {
        let case_type = dispute.payment_method_details.as_ref().and_then(|it| it.card.as_ref()?.case_type.as_deref());
        Self { status: dispute.status.clone().unwrap_or_default(), is_resolution: case_type == Some("resolution") }
    }
}
