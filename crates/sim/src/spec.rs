//! What a caller describes: prices, and the Checkout that a buyer goes through.

pub(crate) type Metadata = Vec<(String, String)>;

/// A price. One that a Checkout names without declaring it costs 10.00 USD, monthly in a subscription.
#[derive(Clone, Debug)]
pub struct Price {
    pub(crate) id: String,
    pub(crate) product: String,
    pub(crate) unit_amount: i64,
    pub(crate) currency: String,
    /// The length of its interval. None for a one-time price.
    pub(crate) months: Option<u32>,
    pub(crate) metered: bool,
    /// Empty unless it is graduated.
    pub(crate) tiers: Vec<Tier>,
    pub(crate) lookup_key: Option<String>,
    pub(crate) name: String,
    pub(crate) metadata: Metadata,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tier {
    /// The units before it, which earlier tiers price.
    pub after: i64,
    pub unit_amount: i64,
    pub flat_amount: i64,
}

impl Price {
    /// `price_pack` belongs to `prod_pack` and is named `pack`, unless told otherwise.
    pub fn one_time(id: &str, unit_amount: i64) -> Self {
        let name = id.trim_start_matches("price_");
        Self {
            id: id.into(),
            product: format!("prod_{name}"),
            unit_amount,
            currency: "usd".into(),
            months: None,
            metered: false,
            tiers: Vec::new(),
            lookup_key: None,
            name: name.into(),
            metadata: Metadata::new(),
        }
    }

    pub fn monthly(id: &str, unit_amount: i64) -> Self {
        Self { months: Some(1), ..Self::one_time(id, unit_amount) }
    }

    pub fn yearly(id: &str, unit_amount: i64) -> Self {
        Self { months: Some(12), ..Self::one_time(id, unit_amount) }
    }

    /// Billed after each period, for the use that was reported.
    pub fn metered(self) -> Self {
        Self { metered: true, ..self }
    }

    /// Makes it graduated: the units beyond the first `after` have their own price, and a flat fee.
    pub fn tier(mut self, after: i64, unit_amount: i64, flat_amount: i64) -> Self {
        if self.tiers.is_empty() {
            self.tiers.push(Tier { after: 0, unit_amount: self.unit_amount, flat_amount: 0 });
        }
        self.tiers.push(Tier { after, unit_amount, flat_amount });
        self
    }

    /// The quantity and amount of each line that bills `units`: one for each tier, and one for each flat fee.
    pub(crate) fn charges(&self, units: i64) -> Vec<(i64, i64)> {
        if self.tiers.is_empty() || units == 0 {
            return vec![(units, self.unit_amount.saturating_mul(units))];
        }
        let ends = self.tiers.iter().skip(1).map(|next| next.after.min(units)).chain([units]);
        let reached = self.tiers.iter().zip(ends).filter(|(tier, _)| units > tier.after);
        let lines = reached.flat_map(|(tier, end)| {
            let flat_fee = (tier.flat_amount > 0).then_some((0, tier.flat_amount));
            [(end - tier.after, (end - tier.after) * tier.unit_amount)].into_iter().chain(flat_fee)
        });
        lines.collect()
    }

    pub fn product(self, id: &str) -> Self {
        Self { product: id.into(), ..self }
    }

    pub fn currency(self, code: &str) -> Self {
        Self { currency: code.into(), ..self }
    }

    pub fn lookup_key(self, key: &str) -> Self {
        Self { lookup_key: Some(key.into()), ..self }
    }

    /// The product's name, which is each line's description.
    pub fn name(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn metadata(mut self, key: &str, value: &str) -> Self {
        self.metadata.push((key.into(), value.into()));
        self
    }
}

/// One line of a Checkout or a subscription.
#[derive(Clone, Debug)]
pub struct Item {
    pub(crate) price: String,
    pub(crate) quantity: Option<i64>,
    pub(crate) metadata: Metadata,
}

impl Item {
    /// `None` is Stripe's null quantity.
    pub fn new(price: &str, quantity: impl Into<Option<i64>>) -> Self {
        Self { price: price.into(), quantity: quantity.into(), metadata: Metadata::new() }
    }

