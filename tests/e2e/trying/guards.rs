//! What is simulated stays apart from what is real.

use oncepaid_devkit::{Binaries, CLI, INGEST, Output, Receiver, System, WORKER, assert_mentions, is_listening, until};
use oncepaid_sim::Checkout;
use reqwest::Url;

use super::{Folder, PACK};

#[tokio::test]
async fn a_database_that_has_served_an_account_is_refused_and_left_as_it_is() {
    let mut system = System::start(PACK).await;
    let sale = system.buy(Checkout::of("price_pack").user("ann")).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
    system.workers.clear();
    system.ingests.clear();

    let folder = Folder::with(PACK).await;
    folder.write(".env", &format!("DATABASE_URL={}", system.db.url));
    assert_mentions(
        &folder.run("dev -- true").await.expect_code(1).stderr,
        &["has served a Stripe account", "--private"],
    );
    assert_eq!(system.balance("ann").await, 100);
}

#[tokio::test]
async fn no_service_starts_on_simulated_grants_and_a_stop_clears_them() {
    let folder = Folder::with(PACK).await;
    let (mut dev, printed) = folder.start(&[]).await;
    folder.simulate("buy ann pack").await;
    assert_mentions(&folder.run("dev -- true").await.expect_code(1).stderr, &["in use by another oncepaid"]);
    dev.kill();
    for name in ["api", "console", "simulator"] {
        let port = Url::parse(printed[name].as_str().unwrap()).unwrap().port().unwrap();
        // The usual ports may be another test's by now.
        until(name, async || [8080, 8090].contains(&port) || !is_listening(port).await).await;
    }

    for (program, arguments) in [(CLI, &["serve"][..]), (INGEST, &[]), (WORKER, &[])] {
        let mut service = Binaries::beside_this_program().command(program);
        service.args(arguments).envs([
            ("DATABASE_URL", folder.db.url.as_str()),
            ("ONCEPAID_CONFIG_TEXT", PACK),
            ("ONCEPAID_LISTEN", &format!("127.0.0.1:{}", oncepaid_devkit::free_port())),
            ("STRIPE_API_BASE", printed["simulator"].as_str().unwrap()),
            ("STRIPE_SECRET_KEY", "sk_test_ofsomeaccount"),
            ("STRIPE_WEBHOOK_SECRET", "whsec_ofsomeaccount"),
        ]);
        assert_mentions(&Output::of(service, "").await.expect_code(1).text(), &["holds what `oncepaid dev` simulated"]);
    }

    let connected = "pg_stat_activity where datname = current_database() and application_name like 'oncepaid%'";
    until("all have disconnected", async || folder.db.count(connected).await == 0).await;
    let (mut dev, _) = folder.start(&[]).await;
    assert_eq!(folder.simulate("buy ann pack").await["user"]["credits"], 100);
    assert!(dev.terminate().await.success());
    for left in ["orders", "ledger", "installation", "credit_balances where balance <> 0"] {
        assert_eq!(folder.db.count(&format!("oncepaid.{left}")).await, 0, "{left}");
    }
    folder.run("migrate").await.success();
    assert_eq!(folder.db.count("oncepaid.installation where cutover > now() - interval '1 hour'").await, 1);
}

#[tokio::test]
async fn hooks_and_email_stay_on_this_machine() {
    let hook = "[[hook]]\nname = 'app'\non = ['order.fulfilled']\nurl = 'https://app.invalid/in?from=oncepaid'";
    let folder = Folder::with(&format!("{PACK}{hook}\nsecret_env = 'APP'\n[email]\nfrom = 'shop@example.com'")).await;
    folder.write(".env", &format!("DATABASE_URL={}\nSMTP_URL=smtps://mail.invalid", folder.db.url));
    let alone = folder.run("dev -- oncepaid simulate buy ann pack").await.success();
    assert_mentions(&alone.stderr, &["is not sent to app.invalid", "no email is sent"]);

    let receiver = Receiver::start();
    let origin = receiver.url().trim_end_matches("/hook");
    folder.run(&format!("dev --hooks-to {origin} -- oncepaid simulate buy ann pack --repeat")).await.success();
    assert_eq!(Vec::from_iter(receiver.calls().iter().map(|call| &*call.path)), ["/in?from=oncepaid"]);
}

#[tokio::test]
async fn a_second_simulation_leaves_the_first_alone_and_fails_if_it_is_cut_short() {
    let folder = Folder::with(PACK).await;
    let _first = folder.start(&[]).await;
    folder.simulate("buy ann pack").await;
    let (mut second, _) = folder.start(&["--private", "--", "sleep", "600"]).await;
    assert_eq!(second.terminate().await.code(), Some(1));
    assert_eq!(folder.simulate("buy ann pack").await["user"]["credits"], 200);
}
