//! From settings to the services that commands use.

use anyhow::Result;
use oncepaid_service::settings::DatabaseArgs;
use oncepaid_store::{Db, Purpose};

/// Enough for the console's pages, which run a few queries side by side.
const MAX_CONNECTIONS: u32 = 4;

/// A pool that has not connected yet.
pub fn database(args: &DatabaseArgs) -> Result<Db> {
    Ok(Db::new(&args.database_url, "oncepaid", Purpose::Operator, MAX_CONNECTIONS)?)
}

/// Adds the remedy to a failure to reach Postgres.
pub fn explain(error: oncepaid_store::Error) -> anyhow::Error {
    if error.is_unreachable() {
        return anyhow::anyhow!("{error}. Check that Postgres is running at the host and port in DATABASE_URL");
    }
    error.into()
}
