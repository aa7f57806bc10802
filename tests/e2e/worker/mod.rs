//! The worker's rules for one-time payments, and what Postgres promises its users.

mod backlog;
mod catalog;
mod failures;
mod fleet;
mod postgres;
mod settings;
mod sql_hooks;
mod statuses;
mod users;
mod wallets;

use oncepaid_devkit::System;
use oncepaid_sim::Checkout;

const PACK: &str = "[[product]]\nprice = 'price_pack'\ncredits = 100\n";

fn pack(user: &str) -> Checkout {
    Checkout::of("price_pack").user(user)
}

/// Waits until the order has the status, and the reason code if one follows it: `held no_user`.
async fn expect(system: &System, order: &str, expected: &str) {
    let (status, code) = expected.split_once(' ').unzip();
    let order = system.wait_for_status(order, status.unwrap_or(expected)).await;
    assert_eq!(order["reason_code"].as_str(), code, "{order:#}");
}
