//! `cargo xtask run`, on the binaries under test.

use std::process::Command;

use oncepaid_devkit::{Binaries, Output, Process, http_client, is_listening, until};
use oncepaid_sim::{Checkout, Endpoint, Sim};

pub fn xtask(arguments: &[&str]) -> Command {
    let Binaries(folder) = Binaries::beside_this_program();
    let mut command = Command::new(folder.join("xtask"));
    command.args(arguments).arg("--binaries").arg(folder).env_remove("STRIPE_SECRET_KEY");
    command
}

#[tokio::test]
async fn the_tour_grants_three_packs_a_subscription_its_upgrade_and_its_renewal() {
    let tour = Output::of(xtask(&["run", "--once"]), "").await.success().stdout;
    let entries = ["  +100  cs_", "u_4  +100  in_", "u_4  +300  in_"].map(|entry| tour.matches(entry).count());
    assert_eq!(entries, [4, 1, 1], "{tour}");
}

#[tokio::test]
async fn with_a_test_key_run_serves_that_account_until_it_is_stopped() {
    let (stripe, dir) = (Sim::start().unwrap(), tempfile::tempdir().unwrap());
    std::fs::write(dir.path().join("oncepaid.toml"), "[[product]]\nprice = 'price_pack'\ncredits = 7").unwrap();
    let mut command = xtask(&["run"]);
    command.current_dir(&dir).env("STRIPE_API_BASE", stripe.url()).env("STRIPE_WEBHOOK_SECRET", "whsec_mine");
    let mut run = Process::spawn(command.env("STRIPE_SECRET_KEY", stripe.key()), &dir.path().join("log")).unwrap();
    let printed = || std::fs::read_to_string(dir.path().join("log")).unwrap();
    run.started("xtask", async || printed().contains("Ctrl-C")).await.unwrap();
    let after = |label: &str| printed().split_once(label).unwrap().1.split_whitespace().next().unwrap().to_owned();

    let sale = stripe.checkout(Checkout::of("price_pack").user("u_1"));
    stripe.deliver(&Endpoint::new(after("--forward-to"), "whsec_mine"), &sale.events).await;
    let user = || http_client().get(format!("{}/users/u_1", after("App API"))).bearer_auth(oncepaid_devkit::API_TOKEN);
    until("the sale is granted", async || oncepaid_devkit::send(user()).await.1["credits"] == 7).await;

    assert!(run.terminate().await.success());
    for label in ["Console", "Webhooks", "Database"] {
        let port = reqwest::Url::parse(&after(label)).unwrap().port().unwrap();
        assert!(!is_listening(port).await, "{label} outlived xtask");
    }
    assert!(!std::path::Path::new(&after("Logs")).exists());
}

#[tokio::test]
async fn run_refuses_a_live_key() {
    let (stripe, mut command) = (Sim::start().unwrap(), xtask(&["run"]));
    command.env("STRIPE_API_BASE", stripe.url()).env("STRIPE_SECRET_KEY", stripe.live().key());
    assert!(Output::of(command, "").await.expect_code(1).stderr.contains("not a test key"));
}
