//! From settings to the services that commands use.

use anyhow::Result;
use oncepaid_engine::settings::Planning;
use oncepaid_operator::Operator;
use oncepaid_queue::Broker;
use oncepaid_service::settings::{BrokerArgs, DatabaseArgs};
use oncepaid_store::{Db, Purpose};

/// The settings of every command that works on a migrated database.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Connect {
    #[command(flatten)]
    database: DatabaseArgs,
    #[command(flatten)]
    broker: BrokerArgs,
    #[command(flatten)]
    planning: Planning,
    /// Who the record of operator actions names [default: the login name]
    #[arg(long, env = "ONCEPAID_OPERATOR", value_name = "NAME")]
    operator: Option<String>,
}

impl Connect {
    /// Fails at once if the database is unreachable or not migrated.
    pub async fn operator(&self) -> Result<Operator> {
        let db = database(&self.database)?;
        db.check().await.map_err(explain)?;
        let login = || ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        let name = self.operator.clone().or_else(login).unwrap_or_else(|| "an operator".into());
        Ok(Operator { db, broker: Broker::of(&self.broker)?, planning: self.planning.clone(), name })
    }
}

/// A pool that has not connected yet.
pub fn database(args: &DatabaseArgs) -> Result<Db> {
    Ok(Db::new(&args.database_url, "oncepaid", Purpose::Operator, args.connections())?)
}

/// Adds the remedy to a failure to reach Postgres.
pub fn explain(error: oncepaid_store::Error) -> anyhow::Error {
    if error.is_unreachable() {
        return anyhow::anyhow!("{error}. Check that Postgres is running at the host and port in DATABASE_URL");
    }
    error.into()
}
