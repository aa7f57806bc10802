//! What Stripe says now.

use crate::statuses::{
    DisputeStatus, IntentStatus, InvoiceStatus, PaymentStatus, RefundStatus, SessionMode, SessionStatus,
    SubscriptionStatus,
};
use crate::time::Interval;
use crate::{ChargeId, CustomerId, IntentId, InvoiceId, Kind, Metadata, OrderId, Subject, SubscriptionId, UserId};

/// Everything read for one subject.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub order: Option<OrderFacts>,
    /// Read while holding the subscription's claim.
    pub subscription: Option<SubscriptionFacts>,
    /// In place of both, when Stripe will not show the subject.
    pub unreadable: Option<(Subject, Unreadable)>,
    /// In place of all that, for a subject that Stripe has no part in.
    pub own: Option<Own>,
}

#[derive(Clone, Debug)]
pub enum Own {
    Gift(Gift),
    /// Something may be due for them.
    User(UserId),
    /// Only to be announced, as it is recorded.
    Subscription(SubscriptionId),
}

/// A product without a payment, as the app or an operator asked for it. Times are Unix seconds.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct Gift {
    pub id: OrderId,
    pub user_id: UserId,
    pub product: String,
    pub given_at: i64,
    pub until: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unreadable {
    NotFound,
    TestEventUnderLiveKey,
    LiveEventUnderTestKey,
}

/// One payment: a Checkout Session, with its first invoice if it began a subscription; an invoice; or a PaymentIntent.
#[derive(Clone, Debug, Default)]
pub struct OrderFacts {
    pub id: OrderId,
    pub session: Option<SessionState>,
    pub invoice_id: Option<InvoiceId>,
    /// Not for the invoice of a one-time session.
    pub invoice: Option<InvoiceFacts>,
    pub subscription_id: Option<SubscriptionId>,
    pub livemode: bool,
    pub created: i64,
    pub buyer: Buyer,
    pub currency: Option<String>,
    pub amount_total: Option<i64>,
    pub items: Vec<Line>,
    pub payments: Vec<Payment>,
    /// What credit notes have given back, apart from the refunds that they made. None if they were not looked for.
    pub amount_credited: Option<i64>,
}

#[derive(Clone, Debug, Default)]
pub struct SessionState {
    pub mode: SessionMode,
    pub status: SessionStatus,
    pub payment_status: PaymentStatus,
}

#[derive(Clone, Debug, Default)]
pub struct InvoiceFacts {
    pub id: InvoiceId,
    pub status: InvoiceStatus,
    pub cause: Cause,
    pub created: i64,
    pub paid_at: Option<i64>,
    /// Only for an invoice that is sent to the buyer, and not charged.
    pub due_at: Option<i64>,
    /// What the buyer was asked for, by any means of payment.
    pub total: i64,
    pub lines: Vec<Line>,
}

