//! Random histories at Stripe, delivered shuffled and repeated, must end with the grants of an independent model.

mod facts;
mod fairness;
mod history;
mod in_memory;
mod model;

use std::collections::HashMap;

use oncepaid_devkit::System;
use oncepaid_sim::{Delivery, Sim};
use oncepaid_webhook::EVENT_TYPES;

use super::{CATALOG, Shop, stock};
use history::History;
use in_memory::{InMemory, rules};

const STEPS: usize = 14;
const TOP_UPS: &str = "payment_intents = true\n[[product]]\nmetadata = { kind = 'top_up' }\ncredits = 100\n";

/// `ONCEPAID_TEST_SEED` picks other histories than the usual ones. A failure names the seed to start from.
fn seeds(count: u64) -> std::ops::Range<u64> {
    let first = std::env::var("ONCEPAID_TEST_SEED").map_or(0, |seed| seed.parse().expect("a number as the seed"));
    first..first + count
}

impl Shop {
    async fn of_two_workers(config: &str) -> Self {
        Self::open_with(System::builder().config(config).ingests(2).workers(2).env("ONCEPAID_STRIPE_RPS", "5000")).await
    }

    /// Does not wait for the workers, who are still busy with one step's events while the next steps happen.
    async fn deliver_unruly(&self, seed: u64) {
        let mut events = self.stripe.take_events();
        events.retain(|event| EVENT_TYPES.contains(&event.kind.as_str()));
        let report = self.stripe.deliver_with(&self.system.endpoint(), &events, Delivery::unruly(seed)).await;
        assert_eq!(report.failed, [""; 0]);
    }
}

#[test]
fn the_core_agrees_with_the_model() {
    let rules = rules(&format!("{TOP_UPS}{CATALOG}"));
    for seed in seeds(2000) {
        let stripe = Sim::offline();
        stock(&stripe);
        let mut history = History::new(seed, &stripe);
        let mut product = InMemory::new(&rules, &stripe, seed);
        for steps_left in (0..STEPS).rev() {
            history.step();
            if product.deliver(steps_left == 0) {
                history.check(|user| product.holdings(user), |order| product.story(order));
            }
        }
    }
}

#[tokio::test]
async fn the_binaries_agree_with_the_model() {
    let shop = Shop::of_two_workers(TOP_UPS).await;
    let mut histories: Vec<_> = seeds(36).map(|seed| History::new(seed, &shop.stripe)).collect();
    for step in seeds(STEPS as u64) {
        histories.iter_mut().for_each(History::step);
        shop.deliver_unruly(step).await;
    }
    shop.system.until_idle().await;

    for history in &histories {
        let mut seen = HashMap::new();
        let mut stories = HashMap::new();
        for user in &history.users {
            seen.insert(user.as_str(), shop.holdings(user).await);
        }
        for order in history.orders() {
            let status = shop.status(order).await.as_str().unwrap_or_default().to_owned();
            stories.insert(order, (status, shop.notices(order).await));
        }
        history.check(|user| seen[user].clone(), |order| stories[order].clone());
    }
    let stale_profiles = "
        (select id from profiles, jsonb_array_elements_text(entitlements) name
         where (id, name) not in (select user_id, entitlement from oncepaid.entitlements))
        union all
        (select user_id from oncepaid.entitlements
         where not exists (select from profiles where id = user_id and entitlements ? entitlement))";
    assert_eq!(shop.texts(stale_profiles).await, [""; 0]);
    shop.assert_user_notices_are_in_order().await;
    shop.assert_nothing_needs_attention().await;
}
