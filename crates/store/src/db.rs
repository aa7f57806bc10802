//! Connections to Postgres, each use of which has a deadline.

use std::time::Duration;

use deadpool::Runtime;
use deadpool::managed::{Pool, PoolError, QueueMode};
use secrecy::{ExposeSecret, SecretString};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection};

use crate::pool::{self, Connector, Loan};
use crate::{Error, Result, pooler};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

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
    set tcp_user_timeout = '6s';";

/// Gives the seller's own SQL the settings that it expects, until the transaction ends.
pub(crate) const ORDINARY_SETTINGS: &str = "
    set local enable_seqscan to default; set local enable_bitmapscan to default; set local enable_hashjoin to default;
    set local enable_mergejoin to default; set local enable_material to default; set local plan_cache_mode to default;
    set local lock_timeout to default;";

/// Who uses a pool, which decides its session settings and deadline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Ingest and the worker: short, keyed statements.
    Service,
    /// The CLI and the console: reports and bulk changes.
    Operator,
}

#[derive(Clone)]
pub struct Db {
    pool: Pool<Connector>,
    deadline: Duration,
}

impl Db {
    /// Makes a pool without connecting. `name` appears in `pg_stat_activity`.
    pub fn new(url: &SecretString, name: &str, purpose: Purpose, max_connections: u32) -> Result<Self> {
        let url = url.expose_secret();
        let options = Some(url)
            .filter(|url| url.starts_with("postgres://") || url.starts_with("postgresql://"))
            .and_then(|url| url.parse::<PgConnectOptions>().ok())
            .ok_or_else(|| {
                Error::Setup(
                    "DATABASE_URL is not a Postgres URL. Write postgres://user:password@host:5432/database, \
                     and percent-encode any of @ : / ? # % in the password"
                        .into(),
                )
            })?;
        let options = options.application_name(name).extra_float_digits(None).disable_statement_logging();
        let (session_settings, deadline): (&[&str], _) = match purpose {
            Purpose::Service => (&[EVERY_SESSION, SERVICE_SESSION], Duration::from_secs(8)),
            Purpose::Operator => (&[EVERY_SESSION], Duration::from_hours(1)),
        };
        let pool = Pool::builder(Connector { options, session_settings }).max_size(max_connections as usize);
        // The connections in steady use stay fresh, and need no ping.
        let pool = pool.queue_mode(QueueMode::Lifo).runtime(Runtime::Tokio1).create_timeout(Some(CONNECT_TIMEOUT));
        Ok(Self { pool: pool.build().expect("it has a runtime for its timeout"), deadline })
    }

    /// The same pool, with another deadline for [`Db::run`].
    pub fn within(&self, deadline: Duration) -> Self {
        Self { deadline, ..self.clone() }
    }

    /// Runs `work` on a pooled connection. If the deadline passes, a commit's outcome is unknown.
    pub async fn run<T, E: From<Error>>(
        &self,
        work: impl AsyncFnOnce(&mut PgConnection) -> Result<T, E>,
    ) -> Result<T, E> {
        let attempt = async {
            let mut loan = Loan(None);
            let connection = loan.0.insert(self.pool.get().await.map_err(|error| match error {
                PoolError::Backend(error) => Error::Sql(error),
                _ => Error::Deadline(CONNECT_TIMEOUT),
            })?);
            let outcome = work(connection).await;
            // The ping also sends the rollback that a failure has left waiting.
            if outcome.is_ok() || pool::answers(connection).await {
                loan.0 = None;
            }
            outcome
        };
        tokio::time::timeout(self.deadline, attempt).await.map_err(|_| Error::Deadline(self.deadline))?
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
        let connecting = tokio::time::timeout(CONNECT_TIMEOUT, self.pool.manager().options.connect());
        connecting.await.map_err(|_| Error::Deadline(CONNECT_TIMEOUT))?.map_err(|error| match Error::from(error) {
            away if away.is_unreachable() => away,
            refused => {
                Error::Setup(format!("{refused}. Check the user, password, database and sslmode in DATABASE_URL"))
            }
        })
    }

    /// A dedicated connection that is known not to pass through a transaction-mode pooler.
    pub(crate) async fn session(&self) -> Result<PgConnection> {
        let mut first = self.dedicated().await?;
        pooler::refuse_transaction_mode(&mut first, self.dedicated().await?).await?;
        Ok(first)
    }

    pub async fn ping(&self) -> Result<()> {
        self.run(async |connection| Ok(connection.ping().await?)).await
    }
}
