//! Starting `oncepaid console`.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use crate::Process;

/// Runs `command`, which is `oncepaid console`, on `port`. Gives it with the link that it prints to `log`.
pub async fn start_console(command: &mut Command, port: u16, log: &Path) -> Result<(Process, String)> {
    let link = || {
        let printed = fs::read_to_string(log).ok()?;
        printed.split_whitespace().find(|word| word.starts_with("http://")).map(str::to_owned)
    };
    let mut console = Process::spawn(command.args(["--listen", &format!("127.0.0.1:{port}")]), log)?;
    console.started("the console", async || link().is_some()).await?;
    Ok((console, link().expect("it was printed")))
}
