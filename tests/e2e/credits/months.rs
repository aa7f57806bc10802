//! `every`, `expires_after` and `credits_from`.

use chrono::{Datelike, TimeZone, Utc};
use oncepaid_devkit::assert_mentions;
use oncepaid_sim::{Checkout, Proration};
use serde_json::json;

use super::{DAY, Shop, months_after};

const HOUR: i64 = 3600;

fn yearly(price: &str, user: &str) -> Checkout {
    Checkout::subscription(price).user(user)
}

#[tokio::test]
async fn a_year_gives_its_credits_month_by_month_on_stripes_anchor_days() {
    let shop = Shop::open("").await;
    let at =
        |month, day, hour| Utc.with_ymd_and_hms(Utc::now().year() + 1, month, day, hour, 0, 0).unwrap().timestamp();
    shop.move_clock_to(at(1, 31, 12)).await;
    let sale = shop.sell(yearly("price_pro", "ann")).await;
    shop.sell(yearly("price_allowance", "bob")).await;
    let end_of_february = months_after(at(1, 31, 12), 1);

    for (time, months) in [
        (end_of_february - HOUR, 1),
        (end_of_february + HOUR, 2),
        (at(3, 31, 11), 2),
        (at(3, 31, 13), 3),
        (at(12, 31, 13), 12),
    ] {
        shop.wait_until(time).await;
        assert_eq!((shop.balance("ann").await, shop.balance("bob").await), (500 * months, 300), "{months} months");
    }
    shop.cli(&["replay", &sale.id, "--yes", "--wait"]).await.success();
    assert_eq!(shop.credit_entries(&sale.id).await, [500; 12]);
    shop.audit().await;
}

#[tokio::test]
async fn a_refund_or_the_end_stops_the_months_to_come_and_a_won_dispute_makes_them_up() {
    let shop = Shop::open("").await;
    let began = shop.stripe.now();
    let [refunded, cancelled, disputed, unheard] =
        ["ann", "bob", "cy", "di"].map(|user| shop.stripe.checkout(yearly("price_pro", user)));
    shop.sync().await;
    shop.wait_until(months_after(began, 1) + DAY).await;

    // Its webhook never comes.
    shop.stripe.cancel(unheard.subscription_id());
    shop.stripe.take_events();
    shop.stripe.refund(&refunded.id);
    shop.stripe.cancel(cancelled.subscription_id());
    let dispute = shop.stripe.dispute(&disputed.id, "needs_response");
    shop.sync().await;
    shop.wait_until(months_after(began, 3) + DAY).await;
    let balances = async || shop.db.column("select balance from oncepaid.credit_balances order by user_id").await;
    assert_eq!(balances().await, [0, 1000, 0, 1000]);

    shop.stripe.set_dispute_status(&dispute.id, "won");
    shop.sync().await;
    assert_eq!(balances().await, [0, 1000, 2000, 1000]);
    shop.audit().await;
}

#[tokio::test]
async fn a_change_of_plan_prorates_its_month_and_sets_the_later_ones() {
    let shop = Shop::open("").await;
    let began = shop.stripe.now();
    // The price that each begins and ends with, and what a month then gives.
    let cases =
        [("price_basic", "price_pro", 500), ("price_pro", "price_basic", 200), ("price_pro", "price_monthly", 0)];
    let sales = cases.map(|(from, to, _)| shop.stripe.checkout(yearly(from, to)));
    shop.stripe.price(oncepaid_sim::Price::monthly("price_monthly", 700));
    shop.sync().await;
    let halfway = (months_after(began, 2) + months_after(began, 3)) / 2;
    shop.wait_until(halfway).await;
    for (sale, (_, to, _)) in sales.iter().zip(cases) {
        shop.stripe
            .pass_time(sale.subscription_id(), (halfway - began) as f64 / (months_after(began, 12) - began) as f64);
        shop.stripe.change_plan(sale.subscription_id(), to, 1, Proration::Now);
    }
    shop.sync().await;
    let mut before = Vec::new();
    for ((_, user, _), expected) in cases.into_iter().zip([600 + 150, 1500 - 150, 1500 - 250 + 35]) {
        before.push(shop.balance(user).await);
        assert!(before.last().unwrap().abs_diff(expected) <= 1, "{user} has {before:?}, not {expected}");
    }

    shop.wait_until(months_after(began, 3) + DAY).await;
    for ((_, user, monthly), before) in cases.into_iter().zip(before) {
        assert_eq!(shop.balance(user).await - before, monthly, "{user}");
    }
    shop.audit().await;
}

#[tokio::test]
async fn credits_past_their_time_cannot_be_spent_even_with_no_worker() {
    let mut shop = Shop::open("").await;
    let began = shop.stripe.now();
    shop.sell(Checkout::of("price_pack").user("ann")).await;
    let fresh = shop.sell(Checkout::of("price_fresh").user("ann")).await;
    assert_eq!(shop.spend("ann", "first", 20, None).await, 200);
    assert_eq!(shop.user("ann").await["expiring"][0]["credits"], 30, "a spend takes what ends soonest");

    shop.stop_worker().await;
    shop.move_clock_to(began + 41 * DAY).await;
    let user = shop.user("ann").await;
    assert_eq!((&user["credits"], &user["expiring"]), (&json!(100), &json!([])));
    assert_eq!(shop.spend("ann", "second", 101, None).await, 402);
    shop.start_worker(&[]).await;
    shop.until_caught_up().await;
    assert_eq!(shop.credit_entries(&fresh.id).await, [50, -30]);
    shop.audit().await;
}

#[tokio::test]
async fn metadata_says_how_many_credits_and_anything_else_holds_the_order() {
    let shop = Shop::open("").await;
    let top_up = || Checkout::of("price_any").quantity(2).user("ann").metadata("kind", "top_up");
    shop.sell(top_up().metadata("credits", "160")).await;
    let wrong = ["0", "-5", "1.5", "1e3", "1,000", "4294967296"].map(|text| top_up().metadata("credits", text));
    for checkout in wrong.into_iter().chain([top_up()]) {
        let order = shop.order(&shop.sell(checkout).await.id).await;
        assert_eq!(order["reason_code"], "invalid_credits", "{order}");
        assert_mentions(order["reason"].as_str().unwrap(), &["metadata.credits is"]);
    }
    assert_eq!(shop.balance("ann").await, 320);
}

#[tokio::test]
async fn every_must_fit_in_the_prices_interval() {
    let shop = Shop::open("[[product]]\nprice = 'price_short'\ncredits = 5\nevery = 'year'").await;
    let sale = shop.sell(Checkout::subscription("price_short").user("ann")).await;
    assert_eq!(shop.order(&sale.id).await["reason_code"], "every_too_long");
    assert_mentions(&shop.cli(&["doctor"]).await.stdout, &["`every` is longer than the interval of: price_short"]);
}
