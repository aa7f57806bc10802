//! Seeded histories of purchases, spends, holds, returns, refunds and passing time, against an independent model.
//!
//! Half of the users keep what they spend, and must match the model after every step. The others also get refunds, and
//! in the end have every spend returned: they must then match a model in which they never spent, or a return has minted
//! or lost credits. For a stretch of over three months, no worker runs.

use std::collections::BTreeMap;

use chrono::DateTime;
use futures_util::future::join_all;
use oncepaid_sim::Checkout;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::{DAY, FREE, Shop, months_after};

const USERS: u64 = 24;
const ROUNDS: usize = 12;
const STEPS_A_ROUND: usize = 3;
const NEVER: i64 = i64::MAX;

#[derive(Debug)]
struct Lot {
    /// The order, if it can be refunded.
    order: Option<String>,
    left: i64,
    from: i64,
    until: i64,
}

#[derive(Debug)]
struct Spend {
    drawn: Vec<(usize, i64)>,
    held_until: i64,
}

struct User {
    id: String,
    keeps_spends: bool,
    rng: StdRng,
    lots: Vec<Lot>,
    unsettled: BTreeMap<String, Spend>,
    /// Its ID and its start. Its months are the first twelve lots.
    subscription: Option<(String, i64)>,
    log: Vec<String>,
}

impl User {
    fn usable(&self, now: i64) -> impl Iterator<Item = usize> {
        (0..self.lots.len()).filter(move |&index| (self.lots[index].from..self.lots[index].until).contains(&now))
    }

    fn balance(&self, now: i64) -> i64 {
        self.usable(now).map(|index| self.lots[index].left).sum()
    }

    fn add_months(&mut self, began: i64, months: u32, credits: i64, lasts: bool) {
        for (from, until) in (0..months).map(|month| (months_after(began, month), months_after(began, month + 1))) {
            self.lots.push(Lot { order: None, left: credits, from, until: if lasts { NEVER } else { until } });
        }
    }

    fn draw(&mut self, mut wanted: i64, now: i64) -> Vec<(usize, i64)> {
        let mut order = Vec::from_iter(self.usable(now));
        order.sort_by_key(|&index| self.lots[index].until);
        let take = |index: usize| {
            let taken = wanted.min(self.lots[index].left);
            (wanted, self.lots[index].left) = (wanted - taken, self.lots[index].left - taken);
            (index, taken)
        };
        order.into_iter().map(take).collect()
    }

    fn give_back(&mut self, spend: Spend, mut cost: i64) {
        for (index, drawn) in spend.drawn {
            self.lots[index].left += (drawn - cost).max(0);
            cost = (cost - drawn).max(0);
        }
    }

    fn end_holds(&mut self, now: i64) {
        let over = Vec::from_iter(self.unsettled.extract_if(.., |_, spend| spend.held_until <= now));
        over.into_iter().for_each(|(_, spend)| self.give_back(spend, 0));
    }

    /// What happens at Stripe, which needs no worker.
    fn shop(&mut self, shop: &Shop) {
        let now = shop.stripe.now();
        match self.rng.random_range(0..8) {
            choice @ 0..4 => {
                let (price, left, until) =
                    if choice < 2 { ("price_pack", 100, NEVER) } else { ("price_fresh", 50, now + 40 * DAY) };
                let order = Some(shop.stripe.checkout(Checkout::of(price).user(&self.id)).id);
                self.log.push(format!("{now}: buy {price}, {order:?}"));
                self.lots.push(Lot { order, left, from: now, until });
            }
            4..6 if !self.keeps_spends => {
                let index = self.rng.random_range(0..self.lots.len());
                let Some(order) = self.lots[index].order.take() else { return };
                shop.stripe.refund(&order);
                self.log.push(format!("{now}: refund {order}"));
                self.lots[index].left = 0;
            }
            6 if let Some((id, began)) = self.subscription.take() => {
                shop.stripe.cancel(&id);
                self.log.push(format!("{now}: cancel"));
                let stopped = self.lots.iter_mut().take(12).filter(|lot| lot.from > now || lot.until < NEVER);
                stopped.for_each(|lot| lot.until = now.min(lot.until));
                self.add_months(began, 12, 10, false);
            }
            _ => {}
        }
    }

