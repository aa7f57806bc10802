//! Subscriptions: their orders, users, statuses and items.

use oncepaid_devkit::System;
use oncepaid_sim::{Checkout, Delivery, Format, Item, Price, Proration};

use super::Shop;

#[tokio::test]
async fn the_first_invoice_and_its_session_are_one_order_whichever_comes_first() {
    let shop = Shop::open_with(System::builder().workers(2)).await;
    let orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let checkout = |arrival| Checkout::subscription("price_basic").client_reference_id(&format!("{arrival:?}"));
    let sales = orders.map(|arrival| shop.stripe.checkout(checkout(arrival)));
    for turn in 0..3 {
        for (arrival, sale) in orders.iter().zip(&sales) {
            shop.system.deliver(&sale.events[arrival[turn]..][..1]).await;
        }
        shop.system.until_idle().await;
    }

    for (arrival, sale) in orders.iter().zip(&sales) {
        assert_eq!(shop.holdings(&format!("{arrival:?}")).await, "100 [basic] []", "{arrival:?}");
        assert_eq!(shop.notices(&sale.id).await, ["fulfilled"]);
    }
    assert_eq!(shop.system.db.count("oncepaid.orders").await, 6);
}

#[tokio::test]
async fn without_checkout_the_user_comes_from_the_metadata_or_the_customer() {
    let shop = Shop::open().await;
    let by_metadata = shop.stripe.subscribe(Checkout::subscription("price_basic").user("ann"));
    shop.buy(Checkout::of("price_pack").user("bob").customer("cus_bob").invoiced()).await;
    shop.buy(Checkout::of("price_pack").user("guest_of_bob").customer("cus_bob")).await;
    let by_customer = shop.stripe.subscribe(Checkout::subscription("price_pro").customer("cus_bob"));
    let nameless = shop.stripe.subscribe(Checkout::subscription("price_basic"));
    shop.stripe.manual_invoice(Checkout::of("price_other").customer("cus_bob"));
    shop.stripe.renew(by_metadata.subscription_id());
    shop.catch_up().await;

    assert_eq!(shop.holdings("ann").await, "200 [basic] []");
    assert_eq!(shop.holdings("bob").await, "400 [basic pro] [active]");
    assert_eq!(shop.status(&by_customer.id).await, "fulfilled");
    assert_eq!(shop.system.order(&nameless.id).await["reason_code"], "no_user");

    shop.after(|stripe| stripe.refund(&by_metadata.id)).await;
    assert_eq!(shop.holdings("ann").await, "100 [basic] []");
}

#[tokio::test]
async fn access_follows_the_status_and_credits_follow_payment() {
    let mut shop = Shop::open().await;
    for (format, user) in [(Format::Snapshot, "new"), (Format::OldSnapshot, "old"), (Format::Thin, "thin")] {
        shop.format = format;
        let sale = shop.buy(Checkout::subscription("price_pro").user(user)).await;
        let (subscription, keys) = (sale.subscription_id(), shop.active_keys(user).await);

        let late = shop.after(|stripe| stripe.fail_renewal(subscription)).await;
        assert_eq!(shop.holdings(user).await, "300 [basic pro] [active]");
        shop.after(|stripe| stripe.set_subscription_status(subscription, "unpaid")).await;
        assert_eq!(shop.holdings(user).await, "300 [] [suspended]");
        shop.after(|stripe| stripe.pay_invoice(&late)).await;
        assert_eq!(shop.holdings(user).await, "600 [basic pro] [active]");

        shop.after(|stripe| stripe.pause(subscription)).await;
        assert_eq!(shop.holdings(user).await, "600 [] [suspended]");
        shop.after(|stripe| stripe.resume(subscription)).await;
        shop.after(|stripe| stripe.cancel_at_period_end(subscription)).await;
        assert_eq!(shop.holdings(user).await, "600 [basic pro] [active]");
        assert_eq!(shop.active_keys(user).await, keys);

        shop.after(|stripe| stripe.cancel(subscription)).await;
        assert_eq!(shop.holdings(user).await, "600 [] []");
    }
    shop.assert_nothing_needs_attention().await;
}

