//! Credit notes on paid invoices.

use super::Change;
use crate::Sim;
use crate::records::*;
use crate::spec::Metadata;
use crate::world::Scope;

/// How a credit note gives the money back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repayment {
    Refund,
    Balance,
    OutOfBand,
}

impl Sim {
    /// The change names the credit note.
    pub fn credit_note(&self, invoice: &str, amount: i64, repayment: Repayment) -> Change {
        self.act(|world, now| {
            let index = world.expect(Kind::Invoice, invoice);
            let invoice = &mut world.invoices[index];
            invoice.noted += amount;
            assert!(invoice.status == "paid" && invoice.noted <= invoice.total, "a credit note is for what was paid");
            let Invoice { head, customer, payment, .. } = *invoice;
            let refund = (repayment == Repayment::Refund).then(|| {
                let payment = payment.expect("only a charged invoice is refunded");
                world.refund(payment, amount, "succeeded", None, Metadata::new(), now)
            });
            if repayment == Repayment::Balance {
                world.customers[customer].balance -= amount;
            }
            let head = Head { index: world.credit_notes.len(), created: now, ..head };
            world.credit_notes.push(CreditNote { head, invoice: index, amount, repayment, refund, voided_at: None });
            world.enlist(Kind::CreditNote, head, [Some(Scope::Invoice(index))]);
            world.emit("credit_note.created", Kind::CreditNote, head.index, now);
            (Kind::CreditNote, head.index)
        })
    }

    pub fn void_credit_note(&self, credit_note: &str) -> Change {
        self.act_on(Kind::CreditNote, credit_note, |world, index, now| {
            let note = &mut world.credit_notes[index];
            assert_eq!(note.repayment, Repayment::OutOfBand, "money that has moved is not called back");
            note.voided_at = Some(now);
            world.invoices[note.invoice].noted -= note.amount;
            world.emit("credit_note.voided", Kind::CreditNote, index, now);
        })
    }
}
