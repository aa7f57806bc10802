//! A private Postgres on loopback, which can be crashed and restarted.

use std::{
    fs::{self, File, Permissions},
    io::Write,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use nix::{
    sys::signal::Signal,
    unistd::{Uid, User},
};
use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use crate::{Process, free_port, install::POSTGRES, output_of};

pub struct Postgres {
    server: Option<Process>,
    programs: PathBuf,
    /// Postgres refuses to run as root, so root runs it as another user.
    owner: Option<User>,
    port: u16,
    dir: TempDir,
}

impl Postgres {
    /// Makes a new cluster and starts it.
    pub async fn launch() -> Result<Self> {
        let mut postgres = Self::create().await?;
        postgres.start().await?;
        Ok(postgres)
    }

    /// Makes a new cluster, to be configured and then started.
    pub async fn create() -> Result<Self> {
        let owner = if Uid::effective().is_root() {
            Some(User::from_name("nobody")?.context("there is no user `nobody` to run Postgres as")?)
        } else {
            None
        };
        let dir = TempDir::with_prefix("oncepaid-postgres-")?;
        let postgres = Self { server: None, programs: POSTGRES.locate()?, owner, port: free_port(), dir };
        postgres.give_to_owner(postgres.dir.path())?;
        let mut initdb = postgres.command("initdb");
        initdb.args(["--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync", "data"]);
        output_of(initdb).await?;
        postgres.configure(&format!(
            "port = {}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nmax_connections = 400",
            postgres.port
        ))?;
        Ok(postgres)
    }

    /// Adds lines to `postgresql.conf`, for the next start.
    pub fn configure(&self, lines: &str) -> Result<()> {
        let mut file = File::options().append(true).open(self.dir.path().join("data/postgresql.conf"))?;
        Ok(writeln!(file, "{lines}")?)
    }

    /// Writes a file into the data folder that only the server can read, such as `server.key` or `pg_hba.conf`.
    pub fn put_file(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.dir.path().join("data").join(name);
        fs::write(&path, content)?;
        fs::set_permissions(&path, Permissions::from_mode(0o600))?;
        self.give_to_owner(&path)
    }

    pub async fn start(&mut self) -> Result<()> {
        let url = self.url();
        // SIGQUIT is an immediate shutdown: no checkpoint, and the backends and shared memory go with it.
        let log = self.dir.path().join("log");
        let server = Process::spawn_ended_by(Signal::SIGQUIT, self.command("postgres").args(["-D", "data"]), &log)?;
        // An error from the server itself, other than "starting up", means that it is listening and ready.
        let is_ready = async || match PgConnection::connect(&url).await {
            Ok(connection) => connection.close().await.is_ok(),
            Err(error) => error.as_database_error().is_some_and(|error| error.code().as_deref() != Some("57P03")),
        };
        self.server.insert(server).started("Postgres", is_ready).await
    }

    /// Stops it as a crash would: the next start has to recover from the write-ahead log.
    pub fn crash(&mut self) {
        self.server = None;
    }

    /// Copies the running cluster, once.
    pub async fn back_up(&self) -> Result<()> {
        let mut backup = self.command("pg_basebackup");
        backup.args(["--dbname", &self.url(), "--pgdata=backup", "--checkpoint=fast", "--no-sync"]);
        output_of(backup).await.map(drop)
    }

    /// Loses everything since [`Self::back_up`].
    pub async fn restore(&mut self) -> Result<()> {
        self.crash();
        let data = self.dir.path().join("data");
        fs::remove_dir_all(&data)?;
        fs::rename(self.dir.path().join("backup"), data)?;
        self.start().await
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// The superuser's URL for the database `postgres`.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// One of this installation's programs, such as `pg_dump`, run as the server's user in its folder.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        // Without a locale, Postgres refuses to start on macOS.
        command.env_clear().env("LC_ALL", "C").current_dir(&self.dir);
        if let Some(owner) = &self.owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
    }

    fn give_to_owner(&self, path: &Path) -> Result<()> {
        if let Some(owner) = &self.owner {
            chown(path, Some(owner.uid.as_raw()), Some(owner.gid.as_raw()))?;
        }
        Ok(())
    }
}
