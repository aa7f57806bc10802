//! HTTP hooks: signatures, retries, order, isolation and redelivery.

use std::collections::BTreeSet;
use std::time::Duration;

use oncepaid_devkit::{Answer, Call, HOOK_SECRET, Receiver, System, assert_mentions, free_port, until};
use oncepaid_sim::Checkout;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use standardwebhooks::Webhook;

const CATALOG: &str = "[[product]]\nprice = 'price_pro'\ncredits = 100\nentitlements = ['pro']";

/// By the Standard Webhooks project's own library.
pub fn verifies(call: &Call, secret: &str) -> bool {
    Webhook::new(secret).unwrap().verify(&call.body, &HeaderMap::try_from(&call.headers).unwrap()).is_ok()
}

async fn sell(system: &System, user: &str) -> String {
    system.buy(Checkout::of("price_pro").user(user)).await.id
}

fn types_about(receiver: &Receiver, order: &str) -> Vec<Value> {
    let notices = receiver.accepted().into_iter().map(|call| call.json());
    notices.filter(|notice| notice["data"]["id"] == order).map(|notice| notice["type"].clone()).collect()
}

#[tokio::test]
async fn each_attempt_is_signed_with_every_secret_under_one_key_and_its_answer_is_recorded() {
    const NEW_SECRET: &str = "whsec_YS1uZXctc2VjcmV0LW9mLTMyLWJ5dGVzLWxvbmchISE=";
    const OTHER_SECRET: &str = "whsec_c29tZWJvZHktZWxzZXMtc2VjcmV0LWtleQ==";
    let (receiver, elsewhere) = (Receiver::start(), Receiver::start());
    let huge = Answer::status(500).body("oops\0é".repeat(100_000));
    let mut answers = [huge, Answer::status(307).header("location", elsewhere.url())].into_iter();
    receiver.answer_with(move |_| answers.next().unwrap_or(Answer::status(204)));
    let shop = System::builder().config(CATALOG).config(&receiver.hook("app", &["order.fulfilled"]));
    let system = shop.env("HOOK_SECRET", &format!(" {NEW_SECRET}, {HOOK_SECRET}\n")).start().await;
    let order = sell(&system, "ann").await;

    receiver.wait_for_accepted(1).await;
    system.until_idle().await;
    let calls = receiver.calls();
    for call in &calls {
        assert!(verifies(call, NEW_SECRET) && verifies(call, HOOK_SECRET) && !verifies(call, OTHER_SECRET));
        assert_eq!((call.key(), &call.body), (calls[0].key(), &calls[0].body));
        assert_eq!(call.headers["idempotency-key"], call.key());
        assert_eq!(call.json()["id"], call.key());
    }
    assert_ne!(calls[0].headers["webhook-timestamp"], calls[2].headers["webhook-timestamp"]);
    assert!(elsewhere.calls().is_empty(), "redirects are not followed");

    let answers = system.db.rows("select * from oncepaid.effect_answers order by at").await;
    assert_eq!(answers.iter().map(|answer| &answer["status"]).collect::<Vec<_>>(), [500, 307, 204]);
    let kept = answers[0]["detail"].as_str().unwrap();
    assert!(kept.starts_with("oops") && kept.len() < 2000, "{kept}");
    assert_mentions(&system.cli(&["show", &order]).await.success().stdout, &["app", "order.fulfilled", "204"]);
}

#[tokio::test]
async fn a_failing_delivery_stops_only_its_own_order_and_is_held_and_replayed_in_order() {
    let receiver = Receiver::start();
    receiver.answer_with(|call| Answer::status(if call.json()["data"]["user_id"] == "ann" { 503 } else { 200 }));
    let on = ["order.fulfilled", "order.partially_refunded", "order.revoked"];
    let system = System::builder().config(CATALOG).config(&receiver.hook("app", &on)).workers(2).start().await;
    let order = sell(&system, "ann").await;
    system.wait_for_status(&order, "fulfilled").await;
    // More than the courier reads at once.
    for refunded in 1..=9 {
        system.deliver(&system.stripe.refund_part(&order, 1).events).await;
        until("the refund is seen", async || system.order(&order).await["amount_refunded"] == refunded).await;
    }
    system.deliver(&system.stripe.refund(&order).events).await;
    system.wait_for_status(&order, "revoked").await;
    let other = sell(&system, "bob").await;
    receiver.wait_for_accepted(1).await;
    assert_eq!(types_about(&receiver, &other), ["order.fulfilled"]);
    assert!(receiver.calls().iter().all(|call| call.json()["type"] == "order.fulfilled"));

    system.fail_for_days(&format!("app/{order}")).await;
    assert_mentions(&system.cli(&["jobs"]).await.text(), &["hook_failed"]);
    receiver.answer(Answer::status(200));
    system.cli(&["replay", "--held", "--yes"]).await.success();
    let calls = receiver.wait_for_accepted(12).await;
    let revisions: Vec<_> = calls[1..].iter().map(|call| call.json()["data"]["revision"].clone()).collect();
    assert_eq!(revisions, (1..=11).collect::<Vec<_>>());
    until("no job is left", async || system.db.count("oncepaid.jobs").await == 0).await;
}

