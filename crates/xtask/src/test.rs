//! `cargo xtask test`.

use std::{env, fs::Permissions, os::unix::fs::PermissionsExt, thread::available_parallelism};

use anyhow::{Context, Result};
use oncepaid_devkit::{
    TEST_AMQP_URL, TEST_DATABASE_URL,
    install::{self, AIOSMTPD, CHROMEDRIVER, NGINX, PGBOUNCER, POSTGRES, RABBITMQ},
    output_of,
};

use crate::{cargo, servers};

/// End-to-end tests mostly wait, so more of them than cores can run; too many would exhaust Postgres's connections.
const TEST_THREADS: (usize, usize) = (6, 10);

pub async fn run(arguments: &[String]) -> Result<()> {
    // Even with shared servers: tests that crash a server start their own.
    install::ensure_installed(&[AIOSMTPD, CHROMEDRIVER, NGINX, PGBOUNCER, POSTGRES, RABBITMQ])?;
    install_node_packages().await?;
    // `cargo test` alone would not build the binaries that the end-to-end tests run.
    cargo::run(cargo::command("build").arg("--all-targets")).await?;
    let ((database_url, _postgres), (amqp_url, _rabbitmq)) =
        tokio::try_join!(servers::test_postgres(), servers::test_rabbitmq())?;

    // Takes the files of interrupted tests with it. Root's Postgres runs as another user, who must pass through.
    let scratch = tempfile::Builder::new().prefix("oncepaid-test-").tempdir()?;
    std::fs::set_permissions(&scratch, Permissions::from_mode(0o711))?;

    let mut test = cargo::command("test");
    test.arg("--no-fail-fast").args(arguments);
    test.env(TEST_DATABASE_URL, database_url).env(TEST_AMQP_URL, amqp_url).env("TMPDIR", scratch.path());
    if env::var_os("RUST_TEST_THREADS").is_none() {
        test.env("RUST_TEST_THREADS", available_parallelism()?.get().clamp(TEST_THREADS.0, TEST_THREADS.1).to_string());
    }
    cargo::run(&mut test).await
}

/// For the client, which this also builds, the examples, and the tests that hold us to Stripe's types.
async fn install_node_packages() -> Result<()> {
    let mut npm = std::process::Command::new("npm");
    npm.args(["install", "--no-audit", "--no-fund"]).current_dir(cargo::workspace());
    output_of(npm).await.map(drop).context("the tests need Node 26 or later, and npm")
}
