//! The buyers: what they do at Stripe, and a record of what each is owed.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::mpsc::Receiver,
    time::Duration,
};

use oncepaid_devkit::Subscriber;
use oncepaid_sim::{Checkout, Delivery, Endpoint, Report, Sim};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::{task::JoinSet, time::sleep};

use super::spenders::Spend;

pub const CATALOG: &str = "
    payment_intents = true

    [[product]]
    metadata = { kind = 'top_up' }
    credits_from = 'metadata.credits'

    [[product]]
    price = 'price_pack'
    credits = 100

    [[product]]
    price = 'price_lifetime'
    entitlements = ['pro']
    license = { prefix = 'PRO' }

    [[product]]
    price = 'price_team'
    credits = 500
    rollover = true
    entitlements = ['team']";

const TICK: Duration = Duration::from_millis(100);
/// A buyer's next step comes within four seconds, so that it often meets the previous one still in flight.
const MAX_TICKS_TO_NEXT_STEP: u64 = 40;
/// About 30 s of sales can wait for an outage to end; after that the buyers wait too.
const MAX_UNDELIVERED_TICKS: usize = 300;
const ORDERS_PER_USER: usize = 4;
const ORDERS_PER_RESTLESS_SUBSCRIBER: usize = 50;
const STEPS_PER_RESTLESS_SUBSCRIBER: u32 = 8;

/// What one payment is worth while it stands.
#[derive(Clone, Debug, Default)]
pub struct Order {
    pub user: String,
    pub credits: i64,
    pub licenses: usize,
    /// The status that it must end in.
    pub status: &'static str,
    /// It was refunded and the refund failed, so it may have been taken back and given again.
    pub refund_failed: bool,
}

#[derive(Default)]
pub struct History {
    pub orders: HashMap<String, Order>,
    /// The user of each subscription that is still live.
    pub subscribers: HashMap<String, String>,
    /// They change plans, fail to pay and dispute. Their payments are not among `orders`: the money says what is owed.
    pub restless: Vec<Subscriber>,
    pub spends: Vec<Spend>,
    /// The event IDs that got a 2xx.
    pub acknowledged: HashSet<String>,
    pub deliveries: usize,
    pub undelivered: usize,
}

enum Step {
    ClearDebit(String),
    Refund(String),
    FailRefund { order: String, refund: String },
    Renew(String),
    Cancel(String),
    Stir { subscriber: usize, steps_left: u32 },
}

pub struct Shop {
    pub history: History,
    stripe: Sim,
    endpoint: Endpoint,
    rng: StdRng,
    pub users: usize,
    tick: u64,
    next_steps: BTreeMap<u64, Vec<Step>>,
    /// Paid orders for which no further step is planned.
    finished: HashSet<String>,
    refund_requests: Receiver<String>,
    /// Orders made, plus renewals that are on their way.
    planned: usize,
    sending: JoinSet<Report>,
}

impl Shop {
    pub fn new(stripe: Sim, endpoint: Endpoint, seed: u64, orders: usize, refund_requests: Receiver<String>) -> Self {
        Subscriber::stock(&stripe);
        Self {
            history: History::default(),
            stripe,
            endpoint,
            rng: StdRng::seed_from_u64(seed),
            users: orders.div_ceil(ORDERS_PER_USER),
            tick: 0,
            next_steps: BTreeMap::new(),
            finished: HashSet::new(),
            refund_requests,
            planned: 0,
            sending: JoinSet::new(),
        }
    }

    /// Sells at an even pace until there are `total` orders.
    pub async fn sell_until(&mut self, total: usize, over: Duration) {
        let (first, ticks) = (self.planned, over.div_duration_f64(TICK) as usize);
        for tick in 1..=ticks {
            while self.planned < first + (total - first) * tick / ticks {
                self.begin_order(total - self.planned);
            }
            self.advance().await;
        }
    }

    /// Lets every buyer finish, and waits for the last delivery.
    pub async fn close(&mut self) {
        while !self.next_steps.is_empty() {
            self.advance().await;
        }
        self.collect_deliveries(0).await;
    }

    async fn advance(&mut self) {
        let pause = sleep(TICK);
        self.tick += 1;
        for step in self.next_steps.remove(&self.tick).unwrap_or_default() {
            self.take(step);
        }
        while let Ok(order) = self.refund_requests.try_recv() {
            if self.finished.remove(&order) {
                self.take(Step::Refund(order));
            }
        }
        let (stripe, endpoint, events) = (self.stripe.clone(), self.endpoint.clone(), self.stripe.take_events());
        let delivery = Delivery { attempts: 120, ..Delivery::unruly(self.rng.random()) };
        self.sending.spawn(async move { stripe.deliver_with(&endpoint, &events, delivery).await });
        self.collect_deliveries(MAX_UNDELIVERED_TICKS).await;
        pause.await;
    }

