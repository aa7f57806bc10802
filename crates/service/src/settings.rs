//! Settings that more than one binary takes.

use std::convert::Infallible;

use secrecy::SecretString;
use url::Host;

#[derive(Clone, Debug, clap::Args)]
pub struct DatabaseArgs {
    /// Postgres 15 or later: postgres://user:password@host:5432/database
    #[arg(long, env = "DATABASE_URL", value_parser = secret)]
    pub database_url: SecretString,
    /// The most connections to Postgres that this process opens [default: 3, and 6 for `oncepaid serve`]
    #[arg(long, env = "ONCEPAID_DB_CONNECTIONS", value_parser = clap::value_parser!(u16).range(2..))]
    pub db_connections: Option<u16>,
}

impl DatabaseArgs {
    /// By default two ingests, two workers and a command fit in 15, which is what Supabase's pooler allows.
    pub fn connections(&self) -> usize {
        self.db_connections.unwrap_or(3).into()
    }
}

#[derive(Clone, Debug, clap::Args)]
pub struct BrokerArgs {
    /// RabbitMQ 3.10 or later: amqp://user:password@host:5672/%2f. Without it, workers find jobs by polling Postgres
    #[arg(long, env = "AMQP_URL", value_parser = secret)]
    pub amqp_url: Option<SecretString>,
    /// Starts each queue's name, so that deployments can share a virtual host
    #[arg(long, env = "ONCEPAID_QUEUE_PREFIX", default_value = "oncepaid")]
    pub queue_prefix: String,
}

/// Drops the whitespace around a pasted secret. It cannot fail, because clap would print a value that it refuses.
pub fn secret(value: &str) -> Result<SecretString, Infallible> {
    Ok(value.trim().into())
}

/// The secrets in a comma-separated list, as is set during a rotation.
pub fn split_secrets(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|secret| !secret.is_empty())
}

/// Whether an address names this machine.
pub fn is_loopback(host: &Host<impl AsRef<str>>) -> bool {
    match host {
        Host::Domain(name) => name.as_ref() == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

/// Says what a value copied from Stripe's Dashboard is, for an error about one pasted into the wrong setting.
pub fn describe_key(value: &str) -> &'static str {
    match value.split_once('_').map(|(prefix, _)| prefix) {
        Some("sk") => "a secret API key (sk_…)",
        Some("rk") => "a restricted API key (rk_…)",
        Some("pk") => "a publishable key (pk_…)",
        Some("whsec") => "a webhook signing secret (whsec_…)",
        Some("we" | "ed") => "the ID of a webhook endpoint",
        _ => "an unrecognised value",
    }
}
