//! Child processes that cannot outlive their parent.

use std::{
    fs::{self, File},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use crate::wait::{PATIENCE, try_until, until};

const LOG_TAIL_LINES: usize = 40;
/// A server that is still starting can accept a connection and never answer on it.
const TRY_DEADLINE: Duration = Duration::from_secs(10);

/// A child in its own process group, which ends when this is dropped or the parent dies in any way.
pub struct Process {
    child: Child,
    watchdog: Child,
    fatal: Signal,
    /// None if it writes to our own output.
    log: Option<PathBuf>,
}

impl Process {
    /// Starts `command`, appending its output to the file `log`.
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        Self::spawn_ended_by(Signal::SIGKILL, command, log)
    }

    pub(crate) fn spawn_ended_by(fatal: Signal, command: &mut Command, log: &Path) -> Result<Self> {
        let output = File::options().create(true).append(true).open(log)?;
        Self::start(fatal, command.stdout(output.try_clone()?).stderr(output), Some(log.to_owned()))
    }

    /// Starts `command` with the output that it has been given, or else with ours.
    pub fn spawn_aloud(command: &mut Command) -> Result<Self> {
        Self::start(Signal::SIGKILL, command, None)
    }

    fn start(fatal: Signal, command: &mut Command, log: Option<PathBuf>) -> Result<Self> {
        command.process_group(0).stdin(Stdio::null());
        let child = command.spawn().with_context(|| format!("cannot start {}", command.get_program().display()))?;
        // `read` returns when the pipe closes, which happens even if this process is killed outright.
        let watchdog = Command::new("/bin/sh")
            .args(["-c", &format!("read _; kill -{} -{}", fatal as i32, child.id())])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { child, watchdog, fatal, log })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the child's status")?;
        // The group's number may now be reused, so nothing may signal it any more.
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
        Some(status)
    }

    pub fn is_running(&mut self) -> bool {
        self.exit_status().is_none()
    }

    pub fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            // Fails only if the group ended a moment ago.
            let _ = killpg(Pid::from_raw(self.id() as i32), signal);
        }
    }

    /// Ends the process with no chance to clean up.
    pub fn kill(&mut self) {
        self.signal(self.fatal);
        let _ = self.child.wait();
        self.exit_status();
    }

    pub fn freeze(&mut self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::SIGCONT);
    }

    /// Sends SIGTERM and waits for the exit.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::SIGTERM);
        self.exited().await
    }

    pub async fn exited(&mut self) -> ExitStatus {
        until(&format!("process {} exits", self.id()), async || !self.is_running()).await;
        self.exit_status().expect("it has exited")
    }

    /// Waits until `is_ready`; fails with the log's end if the process exits first.
    pub async fn started(&mut self, name: &str, mut is_ready: impl AsyncFnMut() -> bool) -> Result<()> {
        let mut answers = async || tokio::time::timeout(TRY_DEADLINE, is_ready()).await.unwrap_or(false);
        let waited = try_until(2 * PATIENCE, name, async || !self.is_running() || answers().await).await;
        if let Some(status) = self.exit_status() {
            bail!("{name} stopped ({status}):\n{}", self.log_tail());
        }
        ensure!(waited.is_ok(), "{name} did not become ready:\n{}", self.log_tail());
        Ok(())
    }

    /// All that it has written to standard output and standard error.
    pub fn log(&self) -> String {
        self.log.as_ref().map_or_default(|log| String::from_utf8_lossy_owned(fs::read(log).expect("the log file")))
    }

    pub fn log_tail(&self) -> String {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs a command to its end and returns its standard output; a failure carries its standard error.
pub async fn output_of(command: Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = tokio::process::Command::from(command).kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot start {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
