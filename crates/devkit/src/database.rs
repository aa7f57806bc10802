//! Scratch databases, and SQL whose results come back as JSON.

use anyhow::{Context, Result};
use serde_json::Value;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, postgres::PgPoolOptions};
use url::Url;

use crate::clean_up;

/// An empty database on an existing server, dropped with this value.
pub struct Database {
    pub name: String,
    pub url: String,
    pub pool: PgPool,
    server_url: String,
}

impl Database {
    pub async fn create(server_url: &str) -> Result<Self> {
        let name = format!("oncepaid_{:012x}", rand::random::<u64>() >> 16);
        run_on(server_url, format!("create database {name}")).await.context("cannot create a scratch database")?;
        let mut url = Url::parse(server_url)?;
        url.set_path(&name);
        let pool = PgPoolOptions::new().max_connections(4).connect_lazy(url.as_str())?;
        Ok(Self { name, url: url.into(), pool, server_url: server_url.to_owned() })
    }

    /// A URL for a role that may do all that this one may, with only so many connections.
    pub async fn limited_to(&self, connections: u32) -> String {
        let (name, mut url) = (&self.name, Url::parse(&self.url).expect("it was a URL"));
        let owner = url.username();
        self.execute(&format!(
            "create role {name} login password '{name}' connection limit {connections} in role {owner}"
        ))
        .await;
        url.set_username(name).and(url.set_password(Some(name))).expect("it has a host");
        url.into()
    }

    /// Runs one or more statements.
    pub async fn try_execute(&self, sql: &str) -> sqlx::Result<()> {
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.pool).await.map(drop)
    }

    pub async fn execute(&self, sql: &str) {
        self.try_execute(sql).await.unwrap_or_else(|error| panic!("{error}\nin: {sql}"));
    }

    /// Each row of a query, as an object keyed by column.
    pub async fn rows(&self, query: &str) -> Vec<Value> {
        self.json_rows(&format!("with result as ({query}) select to_jsonb(result) from result")).await
    }

    /// The first column of each row.
    pub async fn column(&self, query: &str) -> Vec<Value> {
        self.json_rows(&format!("with result(cell) as ({query}) select coalesce(to_jsonb(cell), 'null') from result"))
            .await
    }

    /// The first column of the first row, or null if there is no row.
    pub async fn value(&self, query: &str) -> Value {
        self.column(query).await.into_iter().next().unwrap_or_default()
    }

    /// The number of rows in `from`, which may end in a `where` clause.
    pub async fn count(&self, from: &str) -> u64 {
        self.value(&format!("select count(*) from {from}")).await.as_u64().expect("a count")
    }

    pub async fn until_blocked(&self, sessions: u64) {
        let waiting = "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        crate::until("enough sessions wait for a lock", async || self.count(waiting).await >= sessions).await;
    }

    async fn json_rows(&self, sql: &str) -> Vec<Value> {
        let rows = sqlx::query_scalar(AssertSqlSafe(sql)).persistent(false).fetch_all(&self.pool).await;
        rows.unwrap_or_else(|error| panic!("{error}\nin: {sql}"))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        clean_up(run_on(&self.server_url, format!("drop database {} with (force)", self.name)));
        clean_up(run_on(&self.server_url, format!("drop role if exists {}", self.name)));
    }
}

async fn run_on(url: &str, sql: String) -> Result<()> {
    let mut connection = PgConnection::connect(url).await?;
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut connection).await?;
    Ok(connection.close().await?)
}

/// `text` as an SQL string literal.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
