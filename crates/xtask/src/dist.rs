//! `cargo xtask dist`: an archive that installs without Rust or the checkout.

use std::{
    env::consts::{ARCH, OS},
    fs,
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};
use oncepaid_devkit::{Binaries, CLI, INGEST, WORKER, output_of};

use crate::cargo;

const PROGRAMS: [&str; 3] = [CLI, INGEST, WORKER];
const SHIPPED: [&str; 7] =
    ["README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT", ".env.example", "deploy", "docs"];
/// Each shell, and the name under which it looks for a script.
const COMPLETIONS: [(&str, &str); 3] = [("bash", "oncepaid.bash"), ("zsh", "_oncepaid"), ("fish", "oncepaid.fish")];

pub async fn run() -> Result<()> {
    let mut build = cargo::command("build");
    build.args(["--release", "--locked"]).args(PROGRAMS.map(|program| format!("--bin={program}")));
    cargo::run(build.env("SQLX_OFFLINE", "true")).await?;

    let Binaries(own_folder) = Binaries::beside_this_program();
    let archive = pack(&Binaries(own_folder.with_file_name("release")), &own_folder.with_file_name("dist")).await?;
    println!("{archive}");
    Ok(())
}

/// Gives the archive's path.
async fn pack(binaries: &Binaries, destination: &Path) -> Result<String> {
    let name = format!("oncepaid-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let staging = tempfile::tempdir()?;
    let root = staging.path().join(&name);
    for folder in [&root.join("bin"), &root.join("completions"), destination] {
        fs::create_dir_all(folder)?;
    }
    for program in PROGRAMS {
        fs::copy(binaries.0.join(program), root.join("bin").join(program)).context(program)?;
    }
    for (shell, file) in COMPLETIONS {
        let mut completions = binaries.command(CLI);
        completions.args(["completions", shell]).current_dir(&root);
        fs::write(root.join("completions").join(file), output_of(completions).await?)?;
    }
    let mut copy = Command::new("cp");
    copy.arg("-R").args(SHIPPED).arg(&root).current_dir(cargo::workspace());
    output_of(copy).await?;

    let archive = destination.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.arg("-czf").arg(&archive).args(["--owner=0", "--group=0", "-C"]).arg(staging.path()).arg(&name);
    output_of(tar).await?;
    Ok(archive.display().to_string())
}
