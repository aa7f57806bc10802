//! What Stripe's statuses mean.

use crate::Reason;
use crate::facts::{Charge, OrderFacts};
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
    let failed = |status: &str| matches!(status, "requires_payment_method" | "canceled");
    let all_failed = order.payments.iter().all(|payment| payment.intent_status.as_deref().is_some_and(failed));
    let invoice_status = order.invoice.as_ref().map(|invoice| invoice.status.as_deref().unwrap_or_default());
    let given_up = matches!(invoice_status, Some("void" | "uncollectible"));
    let unpaid =
        if given_up || (all_failed && !order.payments.is_empty()) { Progress::Failed } else { Progress::Awaiting };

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
pub(super) struct Reversal {
    pub standing: Standing,
    pub reason: Option<Reason>,
    pub amount_refunded: i64,
    pub refunded_in_full: bool,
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

/// What a dispute in this status does to its order's grants.
pub fn disputed(status: &str) -> Result<Standing, Reason> {
    match status {
        "warning_needs_response" | "warning_under_review" | "warning_closed" | "won" | "prevented" => {
            Ok(Standing::Active)
        }
        "needs_response" | "under_review" | "appeal_needs_response" | "appeal_under_review" => Ok(Standing::Suspended),
        "lost" => Ok(Standing::Revoked),
        other => Err(unknown_status("dispute status", other)),
    }
}

pub(super) fn reversal(order: &OrderFacts) -> Result<Reversal, Reason> {
    let mut amount_refunded = 0;
    let mut refunded_in_full = order.paid_charges().next().is_some();
    let mut dispute = Standing::Active;
    for charge in order.paid_charges() {
        let amount = refunded(charge)?;
        amount_refunded += amount;
        refunded_in_full &=
            (charge.refunded && amount == charge.amount_refunded) || (amount > 0 && amount >= charge.amount);
        for status in &charge.dispute_statuses {
            dispute = dispute.max(disputed(status)?);
        }
    }
    let (standing, reason) = match dispute {
        _ if refunded_in_full => (Standing::Revoked, Some(Reason::new("refunded", "Refunded in full."))),
        Standing::Revoked => (dispute, Some(Reason::new("dispute_lost", "The dispute was lost."))),
        Standing::Suspended => {
            (dispute, Some(Reason::new("disputed", "A dispute is open; winning it restores the order.")))
        }
        Standing::Active => (dispute, None),
    };
    Ok(Reversal { standing, reason, amount_refunded, refunded_in_full })
}
