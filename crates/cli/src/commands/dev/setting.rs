//! The variables of one simulation: those that the app shares, and those that only oncepaid's own children get.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use oncepaid_core::Config;
use oncepaid_core::config::Target;
use oncepaid_core::mode::SIMULATED;
use oncepaid_sim::Sim;
use rand::distr::{Alphanumeric, SampleString};
use tempfile::TempPath;

/// It is in the current folder for as long as the simulation runs.
pub const FILE: &str = ".oncepaid-dev.env";
pub const SIMULATOR: &str = "ONCEPAID_SIMULATOR";

/// These would reach a real broker, collector or address.
const WITHHELD: [&str; 6] = [
    "AMQP_URL",
    "ONCEPAID_CONFIG",
    "ONCEPAID_CONFIG_TEXT",
    "ONCEPAID_CONSOLE_HOSTS",
    "ONCEPAID_METRICS_LISTEN",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
];

pub struct Setting {
    pub api_url: String,
    pub simulator_url: String,
    pub webhook_secret: String,
    port: u16,
    shared: BTreeMap<String, String>,
}

fn random() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 32)
}

fn given(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

impl Setting {
    /// The token and the hooks' secrets are made up unless they are set, so that an app which has them still works.
    pub fn new(config: &Config, stripe: &Sim, simulator_url: &str, port: u16) -> Self {
        let (api_url, webhook_secret) = (format!("http://127.0.0.1:{port}"), format!("whsec_{}{SIMULATED}", random()));
        let mut shared = BTreeMap::from([
            ("ONCEPAID_URL".into(), api_url.clone()),
            ("ONCEPAID_API_TOKEN".into(), given("ONCEPAID_API_TOKEN").unwrap_or_else(random)),
            (SIMULATOR.into(), simulator_url.to_owned()),
            ("STRIPE_API_BASE".into(), stripe.url()),
            ("STRIPE_SECRET_KEY".into(), stripe.key()),
        ]);
        for hook in &config.hooks {
            if let Target::Http { secret_env, .. } = &hook.target {
                shared.insert(secret_env.clone(), given(secret_env).unwrap_or_else(|| format!("whsec_{}", random())));
            }
        }
        Self { api_url, simulator_url: simulator_url.to_owned(), webhook_secret, port, shared }
    }

    pub fn share(&mut self, name: &str, value: &str) {
        self.shared.insert(name.into(), value.into());
    }

    pub fn shared(&self) -> &BTreeMap<String, String> {
        &self.shared
    }

    /// This program again, in a `folder` that has its config, and no `.env` to bring back what is withheld.
    pub fn own_command(&self, arguments: &[&str], folder: &Path, database_url: &str) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        WITHHELD.into_iter().for_each(|name| _ = command.env_remove(name));
        command.args(arguments).current_dir(folder).envs(&self.shared).envs([
            ("DATABASE_URL", database_url),
            ("NO_PROXY", "127.0.0.1,localhost,::1"),
            ("ONCEPAID_LISTEN", &format!("127.0.0.1:{}", self.port)),
            ("ONCEPAID_LOG", &given("ONCEPAID_LOG").unwrap_or("warn".into())),
            ("ONCEPAID_STRIPE_RPS", "1000"),
            ("STRIPE_WEBHOOK_SECRET", &self.webhook_secret),
        ]);
        Ok(command)
    }

    /// The file goes when the result is dropped. None if it is another simulation's.
    pub fn write_file(&self) -> Result<Option<(TempPath, File)>> {
        let lines = String::from_iter(self.shared.iter().map(|(name, value)| format!("{name}={}\n", value.trim())));
        let cannot = || format!("cannot write {FILE}");
        let mut file = OpenOptions::new().append(true).create(true).mode(0o600).open(FILE).with_context(cannot)?;
        if file.try_lock().is_err() {
            return Ok(None);
        }
        file.set_len(0).and_then(|()| file.write_all(lines.as_bytes())).with_context(cannot)?;
        Ok(Some((TempPath::try_from_path(FILE)?, file)))
    }
}
