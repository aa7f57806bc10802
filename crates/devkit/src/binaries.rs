//! The product's three programs, as a user runs them.

use std::{
    ops::{Deref, DerefMut},
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::Result;
use serde_json::Value;
use tokio::io::AsyncWriteExt;

use crate::{PATIENCE, Process, http_client};

pub const CLI: &str = "oncepaid";
pub const INGEST: &str = "oncepaid-ingest";
pub const WORKER: &str = "oncepaid-worker";

/// A folder that holds the three programs.
#[derive(Clone)]
pub struct Binaries(pub PathBuf);

impl Binaries {
    /// The folder of the profile in which Cargo built the running test or tool.
    pub fn beside_this_program() -> Self {
        let program = std::env::current_exe().expect("this program's path");
        Self(program.ancestors().find(|folder| folder.join(".cargo-lock").exists()).expect("Cargo built it").to_owned())
    }

    /// One of the programs, with an empty environment.
    pub fn command(&self, program: &str) -> Command {
        let path = self.0.join(program);
        assert!(path.is_file(), "{} is not built: `cargo xtask test` builds it first", path.display());
        let mut command = Command::new(path);
        command.env_clear();
        command
    }
}

/// How a program ended, and what it printed.
#[derive(Debug)]
pub struct Output {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs `command` to its end with `input` on standard input.
    pub async fn of(command: Command, input: &str) -> Self {
        let program = command.get_program().display().to_string();
        let mut command = tokio::process::Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot start {program}: {error}"));
        let mut stdin = child.stdin.take().expect("a pipe");
        let feed = async move { stdin.write_all(input.as_bytes()).await };
        // A program may exit without reading its input.
        let (_, output) = tokio::join!(feed, tokio::time::timeout(2 * PATIENCE, child.wait_with_output()));
        let output = output.unwrap_or_else(|_| panic!("{program} did not exit")).expect("the program's output");
        let text = |bytes| String::from_utf8(bytes).expect("UTF-8 output");
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn expect_code(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "unexpected exit code after:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.expect_code(0)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("not JSON ({error}):\n{}", self.text()))
    }

    /// Standard output, then standard error.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

/// A running ingest or worker.
pub struct Service {
    pub name: String,
    /// Where an ingest listens, such as `http://127.0.0.1:20000`. A worker's is its `metrics_url`.
    pub url: String,
    pub metrics_url: String,
    pub(crate) process: Process,
    pub(crate) command: Command,
    pub(crate) log_file: PathBuf,
}

impl Service {
    pub async fn is_ready(&self) -> bool {
        is_ready(&self.url).await
    }

    /// Waits for `/readyz`; fails with the log's end if the service exits first.
    pub async fn ready(&mut self) -> Result<()> {
        self.process.started(&self.name, async || is_ready(&self.url).await).await
    }

    /// Kills it if it still runs, and starts it again with the same settings. Does not wait until it is ready.
    pub fn respawn(&mut self) {
        self.process.kill();
        // Otherwise it would die at the same point again.
        self.command.env_remove("ONCEPAID_CRASH_AT");
        self.process = Process::spawn(&mut self.command, &self.log_file).expect("it started before");
    }

    pub async fn restart(&mut self) {
        self.respawn();
        self.ready().await.unwrap_or_else(|error| panic!("{error}"));
    }

    /// The most memory that the process has had resident. Not a number except on Linux.
    pub fn peak_mib(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap_or_default();
        let kib =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        kib.unwrap_or(f64::NAN) / 1024.0
    }

    /// The text of `/metrics`.
    pub async fn metrics(&self) -> String {
        let response = http_client().get(format!("{}/metrics", self.metrics_url)).send().await;
        response.expect("an answer from /metrics").text().await.expect("the metrics")
    }
}

async fn is_ready(url: &str) -> bool {
    http_client().get(format!("{url}/readyz")).send().await.is_ok_and(|response| response.status().is_success())
}

impl Deref for Service {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Service {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
