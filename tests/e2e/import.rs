//! `oncepaid import`, and what becomes of imported orders and subscriptions.

use std::time::Duration;

use oncepaid_devkit::{Output, Receiver, System};
use oncepaid_sim::Checkout;
use serde_json::json;

const TAKEOVER: &str = "order_id,customer_id,subscription_id,user_id,credits\n\
                        cs_1,cus_1,,ann,250\n\
                        cs_2,cus_1,,ann,250\n\
                        in_3,cus_2,sub_2,bob,\n\
                        ,,,cat,-5\n";

async fn import(system: &System, csv: &str, flags: &[&str]) -> Output {
    system.write_file("import.csv", csv);
    system.cli(&[&["import", "import.csv"], flags].concat()).await
}

async fn stored_rows(system: &System) -> u64 {
    let tables = ["order_records", "customers", "subscription_records", "users", "ledger", "lots", "jobs"];
    let rows = tables.map(|table| format!("select from oncepaid.{table}")).join(" union all ");
    system.db.count(&format!("({rows}) stored")).await
}

#[tokio::test]
async fn an_import_previews_asks_and_can_be_repeated() {
    let system = System::builder().idle().start().await;
    let new = json!({"orders": 3, "customer_links": 2, "balances": 2, "credits": 245, "subscriptions": 1, "licenses": 0,
                     "orders_served_here": 0});
    assert_eq!(import(&system, TAKEOVER, &["--dry-run", "--json"]).await.success().json()["new"], new);
    assert!(import(&system, TAKEOVER, &[]).await.expect_code(2).stderr.contains("3 orders"));
    assert_eq!(stored_rows(&system).await, 0);

    assert_eq!(import(&system, TAKEOVER, &["--yes", "--json"]).await.success().json()["new"], new);
    assert_eq!(system.order("in_3").await["status"], "imported");
    assert_eq!((system.balance("ann").await, system.balance("cat").await), (250, -5));

    system.db.execute("select oncepaid.spend_credits('ann', 50, 'task')").await;
    let before = stored_rows(&system).await;
    import(&system, TAKEOVER, &["--yes"]).await.success();
    assert_eq!((stored_rows(&system).await, system.balance("ann").await), (before, 200));
}

#[tokio::test]
async fn a_bad_row_is_named_and_undoes_the_batches_before_it() {
    let system = System::builder().idle().start().await;
    let filler: String = (0..1200).map(|number| format!("cs_filler{number},,,,\n")).collect();
    for (row, problem) in [
        ("cs_9,,,dan,lots", "whole number"),
        (",cus_1,,dan,", "cus_1 already belongs to user \"ann\""),
        (",,sub_2,dan,", "sub_2 already belongs to user \"bob\""),
        (",,,ann,300", "opening balance of 250"),
    ] {
        let refused = import(&system, &format!("{TAKEOVER}{filler}{row}\n"), &["--yes"]).await.expect_code(1);
        assert!(refused.stderr.contains("row 1206: ") && refused.stderr.contains(problem), "{}", refused.stderr);
        assert_eq!(stored_rows(&system).await, 0);
    }
}

#[tokio::test]
async fn a_session_and_its_invoice_are_one_order_in_any_file() {
    let system = System::builder().idle().start().await;
    let payments = "Checkout Session ID,Invoice ID\n,in_1\ncs_1,in_1\ncs_1,\ncs_2,in_2\n";
    import(&system, payments, &["--yes"]).await.success();
    import(&system, "id,Status\nin_2,paid\nin_3,paid\nin_4,open\n", &["--yes"]).await.success();
    assert_eq!(system.db.column("select id from oncepaid.orders order by id").await, ["cs_1", "cs_2", "in_3"]);
}

const CATALOG: &str = "[[product]]\nprice = 'price_pack'\ncredits = 100\n\
                       [[product]]\nprice = 'price_plan'\ncredits = 30\ntrial_credits = 5\nentitlements = ['pro']\n";
