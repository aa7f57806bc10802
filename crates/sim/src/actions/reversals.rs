//! Refunds and disputes. A payment can be named by its session, invoice, PaymentIntent or charge.

use super::Change;
use crate::Sim;
use crate::records::*;
use crate::spec::Metadata;
use crate::world::{Scope, World};

impl Sim {
    /// Refunds all that is left of a payment. The change names the refund.
    pub fn refund(&self, payment: &str) -> Change {
        self.refund_as(payment, None, "succeeded")
    }

    pub fn refund_part(&self, payment: &str, amount: i64) -> Change {
        self.refund_as(payment, Some(amount), "succeeded")
    }

    /// A refund that starts in another status, such as `pending`.
    pub fn refund_as(&self, payment: &str, amount: Option<i64>, status: &str) -> Change {
        self.act(|world, now| {
            let payment = world.payment_of(payment);
            let left = world.payments[payment].refundable();
            let amount = amount.unwrap_or(left);
            assert!((1..=left).contains(&amount), "cannot refund {amount} when {left} is left");
            (Kind::Refund, world.refund(payment, amount, status, None, Metadata::new(), now))
        })
    }

    /// The money comes back to the seller.
    pub fn fail_refund(&self, refund: &str) -> Change {
        self.set_refund_status(refund, "failed")
    }

    pub fn set_refund_status(&self, refund: &str, status: &str) -> Change {
        self.act_on(Kind::Refund, refund, |world, index, now| {
            let refund = &mut world.refunds[index];
            let before = refund.counted();
            refund.status = status.into();
            world.payments[refund.payment].refunded += refund.counted() - before;
            let event = if status == "failed" { "refund.failed" } else { "refund.updated" };
            world.emit(event, Kind::Refund, index, now);
        })
    }

    /// Opens a dispute in a status: `needs_response`, or `warning_needs_response` for an inquiry. The change names it.
    pub fn dispute(&self, payment: &str, status: &str) -> Change {
        self.open_dispute(payment, status, false)
    }

    /// The card network prevents a dispute by repaying the buyer, which makes no refund.
    pub fn resolve_dispute(&self, payment: &str) -> Change {
        self.open_dispute(payment, "prevented", true)
    }

    fn open_dispute(&self, payment: &str, status: &str, is_resolution: bool) -> Change {
        self.act(|world, now| {
            let payment = world.payment_of(payment);
            world.payments[payment].disputed = true;
            let head = Head { index: world.disputes.len(), tenant: world.payments[payment].head.tenant, created: now };
            world.disputes.push(Dispute { head, payment, status: status.into(), is_resolution });
            world.enlist(Kind::Dispute, head, [Some(Scope::Payment(payment))]);
            world.emit("charge.dispute.created", Kind::Dispute, head.index, now);
            (Kind::Dispute, head.index)
        })
    }

    pub fn set_dispute_status(&self, dispute: &str, status: &str) -> Change {
        self.act_on(Kind::Dispute, dispute, |world, index, now| {
            world.disputes[index].status = status.into();
            let closed = matches!(status, "won" | "lost" | "warning_closed" | "prevented");
            let event = if closed { "charge.dispute.closed" } else { "charge.dispute.updated" };
            world.emit(event, Kind::Dispute, index, now);
        })
    }
}

impl Payment {
    pub fn captured(&self) -> i64 {
        if self.state == PaymentState::Succeeded { self.amount - self.released } else { 0 }
    }

    pub fn refundable(&self) -> i64 {
        self.captured() - self.refunded
    }
}

impl Refund {
    /// Its share of the charge's `amount_refunded`.
    fn counted(&self) -> i64 {
        if matches!(self.status.as_str(), "failed" | "canceled") { 0 } else { self.amount }
    }
}

impl World {
    fn payment_of(&self, id: &str) -> Index {
        let payment = match Kind::of(id) {
            Some(Kind::Session) => self.sessions[self.expect(Kind::Session, id)].payment,
            Some(Kind::Invoice) => self.invoices[self.expect(Kind::Invoice, id)].payment,
            Some(kind @ (Kind::PaymentIntent | Kind::Charge)) => Some(self.expect(kind, id)),
            _ => None,
        };
        payment.unwrap_or_else(|| panic!("{id} has no payment"))
    }

    pub fn refund(
        &mut self,
        payment: Index,
        amount: i64,
        status: &str,
        reason: Option<String>,
        metadata: Metadata,
        at: i64,
    ) -> Index {
        let head = Head { index: self.refunds.len(), tenant: self.payments[payment].head.tenant, created: at };
        let refund = Refund { head, payment, amount, status: status.into(), reason, metadata };
        self.payments[payment].refunded += refund.counted();
        self.refunds.push(refund);
        self.enlist(Kind::Refund, head, [Some(Scope::Payment(payment))]);
        self.emit("refund.created", Kind::Refund, head.index, at);
        self.emit("charge.refunded", Kind::Charge, payment, at);
        head.index
    }
}
