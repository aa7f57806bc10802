//! Credit notes, which give back money for a paid invoice with or without a refund.

use oncepaid_core::InvoiceId;
use oncepaid_core::statuses::InvoiceStatus;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::wire::{Link, id_of};
use crate::{Client, Invoice, Result};

#[derive(Deserialize)]
pub struct CreditNote {
    pub(crate) id: String,
    created: i64,
    voided_at: Option<i64>,
    status: InvoiceStatus,
    invoice: Link,
    post_payment_amount: Option<i64>,
    refunds: Option<Vec<NoteRefund>>,
}

#[derive(Deserialize)]
struct NoteRefund {
    amount_refunded: i64,
    payment_record_refund: Option<IgnoredAny>,
}

impl CreditNote {
    pub fn invoice_id(&self) -> Option<InvoiceId> {
        id_of(self.invoice.clone())
    }

    pub fn changed_at(&self) -> i64 {
        self.voided_at.unwrap_or(self.created)
    }

    pub fn is_void(&self) -> bool {
        self.status == InvoiceStatus::Void
    }

    /// The part that a charge counts as refunded too.
    fn amount_refunded(&self) -> i64 {
        let of_charges = self.refunds.iter().flatten().filter(|refund| refund.payment_record_refund.is_none());
        of_charges.map(|refund| refund.amount_refunded).sum()
    }

    /// What it gives back of a paid invoice without refunding a charge, unless it is void.
    pub fn amount_credited(&self) -> i64 {
        self.post_payment_amount.unwrap_or(0) - self.amount_refunded()
    }
}

impl Client {
    /// What the invoice's credit notes have given back, apart from the refunds that they made.
    pub async fn amount_credited(&self, invoice: &Invoice) -> Result<i64> {
        let Some(noted @ 1..) = invoice.post_payment_credit_notes_amount else { return Ok(0) };
        let query = [("invoice", &*invoice.id)];
        let notes = self.all(("v1/credit_notes", "", &query), None, |note: &CreditNote| &note.id).await?;
        let refunded: i64 = notes.iter().filter(|note| !note.is_void()).map(CreditNote::amount_refunded).sum();
        Ok((noted - refunded).max(0))
    }

    pub(crate) async fn credit_note(&self, id: &str) -> Result<CreditNote> {
        self.get("v1/credit_notes/{id}", id, &[]).await
    }
}
