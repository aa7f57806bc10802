//! A seeded history of one subscription, in which every plan gives one credit for ten cents.

mod fairness;

use oncepaid_sim::{Checkout, Item, Price, Proration, Repayment, Sim};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use serde_json::Value;

/// Each is a price, and the entitlement that it gives.
const PLANS: [&str; 4] = ["price_solo", "price_studio", "price_annual", "price_tiered"];
const METERED: &str = "price_usage";
const LIVE: [&str; 3] = ["trialing", "active", "past_due"];

pub struct Subscriber {
    pub user: String,
    /// The subscription's own time, which runs ahead of the real one.
    pub clock: i64,
    rng: StdRng,
    stripe: Sim,
    session: String,
    subscription: String,
    customer: String,
    plan: &'static str,
    has_metered_item: bool,
    bills: Vec<Bill>,
    /// The plans that the seller let it move to with nothing to pay yet.
    advanced: Vec<&'static str>,
    log: Vec<String>,
}

struct Bill {
    invoice: String,
    plan: &'static str,
    /// The end of the period that it opened, if it opened one.
    until: Option<i64>,
    was_repaid: bool,
    dispute: Option<(String, &'static str)>,
}

/// Describes what it did, or gives `None` if there was nothing to do it to.
type Step = fn(&mut Subscriber) -> Option<String>;

impl Subscriber {
    /// The products for `oncepaid.toml`.
    pub fn catalog() -> String {
        let product = |(price, credits)| {
            format!("[[product]]\nprice = '{price}'\ncredits = {credits}\nentitlements = ['{price}']\n")
        };
        let plans: String = PLANS.into_iter().zip([100, 300, 1200, 100]).map(product).collect();
        format!("{plans}[[product]]\nprice = '{METERED}'\ncredits = 100\n")
    }

    pub fn stock(stripe: &Sim) {
        let [solo, studio, annual, tiered] = PLANS;
        stripe.price(Price::monthly(solo, 1000));
        stripe.price(Price::monthly(studio, 3000));
        stripe.price(Price::yearly(annual, 12_000));
        stripe.price(Price::monthly(tiered, 1000).tier(3, 1000, 0));
        stripe.price(Price::monthly(METERED, 0).metered());
    }

    pub fn begin(seed: u64, stripe: &Sim) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let (user, plan) = (format!("subscriber_{seed}"), PLANS[rng.random_range(0..PLANS.len())]);
        let has_metered_item = rng.random_bool(0.2);
        let mut checkout = Checkout::subscription(plan).quantity(rng.random_range(1..=5)).user(&user);
        if has_metered_item {
            checkout = checkout.line(Item::new(METERED, None));
        }
        if rng.random_bool(0.3) {
            checkout = checkout.classic();
        }
        checkout = match rng.random_range(0..8) {
            0 => checkout.trial(),
            1 => checkout.unpaid(),
            _ => checkout,
        };
        let log = vec![format!("{checkout:?}")];
        let sale = stripe.checkout(checkout);
        let mut subscriber = Self {
            user,
            clock: stripe.pass_time(sale.subscription_id(), 0.0),
            rng,
            stripe: stripe.clone(),
            subscription: sale.subscription_id().into(),
            session: sale.id,
            customer: sale.customer.expect("a subscription has a customer"),
            plan,
            has_metered_item,
            bills: Vec::new(),
            advanced: Vec::new(),
            log,
        };
        subscriber.note_bill(sale.invoice.expect("a first invoice"), None);
        subscriber
    }

