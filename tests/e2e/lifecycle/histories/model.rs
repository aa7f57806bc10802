//! What each user should have, worked out from what happened. It knows nothing of events, and nothing of the product.

use std::collections::BTreeSet;

/// A row of the catalog.
#[derive(Debug, PartialEq)]
pub struct Product {
    pub price: &'static str,
    pub credits: i64,
    pub trial_credits: i64,
    pub expires: bool,
    entitlements: &'static [&'static str],
    licensed: bool,
}

const PLAIN: Product =
    Product { price: "", credits: 0, trial_credits: 0, expires: false, entitlements: &[], licensed: false };

pub static ONE_TIME: [Product; 2] = [
    Product { price: "price_pack", credits: 100, ..PLAIN },
    Product { price: "price_lifetime", credits: 10, entitlements: &["pro"], licensed: true, ..PLAIN },
];

/// A subscription changes plan within its family.
pub static FAMILIES: [[Product; 2]; 2] = [
    [
        Product { price: "price_basic", credits: 100, trial_credits: 7, entitlements: &["basic"], ..PLAIN },
        Product { price: "price_pro", credits: 300, entitlements: &["basic", "pro"], licensed: true, ..PLAIN },
    ],
    [
        Product { price: "price_small", credits: 50, trial_credits: 3, expires: true, entitlements: &["api"], ..PLAIN },
        Product { price: "price_large", credits: 200, expires: true, entitlements: &["api"], ..PLAIN },
    ],
];

/// A product and its quantity.
pub type Units = (&'static Product, i64);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Money {
    #[default]
    Awaited,
    Failed,
    Paid,
}

#[derive(Debug, Default)]
pub struct Order {
    pub id: String,
    pub user: String,
    pub money: Money,
    pub amount: i64,
    pub one_time: Vec<Units>,
    pub subscription: Option<usize>,
    /// The number of the period in which it was billed, and whether it opened that period.
    pub period: usize,
    pub opens_period: bool,
    /// What its subscription's items give.
    pub recurring: i64,
    /// The refunds that have not failed.
    pub refunds: Vec<(String, i64)>,
    pub dispute: Option<(String, &'static str)>,
}

#[derive(Debug)]
pub struct Subscription {
    pub id: String,
    pub user: String,
    pub status: String,
    pub family: &'static [Product],
    pub plan: Units,
    pub period: usize,
    pub tenths_left: i64,
    /// The credits of the changes of plan that the next invoice will bill.
    pub unbilled: i64,
}

#[derive(Debug, Default)]
pub struct Model {
    pub orders: Vec<Order>,
    pub subscriptions: Vec<Subscription>,
}

impl Order {
    pub fn unrefunded(&self) -> i64 {
        self.amount - self.refunds.iter().map(|(_, amount)| amount).sum::<i64>()
    }

    /// What its dispute leaves of it.
    fn standing(&self) -> &'static str {
        match self.dispute.as_ref().map(|(_, status)| *status) {
            Some("lost") => "revoked",
            Some("needs_response" | "under_review" | "appeal_needs_response" | "appeal_under_review") => "suspended",
            _ => "fulfilled",
        }
    }

    pub fn status(&self) -> &'static str {
        match self.money {
            Money::Awaited => "awaiting_payment",
            Money::Failed => "payment_failed",
            Money::Paid if self.amount > 0 && self.unrefunded() == 0 => "revoked",
            Money::Paid => self.standing(),
        }
    }
}

impl Model {
    pub fn orders_of(&self, subscription: usize) -> impl Iterator<Item = &Order> + Clone {
        self.orders.iter().filter(move |order| order.subscription == Some(subscription))
    }

    fn last_paid_period(&self, subscription: usize) -> Option<usize> {
        let paid = self.orders_of(subscription).filter(|order| order.money == Money::Paid && order.opens_period);
        paid.map(|order| order.period).max()
    }

    /// The grace is shorter than a period, and each period is seen at its start.
    fn is_in_time(&self, subscription: usize) -> bool {
        self.last_paid_period(subscription).is_some_and(|paid| paid + 1 >= self.subscriptions[subscription].period)
    }

    /// The status of its licences. None if it has none.
    fn access(&self, index: usize) -> Option<&'static str> {
        let paid = self.last_paid_period(index)?;
        let covering = self.orders_of(index).filter(|order| order.period >= paid).map(Order::standing);
        let is_any = |standing| covering.clone().any(|it| it == standing);
        match self.subscriptions[index].status.as_str() {
            "canceled" => None,
            _ if is_any("revoked") => None,
            "trialing" | "active" | "past_due" if self.is_in_time(index) && !is_any("suspended") => Some("active"),
            _ => Some("suspended"),
        }
    }

    /// Credits, entitlements, and licences that are not revoked: `110 [pro] [active]`.
    pub fn holdings(&self, user: &str) -> String {
        let mut credits = 0;
        let mut sources: Vec<(Units, &str)> = Vec::new();
        for order in self.orders.iter().filter(|order| order.user == user) {
            match order.status() {
                "fulfilled" => {
                    credits += self.credits_left(order);
                    sources.extend(order.one_time.iter().map(|units| (*units, "active")));
                }
                "suspended" => sources.extend(order.one_time.iter().map(|units| (*units, "suspended"))),
                _ => {}
            }
        }
        for (index, subscription) in self.subscriptions.iter().enumerate().filter(|(_, it)| it.user == user) {
            sources.extend(self.access(index).map(|standing| (subscription.plan, standing)));
        }

        let live = sources.iter().filter(|(_, standing)| *standing == "active");
        let entitlements: BTreeSet<_> = live.flat_map(|((product, _), _)| product.entitlements).copied().collect();
        let licensed = sources.iter().filter(|((product, _), _)| product.licensed);
        let mut licenses: Vec<_> =
            licensed.flat_map(|((_, count), standing)| vec![*standing; *count as usize]).collect();
        licenses.sort_unstable();
        format!("{credits} [{}] [{}]", Vec::from_iter(entitlements).join(" "), licenses.join(" "))
    }

    fn credits_left(&self, order: &Order) -> i64 {
        let lasts = order.subscription.is_some_and(|index| {
            let Subscription { plan: (product, _), status, .. } = &self.subscriptions[index];
            let is_current = Some(order.period) == self.last_paid_period(index);
            !product.expires || (is_current && self.is_in_time(index) && status != "canceled")
        });
        let bought: i64 = order.one_time.iter().map(|(product, count)| product.credits * count).sum();
        bought + if lasts { order.recurring } else { 0 }
    }
}
