//! `status`, `orders`, `jobs` and `show`.

use oncepaid_devkit::{Answer, CLI, Receiver, System, until};
use oncepaid_sim::{Checkout, Fault};

use super::{CATALOG, assert_mentions, each, json, pack, sell};

#[tokio::test]
async fn show_tells_one_story_from_any_id() {
    let receiver = Receiver::start();
    let system = System::start(&format!("{CATALOG}{}", receiver.hook("app", &["order.fulfilled"]))).await;
    let checkout = pack("42").item("price_pro", 1).email("Ann@Example.com").customer("cus_ann");
    let sale = sell(&system, checkout, "fulfilled").await;
    sell(&system, pack("bob"), "fulfilled").await;
    system.deliver(&sale.events).await;
    system.deliver(&system.stripe.refund(&sale.id).events).await;
    system.wait_for_status(&sale.id, "revoked").await;
    system.until_idle().await;

    let key = system.db.value("select key from oncepaid.licenses").await.as_str().unwrap().to_lowercase();
    let (intent, charge) = (sale.payment_intent.as_ref().unwrap(), sale.charge.as_ref().unwrap());
    for id in [&sale.id, " ann@example.COM ", "42", &key, &sale.event().id, intent, charge, "cus_ann"] {
        let story = json(&system, 0, &["show", id]).await;
        assert_eq!(each(&story["orders"], "id"), [&sale.id], "{id}");
        let mut kinds = each(&story["timeline"], "kind").into_iter();
        for kind in ["event", "grant", "delivery", "repeat", "event", "reversal"] {
            assert!(kinds.any(|found| found == kind), "{id}: no {kind} in its place in {:#}", story["timeline"]);
        }
    }
    let text = system.cli(&["show", &sale.id]).await.success().stdout;
    assert_mentions(&text, &["revoked", "+100", "-100", "charge.refunded", "to app delivered (200)", "Next step"]);

    let member = sell(&system, Checkout::subscription("price_monthly").user("cy"), "fulfilled").await;
    let renewal = system.stripe.renew(member.subscription_id());
    system.deliver(&renewal.events).await;
    system.wait_for_status(&renewal.id, "fulfilled").await;
    let orders_of = async |id: &str| each(&json(&system, 0, &["show", id]).await["orders"], "id").join(" ");
    assert_eq!(orders_of(member.subscription_id()).await, format!("{} {}", renewal.id, member.id));
    assert_eq!(orders_of(member.invoice.as_ref().unwrap()).await, member.id);
}

#[tokio::test]
async fn show_asks_stripe_about_a_payment_that_never_arrived() {
    let system = System::start(CATALOG).await;
    let sale = system.stripe.checkout(pack("ann").email("ann@example.com").customer("cus_ann"));
    let (intent, charge) = (sale.payment_intent.as_ref().unwrap(), sale.charge.as_ref().unwrap());
    for id in [&sale.id, intent, charge, &sale.event().id, "cus_ann", "ann@example.com"] {
        let story = json(&system, 0, &["show", id]).await;
        assert_eq!(each(&story["next_steps"], "command"), [format!("oncepaid replay {}", sale.id)], "{id}");
    }
    assert_eq!(system.db.count("oncepaid.orders").await, 0, "show changes nothing");
    assert_mentions(&system.cli(&["show", "cs_test_typo"]).await.expect_code(1).stderr, &["Stripe"]);

    json(&system, 0, &["replay", &sale.id, "--yes", "--wait"]).await;
    assert_eq!(system.balance("ann").await, 100);

    // An earlier order of the same buyer must not hide the missing one.
    let second = system.stripe.checkout(pack("ann").email("ann@example.com"));
    let story = json(&system, 0, &["show", "ann@example.com"]).await;
    assert_eq!(each(&story["next_steps"], "command"), [format!("oncepaid replay {}", second.id)]);
    let offline = system.run(CLI, &["show", "ann@example.com"], &[("STRIPE_SECRET_KEY", "")], "").await.success();
    assert_mentions(&offline.stdout, &[&sale.id]);
}

#[tokio::test]
async fn show_asks_stripe_about_an_order_that_awaits_payment() {
    let system = System::start(CATALOG).await;
    let sale = sell(&system, pack("ann").unpaid(), "awaiting_payment").await;
    assert_eq!(json(&system, 0, &["show", &sale.id]).await["only_at_stripe"], serde_json::json!([]));
    system.stripe.clear_debit(&sale.id);
    for id in [&sale.id, "ann"] {
        let story = json(&system, 0, &["show", id]).await;
        assert!(each(&story["next_steps"], "command").contains(&&*format!("oncepaid replay {}", sale.id)), "{story}");
    }
}

#[tokio::test]
async fn a_buyers_text_cannot_steer_the_terminal() {
    let system = System::start(CATALOG).await;
    let sale = sell(&system, pack("ann\u{1b}[2J\nFAKE").email("\u{9b}31m\u{202e}@example.com"), "fulfilled").await;
    for arguments in [&["show", &sale.id][..], &["orders"]] {
        let text = system.cli(arguments).await.success().stdout;
        assert_mentions(&text, &[r"\u{9b}31m\u{202e}@example.com"]);
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']) && !text.contains("\nFAKE"), "{text:?}");
    }
}

