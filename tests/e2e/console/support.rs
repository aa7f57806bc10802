//! What support does: finding a buyer's payment, explaining a balance, sending an email again, reading what was done.

use oncepaid_devkit::{System, assert_mentions, until};
use oncepaid_sim::{Checkout, Price};

use super::{Console, PACK, between, held_order};
use crate::effects::mail_server::{MailServer, Security};

#[tokio::test]
async fn a_payment_whose_webhook_never_came_is_found_by_any_name_of_its_buyer() {
    let system = System::start(&format!("{PACK}[[product]]\nprice = 'price_plan'\ncredits = 5")).await;
    let member = system.buy(Checkout::subscription("price_plan").user("cy").email("cy@example.com")).await;
    system.wait_for_status(&member.id, "fulfilled").await;
    system.until_idle().await;
    let renewal = system.stripe.renew(member.subscription_id()).id;
    let guest = system.stripe.checkout(Checkout::of("price_pack").user("bob").email("Bob@Example.com")).id;
    let console = Console::open(&system, &[]).await;

    let (subscription, customer) = (member.subscription_id(), member.customer.as_deref().unwrap());
    let of_guest = ["bob@example.com", "BOB@EXAMPLE.COM", "bob"].map(|name| (name, &guest));
    for (name, lost) in
        of_guest.into_iter().chain(["cy", "CY@example.com", subscription, customer].map(|it| (it, &renewal)))
    {
        let page = console.page(&format!("/search?q={name}&stripe=1")).await;
        assert_eq!(Vec::from_iter(between(&page, "./replay?id=", "\"")), [lost], "{name}");
        let told = system.cli(&["show", name]).await.success().stdout;
        assert_mentions(&told, &[&format!("oncepaid replay {lost}"), "Not searched"]);
        assert!(!told.contains("outstanding"), "{told}");
    }
    assert_mentions(&console.page("/user?id=cy").await, &["./search?q=cy&stripe=1"]);

    assert_mentions(&console.submit("/reconcile", &[]).await, &["had been missed"]);
    system.wait_for_status(&renewal, "fulfilled").await;
}

#[tokio::test]
async fn a_search_that_could_not_reach_back_says_so() {
    let system = System::builder().config(PACK).workers(0).start().await;
    let old =
        system.stripe.checkout(Checkout::of("price_pack").email("Bob@example.com").created(system.stripe.now() - 60));
    (0..100).for_each(|_| drop(system.stripe.checkout(Checkout::of("price_pack"))));
    let missed = system.cli(&["show", "bob@example.com"]).await.expect_code(1).stderr;
    assert_mentions(&missed, &["the latest 100", "Not searched: older ones", "spelling"]);
    assert_mentions(&system.cli(&["show", "Bob@example.com"]).await.success().stdout, &[&old.id]);
    let page = Console::open(&system, &[]).await.page("/search?q=bob@example.com&stripe=1").await;
    assert_mentions(&page, &["Not searched: older ones", r#"href="./reconcile""#]);
}

#[tokio::test]
async fn the_ledger_has_dates_products_and_a_running_balance_on_every_page() {
    let system = System::start(PACK).await;
    system.stripe.price(Price::one_time("price_pack", 500).name("Starter pack"));
    let sale = system.buy(Checkout::of("price_pack").user("ann")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    system.db.execute("select count(oncepaid.spend_credits('ann', 2, 'job' || n)) from generate_series(1, 26) n").await;
    let console = Console::open(&system, &[]).await;

    let balances = |page: &str| -> Vec<i64> {
        let ledger = between(page, r#"id="ledger""#, "</table>").next().unwrap();
        between(ledger, r#"<td class="figure">"#, "</td>").filter_map(|cell| cell.parse().ok()).collect()
    };
    let first = console.page("/user?id=ann").await;
    assert_eq!(balances(&first), Vec::from_iter((48..98).step_by(2)));
    let next = between(&first, r#"<a class="button small" href=""#, r#"" rel="next""#).next().unwrap();
    let second = console.page(next).await;
    assert_eq!(balances(&second), [98, 100]);
    let today = chrono::Utc::now().format("%b %Y, ").to_string();
    assert_mentions(between(&second, r#"id="ledger""#, "</table>").next().unwrap(), &["Starter pack", &today]);
    assert_mentions(&system.cli(&["show", "ann"]).await.stdout, &["+100 for ann (Starter pack), leaving 100"]);
}

#[tokio::test]
async fn an_email_shows_where_it_goes_and_the_history_says_who_what_and_how_it_ended() {
    let mail = MailServer::start(Security::Plaintext).await;
    let config = format!("{PACK}[email]\nfrom = 'shop@example.com'");
    let system = System::builder().config(&config).env("SMTP_URL", &mail.url("")).start().await;
    let order = held_order(&system, "ann@exmaple.com").await;
    let console = Console::open(&system, &[]).await;
    console.submit(&format!("/replay?id={order}&user=ann&preview=1"), &[]).await;
    mail.message_to("ann@exmaple.com").await;
    system.until_idle().await;

    let redeliver = format!("/redeliver?id={order}");
    assert_mentions(&console.submit(&redeliver, &[("to", "ann@example.com")]).await, &["email to ann@example.com"]);
    mail.message_to("ann@example.com").await;
    assert_mentions(&console.page(&redeliver).await, &["goes to <strong>ann@example.com"]);
    assert_mentions(&system.cli(&["redeliver", &order, "--yes"]).await.success().stdout, &["email to ann@example.com"]);
    let none = console.submit(&redeliver, &[("hook", "gone")]).await;
    assert!(none.contains("Nothing was sent") && !none.contains("banner good"), "{none}");

    console.submit("/adjust?id=ann&amount=-30&note=mistake", &[]).await;
    until("the emails are sent", async || system.db.count("oncepaid.jobs").await == 0).await;
    let (page, printed) = (console.page("/history").await, system.cli(&["history"]).await.success().stdout);
    let rows = [Vec::from_iter(between(&page, "<tr>\n", "</tr>")), Vec::from_iter(printed.lines().skip(1))];
    for rows in rows {
        assert_mentions(rows[0], &["user ann", "-30 credits", "balance 70"]);
        rows[1..3].iter().for_each(|row| assert_mentions(row, &["user ann", "to ann@example.com", "1 done"]));
        assert_mentions(rows[3], &["user ann", "100 credits", "1 fulfilled"]);
    }
}