#[tokio::test]
async fn an_invoice_paid_after_cancellation_grants_its_credits_and_no_access() {
    let shop = Shop::open().await;
    let sale = shop.buy(Checkout::subscription("price_basic").user("ann")).await;
    let [by_card, by_cheque, forgiven] = [(); 3].map(|()| shop.stripe.fail_renewal(sale.subscription_id()).id);
    shop.after(|stripe| stripe.cancel(sale.subscription_id())).await;
    assert_eq!(shop.holdings("ann").await, "100 [] []");

    shop.stripe.pay_invoice(&by_card);
    shop.stripe.pay_invoice_out_of_band(&by_cheque);
    shop.stripe.void_invoice(&forgiven);
    shop.catch_up().await;
    assert_eq!(shop.holdings("ann").await, "300 [] []");
}

#[tokio::test]
async fn a_trial_gives_access_and_its_own_credits_once() {
    let shop = Shop::open().await;
    shop.buy(Checkout::subscription("price_pro").trial().user("bob")).await;
    assert_eq!(shop.holdings("bob").await, "0 [basic pro] [active]");

    let sale = shop.buy(Checkout::subscription("price_basic").quantity(2).trial().user("ann")).await;
    assert_eq!(shop.holdings("ann").await, "14 [basic] []");
    shop.after(|stripe| stripe.change_plan(sale.subscription_id(), "price_basic", 3, Proration::Now)).await;
    assert_eq!(shop.holdings("ann").await, "14 [basic] []");
    shop.after(|stripe| stripe.renew(sale.subscription_id())).await;
    assert_eq!(shop.holdings("ann").await, "314 [basic] []");
}

#[tokio::test]
async fn a_user_has_trial_credits_once_however_many_trials_they_start() {
    let shop = Shop::open_with(System::builder().workers(3)).await;
    let trial = || shop.stripe.checkout(Checkout::subscription("price_basic").trial().user("ann"));
    let at_once = [(); 6].map(|()| trial());
    shop.deliver(Delivery::unruly(1)).await;
    shop.system.until_idle().await;
    at_once.iter().for_each(|sale| drop(shop.stripe.cancel(sale.subscription_id())));
    trial();
    shop.catch_up().await;
    assert_eq!(shop.holdings("ann").await, "7 [basic] []");
    shop.assert_nothing_needs_attention().await;
}

#[tokio::test]
async fn metered_use_and_extra_charges_give_nothing_and_hold_nothing() {
    let catalog =
        "[[product]]\nproduct = 'prod_api'\ncredits = 100\nentitlements = ['api']\nlicense = { prefix = 'API' }";
    let shop = Shop::open_with(System::builder().config(catalog)).await;
    shop.stripe.price(Price::monthly("price_base", 1000).product("prod_api"));
    shop.stripe.price(Price::monthly("price_calls", 1).product("prod_api").metered());
    let calls = || Item::new("price_calls", None);
    let both = shop.buy(Checkout::subscription("price_base").line(calls()).user("ann")).await;
    let only_metered = shop.buy(Checkout::subscription("price_calls").user("bob")).await;
    for subscription in [both.subscription_id(), only_metered.subscription_id()] {
        shop.stripe.report_usage(subscription, 5000);
        shop.stripe.add_invoice_item(subscription, "price_overage", 1);
        shop.after(|stripe| stripe.renew(subscription)).await;
    }
    assert_eq!(shop.holdings("ann").await, "200 [api] [active]");
    assert_eq!(shop.holdings("bob").await, "0 [api] [active]");
    shop.assert_nothing_needs_attention().await;
}

#[tokio::test]
async fn the_lines_of_a_graduated_price_add_up() {
    let shop = Shop::open().await;
    shop.stripe.price(Price::monthly("price_basic", 1000).tier(10, 800, 500));
    let sale = shop.buy(Checkout::subscription("price_basic").quantity(15).user("ann")).await;
    shop.after(|stripe| stripe.renew(sale.subscription_id())).await;
    assert_eq!(shop.system.balance("ann").await, 2 * 1500);
}

