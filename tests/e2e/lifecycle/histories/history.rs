//! A seeded series of things that two users, their banks and the seller do, played on the simulator and the model.
//!
//! It keeps to histories with one right outcome. Allowances that a pause or a lost dispute ends, for one, are gone only
//! if the product saw that before it was undone. Unused time and unpaid changes are left to the test of fairness.

use std::time::Duration;

use oncepaid_sim::{Checkout, Proration, Sim};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

use super::model::{FAMILIES, Model, Money, ONE_TIME, Order, Product, Subscription, Units};

const DISPUTE_STATUSES: [&str; 10] = [
    "warning_needs_response",
    "warning_under_review",
    "warning_closed",
    "needs_response",
    "under_review",
    "appeal_needs_response",
    "appeal_under_review",
    "prevented",
    "won",
    "lost",
];

pub struct History {
    pub users: [String; 2],
    seed: u64,
    rng: StdRng,
    stripe: Sim,
    model: Model,
    log: Vec<String>,
}

/// Describes what it did, or gives `None` if there was nothing to do it to.
type Step = fn(&mut History) -> Option<String>;

impl History {
    pub fn new(seed: u64, stripe: &Sim) -> Self {
        let users = ["a", "b"].map(|name| format!("{name}{seed}"));
        let rng = StdRng::seed_from_u64(seed);
        Self { users, seed, rng, stripe: stripe.clone(), model: Model::default(), log: Vec::new() }
    }

    pub fn step(&mut self) {
        let steps: [(Step, u32); 10] = [
            (Self::pay_directly, 1),
            (Self::buy, 2),
            (Self::subscribe, 1),
            (Self::end_wait, 4),
            (Self::refund, 3),
            (Self::fail_refund, 2),
            (Self::dispute, 3),
            (Self::renew, 4),
            (Self::change_plan, 4),
            (Self::change_status, 2),
        ];
        self.stripe.advance(Duration::from_secs(1));
        let done = loop {
            let (step, _) = steps.choose_weighted(&mut self.rng, |(_, weight)| *weight).unwrap();
            if let Some(done) = step(self) {
                break done;
            }
        };
        self.log.push(done);
    }

    /// The orders that must be on record: every session, and every paid invoice.
    pub fn orders(&self) -> impl Iterator<Item = &str> {
        self.recorded().map(|order| order.id.as_str())
    }

    fn recorded(&self) -> impl Iterator<Item = &Order> {
        self.model.orders.iter().filter(|order| order.money == Money::Paid || order.id.starts_with("cs_"))
    }

    /// Compares each user's holdings, and each order's status and notices, with the model.
    pub fn check(&self, holdings: impl Fn(&str) -> String, story: impl Fn(&str) -> (String, Vec<String>)) {
        let context = || format!("seed {}:\n{}", self.seed, self.log.join("\n"));
        for user in &self.users {
            assert_eq!(holdings(user), self.model.holdings(user), "the holdings of {user}, {}", context());
        }
        for order in self.recorded() {
            let (status, notices) = story(&order.id);
            assert_eq!(status, order.status(), "the status of {}, {}", order.id, context());
            assert!(tells_of(&notices, &status), "{} is {status} after {notices:?}, {}", order.id, context());
        }
    }

    fn units(&mut self, products: &'static [Product]) -> Units {
        (products.choose(&mut self.rng).unwrap(), self.rng.random_range(1..=3))
    }

    fn pick_order(&mut self, fits: impl Fn(&Order) -> bool) -> Option<usize> {
        (0..self.model.orders.len()).filter(|index| fits(&self.model.orders[*index])).choose(&mut self.rng)
    }

    fn pick_subscription(&mut self, statuses: &[&str]) -> Option<usize> {
        let subscriptions = &self.model.subscriptions;
        (0..subscriptions.len())
            .filter(|index| statuses.contains(&&*subscriptions[*index].status))
            .choose(&mut self.rng)
    }

    /// Adds an order, with the amount and the outcome that Stripe gave it.
    fn record(&mut self, order: Order) -> usize {
        let (collection, total) = match &order.id[..2] {
            "cs" => ("checkout/sessions", "amount_total"),
            "in" => ("invoices", "amount_due"),
            _ => ("payment_intents", "amount"),
        };
        let object = self.stripe.get(&format!("/v1/{collection}/{}", order.id));
        let amount = object[total].as_i64().unwrap();
        let index = self.model.orders.len();
        self.model.orders.push(Order { amount, ..order });
        if object["payment_status"] != "unpaid" && object["status"] != "open" {
            self.model.orders[index].money = Money::Paid;
        }
        self.refresh(self.model.orders[index].subscription);
        index
    }

    /// A subscription's status is Stripe's to decide.
    fn refresh(&mut self, subscription: Option<usize>) {
        if let Some(subscription) = subscription.map(|index| &mut self.model.subscriptions[index]) {
            let object = self.stripe.get(&format!("/v1/subscriptions/{}", subscription.id));
            subscription.status = object["status"].as_str().unwrap().into();
        }
    }

