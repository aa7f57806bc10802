//! Installs the Node implementation that oncepaid is timed against, under oncepaid's three program names.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use anyhow::{Context, Result};
use oncepaid_devkit::{Binaries, CLI, INGEST, WORKER, output_of};

pub async fn install(folder: &Path) -> Result<Binaries> {
    fs::create_dir_all(folder)?;
    fs::write(folder.join("package.json"), include_str!("../../baseline/package.json"))?;
    fs::write(folder.join("baseline.mjs"), include_str!("../../baseline/baseline.mjs"))?;
    let mut npm = Command::new("npm");
    npm.args(["install", "--no-audit", "--no-fund"]).current_dir(folder);
    output_of(npm).await.context("the baseline needs Node 26 or later, and npm")?;

    // The programs start with no PATH.
    let mut node = Command::new("node");
    node.args(["--print", "process.execPath"]);
    let node = output_of(node).await?;
    for (program, role) in [(CLI, "migrate"), (INGEST, "ingest"), (WORKER, "worker")] {
        let script = format!("#!{}\nimport(\"./baseline.mjs\").then((baseline) => baseline.{role}());\n", node.trim());
        fs::write(folder.join(program), script)?;
        fs::set_permissions(folder.join(program), fs::Permissions::from_mode(0o755))?;
    }
    Ok(Binaries(folder.to_owned()))
}
