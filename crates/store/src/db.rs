//! Connections to Postgres, each use of which has a deadline.

use std::sync::Arc;
use std::time::Duration;

use deadpool::Runtime;
use deadpool::managed::{Object, Pool, PoolError, QueueMode};
use secrecy::{ExposeSecret, SecretString};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};
use tokio::sync::Semaphore;

use crate::pool::{self, Connector, Loan};
use crate::{Error, Result, address, pooler};

const IDLE_FOR: Duration = Duration::from_secs(30);
const PAUSE_WHILE_FULL: Duration = Duration::from_millis(10);
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// Postgres otherwise keeps the session of a machine that has vanished for two hours, and it counts toward the limit.
pub(crate) const NOTICE_DEAD_CLIENTS: &str =
    "set tcp_keepalives_idle = 5; set tcp_keepalives_interval = 2; set tcp_keepalives_count = 3;";

/// A 2xx promises a flushed commit, and the locking here assumes read committed, whatever the server's defaults.
/// A scan that is turned off and still needed looks costly enough to be compiled, which takes longer than it runs.
const EVERY_SESSION: &str = "
    select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off';
    set default_transaction_isolation = 'read committed';
    set jit = off;";

/// Queue tables swing between empty and huge, so their statistics are always stale: a plan cached while one was
/// empty would scan it for ever. Services only look rows up by key, so they are told to.
/// A frozen process must lose its row locks before its lease ends, or nobody could take over its work: whether
/// it stopped between statements, or stopped reading a long answer. And a write that waits for a lock must fail before
/// its caller gives up on it, or it would commit unannounced.
const SERVICE_SESSION: &str = "
    set enable_seqscan = off; set enable_bitmapscan = off; set enable_hashjoin = off; set enable_mergejoin = off;
    set enable_material = off; set plan_cache_mode = force_generic_plan;
    set statement_timeout = '10s'; set lock_timeout = '5s';
    set idle_in_transaction_session_timeout = '6s';
    set tcp_user_timeout = '6s'; set oncepaid.announces_jobs = 'on';";

/// Undoes the planner's part of that, for the `session` or the `local` transaction.
macro_rules! free_planner {
    ($scope:literal) => {
        free_planner!($scope: "seqscan", "bitmapscan", "hashjoin", "mergejoin", "material")
    };
    ($scope:literal: $($method:literal),+) => { concat!($("set ", $scope, " enable_", $method, " to default;"),+) };
}

/// For a service's reports and bulk changes. Their plans are not kept, since the same connection serves keyed work next.
const CHORE_SESSION: &str = concat!(
    free_planner!("session"),
    "set plan_cache_mode = force_custom_plan; set statement_timeout = '30s'; reset oncepaid.announces_jobs;"
);
const CHORE_DEADLINE: Duration = Duration::from_secs(32);

/// Gives the seller's own SQL the settings that it expects, until the transaction ends.
pub(crate) const ORDINARY_SETTINGS: &str =
    concat!(free_planner!("local"), "set local plan_cache_mode to default; set local lock_timeout to default;");

/// Who uses a pool, which decides its session settings and deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Ingest and the worker: short, keyed statements.
    Service,
    /// The CLI and the console: reports and bulk changes.
    Operator,
}

/// A process has one pool. Each kind of work gets a handle to it, with its own deadline and share.
#[derive(Clone)]
pub struct Db {
    pool: Pool<Connector>,
    deadline: Duration,
    /// The narrowest first.
    shares: Vec<Arc<Semaphore>>,
    /// Session settings for the time of each use.
    settings: Option<&'static str>,
}

impl Db {
    /// Makes a pool without connecting. `name` appears in `pg_stat_activity`.
    pub fn new(url: &SecretString, name: &str, purpose: Purpose, max_connections: usize) -> Result<Self> {
        let options = address::parse(url.expose_secret())?;
        let options = options.application_name(name).extra_float_digits(None).disable_statement_logging();
        let (session_settings, deadline): (&[&str], _) = match purpose {
            Purpose::Service => (&[NOTICE_DEAD_CLIENTS, EVERY_SESSION, SERVICE_SESSION], Duration::from_secs(8)),
            Purpose::Operator => (&[NOTICE_DEAD_CLIENTS, EVERY_SESSION], Duration::from_hours(1)),
        };
        let pool = Pool::builder(Connector::new(options, session_settings)).max_size(max_connections);
        // The connections in steady use stay fresh, and need no ping. The others grow idle, and are given back.
        let pool = pool.queue_mode(QueueMode::Lifo).runtime(Runtime::Tokio1).create_timeout(Some(CONNECT_TIMEOUT));
        let pool = pool.build().expect("it has a runtime for its timeout");
        Ok(Self { pool, deadline, shares: Vec::new(), settings: None })
    }