    /// The IDs under which its payments may be orders.
    pub fn orders(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.session).chain(self.bills[1..].iter().map(|bill| &bill.invoice))
    }

    pub fn step(&mut self) {
        let steps: [(Step, u32); 7] = [
            (Self::renew, 6),
            (Self::change_plan, 8),
            (Self::end_wait, 4),
            (Self::repay, 2),
            (Self::dispute, 3),
            (Self::change_status, 2),
            (Self::wait, 1),
        ];
        let done = loop {
            let (step, _) = steps.choose_weighted(&mut self.rng, |(_, weight)| *weight).expect("steps");
            if let Some(done) = step(self) {
                break done;
            }
        };
        self.log.push(done);
    }

    fn at_stripe(&self) -> Value {
        self.stripe.get(&format!("/v1/subscriptions/{}", self.subscription))
    }

    fn invoice(&self, bill: &Bill) -> Value {
        self.stripe.get(&format!("/v1/invoices/{}", bill.invoice))
    }

    fn is_live(&self) -> bool {
        LIVE.iter().any(|status| self.at_stripe()["status"] == *status)
    }

    fn period(&self) -> (i64, i64) {
        let item = self.at_stripe()["items"]["data"][0].take();
        (number(&item["current_period_start"]), number(&item["current_period_end"]))
    }

    fn note_bill(&mut self, invoice: String, period_before: Option<(i64, i64)>) -> String {
        let until = Some(self.period()).filter(|period| Some(*period) != period_before).map(|(_, end)| end);
        let bill = Bill { invoice, plan: self.plan, until, was_repaid: false, dispute: None };
        let invoice = self.invoice(&bill);
        self.bills.push(bill);
        format!("{} for {} is {}", invoice["id"], invoice["total"], invoice["status"])
    }

    fn pick_bill(&mut self, fits: impl Fn(&Bill, Value) -> bool) -> Option<usize> {
        let fitting: Vec<_> = self.bills.iter().map(|bill| fits(bill, self.invoice(bill))).collect();
        (0..fitting.len()).filter(|index| fitting[*index]).choose(&mut self.rng)
    }

    fn wait(&mut self) -> Option<String> {
        let share = if self.rng.random_bool(0.3) { 0.0001 } else { self.rng.random_range(0.0..0.5) };
        self.clock = self.stripe.pass_time(&self.subscription, share);
        Some(format!("{share:.4} of the period passes"))
    }

    fn renew(&mut self) -> Option<String> {
        self.is_live().then_some(())?;
        self.stripe.report_usage(&self.subscription, self.rng.random_range(0..5000));
        let ways = [Sim::renew, Sim::renew, Sim::renew, Sim::fail_renewal, Sim::fail_renewal, Sim::draft_renewal];
        let invoice = ways.choose(&mut self.rng)?(&self.stripe, &self.subscription).id;
        self.clock = self.period().0;
        Some(format!("renewal: {}", self.note_bill(invoice, None)))
    }

    fn change_plan(&mut self) -> Option<String> {
        self.is_live().then_some(())?;
        let (waited, period) = (self.wait()?, self.period());
        self.plan = PLANS.choose(&mut self.rng)?;
        let seats = if self.rng.random_bool(0.1) { 200 } else { self.rng.random_range(1..=5) };
        let metered = self.has_metered_item.then(|| Item::new(METERED, None));
        let items: Vec<_> = [Item::new(self.plan, seats)].into_iter().chain(metered).collect();
        let ways = [Proration::Now, Proration::Now, Proration::Declined, Proration::NextInvoice, Proration::None];
        let proration = *ways.choose(&mut self.rng)?;
        let mut outcome = self.stripe.change_items(&self.subscription, &items, proration).id;
        if outcome == self.subscription {
            self.advanced.push(self.plan);
        } else {
            outcome = self.note_bill(outcome, Some(period));
        }
        Some(format!("{waited}; change to {seats} {}, prorating {proration:?}: {outcome}", self.plan))
    }

    /// A draft is finalised, or an open invoice is paid or given up.
    fn end_wait(&mut self) -> Option<String> {
        let index = self.pick_bill(|_, invoice| invoice["status"] == "open" || invoice["status"] == "draft")?;
        let (bill, is_paid) = (&self.bills[index], self.rng.random_bool(0.7));
        match (index, is_paid) {
            _ if self.invoice(bill)["status"] == "draft" => self.stripe.finalize_invoice(&bill.invoice),
            (0, true) => self.stripe.clear_debit(&self.session),
            (0, false) => self.stripe.fail(&self.session),
            (_, true) => self.stripe.pay_invoice(&bill.invoice),
            (_, false) => self.stripe.void_invoice(&bill.invoice),
        };
        Some(format!("{} is {}", bill.invoice, self.invoice(bill)["status"]))
    }

    fn pick_untouched_payment(&mut self) -> Option<usize> {
        self.pick_bill(|bill, invoice| !bill.was_repaid && bill.dispute.is_none() && invoice["amount_paid"] != 0)
    }

    /// A full refund, or a credit note.
    fn repay(&mut self) -> Option<String> {
        let index = self.pick_untouched_payment()?;
        self.bills[index].was_repaid = true;
        let (id, invoice) = (&self.bills[index].invoice, self.invoice(&self.bills[index]));
        let (paid, total) = (number(&invoice["amount_paid"]), number(&invoice["total"]));
        let change = match self.rng.random_range(0..4) {
            0 => self.stripe.credit_note(id, total, Repayment::Balance),
            1 => self.stripe.credit_note(id, paid, Repayment::Refund),
            _ => self.stripe.refund(id),
        };
        Some(format!("{id} is repaid: {:?}", Vec::from_iter(change.events.iter().map(|event| &event.kind))))
    }

    fn dispute(&mut self) -> Option<String> {
        let goes_on = self.rng.random_bool(0.5);
        let index =
            if goes_on { self.pick_bill(|bill, _| bill.dispute.is_some())? } else { self.pick_untouched_payment()? };
        let (bill, status) = (&mut self.bills[index], *["needs_response", "won", "lost"].choose(&mut self.rng)?);
        let change = match &bill.dispute {
            Some((dispute, _)) => self.stripe.set_dispute_status(dispute, status),
            None => self.stripe.dispute(&bill.invoice, status),
        };
        bill.dispute = Some((change.id, status));
        Some(format!("the dispute of {} is {status}", bill.invoice))
    }

    fn change_status(&mut self) -> Option<String> {
        let (id, before) = (&self.subscription, self.at_stripe());
        match (before["status"].as_str()?, self.rng.random_range(0..6)) {
            ("canceled", _) => return None,
            ("paused", _) => self.stripe.resume(id),
            _ if !before["pause_collection"].is_null() => self.stripe.pause_collection(id, false),
            (_, 0) => self.stripe.cancel(id),
            ("active", 1) => self.stripe.pause(id),
            ("past_due", 1) => self.stripe.set_subscription_status(id, "unpaid"),
            _ => self.stripe.pause_collection(id, true),
        };
        let after = self.at_stripe();
        Some(format!("it is {}, and pause_collection is {}", after["status"], after["pause_collection"]))
    }
}

fn number(value: &Value) -> i64 {
    value.as_i64().expect("a number")
}
