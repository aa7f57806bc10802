//! `oncepaid serve`.

use oncepaid_devkit::{CLI, System, assert_mentions, free_port, until};

use super::{PACK, serve_one, shop, status_of};

#[tokio::test]
async fn it_migrates_and_serves_from_variables_alone_within_six_connections() {
    let mut system = System::builder().unmigrated().env("AMQP_URL", "").start().await;
    std::fs::remove_file(system.dir().join("oncepaid.toml")).unwrap();
    let (url, port) = (system.db.limited_to(6).await, free_port().to_string());
    let settings = [("DATABASE_URL", &*url), ("ONCEPAID_CONFIG_TEXT", PACK), ("ONCEPAID_LISTEN", ""), ("PORT", &port)];
    let mut serve = system.spawn_serve(&settings);
    serve.url = format!("http://127.0.0.1:{port}");
    system.ingests.push(serve);
    system.ready().await;
    futures_util::future::join_all((0..40).map(|_| serve_one(&system, "ann"))).await;
    assert_eq!(system.balance("ann").await, 4000);
    until("the status is good", async || status_of(&system, "/statusz").await == 200).await;
    assert_mentions(&system.ingests[0].metrics().await, &["oncepaid_webhooks_total", "oncepaid_jobs_total", "# EOF"]);
    assert!(system.ingests[0].terminate().await.success());
    assert_eq!(system.db.count("oncepaid.workers").await, 0);
}

#[tokio::test]
async fn a_wrong_setting_stops_it_before_it_stores_a_cutover() {
    let system = shop().unmigrated().start().await;
    for (setting, cause) in [
        (("ONCEPAID_CONFIG_TEXT", "[[product]]\ncredit = 1"), "ONCEPAID_CONFIG_TEXT: line 2"),
        (("ONCEPAID_CONFIG_TEXT", "[alerts]\nurl_env = 'NOWHERE'"), "NOWHERE, the url_env of [alerts]"),
        (("ONCEPAID_CONFIG_TEXT", "[alerts]\nemail = 'me@example.com'"), "SMTP_URL is not set"),
        (("STRIPE_SECRET_KEY", "pk_test_1"), "a publishable key"),
        (("ONCEPAID_DB_CONNECTIONS", "4"), "5 or more"),
    ] {
        assert_mentions(&system.run(CLI, &["serve"], &[setting], "").await.stderr, &[cause]);
    }
    assert_eq!(system.db.count("pg_namespace where nspname = 'oncepaid'").await, 0);
}

#[tokio::test]
async fn only_jobs_from_outside_the_services_notify() {
    let mut system = shop().idle().start().await;
    system.start_serve(&[]).await;
    let mut listener = sqlx::postgres::PgListener::connect(&system.db.url).await.unwrap();
    listener.listen_all(["oncepaid_jobs", "marker"]).await.unwrap();
    serve_one(&system, "ann").await;
    system.db.execute("notify marker").await;
    system.db.execute("select oncepaid.give('bob', 'price_pack', 'welcome')").await;
    assert_eq!(listener.recv().await.unwrap().channel(), "marker");
    assert_eq!(listener.recv().await.unwrap().channel(), "oncepaid_jobs");
    until("the gift is served", async || system.balance("bob").await == 100).await;
    let listening = "pg_stat_activity where datname = current_database() and application_name = 'oncepaid-worker'
                     and query like 'LISTEN%'";
    assert_eq!(system.db.count(listening).await, 1);
}

#[tokio::test]
async fn statusz_fails_without_a_worker_or_with_a_late_payment() {
    let mut system = shop().workers(0).start().await;
    assert_eq!((status_of(&system, "/readyz").await, status_of(&system, "/statusz").await), (200, 503));
    system.start_worker(&[]).await;
    until("the status is good", async || status_of(&system, "/statusz").await == 200).await;

    system.stripe.inject(oncepaid_sim::Fault::Status(500));
    super::sell(&system, "ann").await;
    system.wait_for_job("failures > 0").await;
    system.db.execute("update oncepaid.jobs set created_at = now() - interval '6 minutes'").await;
    until("the status is bad", async || status_of(&system, "/statusz").await == 503).await;
}

#[tokio::test]
async fn a_restore_without_privileges_is_closed_again_and_every_table_can_be_published() {
    let mut system = shop().idle().sql("grant execute on all routines in schema oncepaid to public").start().await;
    system.start_worker(&[]).await;
    let ours = "pronamespace = 'oncepaid'::regnamespace";
    assert_eq!(
        system.db.count(&format!("pg_proc where {ours} and has_function_privilege('public', oid, 'execute')")).await,
        0
    );
    assert_mentions(&system.logs(), &["open to PUBLIC"]);
    let without_identity =
        "select relname from pg_class c where relnamespace = 'oncepaid'::regnamespace and relkind = 'r'
        and relreplident <> 'f' and not exists(select from pg_index where indrelid = c.oid and indisprimary)";
    assert_eq!(system.db.column(without_identity).await, [""; 0]);
}