const DAY: Duration = Duration::from_hours(24);

#[tokio::test]
async fn an_imported_order_is_never_granted_and_its_refund_only_tells_the_hooks() {
    let receiver = Receiver::start();
    let system = System::start(&format!("{CATALOG}{}", receiver.hook("app", &["order.revoked"]))).await;
    let pack = || Checkout::of("price_pack").user("ann");
    let held = system.buy(pack().paid_at(system.stripe.now() - 3600)).await;
    let served_here = system.buy(pack()).await;
    let unseen = system.stripe.checkout(pack());
    system.wait_for_status(&held.id, "held").await;
    system.wait_for_status(&served_here.id, "fulfilled").await;

    let csv = format!("order_id\n{}\n{}\n{}\n", held.id, served_here.id, unseen.id);
    let report = import(&system, &csv, &["--yes", "--json"]).await.success().json();
    assert_eq!((&report["new"]["orders"], &report["new"]["orders_served_here"]), (&json!(2), &json!(1)));
    system.deliver(&unseen.events).await;
    system.cli(&["replay", &held.id, &unseen.id, "--yes", "--wait"]).await.success();
    for (sale, status) in [(&held, "imported"), (&unseen, "imported"), (&served_here, "fulfilled")] {
        assert_eq!(system.order(&sale.id).await["status"], status);
    }
    system.cli(&["status", "--check"]).await.success();

    system.deliver(&system.stripe.refund(&held.id).events).await;
    assert_eq!(receiver.wait_for_accepted(1).await[0].json()["data"]["id"], *held.id);
    assert_eq!(system.balance("ann").await, 100);
    system.cli(&["audit"]).await.success();
}

#[tokio::test]
async fn an_imported_subscription_gains_access_and_then_credits_from_its_renewals() {
    let system = System::start(CATALOG).await;
    system.stripe.rewind(DAY);
    let [named, linked] = ["cus_ann", "cus_bob"]
        .map(|customer| system.stripe.checkout(Checkout::subscription("price_plan").customer(customer)));
    system.stripe.advance(DAY);

    let (named, linked) = (named.subscription_id(), linked.subscription_id());
    let csv = format!("subscription_id,customer_id,user_id\n{named},,ann\n{linked},,\n,cus_bob,bob\n");
    import(&system, &csv, &["--yes"]).await.success();
    system.until_idle().await;
    for user in ["ann", "bob"] {
        assert_eq!((system.entitlements(user).await, system.balance(user).await), (vec!["pro".to_owned()], 0));
    }

    system.deliver(&system.stripe.renew(named).events).await;
    system.deliver(&system.stripe.cancel(linked).events).await;
    system.until_idle().await;
    assert_eq!((system.balance("ann").await, system.entitlements("bob").await), (30, vec![]));
}

#[tokio::test]
async fn a_large_import_and_busy_workers_do_not_deadlock() {
    let system = System::builder().config("[[product]]\nprice = 'price_pack'\ncredits = 100").workers(2).start().await;
    let user = |n: usize| format!("u{}", n * 7919 % 4000);
    let rows: String = (0..4000).map(|n| format!("cus_{n},{},5\n", user(n))).collect();
    std::fs::write(system.dir().join("all.csv"), format!("customer_id,user_id,credits\n{rows}")).unwrap();
    for n in (0..4000).rev().step_by(8) {
        system.stripe.checkout(oncepaid_sim::Checkout::of("price_pack").customer(&format!("cus_{n}")).user(&user(n)));
    }
    let events = system.stripe.take_events();
    let (imported, ()) = tokio::join!(system.cli(&["import", "all.csv", "--yes"]), system.deliver(&events));
    imported.success();
    system.until_idle().await;
    assert_eq!(system.db.value("select sum(balance) from oncepaid.credit_balances").await, 4000 * 5 + 500 * 100);
    assert_eq!(system.db.count("oncepaid.attempts where detail like '%deadlock%'").await, 0);
}
