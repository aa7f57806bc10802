//! A whole installation: its own database, queues, config and Stripe simulator, and the real binaries.

mod builder;
mod clock;
mod ledger;
mod requests;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicUsize, Ordering},
};

pub use builder::{Builder, TEST_AMQP_URL, TEST_DATABASE_URL};
use oncepaid_sim::Sim;
pub use requests::send;
use tempfile::TempDir;

use crate::{Binaries, CLI, Database, INGEST, Output, Process, Queues, Service, WORKER, clean_up, free_port};

pub const API_TOKEN: &str = "devkit-api-token-0123456789abcdef";
pub const WEBHOOK_SECRET: &str = "whsec_devkit0123456789abcdefghijklmnop";

/// Variables for one program, on top of the system's. An empty value leaves the variable out.
type Overrides<'a> = &'a [(&'a str, &'a str)];

/// Dropping it ends its processes and removes its data. During a panic it first prints their logs.
pub struct System {
    pub ingests: Vec<Service>,
    pub workers: Vec<Service>,
    pub stripe: Sim,
    pub db: Database,
    pub http: reqwest::Client,
    pub amqp_url: String,
    env: BTreeMap<String, String>,
    binaries: Binaries,
    spawned: AtomicUsize,
    dir: TempDir,
}

impl System {
    /// The working folder of every program, which holds `oncepaid.toml` and the logs.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn write_file(&self, name: &str, content: &str) -> PathBuf {
        let path = self.dir().join(name);
        fs::write(&path, content).expect("a writable folder");
        path
    }

    /// Replaces `oncepaid.toml`, for programs started from now on.
    pub fn write_config(&self, toml: &str) {
        self.write_file("oncepaid.toml", toml);
    }

    /// Sets a variable for programs started from now on. An empty value leaves it out.
    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
    }

    pub fn env(&self, name: &str) -> &str {
        &self.env[name]
    }

    /// One of the programs, with this system's settings and no other environment.
    pub fn command(&self, program: &str, overrides: Overrides) -> Command {
        let mut env: BTreeMap<_, _> = self.env.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
        env.extend(overrides.iter().copied());
        env.retain(|_, value| !value.is_empty());
        let mut command = self.binaries.command(program);
        command.current_dir(self.dir()).envs(env);
        command
    }

    /// Runs `oncepaid` to its end.
    pub async fn cli(&self, arguments: &[&str]) -> Output {
        self.run(CLI, arguments, &[], "").await
    }

    /// Runs any of the programs to its end, such as a worker that should refuse to start.
    pub async fn run(&self, program: &str, arguments: &[&str], overrides: Overrides<'_>, input: &str) -> Output {
        let mut command = self.command(program, overrides);
        command.args(arguments);
        Output::of(command, input).await
    }

    /// Starts an ingest, without waiting for it or adding it to `ingests`.
    pub fn spawn_ingest(&self, overrides: Overrides) -> Service {
        self.spawn_listening(&[INGEST], overrides)
    }

    /// The same for `oncepaid serve`.
    pub fn spawn_serve(&self, overrides: Overrides) -> Service {
        self.spawn_listening(&[CLI, "serve"], overrides)
    }

    fn spawn_listening(&self, call: &[&str], overrides: Overrides) -> Service {
        let default = format!("127.0.0.1:{}", free_port());
        let address = self.env.get("ONCEPAID_LISTEN").unwrap_or(&default);
        let service = self.spawn(call, &[&[("ONCEPAID_LISTEN", address.as_str())], overrides].concat());
        Service { url: format!("http://{address}"), ..service }
    }

    /// Adds `oncepaid serve` to `ingests`, and waits until it is ready.
    pub async fn start_serve(&mut self, overrides: Overrides<'_>) -> &mut Service {
        let serve = self.spawn_serve(overrides);
        when_ready(self.ingests.push_mut(serve)).await
    }

    /// Starts a worker, without waiting for it or adding it to `workers`.
    pub fn spawn_worker(&self, overrides: Overrides) -> Service {
        self.spawn(&[WORKER], overrides)
    }

    /// Adds an ingest and waits until it is ready.
    pub async fn start_ingest(&mut self, overrides: Overrides<'_>) -> &mut Service {
        let ingest = self.spawn_ingest(overrides);
        when_ready(self.ingests.push_mut(ingest)).await
    }

    /// Adds a worker and waits until it is ready.
    pub async fn start_worker(&mut self, overrides: Overrides<'_>) -> &mut Service {
        let worker = self.spawn_worker(overrides);
        when_ready(self.workers.push_mut(worker)).await
    }

    /// Starts `oncepaid console` on a free port, and gives the link that it prints.
    pub async fn start_console(&self, arguments: &[&str]) -> anyhow::Result<(Process, String)> {
        let port = free_port();
        let mut command = self.command(CLI, &[]);
        let log = self.dir().join(format!("console-{port}.log"));
        crate::start_console(command.arg("console").args(arguments), port, &log).await
    }

    /// Waits until every ingest and worker is ready.
    pub async fn ready(&mut self) {
        for service in self.services() {
            when_ready(service).await;
        }
    }

    pub fn services(&mut self) -> impl Iterator<Item = &mut Service> {
        self.ingests.iter_mut().chain(&mut self.workers)
    }

    /// All that the ingests and workers have logged.
    pub fn logs(&self) -> String {
        self.ingests.iter().chain(&self.workers).map(|service| service.log()).collect()
    }

    pub async fn queues(&self) -> Queues {
        Queues::connect(&self.amqp_url, &self.db.name).await.expect("a connection to RabbitMQ")
    }

    fn spawn(&self, call: &[&str], overrides: Overrides) -> Service {
        let program = call[0];
        let name = format!("{program}-{}", self.spawned.fetch_add(1, Ordering::Relaxed) + 1);
        let metrics = format!("127.0.0.1:{}", free_port());
        let mut command =
            self.command(program, &[&[("ONCEPAID_METRICS_LISTEN", metrics.as_str())], overrides].concat());
        command.args(&call[1..]);
        let log_file = self.dir().join(format!("{name}.log"));
        let process = Process::spawn(&mut command, &log_file).expect("a started program");
        let metrics_url = format!("http://{metrics}");
        Service { name, url: metrics_url.clone(), metrics_url, process, command, log_file }
    }
}

async fn when_ready(service: &mut Service) -> &mut Service {
    service.ready().await.unwrap_or_else(|error| panic!("{error}"));
    service
}

impl Drop for System {
    fn drop(&mut self) {
        for service in self.services() {
            service.kill();
            if std::thread::panicking() {
                eprintln!("--- the end of {}'s log ---\n{}", service.name, service.log_tail());
            }
        }
        let (amqp_url, prefix) = (&self.amqp_url, &self.db.name);
        clean_up(async { Queues::connect(amqp_url, prefix).await?.delete_all().await });
    }
}
