//! An operator's way through the console, in a real browser.

use oncepaid_devkit::{Receiver, System};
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
    browser.wait_for_text("h1", "1 order is held").await;

    browser.type_in("body", "/").await;
    browser.type_in("[name=q]:focus", &format!("ann@example.com{ENTER}")).await;
    browser.wait_for_text("main", "None of the payments that were searched is missing").await;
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
    browser.wait_for_text("h1", "No paid order on record is waiting").await;
    assert_eq!(browser.complaints().await, json!([]));
}

#[tokio::test]
async fn a_page_that_is_being_read_says_that_it_is_paused_and_how_old_it_is() {
    let (system, browser) = tokio::join!(System::start(PACK), Browser::start());
    let (_console, link) = system.start_console(&[]).await.unwrap();
    browser.go(&link).await;
    for hold in [
        "getSelection().selectAllChildren(document.querySelector('h1'))",
        "document.querySelector('main a').focus({focusVisible: true})",
    ] {
        browser.run(hold).await;
        browser.wait_for_text("#staleness:not([hidden])", "Paused: ").await;
        browser.wait_for_text("#staleness", " s old").await;
        browser.run("getSelection().removeAllRanges(); document.activeElement.blur()").await;
        browser.find("#staleness[hidden]").await;
    }
}

#[tokio::test]
async fn going_back_and_confirming_again_adjusts_once() {
    let (system, browser) = tokio::join!(System::builder().idle().start(), Browser::start());
    system.cli(&["adjust", "ann", "100", "--note", "opening", "--yes"]).await.success();
    let (_console, link) = system.start_console(&[]).await.unwrap();
    browser.go(&link).await;
    browser.go(&format!("{}/user?id=ann", link.split_once("/?").unwrap().0)).await;
    browser.type_in("[name=amount]", "-30").await;
    browser.type_in("[name=note]", &format!("a mistake{ENTER}")).await;
    browser.click("#confirm").await;
    browser.wait_for_text("#credits", "70").await;

    browser.run("history.back()").await;
    browser.wait_for_text("h1", "Adjust credits").await;
    // The browser may show the page as it kept it, with its button.
    browser.run("document.getElementById('confirm')?.click()").await;
    browser.wait_for_text("main", "has already been made").await;
    assert_eq!(system.balance("ann").await, 70);
}

#[tokio::test]
async fn another_port_on_the_host_is_sent_no_cookie() {
    let (system, browser) = tokio::join!(System::builder().idle().start(), Browser::start());
    let ((_console, link), neighbour) = (system.start_console(&[]).await.unwrap(), Receiver::start());
    browser.go(&link).await;
    browser.wait_for_text("h1", "No worker").await;
    browser.run(&format!("location.assign('{}')", neighbour.url())).await;
    let calls = neighbour.wait_for_calls(1).await;
    assert!(calls[0].headers.contains_key("user-agent"));
    assert_eq!((calls[0].headers.get("cookie"), calls[0].headers.get("referer")), (None, None));
}