    fn buy(&mut self) -> Option<String> {
        let user = self.users.choose(&mut self.rng)?.clone();
        let one_time: Vec<_> = (0..self.rng.random_range(1..=2)).map(|_| self.units(&ONE_TIME)).collect();
        let checkout = with_items(as_top_up(Checkout::new().user(&user), &user), &one_time);
        let checkout = match self.rng.random_range(0..10) {
            0..3 => checkout.unpaid(),
            3 => checkout.free(),
            4 => checkout.invoiced(),
            _ => checkout,
        };
        let id = self.stripe.checkout(checkout).id;
        let order = self.record(Order { id, user, one_time, ..Order::default() });
        Some(format!("buy {:?}", self.model.orders[order]))
    }

    /// On a one-off invoice, or with a bare PaymentIntent.
    fn pay_directly(&mut self) -> Option<String> {
        let (user, units) = (self.users.choose(&mut self.rng)?.clone(), self.units(&ONE_TIME));
        let spec = with_items(Checkout::new().user(&user), &[units]);
        let (id, units) = match self.rng.random_bool(0.5) {
            true => (self.stripe.manual_invoice(spec).id, units),
            false => (self.stripe.direct_payment(spec.metadata("kind", "top_up")).id, (&ONE_TIME[0], 1)),
        };
        let order = self.record(Order { id, user, one_time: vec![units], ..Order::default() });
        Some(format!("pay directly {:?}", self.model.orders[order]))
    }

    fn subscribe(&mut self) -> Option<String> {
        let user = self.users.choose(&mut self.rng)?.clone();
        let family = FAMILIES.choose(&mut self.rng)?;
        let plan @ (product, quantity) = self.units(family);
        let one_time = Vec::from_iter(self.rng.random_bool(0.2).then(|| self.units(&ONE_TIME)));
        let checkout = with_items(
            as_top_up(Checkout::subscription(product.price), &user).quantity(quantity).user(&user),
            &one_time,
        );
        let is_first = self.model.subscriptions.iter().all(|subscription| subscription.user != user);
        let (sale, each) = match self.rng.random_range(0..6) {
            0 if is_first => (self.stripe.checkout(checkout.trial()), product.trial_credits),
            1 => (self.stripe.checkout(checkout.unpaid()), product.credits),
            2 => (self.stripe.subscribe(checkout), product.credits),
            _ => (self.stripe.checkout(checkout), product.credits),
        };
        let subscription = Some(self.model.subscriptions.len());
        self.model.subscriptions.push(Subscription {
            id: sale.subscription?,
            user: user.clone(),
            status: String::new(),
            family,
            plan,
            period: 0,
            tenths_left: 10,
            unbilled: 0,
        });
        let first = Order { id: sale.id, user, one_time, subscription, opens_period: true, ..Order::default() };
        let order = self.record(Order { recurring: each * quantity, ..first });
        Some(format!("subscribe to {quantity} {}: {:?}", product.price, self.model.orders[order]))
    }

    /// A delayed payment settles or fails, or a declined invoice is paid.
    fn end_wait(&mut self) -> Option<String> {
        let index = self.pick_order(|order| order.money == Money::Awaited)?;
        let Order { id, subscription, .. } = &self.model.orders[index];
        let (id, subscription) = (id.clone(), *subscription);
        if id.starts_with("cs_") && self.rng.random_bool(0.3) {
            self.stripe.fail(&id);
            self.model.orders[index].money = Money::Failed;
            return Some(format!("fail {id}"));
        }
        if id.starts_with("cs_") {
            self.stripe.clear_debit(&id)
        } else {
            self.stripe.pay_invoice(&id)
        };
        self.model.orders[index].money = Money::Paid;
        self.refresh(subscription);
        Some(format!("pay {id}"))
    }

    fn refund(&mut self) -> Option<String> {
        let index = self.pick_order(|order| order.money == Money::Paid && order.unrefunded() > 0)?;
        let order = &mut self.model.orders[index];
        let left = order.unrefunded();
        let amount = if self.rng.random_bool(0.6) { left } else { self.rng.random_range(1..=left) };
        let status = ["succeeded", "pending"].choose(&mut self.rng)?;
        order.refunds.push((self.stripe.refund_as(&order.id, Some(amount), status).id, amount));
        Some(format!("refund {amount} of {left} on {}", order.id))
    }

    fn fail_refund(&mut self) -> Option<String> {
        let index = self.pick_order(|order| !order.refunds.is_empty())?;
        let order = &mut self.model.orders[index];
        let (refund, amount) = order.refunds.remove(self.rng.random_range(0..order.refunds.len()));
        self.stripe.set_refund_status(&refund, ["failed", "canceled"].choose(&mut self.rng)?);
        Some(format!("fail the refund of {amount} on {}", order.id))
    }