#[tokio::test]
async fn a_hung_or_absent_receiver_delays_no_grant_and_no_other_hook() {
    let (hung, impatient, healthy) = (Receiver::start(), Receiver::start(), Receiver::start());
    hung.answer(Answer::hang());
    impatient.answer(Answer::hang());
    let on = ["order.fulfilled"];
    let private_url = format!("http://user:hunter2@127.0.0.1:{}/hook?token=hunter2", free_port());
    let hooks = [
        hung.hook("hung", &on) + "timeout = '10m'",
        impatient.hook("impatient", &on) + "timeout = '100ms'",
        healthy.hook("absent", &on).replace(healthy.url(), &private_url),
        healthy.hook("healthy", &on),
    ];
    let system = System::builder().config(CATALOG).config(&hooks.concat()).start().await;
    for buyer in 0..100 {
        sell(&system, &format!("u_{buyer}")).await;
    }

    healthy.wait_for_accepted(100).await;
    assert_eq!(system.db.count("oncepaid.orders where status = 'fulfilled'").await, 100);
    system.wait_for_job("lane = 'effect:impatient' and reason_code = 'hook_timeout'").await;
    let absent = system.wait_for_job("lane = 'effect:absent' and reason_code = 'hook_unreachable'").await;
    assert!(!format!("{absent}{}", system.logs()).contains("hunter2"), "a hook's URL stays private");
    assert_eq!(system.db.count("oncepaid.jobs where lane = 'effect:hung' and failures > 0").await, 0);
}

#[tokio::test]
async fn a_delivery_that_an_operator_has_locked_holds_up_no_other_and_is_not_repeated() {
    let receiver = Receiver::start();
    receiver.answer(Answer::status(500));
    let system = System::builder().config(CATALOG).config(&receiver.hook("app", &["order.fulfilled"])).start().await;
    let locked = sell(&system, "ann").await;
    system.wait_for_job("failures > 0").await;
    let mut operator = system.db.pool.begin().await.unwrap();
    sqlx::raw_sql("select from oncepaid.effects for update").execute(&mut *operator).await.unwrap();
    receiver.answer(Answer::status(200));
    receiver.wait_for_accepted(1).await;

    let other = sell(&system, "bob").await;
    let delivered = "select order_id from oncepaid.effects where state = 'delivered'";
    until("the other is recorded", async || system.db.column(delivered).await == [&*other]).await;
    drop(operator);
    system.until_idle().await;
    assert_eq!(types_about(&receiver, &locked), ["order.fulfilled"]);
}

#[tokio::test]
async fn slow_work_keeps_its_claim_and_is_sent_once() {
    let receiver = Receiver::start();
    receiver.answer(Answer::hang());
    let hook = receiver.hook("app", &["order.fulfilled"]) + "timeout = '10m'";
    let system = System::builder().config(CATALOG).config(&hook).workers(2).start().await;
    let order = sell(&system, "ann").await;
    receiver.wait_for_calls(1).await;

    let lease = format!("select expires_at from oncepaid.claims where subject = 'app/{order}'");
    let first = system.db.value(&lease).await;
    until("the lease is renewed", async || system.db.value(&lease).await.as_str() > first.as_str()).await;
    assert_eq!(receiver.calls().len(), 1);
}

