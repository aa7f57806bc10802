//! The pool of connections. sqlx's own pings each one that returns, which doubles the round trips of short work.

use std::time::Duration;

use deadpool::managed::{Manager, Metrics, Object, RecycleError, RecycleResult};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};

const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// A connection that was lent this recently is taken to be alive.
const FRESH_FOR: Duration = Duration::from_secs(1);

pub(crate) async fn answers(connection: &mut PgConnection) -> bool {
    matches!(tokio::time::timeout(PING_TIMEOUT, connection.ping()).await, Ok(Ok(())))
}

pub(crate) struct Connector {
    pub options: PgConnectOptions,
    pub session_settings: &'static [&'static str],
}

impl Manager for Connector {
    type Type = PgConnection;
    type Error = sqlx::Error;

    async fn create(&self) -> sqlx::Result<PgConnection> {
        let mut connection = self.options.connect().await?;
        sqlx::raw_sql(sqlx::AssertSqlSafe(self.session_settings.concat())).execute(&mut connection).await?;
        Ok(connection)
    }

    async fn recycle(&self, connection: &mut PgConnection, metrics: &Metrics) -> RecycleResult<sqlx::Error> {
        let is_alive = metrics.last_used() < FRESH_FOR || answers(connection).await;
        is_alive.then_some(()).ok_or(RecycleError::message("no answer"))
    }
}

/// Dropped with its connection still in it, it closes that, since a query may still be running there.
pub(crate) struct Loan(pub Option<Object<Connector>>);

impl Drop for Loan {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}
