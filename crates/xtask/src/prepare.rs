//! `cargo xtask prepare`: regenerates the query data from which `store` builds without a database.

use std::{fs, time::SystemTime};

use anyhow::{Context, Result};
use oncepaid_devkit::Database;

use crate::{cargo, servers};

pub async fn run() -> Result<()> {
    let (server_url, _postgres) = servers::test_postgres().await?;
    let database = Database::create(&server_url).await?;
    database.try_execute("create schema oncepaid").await?;
    let migrations = fs::read_dir(cargo::workspace().join("migrations"))?;
    let mut migrations = migrations.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    migrations.sort();
    for path in migrations {
        database.try_execute(&fs::read_to_string(&path)?).await.with_context(|| format!("in {}", path.display()))?;
    }

    let store = cargo::workspace().join("crates/store");
    let query_data = store.join(".sqlx");
    if query_data.exists() {
        fs::remove_dir_all(&query_data)?;
    }
    fs::create_dir(&query_data)?;
    // The macros write their data only when the crate is compiled again.
    fs::File::open(store.join("build.rs"))?.set_modified(SystemTime::now())?;
    let mut check = cargo::command("clippy");
    check.arg("--all-targets").env("SQLX_OFFLINE", "false");
    cargo::run(check.env("SQLX_OFFLINE_DIR", &query_data).env("DATABASE_URL", &database.url)).await
}