    pub fn metadata(mut self, key: &str, value: &str) -> Self {
        self.metadata.push((key.into(), value.into()));
        self
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Mode {
    #[default]
    Payment,
    Subscription,
    Setup,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Method {
    #[default]
    Card,
    Delayed,
    ManualCapture,
    Free,
    Declined,
    /// The invoice is sent to the buyer, and nothing is charged.
    Sent,
}

/// A Checkout Session to make. By default it is completed and paid by card, now.
#[derive(Clone, Debug, Default)]
pub struct Checkout {
    pub(crate) mode: Mode,
    pub(crate) method: Method,
    pub(crate) items: Vec<Item>,
    pub(crate) metadata: Metadata,
    pub(crate) subscription_metadata: Metadata,
    pub(crate) payment_metadata: Metadata,
    pub(crate) client_reference_id: Option<String>,
    pub(crate) customer: Option<String>,
    pub(crate) email: Option<String>,
    pub(crate) success_url: Option<String>,
    pub(crate) cancel_url: Option<String>,
    pub(crate) created: Option<i64>,
    pub(crate) paid_at: Option<i64>,
    pub(crate) open: bool,
    pub(crate) trial: bool,
    pub(crate) invoiced: bool,
    pub(crate) classic: bool,
}

impl Checkout {
    /// A one-time payment with no items yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// A one-time payment for one unit of a price.
    pub fn of(price: &str) -> Self {
        Self::new().item(price, 1)
    }

    /// A subscription to one unit of a price. One-time prices added to it go on the first invoice only.
    pub fn subscription(price: &str) -> Self {
        Self::of(price).recurring()
    }

    /// Makes it a subscription.
    pub fn recurring(self) -> Self {
        Self { mode: Mode::Subscription, ..self }
    }

    /// A session that only saves a card.
    pub fn setup() -> Self {
        Self { mode: Mode::Setup, method: Method::Free, ..Self::new() }
    }

    pub fn item(self, price: &str, quantity: i64) -> Self {
        self.line(Item::new(price, quantity))
    }

    pub fn line(mut self, item: Item) -> Self {
        self.items.push(item);
        self
    }

    /// Sets the quantity of the last item.
    pub fn quantity(mut self, quantity: i64) -> Self {
        self.items.last_mut().expect("a quantity needs an item").quantity = Some(quantity);
        self
    }

    /// Sets `metadata.user_id`.
    pub fn user(self, id: &str) -> Self {
        self.metadata("user_id", id)
    }

    pub fn metadata(mut self, key: &str, value: &str) -> Self {
        self.metadata.push((key.into(), value.into()));
        self
    }

    /// Stripe's `subscription_data.metadata`. A session's own metadata never reaches its subscription.
    pub fn subscription_metadata(mut self, key: &str, value: &str) -> Self {
        self.subscription_metadata.push((key.into(), value.into()));
        self
    }

    /// Stripe's `payment_intent_data.metadata`. A payment that has any also gets a `payment_intent.succeeded`.
    pub fn payment_metadata(mut self, key: &str, value: &str) -> Self {
        self.payment_metadata.push((key.into(), value.into()));
        self
    }

    pub fn client_reference_id(self, id: &str) -> Self {
        Self { client_reference_id: Some(id.into()), ..self }
    }

    /// Any ID starting with `cus_`; the customer is made on first use. Without one, a payment is a guest's.
    pub fn customer(self, id: &str) -> Self {
        Self { customer: Some(id.into()), ..self }
    }

    pub fn email(self, address: &str) -> Self {
        Self { email: Some(address.into()), ..self }
    }

    /// When the session was opened. It is still paid now, unless [`Checkout::paid_at`] says otherwise.
    pub fn created(self, unix_seconds: i64) -> Self {
        Self { created: Some(unix_seconds), ..self }
    }

    /// The time of the charge, the invoice and the events, and by default of the session too.
    pub fn paid_at(self, unix_seconds: i64) -> Self {
        Self { paid_at: Some(unix_seconds), ..self }
    }

    /// The buyer has not finished; `complete` or `expire` comes next.
    pub fn open(self) -> Self {
        Self { open: true, ..self }
    }

    /// Completed with a bank debit; `settle` or `fail` comes next. A subscription is `active` either way.
    pub fn unpaid(self) -> Self {
        Self { method: Method::Delayed, ..self }
    }

    /// Authorised only; `settle` or `capture` comes next, and tells the session nothing.
    pub fn manual_capture(self) -> Self {
        Self { method: Method::ManualCapture, ..self }
    }

    /// Discounted to nothing: `no_payment_required`, and no PaymentIntent.
    pub fn free(self) -> Self {
        Self { method: Method::Free, ..self }
    }

    /// The subscription starts with a free trial, which `renew` ends.
    pub fn trial(self) -> Self {
        Self { trial: true, ..self }
    }

    /// For `subscribe`: the first charge is declined, which leaves the subscription `incomplete`.
    pub fn declined(self) -> Self {
        Self { method: Method::Declined, ..self }
    }

    /// For `subscribe`: `send_invoice`, with 30 days to pay.
    pub fn sent(self) -> Self {
        Self { method: Method::Sent, ..self }
    }

    /// The classic billing mode, in which a change of interval starts a new period. The default is flexible.
    pub fn classic(self) -> Self {
        Self { classic: true, ..self }
    }

    /// A one-time payment that also gets an invoice, as with `invoice_creation`.
    pub fn invoiced(self) -> Self {
        Self { invoiced: true, ..self }
    }
}
