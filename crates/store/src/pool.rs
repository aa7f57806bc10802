//! Lends connections, and keeps those in steady use at hand.
//!
//! sqlx pings every connection that returns to its pool, which doubles the round trips of one-statement work.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use sqlx::pool::PoolConnection;
use sqlx::{Connection, PgConnection, PgPool, Postgres};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::Result;

const PING_TIMEOUT: Duration = Duration::from_secs(1);
/// A connection that answered this recently is taken to be alive.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// Whether a connection that has been idle for this long can be used.
pub(crate) async fn is_alive(connection: &mut PgConnection, idle_for: Duration) -> bool {
    idle_for < FRESH_FOR || matches!(tokio::time::timeout(PING_TIMEOUT, connection.ping()).await, Ok(Ok(())))
}

pub(crate) struct Pool {
    pub sqlx: PgPool,
    /// Callers wait here and not in sqlx's pool, which would never hear of a connection that is kept at hand.
    places: Semaphore,
    at_hand: Mutex<Vec<(PoolConnection<Postgres>, Instant)>>,
}

/// Dropped before it is given back, it closes the connection, whose query may still be running.
pub(crate) struct Loan<'a> {
    pool: &'a Pool,
    connection: Option<PoolConnection<Postgres>>,
    _place: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(sqlx: PgPool) -> Self {
        let places = Semaphore::new(sqlx.options().get_max_connections() as usize);
        Self { sqlx, places, at_hand: Mutex::default() }
    }

    pub async fn lend(&self) -> Result<Loan<'_>> {
        let mut loan =
            Loan { pool: self, connection: None, _place: self.places.acquire().await.expect("never closed") };
        loop {
            let kept = self.at_hand.lock().expect("never poisoned").pop();
            let Some((connection, since)) = kept else { break };
            if is_alive(loan.connection.insert(connection), since.elapsed()).await {
                return Ok(loan);
            }
            loan.discard();
        }
        loan.connection = Some(self.sqlx.acquire().await?);
        Ok(loan)
    }
}

impl Loan<'_> {
    pub fn connection(&mut self) -> &mut PgConnection {
        self.connection.as_mut().expect("held until given back")
    }

    /// `is_clean` vouches that it works and has no rollback to send.
    pub fn give_back(mut self, is_clean: bool) {
        let Some(mut connection) = self.connection.take() else { return };
        if is_clean {
            self.pool.at_hand.lock().expect("never poisoned").push((connection, Instant::now()));
        } else {
            // sqlx's ping has no deadline, so a silent connection would keep its place for ever.
            tokio::spawn(tokio::time::timeout(PING_TIMEOUT, connection.return_to_pool()));
        }
    }

    fn discard(&mut self) {
        drop(self.connection.take().map(PoolConnection::detach));
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.discard();
    }
}
