//! Migrations, and the one row that describes this installation.

use std::time::Duration;

use chrono::{DateTime, Utc};
use oncepaid_core::mode::{SIMULATED, Served};
use secrecy::{ExposeSecret, SecretSlice, SecretString};
use sqlx::migrate::Migrator;
use sqlx::{Connection, PgConnection};

use crate::db::CONNECT_TIMEOUT;
use crate::{Db, Error, Result, pool};

#[derive(Clone, Debug)]
pub struct Installation {
    pub cutover: DateTime<Utc>,
    /// See [`oncepaid_core::Recorded::one_offs_since`].
    pub one_offs_since: Option<DateTime<Utc>>,
    pub installed_at: DateTime<Utc>,
    pub secret: SecretSlice<u8>,
    pub served: Served,
    simulated: bool,
}

impl Installation {
    /// Keeps made-up grants from a service that has a real `secret` of Stripe's.
    pub fn admit(&self, secret: &SecretString) -> Result<()> {
        let remedy = "this database holds what `oncepaid dev` simulated. Stop that with Ctrl-C, which clears it; \
                      if it was killed, run `oncepaid dev -- true`. Or use another database";
        (!self.simulated || secret.expose_secret().ends_with(SIMULATED)).ok_or(Error::Setup(remedy.into()))
    }
}

/// The history lives in our schema, apart from the user's own sqlx migrations.
fn migrator() -> Migrator {
    let mut migrator = sqlx::migrate!("../../migrations");
    migrator.create_schema("oncepaid");
    migrator.dangerous_set_table_name("oncepaid.migrations");
    migrator
}

async fn pending(connection: &mut PgConnection) -> Result<usize> {
    let history = sqlx::query_scalar::<_, i64>("select version from oncepaid.migrations where success");
    let applied = match history.fetch_all(connection).await.map_err(Error::from) {
        Err(error) if error.has_sqlstate("42P01") => Vec::new(),
        other => other?,
    };
    Ok(migrator().iter().filter(|migration| !applied.contains(&migration.version)).count())
}

/// How many migrations [`migrate`] would apply.
pub async fn pending_migrations(db: &Db) -> Result<usize> {
    pending(&mut db.session().await?).await
}

/// Brings the schema up to date. The first run stores the cutover: `cutover`, or else now.
pub async fn migrate(db: &Db, cutover: Option<DateTime<Utc>>) -> Result<Installation> {
    // Its own session, because a failed migration keeps its advisory lock until the session ends.
    let mut connection = db.session().await?;
    pool::require_writes(&mut connection).await?;
    migrator().run(&mut connection).await.map_err(|error| Error::Setup(format!("migration failed: {error}")))?;
    sqlx::query!(
        "insert into oncepaid.installation (cutover, secret)
         values (date_trunc('second', coalesce($1, now())), $2) on conflict do nothing",
        cutover,
        &rand::random::<[u8; 32]>()[..],
    )
    .execute(&mut connection)
    .await?;
    let installation = verify(&mut connection).await?;
    close_functions(&mut connection).await?;
    connection.close().await?;
    Ok(installation)
}

impl Db {
    /// Checks once that the database is reachable, usable and migrated.
    pub async fn check(&self) -> Result<Installation> {
        let checking = async {
            let mut connection = self.session().await?;
            let found = verify(&mut connection).await;
            connection.close().await?;
            found
        };
        let limit = 4 * CONNECT_TIMEOUT;
        tokio::time::timeout(limit, checking).await.map_err(|_| Error::Deadline(limit))?
    }

    /// A service's start-up: waits for a database that passes [`Db::check`].
    pub async fn wait_until_ready(&self) -> Result<Installation> {
        until_reachable(|| async {
            let installation = self.check().await?;
            self.run(close_functions).await?;
            Ok(installation)
        })
        .await
    }
}

/// Repeats `attempt` for as long as the database is unreachable.
pub async fn until_reachable<T, Attempt: Future<Output = Result<T>>>(attempt: impl Fn() -> Attempt) -> Result<T> {
    let mut tries: u32 = 0;
    loop {
        match attempt().await {
            Err(error) if error.is_unreachable() => {
                if tries.is_multiple_of(20) {
                    tracing::warn!(%error, "waiting for Postgres; check DATABASE_URL if this lasts");
                }
                tries += 1;
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            outcome => return outcome,
        }
    }
}

/// A restore with `--no-acl` lets every role call our functions again, which take any user's ID.
async fn close_functions(connection: &mut PgConnection) -> Result<()> {
    let open = "select exists(select from pg_proc where pronamespace = 'oncepaid'::regnamespace
                              and has_function_privilege('public', oid, 'execute'))";
    if !sqlx::query_scalar::<_, bool>(open).fetch_one(&mut *connection).await? {
        return Ok(());
    }
    // One at a time, since services start together.
    let closing = "select pg_advisory_xact_lock(hashtext('oncepaid.privileges'));
                   revoke execute on all routines in schema oncepaid from public";
    let closed = pool::set(connection, closing).await;
    if sqlx::query_scalar::<_, bool>(open).fetch_one(connection).await? {
        return Err(closed.err().filter(Error::is_unreachable).unwrap_or(Error::Setup(
            "every role may call oncepaid's functions, as after a restore with --no-acl. As their owner, run: \
             revoke execute on all routines in schema oncepaid from public"
                .into(),
        )));
    }
    tracing::warn!(
        "oncepaid's functions were open to PUBLIC, and are closed now; grant your app's role those it calls"
    );
    Ok(())
}

async fn verify(connection: &mut PgConnection) -> Result<Installation> {
    let unmigrated = || {
        Error::Setup(
            "the database at DATABASE_URL is not migrated for this version. Run `oncepaid migrate`, \
             and connect as the role that ran it"
                .into(),
        )
    };
    match pending(connection).await {
        Ok(0) => {}
        Err(error) if !error.has_sqlstate("42501") => return Err(error),
        _ => return Err(unmigrated()),
    }
    read(connection).await?.ok_or_else(unmigrated)
}

async fn read(connection: &mut PgConnection) -> Result<Option<Installation>> {
    let row = sqlx::query!(
        "select cutover, one_offs_since, installed_at, secret, served_test, served_live, simulated from oncepaid.installation"
    );
    Ok(row.fetch_optional(connection).await?.map(|row| Installation {
        cutover: row.cutover,
        one_offs_since: row.one_offs_since,
        installed_at: row.installed_at,
        secret: row.secret.into(),
        served: Served { test: row.served_test, live: row.served_live },
        simulated: row.simulated,
    }))
}

/// As it is now: `go-live` moves the cutover.
pub async fn current(connection: &mut PgConnection) -> Result<Installation> {
    read(connection).await?.ok_or(Error::Sql(sqlx::Error::RowNotFound))
}
