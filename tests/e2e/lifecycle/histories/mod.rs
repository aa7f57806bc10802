//! Random histories at Stripe, delivered shuffled and repeated, must end with the grants of an independent model.

mod facts;
mod history;
mod in_memory;
mod model;

use std::collections::HashMap;

use oncepaid_core::{Config, Keys, Rules};
use oncepaid_devkit::System;
use oncepaid_sim::{Delivery, Sim};
use oncepaid_webhook::EVENT_TYPES;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::{CATALOG, Shop, stock};
use history::History;
use in_memory::InMemory;

const STEPS: usize = 14;

/// `ONCEPAID_TEST_SEED` picks other histories than the usual ones. A failure names the seed to start from.
fn seeds(count: u64) -> std::ops::Range<u64> {
    let first = std::env::var("ONCEPAID_TEST_SEED").map_or(0, |seed| seed.parse().expect("a number as the seed"));
    first..first + count
}

#[test]
fn the_core_agrees_with_the_model() {
    let config = Config::parse(CATALOG).unwrap();
    let rules =
        Rules { config, cutover: chrono::DateTime::UNIX_EPOCH, keys: Keys::new(b"secret"), digest: String::new() };
    for seed in seeds(2000) {
        let stripe = Sim::offline();
        stock(&stripe);
        let mut history = History::new(seed, &stripe);
        let mut product = InMemory::new(&rules, &stripe);
        let mut network = StdRng::seed_from_u64(!seed);
        let mut in_flight = Vec::new();
        for steps_left in (0..STEPS).rev() {
            history.step();
            for event in stripe.take_events() {
                in_flight.extend(std::iter::repeat_n(event, 1 + usize::from(network.random_bool(0.2))));
            }
            in_flight.shuffle(&mut network);
            // Mostly some events stay behind; now and then, and at the end, all arrive.
            let late = if steps_left == 0 || network.random_bool(0.15) { 0 } else { network.random_range(0..8) };
            product.receive(&in_flight.split_off(late.min(in_flight.len())));
            if in_flight.is_empty() {
                history.check(|user| product.holdings(user), |order| product.story(order));
            }
        }
    }
}

#[tokio::test]
async fn the_binaries_agree_with_the_model() {
    let shop = Shop::open_with(System::builder().ingests(2).workers(2).env("ONCEPAID_STRIPE_RPS", "5000")).await;
    let mut histories: Vec<_> = seeds(36).map(|seed| History::new(seed, &shop.stripe)).collect();
    // The workers are still busy with one step's events while the next steps happen.
    for step in seeds(STEPS as u64) {
        histories.iter_mut().for_each(History::step);
        let mut events = shop.stripe.take_events();
        events.retain(|event| EVENT_TYPES.contains(&event.kind.as_str()));
        let report = shop.stripe.deliver_with(&shop.system.endpoint(), &events, Delivery::unruly(step)).await;
        assert_eq!(report.failed, [""; 0]);
    }
    shop.system.settle().await;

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
    let unbalanced = "
        select user_id from oncepaid.credit_balances b
        where balance <> (select coalesce(sum(amount), 0) from oncepaid.credit_entries e where e.user_id = b.user_id)";
    assert_eq!(shop.texts(unbalanced).await, [""; 0]);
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
