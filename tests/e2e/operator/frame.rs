//! What all commands share, and setting up with `init` and `migrate`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use oncepaid_devkit::{CLI, System, free_port};

use super::{assert_mentions, json};

#[tokio::test]
async fn init_writes_files_that_a_worker_accepts_and_overwrites_nothing() {
    let mut system = System::builder().idle().start().await;
    let (config, env) = (system.dir().join("oncepaid.toml"), system.dir().join(".env"));
    fs::remove_file(&config).unwrap();
    json(&system, 0, &["init", "--dry-run"]).await;
    assert!(!config.exists() && !env.exists());

    system.cli(&["init"]).await.success();
    assert_eq!(fs::metadata(&env).unwrap().permissions().mode() & 0o777, 0o600);
    system.start_worker(&[]).await;

    let template = fs::read_to_string(&config).unwrap();
    let uncommented =
        template.lines().map(|line| line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line));
    let examples = uncommented.collect::<Vec<_>>().join("\n");
    system.write_config(&examples);
    let report = json(&system, 3, &["doctor"]).await;
    assert_mentions(&report.to_string(), &["products: 3, hooks: 2"]);

    assert_eq!(json(&system, 0, &["init"]).await["kept"].as_array().unwrap().len(), 2);
    assert_eq!(fs::read_to_string(&config).unwrap(), examples);
}

#[tokio::test]
async fn migrate_stores_the_cutover_once() {
    let system = System::builder().unmigrated().start().await;
    assert_ne!(json(&system, 0, &["migrate", "--dry-run"]).await["migrations"], 0);
    assert_mentions(&system.cli(&["status"]).await.expect_code(1).stderr, &["oncepaid migrate"]);

    let first = json(&system, 0, &["migrate", "--cutover", "2026-03-01"]).await;
    assert_eq!(first["cutover"], "2026-03-01T00:00:00Z");
    assert_eq!(json(&system, 0, &["migrate", "--cutover", "2026-03-01T01:00:00+01:00"]).await["migrations"], 0);
    assert_mentions(&system.cli(&["migrate", "--cutover", "2h"]).await.expect_code(2).stderr, &["2026-03-01"]);
    assert_eq!(json(&system, 0, &["migrate"]).await["cutover"], first["cutover"]);
}

#[tokio::test]
async fn wrong_calls_exit_with_2_name_the_remedy_and_change_nothing() {
    let system = System::builder().idle().start().await;
    for (arguments, remedy) in [
        (&["replay", &system.stripe.checkout(super::pack("ann")).id][..], "--yes"),
        (&["replay", "--yes"], "--held"),
        (&["replay", "cs_test_1", "--held", "--yes"], "not both"),
        (&["replay", "--held", "--user", "ann", "--yes"], "need IDs"),
        (&["replay", "cs_test_1", "--user", " ", "--yes"], "1 to 255"),
        (&["replay", "--since", "last tuesday", "--yes"], "2h"),
        (&["replay", "--since", "1h", "--until", "2h", "--yes"], "earlier"),
        (&["replay", "--held", "--rate", "0", "--yes"], "at least"),
        (&["redeliver", "--yes"], "--since"),
        (&["redeliver", "--since", "1h", "--to", "a@example.com", "--yes"], "one order"),
        (&["adjust", "ann", "0", "--note", "nothing", "--yes"], "zero"),
        (&["orders", "--after", "nonsense"], "first page"),
        (&["check", "example.com/webhooks"], "https://"),
    ] {
        assert_mentions(&system.cli(arguments).await.expect_code(2).stderr, &[remedy]);
    }
    assert_eq!(system.db.count("oncepaid.jobs").await + system.db.count("oncepaid.operator_actions").await, 0);
}

#[tokio::test]
async fn a_failure_is_json_on_request_and_keeps_the_password_out() {
    let system = System::builder().unmigrated().start().await;
    let url = format!("postgres://shop:hunter2@127.0.0.1:{}/shop", free_port());
    let output = system.run(CLI, &["status", "--json"], &[("DATABASE_URL", &url)], "").await.expect_code(1);
    assert_mentions(output.json()["error"].as_str().unwrap(), &["DATABASE_URL"]);
    assert!(!output.text().contains("hunter2"));
}

#[tokio::test]
async fn a_closed_pipe_is_no_error() {
    let system = System::builder().idle().start().await;
    for arguments in [&["completions", "zsh"][..], &["status"], &["status", "--json"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = system.command(CLI, &[]).args(arguments).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments:?}: {output:?}");
    }
}

#[tokio::test]
async fn an_adjustment_is_made_once_a_key_and_recorded() {
    let system = System::builder().idle().env("ONCEPAID_OPERATOR", "on-call").start().await;
    let gift = ["adjust", "ann", "50", "--note", "sorry", "--key", "ticket-1", "--yes"];
    assert_eq!(json(&system, 0, &[&gift[..], &["--dry-run"]].concat()).await["balance"], 50);
    assert_eq!(system.balance("ann").await, 0);
    assert_eq!(json(&system, 0, &gift).await["repeat"], false);
    assert_eq!(json(&system, 0, &gift).await["repeat"], true);
    json(&system, 2, &["adjust", "ann", "60", "--note", "sorry", "--key", "ticket-1", "--yes"]).await;
    json(&system, 0, &["adjust", "ann", "-20", "--note", "too much", "--yes"]).await;
    assert_eq!(system.balance("ann").await, 30);

    let history = json(&system, 0, &["history"]).await;
    assert_eq!(super::each(&history["items"], "note"), ["too much", "sorry"]);
    assert_eq!(history["items"][0]["operator"], "on-call");
}
