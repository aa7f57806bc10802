//! What Stripe's statuses mean.

use crate::Reason;
use crate::config::PartialRefunds;
use crate::facts::{Charge, Dispute, OrderFacts};
use crate::order::Standing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Paid,
    Awaiting,
    Failed,
    Expired,
    Setup,
}

pub(super) fn unknown_status(what: &str, status: &str) -> Reason {
    let remedy = "Check it in Stripe, and upgrade oncepaid or dismiss it";
    Reason::new(
        "unknown_status",
        format!("Stripe gave the {what} {status:?}, which this version does not know. {remedy}."),
    )
}

pub(super) fn progress(order: &OrderFacts) -> Result<Progress, Reason> {
    let all_in = |statuses: &[&str]| {
        let is_in = |status: &str| statuses.contains(&status);
        !order.payments.is_empty() && order.payments.iter().all(|it| it.intent_status.as_deref().is_some_and(is_in))
    };
    let invoice_status = order.invoice.as_ref().map(|invoice| invoice.status.as_deref().unwrap_or_default());
    let given_up = matches!(invoice_status, Some("void" | "uncollectible"));
    let failed = given_up || all_in(&["requires_payment_method", "canceled"]);
    let unpaid = if failed { Progress::Failed } else { Progress::Awaiting };

    if let Some(session) = &order.session {
        match session.mode.as_str() {
            "payment" | "subscription" => {}
            "setup" => return Ok(Progress::Setup),
            other => return Err(unknown_status("session mode", other)),
        }
        match session.status.as_deref().unwrap_or_default() {
            "complete" => {}
            "open" => return Ok(Progress::Awaiting),
            "expired" => return Ok(Progress::Expired),
            other => return Err(unknown_status("session status", other)),
        }
        match session.payment_status.as_str() {
            "paid" | "no_payment_required" => {}
            // Stripe does not promise to update a session after a manual capture, or a later try at its invoice.
            "unpaid" if order.invoice.is_some() || all_in(&["succeeded"]) => {}
            "unpaid" => return Ok(unpaid),
            other => return Err(unknown_status("payment status", other)),
        }
    }
    match invoice_status {
        None | Some("paid") => Ok(Progress::Paid),
        Some("draft" | "open" | "void" | "uncollectible") => Ok(unpaid),
        Some(other) => Err(unknown_status("invoice status", other)),
    }
}

/// How much of a payment has gone back, and what that does to its grants.
#[derive(Clone)]
pub(super) struct Reversal {
    pub standing: Standing,
    pub reason: Option<Reason>,
    pub amount_refunded: i64,
    pub refunded_in_full: bool,
    /// What the order cost, by any means of payment.
    price: i64,
    /// The part of that which no charge paid and no credit note gave back, as when a Stripe balance paid it.
    paid_otherwise: i64,
}

impl Reversal {
    /// How many of the order's `credits` go back with the money, rounded up.
    pub fn share_of(&self, credits: i64, partial_refunds: PartialRefunds) -> i64 {
        let gone = match (self.standing, partial_refunds) {
            (Standing::Active, PartialRefunds::Keep) => 0,
            (Standing::Active, PartialRefunds::Prorate) => self.amount_refunded,
            (Standing::Suspended | Standing::Revoked, _) if self.paid_otherwise == 0 => return credits,
            (Standing::Suspended | Standing::Revoked, _) => self.price - self.paid_otherwise,
        };
        let [credits, gone, price] = [credits, gone, self.price.max(1)].map(|it| u128::from(it.max(0).unsigned_abs()));
        (credits * gone.min(price)).div_ceil(price) as i64
    }
}

impl OrderFacts {
    pub(super) fn paid_charges(&self) -> impl Iterator<Item = &Charge> {
        self.payments.iter().filter_map(|payment| payment.charge.as_ref()).filter(|charge| charge.paid)
    }
}

/// The charge's own total can lag behind a refund's failure, so failed refunds are taken off it.
fn refunded(charge: &Charge) -> Result<i64, Reason> {
    let mut standing = 0;
    for refund in &charge.refunds {
        match refund.status.as_str() {
            "pending" | "requires_action" | "succeeded" => standing += refund.amount,
            "failed" | "canceled" => {}
            other => return Err(unknown_status("refund status", other)),
        }
    }
    Ok(if charge.refunds.is_empty() { charge.amount_refunded } else { charge.amount_refunded.min(standing) })
}

/// What a dispute does to its order's grants.
pub fn disputed(dispute: &Dispute) -> Result<Standing, Reason> {
    match dispute.status.as_str() {
        "prevented" if dispute.is_resolution => Ok(Standing::Revoked),
        "warning_needs_response" | "warning_under_review" | "warning_closed" | "won" | "prevented" => {
            Ok(Standing::Active)
        }
        "needs_response" | "under_review" | "appeal_needs_response" | "appeal_under_review" => Ok(Standing::Suspended),
        "lost" => Ok(Standing::Revoked),
        other => Err(unknown_status("dispute status", other)),
    }
}

pub(super) fn worst_dispute(order: &OrderFacts) -> Result<Standing, Reason> {
    let mut disputes = order.paid_charges().flat_map(|charge| &charge.disputes);
    disputes.try_fold(Standing::Active, |worst, dispute| Ok(worst.max(disputed(dispute)?)))
}

/// `amount_credited` is what credit notes gave back without a refund.
pub(super) fn reversal(order: &OrderFacts, amount_credited: i64) -> Result<Reversal, Reason> {
    let (mut charged, mut amount_refunded) = (0, amount_credited);
    let mut charges_refunded = order.paid_charges().next().is_some();
    for charge in order.paid_charges() {
        let amount = refunded(charge)?;
        charged += charge.amount;
        amount_refunded += amount;
        charges_refunded &=
            (charge.refunded && amount == charge.amount_refunded) || (amount > 0 && amount >= charge.amount);
    }
    let price = order.invoice.as_ref().map_or(0, |invoice| invoice.total).max(charged);
    let refunded_in_full = charges_refunded || (amount_refunded > 0 && amount_refunded >= price);
    let (standing, reason) = match worst_dispute(order)? {
        _ if refunded_in_full => (Standing::Revoked, Some(Reason::new("refunded", "Refunded in full."))),
        lost @ Standing::Revoked => {
            (lost, Some(Reason::new("dispute_lost", "The dispute ended with the buyer repaid.")))
        }
        open @ Standing::Suspended => {
            (open, Some(Reason::new("disputed", "A dispute is open; winning it restores the order.")))
        }
        Standing::Active => (Standing::Active, None),
    };
    let paid_otherwise = (price - charged - amount_credited).max(0);
    Ok(Reversal { standing, reason, amount_refunded, refunded_in_full, price, paid_otherwise })
}
