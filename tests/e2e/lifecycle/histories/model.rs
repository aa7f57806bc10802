//! What each user should have, worked out from what happened. It knows nothing of events, and nothing of the product.

use std::collections::{BTreeSet, HashMap};

/// A row of the catalog.
#[derive(Debug, PartialEq)]
pub struct Product {
    pub price: &'static str,
    pub credits: i64,
    pub trial_credits: i64,
    expires: bool,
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

/// A period's number, and an amount of credits for it.
pub type PeriodCredits = (usize, i64);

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
    /// Until it is paid, what it bills each period up to. From then on, what it added to each.
    pub recurring: Vec<PeriodCredits>,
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
    /// Changes of plan that the next invoice will bill.
    pub unbilled: Vec<PeriodCredits>,
}

#[derive(Debug, Default)]
pub struct Model {
    pub orders: Vec<Order>,
    pub subscriptions: Vec<Subscription>,
    /// By subscription and period, the most that has been paid for.
    topped_up: HashMap<(Option<usize>, usize), i64>,
}

impl Order {
    pub fn unrefunded(&self) -> i64 {
        self.amount - self.refunds.iter().map(|(_, amount)| amount).sum::<i64>()
    }

    pub fn status(&self) -> &'static str {
        match (self.money, self.dispute.as_ref().map(|(_, status)| *status)) {
            (Money::Awaited, _) => "awaiting_payment",
            (Money::Failed, _) => "payment_failed",
            _ if self.amount > 0 && self.unrefunded() == 0 => "revoked",
            (_, Some("lost")) => "revoked",
            (_, Some("needs_response" | "under_review" | "appeal_needs_response" | "appeal_under_review")) => {
                "suspended"
            }
            _ => "fulfilled",
        }
    }
}

impl Model {
    pub fn pay(&mut self, order: usize) {
        let order = &mut self.orders[order];
        order.money = Money::Paid;
        for (period, credits) in &mut order.recurring {
            let so_far = self.topped_up.entry((order.subscription, *period)).or_default();
            *credits = (*credits - *so_far).max(0);
            *so_far += *credits;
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
        for subscription in self.subscriptions.iter().filter(|subscription| subscription.user == user) {
            match subscription.status.as_str() {
                "trialing" | "active" | "past_due" => sources.push((subscription.plan, "active")),
                "unpaid" | "paused" => sources.push((subscription.plan, "suspended")),
                _ => {}
            }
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
        let lasts = |period| {
            let subscription = &self.subscriptions[order.subscription.expect("periods belong to subscriptions")];
            !subscription.plan.0.expires || (period == subscription.period && subscription.status != "canceled")
        };
        let bought = order.one_time.iter().map(|(product, count)| product.credits * count);
        bought.chain(order.recurring.iter().filter(|(period, _)| lasts(*period)).map(|(_, credits)| *credits)).sum()
    }
}