    pub fn max_connections(&self) -> usize {
        self.pool.status().max_size
    }

    /// The same pool, with another deadline for [`Db::run`].
    pub fn within(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// A handle that, with its clones, uses at most this many of this one's connections. The wait for a turn comes
    /// before the deadline starts.
    pub fn share(&self, connections: usize) -> Self {
        let mut narrower = self.clone();
        narrower.shares.insert(0, Arc::new(Semaphore::new(connections)));
        narrower
    }

    /// For what the seller's own transactions and functions can hold up. It always leaves a connection for the rest.
    pub fn all_but_one(&self) -> Self {
        self.share(self.max_connections() - 1)
    }

    pub fn for_chores(&self) -> Self {
        Self { settings: Some(CHORE_SESSION), ..self.share(1).within(CHORE_DEADLINE) }
    }

    /// Its work soon fails if a row is locked: see [`Error::is_locked_out`].
    pub fn impatient(&self) -> Self {
        Self { settings: Some("set lock_timeout = '20ms'"), ..self.clone() }
    }

    /// Runs `work` on a pooled connection. If the deadline passes, a commit's outcome is unknown.
    pub async fn run<T, E: From<Error>>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut turns = Vec::new();
        for share in &self.shares {
            turns.push(share.acquire().await);
        }
        let attempt = async {
            let mut loan = Loan(None);
            let connection = loan.0.insert(self.borrow().await?);
            if let Some(settings) = self.settings {
                pool::set(connection, settings).await?;
            }
            let outcome = work(connection).await;
            // The question also sends the rollback that a failure has left waiting.
            if (outcome.is_ok() || pool::can_write(connection).await)
                && (self.settings.is_none() || pool::set(connection, SERVICE_SESSION).await.is_ok())
            {
                loan.0 = None;
            }
            outcome
        };
        tokio::time::timeout(self.deadline, attempt).await.map_err(|_| Error::Deadline(self.deadline))?
    }

    async fn borrow(&self) -> Result<Object<Connector>> {
        loop {
            match self.pool.get().await {
                Ok(connection) => {
                    self.pool.retain(|_, metrics| metrics.last_used() < IDLE_FOR);
                    return Ok(connection);
                }
                // Those that we already have will have to do.
                Err(PoolError::Backend(error)) if error.is_full() && self.pool.status().size > 0 => {
                    tokio::time::sleep(PAUSE_WHILE_FULL).await
                }
                Err(PoolError::Backend(error)) => return Err(error),
                Err(_) => return Err(Error::Deadline(CONNECT_TIMEOUT)),
            }
        }
    }

    /// Runs `work` in a transaction, which commits if it succeeds.
    pub async fn transact<T, E: From<Error>>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection) -> Result<T, E>,
    ) -> Result<T, E> {
        self.transact_if(true, work).await
    }

    /// Rolls back unless `keep`, to see what the work would do.
    pub async fn transact_if<T, E: From<Error>>(
        &self,
        keep: bool,
        work: impl AsyncFnOnce(&mut PgConnection) -> Result<T, E>,
    ) -> Result<T, E> {
        self.run(async |connection| {
            let mut transaction = connection.begin().await.map_err(Error::from)?;
            let value = work(&mut transaction).await?;
            if keep { transaction.commit().await } else { transaction.rollback().await }.map_err(Error::from)?;
            Ok(value)
        })
        .await
    }

    /// A connection outside the pool, whose failure keeps its cause.
    pub(crate) async fn dedicated(&self) -> Result<PgConnection> {
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.options().connect());
        connecting.await.map_err(|_| Error::Deadline(CONNECT_TIMEOUT))?.map_err(|error| match Error::from(error) {
            away if away.is_unreachable() => away,
            refused => Error::Setup(format!(
                "{refused}. Check the user, password, database, sslmode and sslrootcert in DATABASE_URL"
            )),
        })
    }

    /// A dedicated connection that is known not to pass through a transaction-mode pooler.
    pub(crate) async fn session(&self) -> Result<PgConnection> {
        let mut first = self.dedicated().await?;
        pooler::refuse_transaction_mode(&mut first, self.dedicated().await?, self.options().get_host()).await?;
        Ok(first)
    }

    pub(crate) fn options(&self) -> &PgConnectOptions {
        &self.pool.manager().options
    }

    /// Succeeds if Postgres answers, and takes writes.
    pub async fn ping(&self) -> Result<()> {
        self.run(pool::require_writes).await
    }
}