#[tokio::test]
async fn status_groups_what_needs_attention_by_reason() {
    let receiver = Receiver::start();
    let config = format!("{CATALOG}{}", receiver.hook("app", &["order.fulfilled"]));
    let mut system = System::builder().config(&config).workers(0).start().await;
    let waiting = system.buy(Checkout::of("price_pack")).await;
    let status = json(&system, 3, &["status", "--check"]).await;
    assert_eq!(status["oldest_waiting"]["subject"], waiting.id);
    assert!(status["last_webhook_at"].is_string());
    assert_mentions(&status["warnings"].to_string(), &["No worker"]);
    assert_eq!(each(&json(&system, 0, &["jobs", "--queued"]).await["items"], "state"), ["due"]);

    system.start_worker(&[]).await;
    for _ in 0..2 {
        sell(&system, Checkout::of("price_new").user("ann"), "held").await;
    }
    receiver.answer(Answer::status(500));
    system.buy(pack("bob")).await;
    until("a delivery has failed", async || system.db.count("oncepaid.jobs where failures > 0").await == 1).await;
    let status = json(&system, 0, &["status"]).await;
    assert_eq!(status["workers"].as_array().unwrap().len(), 1);
    assert_eq!(each(&status["attention"], "what"), ["order", "order", "delivery"]);
    assert_eq!(each(&status["attention"], "reason_code")[..2], ["unknown_price", "no_user"]);
    assert_eq!(status["attention"][0]["count"], 2);
    assert_mentions(
        &system.cli(&["status"]).await.stdout,
        &["2 orders are held (unknown_price: price_new)", "--user USER_ID"],
    );
    assert_eq!(each(&json(&system, 0, &["jobs", "--failing"]).await["items"], "lane"), ["effect:app"]);

    system.stripe.inject(Fault::Status(401));
    system.buy(pack("cy")).await;
    let tells_of_the_key = async || json(&system, 0, &["status"]).await.to_string().contains("stripe_key_refused");
    until("status tells of the refused key", tells_of_the_key).await;
}

#[tokio::test]
async fn lists_page_by_key_without_gaps_or_repeats() {
    let system = System::builder().idle().start().await;
    let same_moment = "insert into oncepaid.order_records (id, status, reason_code)
                       select 'cs_' || n, case when n % 2 = 0 then 'held' else 'expired' end, case n % 4 when 1 then 'no_user' end
                       from generate_series(1, 4100) n";
    system.db.execute(same_moment).await;
    for (filter, expected) in
        [(&[][..], 4100), (&["--attention"], 2050), (&["--reason", "no_user"], 1025), (&["--until", "1h"], 0)]
    {
        let listed = system.cli(&[&["orders", "--ids"], filter].concat()).await.success().stdout;
        let distinct: std::collections::HashSet<_> = listed.lines().collect();
        assert_eq!((listed.lines().count(), distinct.len()), (expected, expected), "{filter:?}");
    }
    let first = json(&system, 0, &["orders", "--limit", "2"]).await;
    let second = json(&system, 0, &["orders", "--limit", "2", "--after", first["next"].as_str().unwrap()]).await;
    assert_eq!(
        [each(&first["items"], "id"), each(&second["items"], "id")].concat(),
        ["cs_999", "cs_998", "cs_997", "cs_996"]
    );

    assert_eq!(json(&system, 0, &["replay", "--held", "--yes"]).await["orders"], 2050);
    assert_eq!(system.db.value("select count(distinct subject) from oncepaid.jobs").await, 2050);
    assert_eq!(system.cli(&["jobs", "--ids"]).await.success().stdout.lines().count(), 2050);
}

#[tokio::test]
async fn show_advises_no_replay_for_what_the_previous_handler_served() {
    let system = System::start(CATALOG).await;
    let early = system.stripe.checkout(pack("ann").paid_at(system.stripe.now() - 3600));
    let [by_session, by_invoice] = [(); 2].map(|()| system.stripe.checkout(Checkout::subscription("price_monthly")));
    let (invoice, other_invoice) = (by_invoice.invoice.unwrap(), by_session.invoice.unwrap());
    system.write_file("served.csv", &format!("order_id\n{}\n{invoice}\n", by_session.id));
    json(&system, 0, &["import", "served.csv", "--yes"]).await;

    for id in [&early.id, &other_invoice, &by_invoice.id, &by_invoice.payment_intent.unwrap()] {
        let shown = system.cli(&["show", id]).await.text();
        assert!(!shown.contains("oncepaid replay"), "{shown}");
    }
    let missed = system.stripe.checkout(pack("ann"));
    assert_mentions(&system.cli(&["show", &missed.id]).await.text(), &["oncepaid replay"]);
}
