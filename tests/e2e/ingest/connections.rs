//! Poolers and TLS. Every binary connects through the same code, so ingest and `migrate` stand for all three.

use std::fs;

use oncepaid_devkit::{
    CLI, Certificate, INGEST, Postgres, Process, System, free_port, install::PGBOUNCER, is_listening, send,
};
use sqlx::{PgPool, postgres::PgConnectOptions};

use super::event;

/// Offers the system's database under the names `session` and `transaction`, each in that mode.
async fn start_pgbouncer(postgres: &Postgres, system: &System, port: u16, round_robin: u8) -> Process {
    let target = format!("host=127.0.0.1 port={} user=postgres dbname={}", postgres.port(), system.db.name);
    let config = format!(
        "[databases]\nsession = {target} pool_mode=session\ntransaction = {target} pool_mode=transaction\n\
         [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
         server_round_robin = {round_robin}\n"
    );
    postgres.put_file("pgbouncer.ini", config).unwrap();
    // As Postgres's user, since PgBouncer also refuses to run as root.
    let mut command = postgres.command(PGBOUNCER.locate().unwrap().join("pgbouncer").to_str().unwrap());
    let mut process = Process::spawn(command.arg("data/pgbouncer.ini"), &system.dir().join("pgbouncer.log")).unwrap();
    process.started("PgBouncer", async || is_listening(port).await).await.unwrap();
    process
}

#[tokio::test]
async fn a_session_pooler_works_and_a_transaction_pooler_is_refused() {
    let postgres = Postgres::launch().await.unwrap();
    let mut system = System::builder().postgres(&postgres.url()).unmigrated().start().await;
    let port = free_port();
    let pgbouncer = start_pgbouncer(&postgres, &system, port, 0).await;

    system.set_env("DATABASE_URL", &format!("postgres://postgres@127.0.0.1:{port}/session"));
    system.cli(&["migrate"]).await.success();
    system.start_ingest(&[]).await;
    assert_eq!(send(system.webhook(event("evt_1"))).await.0, 200);
    assert_eq!(system.get("/v1/users/u_1").await.0, 200);

    system.set_env("DATABASE_URL", &format!("postgres://postgres@127.0.0.1:{port}/transaction"));
    for (program, arguments) in [(INGEST, ["--listen=127.0.0.1:0"]), (CLI, ["migrate"])] {
        let error = system.run(program, &arguments, &[], "").await.expect_code(1).text();
        assert!(error.contains("transaction mode") && error.contains("5432"), "{program}: {error}");
    }

    // Two backends lent in turn look like two sessions, to a check that only alternates.
    drop(pgbouncer);
    let _pgbouncer = start_pgbouncer(&postgres, &system, port, 1).await;
    let options: PgConnectOptions = system.env("DATABASE_URL").parse().unwrap();
    let clients = PgPool::connect_lazy_with(options.extra_float_digits(None));
    for transaction in [clients.begin().await, clients.begin().await] {
        transaction.unwrap().commit().await.unwrap();
    }
    let error = system.cli(&["migrate"]).await.expect_code(1).text();
    assert!(error.contains("transaction mode"), "{error}");
}

#[tokio::test]
async fn postgres_is_reached_over_tls_and_its_certificate_is_checked() {
    let (certificate, mut postgres) = (Certificate::new().await, Postgres::create().await.unwrap());
    for name in ["server.crt", "server.key"] {
        postgres.put_file(name, fs::read(certificate.file(name)).unwrap()).unwrap();
    }
    postgres.configure("ssl = on").unwrap();
    postgres.start().await.unwrap();
    let mut system = System::builder().postgres(&postgres.url()).idle().start().await;

    let untrusting = format!("{}?sslmode=verify-full", system.db.url);
    let refused = system.run(INGEST, &["--listen=127.0.0.1:0"], &[("DATABASE_URL", &untrusting)], "").await;
    let error = refused.expect_code(1).text();
    assert!(error.contains("certificate") && error.contains("sslmode"), "{error}");

    let trusting = format!("{untrusting}&sslrootcert={}", certificate.file("server.crt").display());
    system.start_ingest(&[("DATABASE_URL", &trusting)]).await;
    assert_eq!(send(system.webhook(event("evt_1"))).await.0, 200);
    let encrypted = "select distinct ssl from pg_stat_ssl join pg_stat_activity using (pid)
                     where application_name like 'oncepaid-ingest%'";
    assert_eq!(system.db.column(encrypted).await, [true]);

    let (file, base) = (certificate.file("server.crt").display().to_string(), untrusting.split('?').next().unwrap());
    let pem = std::fs::read_to_string(&file).unwrap();
    for (query, variable, code) in [
        ("sslmode=no-verify", ("PGSSLROOTCERT", ""), 0),
        ("sslmode=verify-ca", ("PGSSLROOTCERT", &*pem), 0),
        ("sslrootcert=system", ("SSL_CERT_FILE", &*file), 0),
        ("sslrootcert=system", ("SSL_CERT_FILE", ""), 1),
    ] {
        let url = format!("{base}?{query}");
        system.run(oncepaid_devkit::CLI, &["status"], &[("DATABASE_URL", &url), variable], "").await.expect_code(code);
    }
}

// Elsewhere the system's trust store cannot be replaced through a variable.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn rabbitmq_is_reached_over_tls_and_its_certificate_is_checked() {
    use oncepaid_devkit::{RabbitMq, is_listening, until};

    let (certificate, mut rabbitmq, port) = (Certificate::new().await, RabbitMq::create().await.unwrap(), free_port());
    let [crt, key] = ["server.crt", "server.key"].map(|name| certificate.file(name).display().to_string());
    let tls = format!("listeners.ssl.1 = 127.0.0.1:{port}\nssl_options.certfile = {crt}\nssl_options.keyfile = {key}");
    rabbitmq.configure(&tls).unwrap();
    rabbitmq.start().await.unwrap();
    until("the TLS listener is up", async || is_listening(port).await).await;
    let url = format!("amqps://guest:guest@127.0.0.1:{port}/%2f");
    let mut system = System::builder().rabbitmq(&rabbitmq.url()).env("AMQP_URL", &url).workers(0).start().await;
    until("the certificate is refused", async || system.logs().contains("certificate")).await;

    system.ingests.clear();
    system.start_ingest(&[("SSL_CERT_FILE", &crt)]).await;
    assert_eq!(send(system.webhook(event("evt_1"))).await.0, 200);
    let is_announced = async || system.queues().await.inspect("payments").await.is_ok_and(|q| q.message_count() == 1);
    until("the job is announced", is_announced).await;
}
