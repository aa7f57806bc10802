//! Start-up: `.env`, wrong settings and the log's format.

use oncepaid_devkit::{API_TOKEN, INGEST, Output, System, WEBHOOK_SECRET, send};
use oncepaid_sim::Checkout;
use reqwest::Method;
use serde_json::Value;

use super::event;

#[tokio::test]
async fn a_dot_env_saved_on_windows_fills_in_what_the_environment_lacks() {
    let mut system = System::builder().idle().start().await;
    let token = r#"pa$word${x-y}\n"it's"-0123456789"#;
    let lines = [
        format!("\u{feff}export STRIPE_WEBHOOK_SECRET=\"{WEBHOOK_SECRET}\" # from the Dashboard"),
        format!("ONCEPAID_API_TOKEN = {token}"),
        "DATABASE_URL=overridden by the environment".into(),
        "AMQP_URL=".into(),
        "PRIVATE_KEY='another program\r\nuses this'".into(),
    ];
    system.write_file(".env", &lines.join("\r\n"));
    system.start_ingest(&[("STRIPE_WEBHOOK_SECRET", ""), ("ONCEPAID_API_TOKEN", " "), ("AMQP_URL", "")]).await;

    assert_eq!(send(system.webhook(event("evt_1"))).await.0, 200);
    let user = system.http.get(format!("{}/v1/users/u_1", system.ingests[0].url));
    assert_eq!(send(user.bearer_auth(token)).await.0, 200);
}

#[tokio::test]
async fn only_the_current_folders_dot_env_is_read_and_its_errors_echo_nothing() {
    let system = System::builder().unmigrated().start().await;
    system.write_file(".env", "# secrets\nsk_live_hunter2\n");
    let error = system.run(INGEST, &[], &[], "").await.expect_code(1).stderr;
    assert!(error.contains(".env: line 2") && !error.contains("hunter2"), "{error}");

    let below = system.dir().join("below");
    std::fs::create_dir(&below).unwrap();
    let mut help = system.command(INGEST, &[]);
    help.current_dir(below).arg("--help");
    let help = Output::of(help, "").await.success().stdout;
    assert!(help.contains("STRIPE_WEBHOOK_SECRET"));
    assert!([WEBHOOK_SECRET, API_TOKEN, &system.db.url].iter().all(|secret| !help.contains(secret)), "{help}");
}

#[tokio::test]
async fn a_wrong_setting_stops_start_up_and_is_named_but_not_shown() {
    let system = System::builder().unmigrated().env("ONCEPAID_LISTEN", "127.0.0.1:0").start().await;
    for (name, value, hint) in [
        ("STRIPE_WEBHOOK_SECRET", "sk_test_hunter2", "secret API key"),
        ("STRIPE_WEBHOOK_SECRET", "whsec_good,pk_test_hunter2", "publishable key"),
        ("STRIPE_WEBHOOK_SECRET", "we_hunter2", "ID of a webhook endpoint"),
        ("STRIPE_WEBHOOK_SECRET", "whsec_one whsec_hunter2", "commas"),
        ("STRIPE_WEBHOOK_SECRET", "whsec_...", "placeholder"),
        ("STRIPE_WEBHOOK_SECRET", ",", "no secret"),
        ("ONCEPAID_API_TOKEN", "hunter2", "at least 16"),
        ("ONCEPAID_API_TOKEN", "sk_live_hunter2hunter2", "secret API key"),
        ("DATABASE_URL", "mysql://me:hunter2@127.0.0.1/shop", "postgres://"),
        ("AMQP_URL", "http://me:hunter2@127.0.0.1", "amqp://"),
        ("ONCEPAID_QUEUE_PREFIX", "amq.mine", "reserves"),
        ("ONCEPAID_LISTEN", "8080", "host:port"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4318", "http://"),
    ] {
        let error = system.run(INGEST, &[], &[(name, value)], "").await.expect_code(1).text();
        assert!(error.contains(name) && error.contains(hint) && !error.contains("hunter2"), "{name}: {error}");
    }
    let missing = system.run(INGEST, &[], &[("STRIPE_WEBHOOK_SECRET", "")], "").await.expect_code(2).text();
    assert!(missing.contains("STRIPE_WEBHOOK_SECRET"), "{missing}");
    let unmigrated = system.run(INGEST, &[], &[], "").await.expect_code(1).text();
    assert!(unmigrated.contains("oncepaid migrate"), "{unmigrated}");
}

#[tokio::test]
async fn json_logs_carry_the_event_and_order_and_no_secret() {
    let system =
        System::builder().workers(0).env("ONCEPAID_LOG_FORMAT", "json").env("ONCEPAID_LOG", "trace").start().await;
    let sale = system.buy(Checkout::of("price_pack")).await;
    send(system.api(Method::GET, "/v1/users/u_1")).await;

    let log = system.logs();
    let complete_lines = log.rsplit_once('\n').unwrap().0.lines();
    let lines: Vec<Value> = complete_lines.map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(lines.iter().any(|line| line["event_id"] == sale.event().id && line["subject"] == sale.id));
    assert!([WEBHOOK_SECRET, API_TOKEN, "guest"].iter().all(|secret| !log.contains(secret)), "{log}");
}
