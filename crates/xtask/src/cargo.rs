//! Runs Cargo on the workspace.

use std::{env, os::unix::process::CommandExt, path::Path};

use anyhow::{Result, ensure};
use oncepaid_devkit::Binaries;
use tokio::process::Command;

pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("xtask is in crates/")
}

/// `cargo <subcommand> --workspace`. Always the whole workspace: a smaller selection would change features.
pub fn command(subcommand: &str) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args([subcommand, "--workspace"]).current_dir(workspace()).kill_on_drop(true);
    // `cargo run` set these for xtask, and build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

pub async fn run(command: &mut Command) -> Result<()> {
    let status = command.status().await?;
    ensure!(status.success(), "cargo failed ({status})");
    Ok(())
}

/// Makes a release build and gives it this task again, with `--binaries`: under load, the simulator needs the speed too.
pub async fn repeat_in_release() -> Result<()> {
    run(command("build").arg("--release")).await?;
    let release = Binaries::beside_this_program().0.with_file_name("release");
    let mut xtask = std::process::Command::new(release.join("xtask"));
    Err(xtask.args(env::args_os().skip(1)).arg("--binaries").arg(release).exec().into())
}