#[tokio::test]
async fn a_prices_metadata_outranks_what_its_session_and_subscription_said() {
    let catalog = "[[product]]\nmetadata = { plan = 'gold' }\ncredits = 300\nentitlements = ['gold']
                   [[product]]\nmetadata = { plan = 'tin' }\ncredits = 100\nentitlements = ['tin']";
    let shop = Shop::open_with(System::builder().config(catalog)).await;
    shop.stripe.price(Price::monthly("price_tin", 1000).metadata("plan", "tin"));
    let gold = Checkout::subscription("price_gold").metadata("plan", "gold").subscription_metadata("plan", "gold");
    let sale = shop.buy(gold.user("ann")).await;
    shop.stripe.change_plan(sale.subscription_id(), "price_tin", 1, Proration::None);
    shop.stripe.add_invoice_item(sale.subscription_id(), "price_overage", 1);
    shop.after(|stripe| stripe.renew(sale.subscription_id())).await;
    assert_eq!(shop.holdings("ann").await, "400 [tin] []");
}

#[tokio::test]
async fn every_line_and_item_past_the_tenth_counts() {
    let catalog = "[[product]]\nproduct = 'prod_addon'\ncredits = 1\nlicense = { prefix = 'ADD' }";
    let shop = Shop::open_with(System::builder().config(catalog)).await;
    let mut checkout = Checkout::subscription("price_small").user("ann");
    for addon in (0..12).map(|number| format!("price_addon{number}")) {
        shop.stripe.price(Price::monthly(&addon, 100).product("prod_addon"));
        checkout = checkout.item(&addon, 1);
    }
    let sale = shop.buy(checkout.item("price_basic", 1)).await;
    assert_eq!(shop.system.balance("ann").await, 50 + 12 + 100);
    assert_eq!(shop.system.entitlements("ann").await, ["api", "basic"]);
    assert_eq!(shop.active_keys("ann").await.len(), 12);

    (0..105).for_each(|_| shop.stripe.add_invoice_item(sale.subscription_id(), "price_pack", 1));
    let renewal = shop.after(|stripe| stripe.renew(sale.subscription_id())).await;
    assert_eq!(shop.system.credit_entries(&renewal).await, [105 * 100 + 162]);
    assert_eq!(shop.system.balance("ann").await, 112 + 105 * 100 + 162, "only the allowance expired");
}

#[tokio::test]
async fn a_price_keeps_its_match_when_its_lookup_key_moves_on() {
    let catalog = "[[product]]\nlookup_key = 'team'\ncredits = 40\nentitlements = ['team']";
    let shop = Shop::open_with(System::builder().config(catalog)).await;
    shop.stripe.price(Price::monthly("price_team_2026", 1000).lookup_key("team"));
    let sale = shop.buy(Checkout::subscription("price_team_2026").user("ann")).await;

    shop.stripe.price(Price::monthly("price_team_2027", 1200).lookup_key("team"));
    shop.stripe.renew(sale.subscription_id());
    shop.buy(Checkout::subscription("price_team_2027").user("bob")).await;
    assert_eq!(shop.holdings("ann").await, "80 [team] []");
    assert_eq!(shop.holdings("bob").await, "40 [team] []");
    shop.assert_nothing_needs_attention().await;
}

#[tokio::test]
async fn an_unknown_price_or_status_holds_and_keeps_the_access_until_the_end() {
    let shop = Shop::open().await;
    let [repriced, odd] =
        ["ann", "bob"].map(|user| shop.stripe.checkout(Checkout::subscription("price_pro").user(user)));
    shop.catch_up().await;
    shop.stripe.change_plan(repriced.subscription_id(), "price_unlisted", 1, Proration::None);
    shop.after(|stripe| stripe.set_subscription_status(odd.subscription_id(), "hibernating")).await;

    let holds = "select reason_code from oncepaid.subscription_records where reason_code is not null order by user_id";
    assert_eq!(shop.texts(holds).await, ["unknown_price", "unknown_status"]);
    for (user, sale) in [("ann", repriced), ("bob", odd)] {
        assert_eq!(shop.holdings(user).await, "300 [basic pro] [active]");
        shop.after(|stripe| stripe.cancel(sale.subscription_id())).await;
        assert_eq!(shop.holdings(user).await, "300 [] []");
    }
    shop.assert_nothing_needs_attention().await;
}