    fn dispute(&mut self) -> Option<String> {
        let goes_on = self.rng.random_bool(0.5);
        let index = self
            .pick_order(|order| order.money == Money::Paid && order.amount > 0 && order.dispute.is_some() == goes_on)?;
        let (order, status) = (&mut self.model.orders[index], *DISPUTE_STATUSES.choose(&mut self.rng)?);
        let has_allowances = order.subscription.is_some_and(|index| self.model.subscriptions[index].plan.0.expires);
        if has_allowances && status == "lost" {
            return None;
        }
        let change = match &order.dispute {
            Some((dispute, _)) => self.stripe.set_dispute_status(dispute, status),
            None => self.stripe.dispute(&order.id, status),
        };
        order.dispute = Some((change.id, status));
        Some(format!("dispute of {} is {status}", order.id))
    }

    fn renew(&mut self) -> Option<String> {
        let index = self.pick_subscription(&["trialing", "active", "past_due"])?;
        let subscription = &mut self.model.subscriptions[index];
        (subscription.period, subscription.tenths_left) = (subscription.period + 1, 10);
        subscription.unbilled += subscription.plan.0.credits * subscription.plan.1;
        let renew = if self.rng.random_bool(0.3) { Sim::fail_renewal } else { Sim::renew };
        let invoice = renew(&self.stripe, &subscription.id).id;
        Some(format!("renew: {}", self.bill(index, invoice, true)))
    }

    fn change_plan(&mut self) -> Option<String> {
        let index = self.pick_subscription(&["trialing", "active", "past_due"])?;
        let plan @ (product, quantity) = self.units(self.model.subscriptions[index].family);
        let proration =
            *[Proration::Now, Proration::Now, Proration::NextInvoice, Proration::None].choose(&mut self.rng)?;
        let is_paid_up = self.model.orders_of(index).all(|order| order.money == Money::Paid);
        let subscription = Some(&mut self.model.subscriptions[index]).filter(|it| is_paid_up && it.tenths_left > 1)?;
        let gain = product.credits * quantity - subscription.plan.0.credits * subscription.plan.1;
        let prorates = proration != Proration::None && subscription.status != "trialing";
        if gain == 0 || (gain < 0 && prorates) {
            return None;
        }
        self.stripe.pass_time(&subscription.id, 0.1);
        (subscription.plan, subscription.tenths_left) = (plan, subscription.tenths_left - 1);
        subscription.unbilled += if prorates { gain * subscription.tenths_left / 10 } else { 0 };
        let changed = self.stripe.change_plan(&subscription.id, product.price, quantity, proration).id;
        let outcome = if changed == subscription.id { changed } else { self.bill(index, changed, false) };
        Some(format!("change to {quantity} {}, prorating {proration:?}: {outcome}", product.price))
    }

    fn bill(&mut self, index: usize, id: String, opens_period: bool) -> String {
        let Subscription { user, period, unbilled, .. } = &mut self.model.subscriptions[index];
        let order = Order { id, user: user.clone(), subscription: Some(index), period: *period, ..Order::default() };
        let recurring = std::mem::take(unbilled);
        let order = self.record(Order { opens_period, recurring, ..order });
        format!("{:?}", self.model.orders[order])
    }

    fn change_status(&mut self) -> Option<String> {
        let moves: [(&[&str], &str); 4] = [
            (&["active"], "paused"),
            (&["paused"], "active"),
            (&["past_due"], "unpaid"),
            (&["trialing", "active", "past_due", "unpaid", "paused"], "canceled"),
        ];
        let (from, to) = *moves.choose(&mut self.rng)?;
        let index = self.pick_subscription(from)?;
        let subscription =
            Some(&mut self.model.subscriptions[index]).filter(|it| !it.plan.0.expires || to == "canceled")?;
        self.stripe.set_subscription_status(&subscription.id, to);
        subscription.status = to.into();
        Some(format!("{} is {to}", subscription.id))
    }
}

/// Its PaymentIntent would be an order of its own, were it not for the session.
fn as_top_up(checkout: Checkout, user: &str) -> Checkout {
    checkout.payment_metadata("kind", "top_up").payment_metadata("user_id", user)
}

fn with_items(checkout: Checkout, items: &[Units]) -> Checkout {
    items.iter().fold(checkout, |checkout, (product, quantity)| checkout.item(product.price, *quantity))
}

/// Whether the notices begin with the only `fulfilled`, report only real changes, and end in the order's status.
fn tells_of(notices: &[String], status: &str) -> bool {
    let mut told = None;
    for notice in notices {
        told = match (told, notice.as_str()) {
            (None, "fulfilled") | (Some("suspended" | "revoked"), "restored") => Some("fulfilled"),
            (Some(before), now @ ("suspended" | "revoked")) if before != now => Some(now),
            (Some(_), "partially_refunded") => told,
            _ => return false,
        };
    }
    told.map_or(status != "fulfilled", |told| told == status)
}