    async fn collect_deliveries(&mut self, leave: usize) {
        while let Some(report) =
            if self.sending.len() > leave { self.sending.join_next().await } else { self.sending.try_join_next() }
        {
            let report = report.expect("a delivery panicked");
            self.history.deliveries += report.acknowledged.len();
            self.history.undelivered += report.failed.len();
            self.history.acknowledged.extend(report.acknowledged);
        }
    }

    fn begin_order(&mut self, room: usize) {
        if self.planned >= self.history.restless.len() * ORDERS_PER_RESTLESS_SUBSCRIBER {
            let subscriber = self.history.restless.len();
            self.history.restless.push(Subscriber::begin(self.rng.random(), &self.stripe));
            self.later(Step::Stir { subscriber, steps_left: STEPS_PER_RESTLESS_SUBSCRIBER });
        }
        self.planned += 1;
        let user = format!("u_{}", self.rng.random_range(0..self.users));
        let order = Order { user, status: "fulfilled", ..Order::default() };
        if room > 1 && self.rng.random_bool(0.05) {
            return self.subscribe(order);
        }
        let quantity = self.rng.random_range(1..=3);
        let (price, order) = if self.rng.random_bool(0.15) {
            ("price_lifetime", Order { licenses: quantity as usize, ..order })
        } else {
            ("price_pack", Order { credits: 100 * quantity, ..order })
        };
        let checkout = Checkout::of(price).quantity(quantity).user(&order.user);
        let story = self.rng.random_range(0..100);
        let top_up = [("kind", "top_up"), ("credits", &order.credits.to_string()), ("user_id", &order.user)];
        let tagged = |tag: fn(Checkout, &str, &str) -> Checkout| {
            top_up.iter().fold(checkout.clone(), |it, (key, value)| tag(it, key, value))
        };
        let id = match self.rng.random_range(0..25) {
            _ if story < 12 => self.stripe.checkout(checkout.unpaid()).id,
            0 => self.stripe.manual_invoice(checkout).id,
            1 if order.credits > 0 => self.stripe.direct_payment(tagged(Checkout::metadata)).id,
            // Its session, invoice and PaymentIntent could each be taken for an order.
            2 => self.stripe.checkout(tagged(Checkout::payment_metadata).invoiced()).id,
            _ => self.stripe.checkout(checkout).id,
        };
        self.history.orders.insert(id.clone(), order);
        match story {
            0..12 => self.later(Step::ClearDebit(id)),
            12..24 => self.later(Step::Refund(id)),
            _ => _ = self.finished.insert(id),
        }
    }

    fn subscribe(&mut self, order: Order) {
        let sale = self.stripe.checkout(Checkout::subscription("price_team").user(&order.user));
        let subscription = sale.subscription_id().to_owned();
        self.history.subscribers.insert(subscription.clone(), order.user.clone());
        self.history.orders.insert(sale.id, Order { credits: 500, ..order });
        self.planned += 1;
        self.later(Step::Renew(subscription));
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::ClearDebit(order) if self.rng.random_bool(0.8) => drop(self.stripe.clear_debit(&order)),
            Step::ClearDebit(order) => {
                self.stripe.fail(&order);
                self.order(&order).status = "payment_failed";
            }
            Step::Refund(order) => {
                let refund = self.stripe.refund(&order).id;
                self.order(&order).status = "revoked";
                if self.rng.random_bool(0.2) {
                    self.later(Step::FailRefund { order, refund });
                }
            }
            Step::FailRefund { order, refund } => {
                self.stripe.fail_refund(&refund);
                let order = self.order(&order);
                (order.status, order.refund_failed) = ("fulfilled", true);
            }
            Step::Renew(subscription) => {
                let user = self.history.subscribers[&subscription].clone();
                let order = Order { user, credits: 500, status: "fulfilled", ..Order::default() };
                self.history.orders.insert(self.stripe.renew(&subscription).id, order);
                if self.rng.random_bool(0.5) {
                    self.later(Step::Cancel(subscription));
                }
            }
            Step::Cancel(subscription) => {
                self.stripe.cancel(&subscription);
                self.history.subscribers.remove(&subscription);
            }
            Step::Stir { steps_left: 0, .. } => {}
            Step::Stir { subscriber, steps_left } => {
                self.history.restless[subscriber].step();
                self.later(Step::Stir { subscriber, steps_left: steps_left - 1 });
            }
        }
    }

    fn later(&mut self, step: Step) {
        let tick = self.tick + self.rng.random_range(2..=MAX_TICKS_TO_NEXT_STEP);
        self.next_steps.entry(tick).or_default().push(step);
    }

    fn order(&mut self, id: &str) -> &mut Order {
        self.history.orders.get_mut(id).expect("a step follows its order")
    }
}
