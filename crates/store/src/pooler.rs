//! Detects a transaction-mode pooler, behind which prepared statements and session settings would half work.

use std::time::Duration;

use sqlx::{Connection, PgConnection, Row};

use crate::{Error, Result};

async fn backend(connection: &mut PgConnection) -> Result<i32> {
    // The simple protocol, which every pooler passes on.
    Ok(sqlx::raw_sql("select pg_backend_pid()").fetch_one(connection).await?.try_get(0)?)
}

/// Two sessions keep two backends. A transaction pooler lends the first one's backend to the second, or moves it.
pub(crate) async fn refuse_transaction_mode(
    first: &mut PgConnection,
    mut second: PgConnection,
    host: &str,
) -> Result<()> {
    let before = backend(first).await?;
    // Twice running, since a pooler that lends two backends in turn would otherwise alternate along with us.
    let again = backend(first).await?;
    // A second session that has to wait for a backend shows that the first one is keeping its own.
    let other = tokio::time::timeout(Duration::from_secs(2), backend(&mut second)).await.ok().transpose()?;
    let after = backend(first).await?;
    if other.is_some() {
        second.close().await?;
    }
    if other == Some(before) || again != before || after != before {
        let problem = "DATABASE_URL points at a pooler in transaction mode, which oncepaid cannot use";
        return Err(Error::Setup(format!("{problem}. {}", remedy(host))));
    }
    Ok(())
}

fn remedy(host: &str) -> &'static str {
    if host.ends_with(".neon.tech") {
        "On Neon, remove -pooler from the host's name"
    } else if host.ends_with(".supabase.com") || host.ends_with(".supabase.co") {
        "On Supabase, use the same URL with port 5432 in place of 6543"
    } else {
        "Use the direct URL or a session-mode pool: on Supabase, port 5432 in place of 6543; on Neon, the host without \
         -pooler; on PgBouncer, a database with pool_mode=session"
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_known_host_gets_its_own_remedy() {
        assert!(super::remedy("ep-cool-1-pooler.eu-central-1.aws.neon.tech").starts_with("On Neon"));
        assert!(super::remedy("aws-0-eu-west-1.pooler.supabase.com").starts_with("On Supabase"));
    }
}