#[tokio::test]
async fn an_unknown_one_time_item_holds_the_first_order_and_not_the_paid_plans_access() {
    let shop = Shop::open().await;
    shop.stripe.price(Price::one_time("price_setup_fee", 500));
    let sale = shop.buy(Checkout::subscription("price_basic").item("price_setup_fee", 1).user("ann")).await;
    assert_eq!(shop.status(&sale.id).await, "held");
    assert_eq!(shop.holdings("ann").await, "0 [basic] []");
}

#[tokio::test]
async fn a_stale_read_of_a_subscription_cannot_bring_its_access_back() {
    let shop = Shop::open_with(System::builder().workers(2)).await;
    let sale = shop.buy(Checkout::subscription("price_pro").user("ann")).await;
    let renewal = shop.stripe.renew(sale.subscription_id());
    // The subscription is read along with its invoice.
    let stale_read = shop.stripe.gate(&format!("/v1/invoices/{}", renewal.id));
    shop.system.deliver(&renewal.events[..1]).await;
    stale_read.reached().await;

    shop.system.deliver(&shop.stripe.cancel(sale.subscription_id()).events).await;
    // Another order passing through shows that the workers have had their chance at the cancellation.
    let bystander = shop.system.buy(Checkout::of("price_pack").user("bob")).await;
    shop.system.wait_for_status(&bystander.id, "fulfilled").await;
    stale_read.open();
    shop.system.until_idle().await;
    assert_eq!(shop.holdings("ann").await, "600 [] []");
}

#[tokio::test]
async fn an_entitlement_with_two_sources_lasts_until_both_end() {
    let shop = Shop::open().await;
    let lifetime = shop.buy(Checkout::of("price_lifetime").user("ann")).await;
    let plan = shop.buy(Checkout::subscription("price_pro").user("ann")).await;
    let refund = shop.after(|stripe| stripe.refund(&lifetime.id)).await;
    shop.after(|stripe| stripe.fail_refund(&refund)).await;
    shop.after(|stripe| stripe.cancel(plan.subscription_id())).await;
    shop.after(|stripe| stripe.dispute(&lifetime.id, "lost")).await;

    let changes = "select notice #>> '{data,entitlements}' from notices where notice ->> 'type' = 'user.changed' order by position";
    assert_eq!(shop.texts(changes).await, [r#"["pro"]"#, r#"["basic", "pro"]"#, r#"["pro"]"#, "[]"]);
}

#[tokio::test]
async fn a_profile_is_right_after_concurrent_purchases_refunds_and_cancellations() {
    let shop = Shop::open_with(System::builder().workers(3)).await;
    let stripe = &shop.stripe;
    stripe.checkout(Checkout::subscription("price_small").user("ann"));
    for round in 0..4 {
        let lifetimes = [(); 3].map(|()| stripe.checkout(Checkout::of("price_lifetime").user("ann")));
        let plans = [(); 3].map(|()| stripe.checkout(Checkout::subscription("price_pro").user("ann")));
        shop.deliver(Delivery::unruly(round)).await;
        shop.system.wait_for_status(&lifetimes[0].id, "fulfilled").await;
        for (lifetime, plan) in lifetimes.iter().zip(&plans) {
            stripe.refund(&lifetime.id);
            stripe.cancel(plan.subscription_id());
        }
    }
    shop.deliver(Delivery::unruly(4)).await;
    shop.system.until_idle().await;

    assert_eq!(shop.holdings("ann").await, "3650 [api] []");
    assert_eq!(shop.texts("select entitlements::text from profiles").await, [r#"["api"]"#]);
    shop.assert_user_notices_are_in_order().await;
}

#[tokio::test]
async fn a_trial_is_granted_though_a_later_trial_invoice_arrives_first() {
    let system = System::start("[[product]]\nprice = 'price_plan'\ncredits = 100\ntrial_credits = 10").await;
    let sale = system.stripe.checkout(Checkout::subscription("price_plan").user("ann").trial());
    let change = system.stripe.change_plan(sale.subscription_id(), "price_plan", 2, Proration::Now);
    for events in [&change.events, &sale.events] {
        system.deliver(events).await;
        system.until_idle().await;
    }
    assert_eq!(system.balance("ann").await, 10);
}
