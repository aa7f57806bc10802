//! Finds Postgres and RabbitMQ on this machine, or installs them.

use std::{
    env, fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::Uid;

const HOMEBREW_FORMULAE: [&str; 3] = ["/opt/homebrew/opt", "/usr/local/opt", "/home/linuxbrew/.linuxbrew/opt"];

/// A server that can be found or installed.
pub struct Software {
    name: &'static str,
    /// Names the folder of programs to use instead of searching.
    variable: &'static str,
    program: &'static str,
    /// Searched before `PATH`, as a parent folder and the start of a child's name.
    debian_home: (&'static str, &'static str),
    apt_package: &'static str,
    formula: &'static str,
    formula_family: &'static str,
}

pub const POSTGRES: Software = Software {
    name: "Postgres",
    variable: "ONCEPAID_POSTGRES_BIN",
    program: "initdb",
    debian_home: ("/usr/lib/postgresql", ""),
    apt_package: "postgresql",
    formula: "postgresql@17",
    formula_family: "postgresql",
};

// Debian's wrappers on `PATH` switch to the system's own node, so its real scripts come first.
pub const RABBITMQ: Software = Software {
    name: "RabbitMQ",
    variable: "ONCEPAID_RABBITMQ_BIN",
    program: "rabbitmq-server",
    debian_home: ("/usr/lib", "rabbitmq"),
    apt_package: "rabbitmq-server",
    formula: "rabbitmq",
    formula_family: "rabbitmq",
};

pub const PGBOUNCER: Software = Software {
    name: "PgBouncer",
    variable: "ONCEPAID_PGBOUNCER_BIN",
    program: "pgbouncer",
    debian_home: ("/", "usr"),
    apt_package: "pgbouncer",
    formula: "pgbouncer",
    formula_family: "pgbouncer",
};

// Homebrew has no formula for it; `pipx install aiosmtpd` puts it on `PATH`.
pub const AIOSMTPD: Software = Software {
    name: "The mail server aiosmtpd (`pipx install aiosmtpd`)",
    variable: "ONCEPAID_AIOSMTPD_BIN",
    program: "aiosmtpd",
    debian_home: ("/", "usr"),
    apt_package: "python3-aiosmtpd",
    formula: "pipx",
    formula_family: "aiosmtpd",
};

// Debian's package brings Chromium. Homebrew's brings only the driver, which then finds Chrome.
pub const CHROMEDRIVER: Software = Software {
    name: "Chromium's WebDriver",
    variable: "ONCEPAID_CHROMEDRIVER_BIN",
    program: "chromedriver",
    debian_home: ("/", "usr"),
    apt_package: "chromium-driver",
    formula: "chromedriver",
    formula_family: "chromedriver",
};

pub const NGINX: Software = Software {
    name: "nginx",
    variable: "ONCEPAID_NGINX_BIN",
    program: "nginx",
    debian_home: ("/", "usr"),
    apt_package: "nginx",
    formula: "nginx",
    formula_family: "nginx",
};

impl Software {
    /// The folder that holds its programs.
    pub fn locate(&self) -> Result<PathBuf> {
        let Self { name, variable, program, .. } = self;
        if let Some(folder) = env::var_os(variable) {
            let folder = std::path::absolute(folder)?;
            ensure!(folder.join(program).is_file(), "{variable} names {}, which has no {program}", folder.display());
            return Ok(folder);
        }
        let (parent, prefix) = self.debian_home;
        let folders = program_folders(parent, prefix).chain(homebrew_folders(self.formula_family)).chain(path());
        folder_with(program, folders).with_context(|| {
            format!("{name} was not found: install it, or set {variable} to the folder with {program}")
        })
    }

    fn is_missing(&self) -> bool {
        env::var_os(self.variable).is_none() && self.locate().is_err()
    }
}

/// Installs whichever of `wanted` is missing, with apt or Homebrew. Asks before using sudo.
pub fn ensure_installed(wanted: &[Software]) -> Result<()> {
    let missing: Vec<_> = wanted.iter().filter(|software| software.is_missing()).collect();
    let list =
        |field: fn(&Software) -> &'static str| missing.iter().map(|software| field(software)).collect::<Vec<_>>();
    if !missing.is_empty() {
        eprintln!("Not installed yet: {}.", list(|software| software.name).join(" and "));
        if folder_with("apt-get", path()).is_some() {
            install_with_apt(&list(|software| software.apt_package))?;
        } else if folder_with("brew", path()).is_some() {
            run(Command::new("brew").arg("install").args(list(|software| software.formula)))?;
        }
    }
    wanted.iter().try_for_each(|software| software.locate().map(drop))
}

fn install_with_apt(packages: &[&str]) -> Result<()> {
    let script = format!(
        "apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends {}",
        packages.join(" ")
    );
    if Uid::effective().is_root() {
        return run(Command::new("sh").args(["-c", &script]));
    }
    if !io::stdin().is_terminal() || !confirm(&format!("Run `sudo sh -c '{script}'`?"))? {
        bail!("nothing was installed. Run this, then try again:\n  sudo sh -c '{script}'");
    }
    run(Command::new("sudo").args(["sh", "-c", &script]))
}

fn confirm(question: &str) -> Result<bool> {
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// Erlang's port mapper, preferably the one installed beside RabbitMQ.
pub fn locate_epmd(rabbitmq: &Path) -> Result<PathBuf> {
    let folders = [rabbitmq.to_owned()].into_iter().chain(path()).chain(homebrew_folders("erlang"));
    Ok(folder_with("epmd", folders).context("Erlang's epmd was not found: put it on PATH")?.join("epmd"))
}

pub fn path() -> impl Iterator<Item = PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect::<Vec<_>>().into_iter()
}

fn folder_with(program: &str, mut folders: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    folders.find(|folder| folder.join(program).is_file())
}

fn homebrew_folders(family: &str) -> impl Iterator<Item = PathBuf> {
    HOMEBREW_FORMULAE.into_iter().flat_map(move |parent| program_folders(parent, family))
}

/// The `bin` and `sbin` of each folder in `parent` whose name starts with `prefix`, newest version first.
fn program_folders(parent: &str, prefix: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut homes: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
        .collect();
    homes.sort();
    homes.into_iter().rev().flat_map(|home| [home.join("bin"), home.join("sbin")])
}
