//! Stripe's objects as compact records. They name each other by position; IDs and JSON are made on demand.

use std::sync::Arc;

use strum::{EnumString, IntoStaticStr};

use crate::Repayment;
use crate::spec::{Checkout, Item, Metadata};

/// A position in the table of its kind.
pub(crate) type Index = usize;

/// Its name as text is the prefix of its IDs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumString, IntoStaticStr)]
pub(crate) enum Kind {
    #[strum(serialize = "cs")]
    Session,
    #[strum(serialize = "pi")]
    PaymentIntent,
    #[strum(serialize = "ch")]
    Charge,
    #[strum(serialize = "re")]
    Refund,
    #[strum(serialize = "dp")]
    Dispute,
    #[strum(serialize = "sub")]
    Subscription,
    #[strum(serialize = "in")]
    Invoice,
    #[strum(serialize = "inpay")]
    InvoicePayment,
    #[strum(serialize = "cn")]
    CreditNote,
    #[strum(serialize = "cbtxn")]
    BalanceTransaction,
    #[strum(serialize = "evt")]
    Event,
}

impl Kind {
    pub fn prefix(self) -> &'static str {
        self.into()
    }

    pub fn of(id: &str) -> Option<Self> {
        id.split_once('_')?.0.parse().ok()
    }
}

/// What every record has.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub index: Index,
    pub tenant: crate::world::Tenant,
    pub created: i64,
}

#[derive(Clone)]
pub(crate) struct Session {
    pub head: Head,
    pub spec: Arc<Checkout>,
    pub status: &'static str,
    pub payment_status: &'static str,
    pub customer: Option<Index>,
    pub payment: Option<Index>,
    pub subscription: Option<Index>,
    pub invoice: Option<Index>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PaymentState {
    Processing,
    Authorised,
    Succeeded,
    Failed,
}

/// A PaymentIntent, its latest charge and, if it pays an invoice, the invoice payment: one position, three IDs.
#[derive(Clone)]
pub(crate) struct Payment {
    pub head: Head,
    pub state: PaymentState,
    pub charged_at: i64,
    pub amount: i64,
    /// The part of an authorisation that was not captured.
    pub released: i64,
    pub refunded: i64,
    pub disputed: bool,
    pub currency: String,
    pub customer: Option<Index>,
    pub invoice: Option<Index>,
    pub metadata: Metadata,
}

#[derive(Clone)]
pub(crate) struct Refund {
    pub head: Head,
    pub payment: Index,
    pub amount: i64,
    pub status: String,
    pub reason: Option<String>,
    pub metadata: Metadata,
}

#[derive(Clone)]
pub(crate) struct Dispute {
    pub head: Head,
    pub payment: Index,
    pub status: String,
    /// Whether the card network ended it by repaying the buyer.
    pub is_resolution: bool,
}

#[derive(Clone)]
pub(crate) struct Subscription {
    pub head: Head,
    pub customer: Index,
    pub status: String,
    pub items: Vec<Item>,
    pub metadata: Metadata,
    pub period: Period,
    pub trial: Option<Period>,
    pub cancel_at_period_end: bool,
    pub ended_at: Option<i64>,
    pub latest_invoice: Option<Index>,
    /// Prorations and one-time items that wait for the next invoice.
    pub pending: Vec<Line>,
    /// Its own time, within its period, as under a test clock. Prorations run from here on.
    pub clock: i64,
    /// Periods end a whole number of months after this.
    pub anchor: i64,
    /// The units of each metered item that have been used in this period.
    pub usage: i64,
    pub classic: bool,
    pub sends_invoices: bool,
    pub collection_paused: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Period {
    pub start: i64,
    pub end: i64,
}

#[derive(Clone)]
pub(crate) struct Line {
    pub item: Item,
    pub amount: i64,
    pub period: Period,
    pub proration: bool,
    /// For unused time: the invoice, and the position of the line, that billed it.
    pub credited: Option<(Index, usize)>,
    /// The subscription item's position; none for a one-time item.
    pub slot: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct Invoice {
    pub head: Head,
    pub customer: Index,
    pub subscription: Option<Index>,
    pub session: Option<Index>,
    pub billing_reason: &'static str,
    pub status: &'static str,
    pub lines: Arc<[Line]>,
    pub total: i64,
    /// The customer's balance when it was finalised; negative is a credit.
    pub starting_balance: i64,
    pub due_date: Option<i64>,
    pub paid_at: Option<i64>,
    pub payment: Option<Index>,
    /// The sum of its credit notes.
    pub noted: i64,
    pub metadata: Metadata,
}

impl Invoice {
    pub fn amount_due(&self) -> i64 {
        (self.total + self.starting_balance).max(0)
    }

    pub fn ending_balance(&self) -> i64 {
        (self.total + self.starting_balance).min(0)
    }
}

#[derive(Clone)]
pub(crate) struct CreditNote {
    pub head: Head,
    pub invoice: Index,
    pub amount: i64,
    pub repayment: Repayment,
    pub refund: Option<Index>,
    pub voided_at: Option<i64>,
}

pub(crate) struct Customer {
    pub id: String,
    pub head: Head,
    pub email: Option<String>,
    pub balance: i64,
    pub metadata: Metadata,
}

pub(crate) struct BalanceTransaction {
    pub head: Head,
    pub customer: Index,
    pub amount: i64,
    pub ending_balance: i64,
    pub currency: String,
    pub description: Option<String>,
    pub metadata: Metadata,
}
