//! What Stripe says now. Statuses stay as Stripe spelled them, so that the rules decide what an unknown one means.

use crate::Metadata;

/// Everything read for one subject.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub order: Option<Observed>,
    /// Read while holding the subscription's claim.
    pub subscription: Option<SubscriptionFacts>,
}

#[derive(Clone, Debug)]
pub enum Observed {
    Read(Box<OrderFacts>),
    Unreadable { id: String, why: Unreadable },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    NotFound,
    TestEventUnderLiveKey,
    LiveEventUnderTestKey,
}

/// One payment: a Checkout Session, with its first invoice if it began a subscription, or a later invoice.
#[derive(Clone, Debug, Default)]
pub struct OrderFacts {
    pub id: String,
    pub session: Option<SessionState>,
    pub invoice_id: Option<String>,
    /// Only for a subscription's invoice.
    pub invoice: Option<InvoiceFacts>,
    pub subscription_id: Option<String>,
    pub livemode: bool,
    pub created: i64,
    pub buyer: Buyer,
    pub currency: Option<String>,
    pub amount_total: Option<i64>,
    pub items: Vec<Line>,
    pub payments: Vec<Payment>,
}

#[derive(Clone, Debug, Default)]
pub struct SessionState {
    pub mode: String,
    pub status: Option<String>,
    pub payment_status: String,
}

#[derive(Clone, Debug, Default)]
pub struct InvoiceFacts {
    pub status: Option<String>,
    pub paid_at: Option<i64>,
    /// Its lines that bill a period.
    pub billed: Vec<Line>,
    /// The same lines of the subscription's invoices that were paid before it, for the same periods.
    pub billed_earlier: Vec<Line>,
}

#[derive(Clone, Debug, Default)]
pub struct Buyer {
    pub metadata: Metadata,
    pub client_reference_id: Option<String>,
    pub customer_id: Option<String>,
    pub email: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Price {
    pub id: String,
    pub product_id: Option<String>,
    pub lookup_key: Option<String>,
    pub metadata: Metadata,
    pub unit_amount: Option<i64>,
    /// No less than one billing period; none for a one-time price.
    pub interval_secs: Option<i64>,
}

/// A line of a session or an invoice, or an item of a subscription.
#[derive(Clone, Debug, Default)]
pub struct Line {
    pub id: String,
    pub price: Option<Price>,
    pub description: Option<String>,
    pub quantity: i64,
    pub amount: i64,
    pub metadata: Metadata,
    /// Whether the subscription, and not the order alone, decides what it gives.
    pub recurring: bool,
    pub period: Option<Period>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Period {
    /// The subscription item that it belongs to.
    pub item_id: Option<String>,
    pub start: i64,
    pub end: i64,
    /// Whether the line gives back unused time. On a free price it does so with no negative amount.
    pub credited: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Payment {
    pub intent_id: Option<String>,
    pub intent_status: Option<String>,
    pub charge: Option<Charge>,
}

#[derive(Clone, Debug, Default)]
pub struct Charge {
    pub id: String,
    pub created: i64,
    pub paid: bool,
    pub amount: i64,
    pub amount_refunded: i64,
    pub refunded: bool,
    pub refunds: Vec<Refund>,
    pub dispute_statuses: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Refund {
    pub amount: i64,
    pub status: String,
}

#[derive(Clone, Debug, Default)]
pub struct SubscriptionFacts {
    pub id: String,
    pub status: String,
    pub created: i64,
    pub trial_end: Option<i64>,
    pub latest_invoice_id: Option<String>,
    pub customer_id: Option<String>,
    pub metadata: Metadata,
    pub items: Vec<Line>,
    /// The Checkout Session that began it. Not looked for once the recorded subscription has all that it gives.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub session_id: String,
    pub buyer: Buyer,
}

impl Facts {
    pub fn read_order(&self) -> Option<&OrderFacts> {
        match &self.order {
            Some(Observed::Read(order)) => Some(order),
            _ => None,
        }
    }

    pub fn order_id(&self) -> Option<&str> {
        self.order.as_ref().map(|observed| match observed {
            Observed::Read(order) => order.id.as_str(),
            Observed::Unreadable { id, .. } => id.as_str(),
        })
    }

    pub fn customer_id(&self) -> Option<&str> {
        let of_order = self.read_order().and_then(|order| order.buyer.customer_id.as_deref());
        of_order.or(self.subscription.as_ref().and_then(|subscription| subscription.customer_id.as_deref()))
    }

    /// Every price that the catalog will be asked about.
    pub fn prices(&self) -> impl Iterator<Item = &Price> {
        let order = self.read_order().into_iter();
        let invoice = order.clone().flat_map(|order| &order.invoice);
        order
            .flat_map(|order| &order.items)
            .chain(invoice.flat_map(|invoice| invoice.billed.iter().chain(&invoice.billed_earlier)))
            .chain(self.subscription.iter().flat_map(|subscription| &subscription.items))
            .filter_map(|line| line.price.as_ref())
    }
}
