//! Puts a [`System`] together.

use std::collections::BTreeMap;

use oncepaid_sim::Sim;
use tempfile::TempDir;

use super::{API_TOKEN, System, WEBHOOK_SECRET};
use crate::{Binaries, Database, HOOK_SECRET, http_client};

/// Names the Postgres server on which tests make their databases.
pub const TEST_DATABASE_URL: &str = "ONCEPAID_TEST_DATABASE_URL";
/// Names the RabbitMQ on which tests make their queues.
pub const TEST_AMQP_URL: &str = "ONCEPAID_TEST_AMQP_URL";

#[must_use]
pub struct Builder {
    config: String,
    sql: String,
    env: Vec<(String, String)>,
    migrate: Option<Vec<String>>,
    postgres_url: Option<String>,
    amqp_url: Option<String>,
    binaries: Binaries,
    ingests: usize,
    workers: usize,
}

impl System {
    /// By default: an empty config, a migrated database, one ingest and one worker, on the shared test servers.
    pub fn builder() -> Builder {
        Builder {
            config: String::new(),
            sql: String::new(),
            env: Vec::new(),
            migrate: Some(vec!["migrate".into()]),
            postgres_url: None,
            amqp_url: None,
            binaries: Binaries::beside_this_program(),
            ingests: 1,
            workers: 1,
        }
    }

    /// The default system with this `oncepaid.toml`.
    pub async fn start(config: &str) -> Self {
        Self::builder().config(config).start().await
    }
}

impl Builder {
    /// Adds to `oncepaid.toml`.
    pub fn config(mut self, toml: &str) -> Self {
        self.config += &format!("{toml}\n");
        self
    }

    /// Adds SQL to run after `migrate` and before any service starts, such as hook functions.
    pub fn sql(mut self, sql: &str) -> Self {
        self.sql += &format!("{sql};\n");
        self
    }

    /// Sets a variable for every program. An empty value leaves it out, as in `env("AMQP_URL", "")`.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn cutover(self, time: &str) -> Self {
        Self { migrate: Some(vec!["migrate".into(), "--cutover".into(), time.into()]), ..self }
    }

    /// Leaves the database empty, and starts no service.
    pub fn unmigrated(self) -> Self {
        Self { migrate: None, ..self.idle() }
    }

    /// Starts no service, so that the test can start its own.
    pub fn idle(self) -> Self {
        self.ingests(0).workers(0)
    }

    pub fn ingests(self, ingests: usize) -> Self {
        Self { ingests, ..self }
    }

    pub fn workers(self, workers: usize) -> Self {
        Self { workers, ..self }
    }

    /// Makes the database on this server instead of the shared one.
    pub fn postgres(self, server_url: &str) -> Self {
        Self { postgres_url: Some(server_url.into()), ..self }
    }

    /// Uses this broker instead of the shared one.
    pub fn rabbitmq(self, amqp_url: &str) -> Self {
        Self { amqp_url: Some(amqp_url.into()), ..self }
    }

    pub fn binaries(self, binaries: Binaries) -> Self {
        Self { binaries, ..self }
    }

    pub async fn start(self) -> System {
        let postgres_url = self.postgres_url.unwrap_or_else(|| shared_server(TEST_DATABASE_URL));
        let amqp_url = self.amqp_url.unwrap_or_else(|| shared_server(TEST_AMQP_URL));
        let db = Database::create(&postgres_url).await.expect("a database");
        let stripe = Sim::start().expect("a simulator");
        let env = [
            ("DATABASE_URL", db.url.as_str()),
            ("AMQP_URL", &amqp_url),
            ("ONCEPAID_QUEUE_PREFIX", &db.name),
            ("ONCEPAID_API_TOKEN", API_TOKEN),
            ("STRIPE_API_BASE", &stripe.url()),
            ("STRIPE_SECRET_KEY", &stripe.key()),
            ("STRIPE_WEBHOOK_SECRET", WEBHOOK_SECRET),
            ("ONCEPAID_STRIPE_RPS", "500"),
            ("HOOK_SECRET", HOOK_SECRET),
        ];
        let mut env = BTreeMap::from(env.map(|(name, value)| (name.to_owned(), value.to_owned())));
        env.extend(self.env);
        let mut system = System {
            ingests: Vec::new(),
            workers: Vec::new(),
            stripe,
            db,
            http: http_client(),
            amqp_url,
            env,
            binaries: self.binaries,
            spawned: Default::default(),
            dir: TempDir::with_prefix("oncepaid-system-").expect("a temporary folder"),
        };
        system.write_config(&self.config);
        if let Some(arguments) = self.migrate {
            system.cli(&arguments.iter().map(String::as_str).collect::<Vec<_>>()).await.success();
        }
        if !self.sql.is_empty() {
            system.db.execute(&self.sql).await;
        }
        system.ingests = (0..self.ingests).map(|_| system.spawn_ingest(&[])).collect();
        system.workers = (0..self.workers).map(|_| system.spawn_worker(&[])).collect();
        system.ready().await;
        system
    }
}

fn shared_server(variable: &str) -> String {
    std::env::var(variable)
        .unwrap_or_else(|_| panic!("{variable} is not set: run `cargo xtask test`, which starts the servers"))
}
