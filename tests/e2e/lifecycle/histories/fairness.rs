//! Whatever a subscriber does, their credits match their money, and their access their paid time.

use oncepaid_devkit::Subscriber;
use oncepaid_sim::Sim;

use super::{InMemory, STEPS, Shop, rules, seeds};

#[test]
fn the_core_gives_what_was_paid_for() {
    let rules = rules(&Subscriber::catalog());
    for seed in seeds(1000) {
        let stripe = Sim::offline();
        Subscriber::stock(&stripe);
        let mut subscriber = Subscriber::begin(seed, &stripe);
        let mut product = InMemory::new(&rules, &stripe, seed);
        for steps_left in (0..STEPS).rev() {
            subscriber.step();
            product.wait_until(subscriber.clock);
            if product.deliver(steps_left == 0) {
                let (credits, entitlements) = product.credits_and_entitlements(&subscriber.user);
                subscriber.check_at(credits, &entitlements, subscriber.clock).unwrap();
            }
        }
    }
}

#[tokio::test]
async fn the_binaries_give_what_was_paid_for() {
    let shop = Shop::of_two_workers(&Subscriber::catalog()).await;
    Subscriber::stock(&shop.stripe);
    let mut subscribers: Vec<_> = seeds(40).map(|seed| Subscriber::begin(seed, &shop.stripe)).collect();
    for step in seeds(STEPS as u64) {
        subscribers.iter_mut().for_each(Subscriber::step);
        shop.deliver_unruly(step).await;
    }
    shop.system.until_idle().await;

    for subscriber @ Subscriber { user, .. } in &subscribers {
        let (credits, entitlements) = (shop.system.balance(user).await, shop.system.entitlements(user).await);
        subscriber.check(credits, &entitlements).unwrap();
    }
    shop.assert_nothing_needs_attention().await;
}