#[tokio::test]
async fn a_worker_whose_claim_is_taken_records_nothing_and_sends_no_more() {
    let receiver = Receiver::start();
    receiver.answer(Answer::status(200).after(Duration::from_secs(2)));
    let mut system = System::start(&receiver.hook("app", &["order.fulfilled", "order.partially_refunded"])).await;
    // First seen partly refunded, it has two notices at once.
    let sale = system.stripe.checkout(Checkout::of("price_pro"));
    system.stripe.refund_part(&sale.id, 100);
    system.deliver(&sale.events).await;
    receiver.wait_for_calls(1).await;

    system.db.execute("update oncepaid.claims set token = 1, expires_at = now() + interval '1 hour'").await;
    assert!(system.workers[0].terminate().await.success(), "it finishes the work in hand");
    assert_eq!((receiver.calls().len(), system.db.count("oncepaid.effect_answers").await), (1, 0));
    assert_eq!(system.db.count("oncepaid.effects where state = 'pending'").await, 2);
}

#[tokio::test]
async fn redelivery_repeats_the_request_or_gives_it_a_new_key() {
    let (app, crm) = (Receiver::start(), Receiver::start());
    let hooks = app.hook("app", &["order.fulfilled"]) + &crm.hook("crm", &["order.fulfilled"]);
    let system = System::builder().config(CATALOG).config(&hooks).start().await;
    let order = sell(&system, "ann").await;
    let first = app.wait_for_accepted(1).await.remove(0);
    sell(&system, "bob").await;
    app.wait_for_accepted(2).await;
    system.until_idle().await;

    system.cli(&["redeliver", &order, "--hook", "app", "--yes"]).await.success();
    let again = app.wait_for_accepted(3).await.remove(2);
    assert_eq!((again.key(), &again.body), (first.key(), &first.body));

    system.cli(&["redeliver", "--since", "2h", "--hook", "app", "--new-key", "--yes"]).await.success();
    let calls = app.wait_for_accepted(5).await;
    assert_eq!(calls.iter().map(Call::key).collect::<BTreeSet<_>>().len(), 4);
    assert!(calls.iter().all(|call| verifies(call, HOOK_SECRET) && call.json()["id"] == call.key()));
    system.until_idle().await;
    assert_eq!((crm.calls().len(), system.balance("ann").await), (2, 100));
}

#[tokio::test]
async fn every_type_gives_sql_and_http_hooks_the_same_json() {
    let orders = "fulfilled payment_failed expired rejected partially_refunded suspended restored revoked".split(' ');
    let types: Vec<_> = orders.map(|name| format!("order.{name}")).collect();
    let mut on: Vec<_> = types.iter().map(String::as_str).collect();
    on.extend(["user.changed", "stripe:customer.created"]);
    let receiver = Receiver::start();
    let sql = "create table told (notice jsonb);
        create function tell(notice jsonb) returns void language plpgsql as $$ begin
            if notice ->> 'type' = 'order.fulfilled' and notice #>> '{data,user_id}' = 'late' then
                raise 'sold out' using errcode = 'OPREJ';
            end if;
            insert into told values (notice);
        end $$";
    let shop = System::builder().config(CATALOG).config(&receiver.hook("http", &on)).sql(sql);
    let system = shop.config(&format!("[[hook]]\nname = 'sql'\non = {on:?}\nsql = 'public.tell'")).start().await;
    let stripe = &system.stripe;
    let catch_up = async || {
        system.deliver(&stripe.take_events()).await;
        system.until_idle().await;
    };

    let order = stripe.checkout(Checkout::of("price_pro").user("ann")).id;
    stripe.fail(&stripe.checkout(Checkout::of("price_pro").user("bob").unpaid()).id);
    stripe.expire(&stripe.checkout(Checkout::of("price_pro").user("bob").open()).id);
    stripe.checkout(Checkout::of("price_pro").user("late"));
    stripe.emit("customer.created", json!({"id": "cus_1", "object": "customer"}));
    catch_up().await;
    let dispute = stripe.dispute(&order, "needs_response").id;
    catch_up().await;
    stripe.set_dispute_status(&dispute, "won");
    catch_up().await;
    stripe.refund_part(&order, 100);
    catch_up().await;
    stripe.refund(&order);
    catch_up().await;

    // Each hook has its own keys.
    let comparable = |mut notice: Value| {
        notice["id"].take();
        notice.to_string()
    };
    let over_sql: BTreeSet<_> = system.db.column("select notice from told").await.into_iter().map(comparable).collect();
    assert_eq!(over_sql, receiver.accepted().iter().map(Call::json).map(comparable).collect());
    assert_eq!(system.db.value("select count(distinct notice ->> 'type') from told").await, on.len());
    let story = ["fulfilled", "suspended", "restored", "partially_refunded", "revoked"];
    assert_eq!(types_about(&receiver, &order), story.map(|name| format!("order.{name}")));
}