/// Why Stripe made an invoice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cause {
    Start,
    Renewal,
    Change,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Buyer {
    pub metadata: Metadata,
    pub client_reference_id: Option<String>,
    pub customer_id: Option<CustomerId>,
    /// None if it was not read.
    pub customer_metadata: Option<Metadata>,
    pub email: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Price {
    pub id: String,
    pub product_id: Option<String>,
    pub lookup_key: Option<String>,
    pub metadata: Metadata,
    pub unit_amount: Option<i64>,
    /// None for a one-time price.
    pub interval: Option<Interval>,
    pub metered: bool,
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
    pub prorated: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Payment {
    pub intent_id: Option<IntentId>,
    pub intent_status: Option<IntentStatus>,
    pub charge: Option<Charge>,
}

#[derive(Clone, Debug, Default)]
pub struct Charge {
    pub id: ChargeId,
    pub created: i64,
    pub paid: bool,
    /// What was captured, which may be less than was authorised.
    pub amount: i64,
    pub amount_refunded: i64,
    pub refunded: bool,
    pub refunds: Vec<Refund>,
    pub disputes: Vec<Dispute>,
}

#[derive(Clone, Debug, Default)]
pub struct Dispute {
    pub status: DisputeStatus,
    /// Whether the card network ended it by repaying the buyer.
    pub is_resolution: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Refund {
    pub amount: i64,
    pub status: RefundStatus,
}

#[derive(Clone, Debug, Default)]
pub struct SubscriptionFacts {
    pub id: SubscriptionId,
    pub status: SubscriptionStatus,
    pub created: i64,
    pub livemode: bool,
    pub billing_anchor: Option<i64>,
    /// When it is set to end, or did.
    pub cancel_at: Option<i64>,
    pub ended_at: Option<i64>,
    pub trial_start: Option<i64>,
    /// Of its own trial or of an item's, whichever is later.
    pub trial_end: Option<i64>,
    pub latest_invoice_id: Option<InvoiceId>,
    pub customer_id: Option<CustomerId>,
    pub customer_metadata: Option<Metadata>,
    pub metadata: Metadata,
    pub items: Vec<Line>,
    /// Newest first, as far back as they [matter](Self::needs_none_before). None if they were not read.
    pub invoices: Option<Vec<InvoiceFacts>>,
    /// The Checkout Session that began it. Not looked for once the recorded subscription has all that it gives.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, Default)]
pub struct Origin {
    pub session_id: OrderId,
    pub buyer: Buyer,
}

impl Facts {
    pub fn order_id(&self) -> Option<&str> {
        if let Some(Own::Gift(gift)) = &self.own {
            return Some(&gift.id);
        }
        self.order.as_ref().map(|order| &*order.id).or(self.unreadable_id(&[
            Kind::Session,
            Kind::Invoice,
            Kind::PaymentIntent,
        ]))
    }

    pub fn subscription_id(&self) -> Option<&str> {
        if let Some(Own::Subscription(id)) = &self.own {
            return Some(id);
        }
        let read = self.subscription.as_ref().map(|subscription| &*subscription.id);
        read.or(self.unreadable_id(&[Kind::Subscription]))
    }

    fn unreadable_id(&self, kinds: &[Kind]) -> Option<&str> {
        let (subject, _) = self.unreadable.as_ref()?;
        kinds.contains(&subject.kind).then_some(&subject.id)
    }

    pub fn customer_id(&self) -> Option<&CustomerId> {
        let of_order = self.order.as_ref().and_then(|order| order.buyer.customer_id.as_ref());
        of_order.or_else(|| self.subscription.as_ref()?.customer_id.as_ref())
    }

    pub fn customer_metadata(&self) -> Option<&Metadata> {
        let of_order = self.order.as_ref().and_then(|order| order.buyer.customer_metadata.as_ref());
        of_order.or_else(|| self.subscription.as_ref()?.customer_metadata.as_ref())
    }

    /// Every price that the catalog will be asked about.
    pub fn prices(&self) -> impl Iterator<Item = &Price> {
        let of_order = self
            .order
            .iter()
            .flat_map(|order| order.items.iter().chain(order.invoice.iter().flat_map(|invoice| &invoice.lines)));
        of_order.filter_map(|line| line.price.as_ref()).chain(self.subscription.iter().flat_map(|it| it.prices()))
    }
}

impl OrderFacts {
    pub fn kind(&self) -> Kind {
        match (&self.session, &self.invoice_id) {
            (Some(_), _) => Kind::Session,
            (None, Some(_)) => Kind::Invoice,
            (None, None) => Kind::PaymentIntent,
        }
    }

    /// Whether it was paid outside both Checkout and a subscription.
    pub fn is_one_off(&self) -> bool {
        self.session.is_none() && self.subscription_id.is_none()
    }

    /// The payment that went through, if one did.
    pub fn payment(&self) -> Option<&Payment> {
        self.payments.iter().max_by_key(|payment| payment.charge.as_ref().is_some_and(|charge| charge.paid))
    }
}

impl From<OrderFacts> for Facts {
    fn from(order: OrderFacts) -> Self {
        Self { order: Some(order), ..Self::default() }
    }
}

impl From<SubscriptionFacts> for Facts {
    fn from(subscription: SubscriptionFacts) -> Self {
        Self { subscription: Some(subscription), ..Self::default() }
    }
}

impl SubscriptionFacts {
    /// Those of its items and its invoices.
    pub fn prices(&self) -> impl Iterator<Item = &Price> {
        let billed = self.invoices.iter().flatten().flat_map(|invoice| &invoice.lines);
        self.items.iter().chain(billed).filter_map(|line| line.price.as_ref())
    }
}

impl InvoiceFacts {
    pub fn is_paid(&self) -> bool {
        self.status == InvoiceStatus::Paid
    }

    /// The lines that bill a number of units for a time, unlike invoice items and metered use.
    pub fn licensed(&self) -> impl Iterator<Item = (&Line, &Period)> + Clone {
        self.lines.iter().filter(|line| !line.is_metered()).filter_map(|line| Some((line, line.period.as_ref()?)))
    }
}

impl Line {
    /// A discount or unused time.
    pub fn is_credit(&self) -> bool {
        self.amount < 0 || self.period.as_ref().is_some_and(|period| period.credited)
    }

    pub fn is_metered(&self) -> bool {
        self.price.as_ref().is_some_and(|price| price.metered)
    }

    /// The subscription item that it is, or bills.
    pub fn item_id(&self) -> Option<&str> {
        self.period.as_ref()?.item_id.as_deref()
    }

    pub fn price_id(&self) -> Option<&str> {
        self.price.as_ref().map(|price| price.id.as_str())
    }
}
