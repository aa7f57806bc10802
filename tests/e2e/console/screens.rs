//! Every page fits a phone, and breaks no rule of the browser's. `ONCEPAID_SCREENSHOTS` keeps their pictures.

use oncepaid_devkit::{Answer, Receiver, System};
use oncepaid_sim::{Checkout, Proration};
use serde_json::json;

use super::browser::{Browser, PHONE};
use super::{PACK, held_order};

#[tokio::test]
async fn no_page_is_wider_than_a_phone() {
    let receiver = Receiver::start();
    receiver.answer(Answer::status(500));
    let plan = "name = 'pack'\nlicense = { prefix = 'PRO' }\n[[product]]\nprice = 'price_plan'\ncredits = 500\n\
                rollover = false\nentitlements = ['pro']\n";
    let config = format!("{PACK}{plan}{}", receiver.hook("app", &["order.fulfilled"]));
    let (system, browser) = tokio::join!(System::start(&config), Browser::start());
    let order =
        system.buy(Checkout::of("price_pack").user("ann").email("ann@example.com").customer("cus_ann")).await.id;
    let member = system.buy(Checkout::subscription("price_plan").user("ann")).await;
    system.wait_for_status(&member.id, "fulfilled").await;
    system.deliver(&system.stripe.change_plan(member.subscription_id(), "price_new", 1, Proration::None).events).await;
    let held = held_order(&system, "bob@example.com").await;
    let job = system.wait_for_job("failures > 0").await["id"].to_string();
    system.cli(&["adjust", "ann", "-30", "--note", "a mistake", "--yes"]).await.success();
    system.cli(&["replay", &order, "--yes"]).await.success();
    system.stripe.checkout(Checkout::of("price_pack").user("ann"));

    let (_console, link) = system.start_console(&[]).await.unwrap();
    browser.go(&link).await;
    let home = browser.run("return location.href").await;
    let pages = format!(
        "?span=1h attention orders subscriptions jobs history search?q=ann@example.com order?id={order} user?id=ann \
         replay?id={held} replay?id={held}&user=bob redeliver?id={order} dismiss?id={job} adjust?id=ann&amount=5&note=why \
         give?id=ann&product=pack link?id=cus_ann&to=cy transfer?id={order}&to=cy merge?id=ann&to=cy revoke?id={order} \
         erase?id=bob@example.com reconcile"
    );
    let slips = ["orders?since=yesterday", "adjust?id=ann&amount=1,000&note=why", "nowhere"];
    for (number, page) in pages.split(' ').chain(slips).enumerate() {
        browser.resize(PHONE).await;
        browser.go(&format!("{}{page}", home.as_str().unwrap())).await;
        browser.find("main:not(:has([data-later][aria-busy]))").await;
        assert_eq!(browser.run("return document.documentElement.scrollWidth").await, PHONE, "{page}");
        browser.photograph(&format!("console-{number:02}")).await;
        assert!(slips.contains(&page) || browser.complaints().await == json!([]), "{page}");
    }
}