    async fn use_app(&mut self, shop: &Shop) {
        let (now, key) = (shop.stripe.now(), format!("job{}", self.log.len()));
        if self.rng.random_bool(0.4)
            && let Some((key, spend)) = self.unsettled.pop_first()
        {
            let cost =
                if self.keeps_spends { self.rng.random_range(0..=spend.drawn.iter().map(|it| it.1).sum()) } else { 0 };
            self.log.push(format!("{now}: settle {key} at {cost}"));
            assert_eq!(shop.settle(&self.id, &key, cost).await.0, 200, "{}: {:#?}", self.id, self.log);
            return self.give_back(spend, cost);
        }
        let (amount, is_held) = (self.rng.random_range(1..150), self.rng.random_bool(0.5));
        let status = shop.spend(&self.id, &key, amount, is_held.then_some("468h")).await;
        self.log.push(format!("{now}: spend {amount} as {key}, held {is_held}: {status}"));
        if self.keeps_spends {
            assert_eq!(status, if amount <= self.balance(now) { 200 } else { 402 }, "{}: {:#?}", self.id, self.log);
        }
        if status == 200 {
            let drawn = if self.keeps_spends { self.draw(amount, now) } else { Vec::new() };
            self.unsettled.insert(key, Spend { drawn, held_until: if is_held { now + 468 * 3600 } else { NEVER } });
        }
    }

    /// Every user has a source of monthly credits from the start: the free plan, a yearly plan, or a gift beside the first.
    async fn begin(shop: &Shop, seed: u64) -> Self {
        let (id, rng, now) = (format!("u{seed}"), StdRng::seed_from_u64(seed), shop.stripe.now());
        let mut user = Self {
            id,
            keeps_spends: seed.is_multiple_of(2),
            rng,
            lots: Vec::new(),
            unsettled: BTreeMap::new(),
            subscription: None,
            log: Vec::new(),
        };
        let plan = [None, None, Some(("price_basic", 200, true)), Some(("price_allowance", 300, false))]
            [seed as usize / 2 % 4];
        let Some((price, credits, lasts)) = plan else {
            assert_eq!(shop.add(&user.id, json!({})).await.0, 200);
            user.add_months(now, 12, 10, false);
            if seed / 2 % 4 == 1 {
                let gift = json!({"product": "basic", "until": DateTime::from_timestamp(now + 100 * DAY, 0)});
                assert_eq!(shop.keyed(&format!("{}/gifts", user.id), "gift", gift).await.0, 200);
                user.add_months(now, 4, 200, true);
            }
            return user;
        };
        let sale = shop.stripe.checkout(Checkout::subscription(price).user(&user.id));
        user.add_months(now, 12, credits, lasts);
        user.subscription = Some((sale.subscription_id().to_owned(), now));
        user
    }

    async fn check(&self, shop: &Shop) {
        let expected = self.balance(shop.stripe.now());
        assert_eq!(shop.balance(&self.id).await, expected, "{}: {:#?}\n{:?}", self.id, self.log, self.lots);
    }
}

#[tokio::test]
async fn the_binaries_agree_with_the_model() {
    let mut shop = Shop::open(FREE).await;
    let first = std::env::var("ONCEPAID_TEST_SEED").map_or(0, |seed| seed.parse().expect("a number as the seed"));
    let (began, mut clock) = (shop.stripe.now(), StdRng::seed_from_u64(first));
    let mut users = join_all((first..first + USERS).map(|seed| User::begin(&shop, seed))).await;
    shop.sync().await;

    // Each round is at its own hour of the day, so that the seconds which the test takes decide nothing.
    let mut day = 0;
    let mut next_round = |round: usize, days| {
        day += clock.random_range(days);
        began + day * DAY + (round as i64 + 1) * 1500
    };
    for round in 0..ROUNDS {
        if round == ROUNDS / 2 {
            shop.stop_worker().await;
            for while_down in 0..4 {
                shop.move_clock_to(next_round(round + ROUNDS + while_down, 25..30)).await;
                users.iter_mut().for_each(|user| user.shop(&shop));
                shop.deliver(&shop.stripe.take_events()).await;
            }
            shop.start_worker(&[]).await;
        }
        shop.wait_until(next_round(round, 1..20)).await;
        for user in &mut users {
            user.end_holds(shop.stripe.now());
            user.shop(&shop);
        }
        shop.sync().await;
        let steps = async |user: &mut User| {
            for _ in 0..STEPS_A_ROUND {
                user.use_app(&shop).await;
                if user.keeps_spends {
                    user.check(&shop).await;
                }
            }
        };
        join_all(users.iter_mut().map(steps)).await;
        shop.audit().await;
    }

    for user in users.iter().filter(|user| !user.keeps_spends) {
        for key in user.unsettled.keys() {
            assert_eq!(shop.settle(&user.id, key, 0).await.0, 200);
        }
        user.check(&shop).await;
    }
    shop.audit().await;
}
