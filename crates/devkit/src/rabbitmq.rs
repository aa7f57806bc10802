//! A private RabbitMQ on loopback, which can be crashed, blocked and restarted.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use tempfile::TempDir;

use crate::{Process, Queues, free_port, install, is_listening, output_of};

/// Erlang's schedulers spin while they wait for each other, which makes a start take minutes on a busy machine.
const ONE_SCHEDULER: &str = "+S 1 +SDcpu 1 +sbwt none +sbwtdcpu none +sbwtdio none";

pub struct RabbitMq {
    server: Option<Process>,
    /// Erlang would start a port mapper that stays for ever, unless one already holds its port.
    _epmd: Process,
    programs: PathBuf,
    erlang_flags: &'static str,
    port: u16,
    epmd_port: u16,
    distribution_port: u16,
    dir: TempDir,
}

impl RabbitMq {
    /// Makes a new node and starts it.
    pub async fn launch() -> Result<Self> {
        let mut rabbitmq = Self::create().await?;
        rabbitmq.start().await?;
        Ok(rabbitmq)
    }

    /// The same on every core, as in production.
    pub async fn launch_for_benchmarks() -> Result<Self> {
        let mut rabbitmq = Self::create().await?;
        rabbitmq.erlang_flags = "";
        rabbitmq.start().await?;
        Ok(rabbitmq)
    }

    /// Makes a new node, to be configured and then started.
    pub async fn create() -> Result<Self> {
        let programs = install::RABBITMQ.locate()?;
        let dir = TempDir::with_prefix("oncepaid-rabbitmq-")?;
        fs::write(dir.path().join("plugins"), "[].")?;
        fs::write(dir.path().join("env.conf"), "")?;

        let epmd_port = free_port();
        let mut epmd = Command::new(install::locate_epmd(&programs)?);
        epmd.args(["-address", "127.0.0.1", "-port", &epmd_port.to_string()]);
        let mut epmd = Process::spawn(&mut epmd, &dir.path().join("epmd.log"))?;
        epmd.started("epmd", async || is_listening(epmd_port).await).await?;

        let (port, distribution_port) = (free_port(), free_port());
        let rabbitmq = Self {
            server: None,
            _epmd: epmd,
            programs,
            erlang_flags: ONE_SCHEDULER,
            port,
            epmd_port,
            distribution_port,
            dir,
        };
        rabbitmq
            .configure(&format!("listeners.tcp.1 = 127.0.0.1:{port}\ndistribution.listener.interface = 127.0.0.1"))?;
        Ok(rabbitmq)
    }

    /// Adds lines to `rabbitmq.conf`, for the next start.
    pub fn configure(&self, lines: &str) -> Result<()> {
        let mut file = File::options().create(true).append(true).open(self.dir().join("rabbitmq.conf"))?;
        Ok(writeln!(file, "{lines}")?)
    }

    pub async fn start(&mut self) -> Result<()> {
        let url = self.url();
        let server = Process::spawn(&mut self.command("rabbitmq-server")?, &self.dir().join("log"))?;
        self.server.insert(server).started("RabbitMQ", async || Queues::connect(&url, "").await.is_ok()).await
    }

    pub fn crash(&mut self) {
        self.server = None;
    }

    /// Raises or clears a memory alarm, during which the broker blocks every publisher.
    pub async fn set_memory_alarm(&self, raised: bool) -> Result<()> {
        self.ctl(&["set_vm_memory_high_watermark", if raised { "0.000001" } else { "0.4" }]).await.map(drop)
    }

    /// Runs `rabbitmqctl` against this node.
    pub async fn ctl(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.command("rabbitmqctl")?;
        command.arg("--quiet").args(arguments);
        output_of(command).await
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn url(&self) -> String {
        format!("amqp://guest:guest@127.0.0.1:{}/%2f", self.port)
    }

    fn command(&self, program: &str) -> Result<Command> {
        let dir = self.dir();
        let mut command = Command::new(self.programs.join(program));
        command
            .current_dir(dir)
            .env_clear()
            .env("PATH", env::join_paths([self.programs.clone()].into_iter().chain(install::path()))?)
            .env("HOME", dir)
            .env("LANG", "C.UTF-8")
            .env("ERL_FLAGS", self.erlang_flags)
            .env("ERL_EPMD_ADDRESS", "127.0.0.1")
            .env("ERL_EPMD_PORT", self.epmd_port.to_string())
            .env("RABBITMQ_CONF_ENV_FILE", dir.join("env.conf"))
            .env("RABBITMQ_CONFIG_FILE", dir.join("rabbitmq.conf"))
            .env("RABBITMQ_ADVANCED_CONFIG_FILE", dir.join("advanced.config"))
            .env("RABBITMQ_ENABLED_PLUGINS_FILE", dir.join("plugins"))
            .env("RABBITMQ_MNESIA_BASE", dir.join("data"))
            .env("RABBITMQ_LOG_BASE", dir)
            .env("RABBITMQ_LOGS", "-")
            // Makes the start script become the server, instead of staying on as its parent.
            .env("RUNNING_UNDER_SYSTEMD", "true")
            .env("RABBITMQ_NODENAME", "oncepaid@localhost")
            .env("RABBITMQ_DIST_PORT", self.distribution_port.to_string());
        Ok(command)
    }
}
