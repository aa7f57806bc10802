//! An operator's way through the console, in a real browser.

use oncepaid_devkit::System;
use serde_json::json;

use super::browser::{Browser, ENTER};
use super::{PACK, held_order};

#[tokio::test]
async fn a_held_order_is_found_by_email_replayed_and_seen_fulfilled() {
    let (system, browser) = tokio::join!(System::start(PACK), Browser::start());
    let (_console, link) = system.start_console(&[]).await.unwrap();
    browser.go(&link).await;
    browser.wait_for_text("h1", "Waiting for the first order").await;
    let order = held_order(&system, "Ann@example.com").await;
    // Nothing reloads the page here: it refreshes itself.
    browser.wait_for_text("h1", "1 paid order is not fulfilled").await;

    browser.type_in("body", "/").await;
    browser.type_in("[name=q]:focus", &format!("ann@example.com{ENTER}")).await;
    browser.wait_for_text("main", "Stripe shows no payment that is missing here").await;
    browser.click(".row-link").await;
    browser.wait_for_text("#status", "Held").await;
    browser.click("details:has([data-later]) summary").await;
    browser.wait_for_text("pre", &order).await;

    browser.click("#replay").await;
    browser.type_in("[name=user]", &format!("u_ann{ENTER}")).await;
    browser.wait_for_text("#changes", "+100 credits for u_ann").await;
    assert_eq!(system.order(&order).await["status"], "held", "a preview changes nothing");
    browser.click("#confirm").await;
    browser.wait_for_text("#status", "Fulfilled").await;
    browser.wait_for_text("#credits", "100").await;
    assert_eq!((system.credit_entries(&order).await, system.balance("u_ann").await), (vec![100], 100));

    browser.click(".brand").await;
    browser.wait_for_text("h1", "Every paid order is fulfilled").await;
    assert_eq!(browser.complaints().await, json!([]));
}
