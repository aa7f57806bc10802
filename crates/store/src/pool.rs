//! The pool of connections. sqlx's own pings each one that returns, which doubles the round trips of short work.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use deadpool::managed::{Manager, Metrics, Object, RecycleError, RecycleResult};
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, Row};
use tokio::time::timeout;

use crate::{Error, Result};

const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// A connection that was lent this recently is taken to be alive.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// How long a server that had no connection to spare is left alone.
const FULL_FOR: Duration = Duration::from_secs(1);

pub(crate) async fn set(connection: &mut PgConnection, settings: &str) -> Result<()> {
    Ok(sqlx::raw_sql(AssertSqlSafe(settings)).execute(connection).await.map(drop)?)
}

pub(crate) async fn require_writes(connection: &mut PgConnection) -> Result<()> {
    let row = sqlx::raw_sql("show transaction_read_only").fetch_one(connection).await?;
    (row.try_get::<&str, _>(0)? == "off").ok_or(Error::ReadOnly)
}

/// A session that began read-only stays so, as does one with a server that a failover has demoted.
pub(crate) async fn can_write(connection: &mut PgConnection) -> bool {
    matches!(timeout(PING_TIMEOUT, require_writes(connection)).await, Ok(Ok(())))
}

pub(crate) struct Connector {
    pub options: PgConnectOptions,
    session_settings: &'static [&'static str],
    found_full: Mutex<Option<Instant>>,
}

impl Connector {
    pub fn new(options: PgConnectOptions, session_settings: &'static [&'static str]) -> Self {
        Self { options, session_settings, found_full: Mutex::default() }
    }
}

impl Manager for Connector {
    type Type = PgConnection;
    type Error = Error;

    async fn create(&self) -> Result<PgConnection> {
        if self.found_full.lock().expect("never poisoned").is_some_and(|at| at.elapsed() < FULL_FOR) {
            return Err(Error::Full);
        }
        let connected = self.options.connect().await.map_err(Error::from);
        *self.found_full.lock().expect("never poisoned") =
            connected.as_ref().is_err_and(Error::is_full).then(Instant::now);
        let mut connection = connected?;
        set(&mut connection, &self.session_settings.concat()).await?;
        Ok(connection)
    }

    async fn recycle(&self, connection: &mut PgConnection, metrics: &Metrics) -> RecycleResult<Error> {
        let is_alive =
            metrics.last_used() < FRESH_FOR || matches!(timeout(PING_TIMEOUT, connection.ping()).await, Ok(Ok(())));
        is_alive.ok_or(RecycleError::message("no answer"))
    }
}

/// Dropped with its connection still in it, it closes that, since a query may still be running there.
pub(crate) struct Loan(pub Option<Object<Connector>>);

impl Drop for Loan {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}
