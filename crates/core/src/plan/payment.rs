//! What Stripe's statuses mean.

use crate::config::PartialRefunds;
use crate::facts::{Charge, Dispute, OrderFacts};
use crate::order::Standing;
use crate::statuses::{IntentStatus, InvoiceStatus, PaymentStatus, RefundStatus, SessionMode, SessionStatus};
use crate::{Code, Reason};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Paid,
    Awaiting,
    Failed,
    Expired,
    Setup,
}

pub(super) fn unknown_status(what: &str, status: &str) -> Reason {
    Code::UnknownStatus.because(format_args!("the {what} {status:?}"))
}

pub(super) fn progress(order: &OrderFacts) -> Result<Progress, Reason> {
    let all_in = |statuses: &[IntentStatus]| {
        let is_in = |status| statuses.contains(status);
        !order.payments.is_empty() && order.payments.iter().all(|it| it.intent_status.as_ref().is_some_and(is_in))
    };
    let invoice_status = order.invoice.as_ref().map(|invoice| &invoice.status);
    let given_up = matches!(invoice_status, Some(InvoiceStatus::Void | InvoiceStatus::Uncollectible));
    let failed = given_up || all_in(&[IntentStatus::RequiresPaymentMethod, IntentStatus::Canceled]);
    let unpaid = if failed { Progress::Failed } else { Progress::Awaiting };

    if let Some(session) = &order.session {
        match &session.mode {
            SessionMode::Payment | SessionMode::Subscription => {}
            SessionMode::Setup => return Ok(Progress::Setup),
            SessionMode::Other(other) => return Err(unknown_status("session mode", other)),
        }
        match &session.status {
            SessionStatus::Complete => {}
            SessionStatus::Open => return Ok(Progress::Awaiting),
            SessionStatus::Expired => return Ok(Progress::Expired),
            SessionStatus::Other(other) => return Err(unknown_status("session status", other)),
        }
        match &session.payment_status {
            PaymentStatus::Paid | PaymentStatus::NoPaymentRequired => {}
            // Stripe does not promise to update a session after a manual capture, or a later try at its invoice.
            PaymentStatus::Unpaid if order.invoice.is_some() || all_in(&[IntentStatus::Succeeded]) => {}
            PaymentStatus::Unpaid => return Ok(unpaid),
            PaymentStatus::Other(other) => return Err(unknown_status("payment status", other)),
        }
    }
    match invoice_status {
        None if order.session.is_none() && !all_in(&[IntentStatus::Succeeded]) => Ok(unpaid),
        None | Some(InvoiceStatus::Paid) => Ok(Progress::Paid),
        Some(InvoiceStatus::Other(other)) => Err(unknown_status("invoice status", other)),
        Some(_) => Ok(unpaid),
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
    /// An operator's revocation, which takes everything back whatever the money does.
    pub fn withdrawal(amount_refunded: i64, refunded_in_full: bool) -> Self {
        let (standing, reason) = (Standing::Revoked, Some(Code::Withdrawn.reason()));
        Self { standing, reason, amount_refunded, refunded_in_full, price: 0, paid_otherwise: 0 }
    }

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
        match &refund.status {
            RefundStatus::Other(other) => return Err(unknown_status("refund status", other)),
            status if status.has_failed() => {}
            _ => standing += refund.amount,
        }
    }
    Ok(if charge.refunds.is_empty() { charge.amount_refunded } else { charge.amount_refunded.min(standing) })
}

/// What a dispute does to its order's grants.
pub fn disputed(dispute: &Dispute) -> Result<Standing, Reason> {
    use crate::statuses::DisputeStatus::*;
    match &dispute.status {
        Prevented if dispute.is_resolution => Ok(Standing::Revoked),
        WarningNeedsResponse | WarningUnderReview | WarningClosed | Won | Prevented => Ok(Standing::Active),
        NeedsResponse | UnderReview | AppealNeedsResponse | AppealUnderReview => Ok(Standing::Suspended),
        Lost => Ok(Standing::Revoked),
        Other(other) => Err(unknown_status("dispute status", other)),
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
    let (standing, code) = match worst_dispute(order)? {
        _ if refunded_in_full => (Standing::Revoked, Some(Code::Refunded)),
        Standing::Revoked => (Standing::Revoked, Some(Code::DisputeLost)),
        Standing::Suspended => (Standing::Suspended, Some(Code::Disputed)),
        Standing::Active => (Standing::Active, None),
    };
    let paid_otherwise = (price - charged - amount_credited).max(0);
    Ok(Reversal { standing, reason: code.map(Code::reason), amount_refunded, refunded_in_full, price, paid_otherwise })
}
