//! `oncepaid dev` and `oncepaid simulate`, in a seller's own folder.

mod acts;
mod guards;

use std::process::Command;

use oncepaid_devkit::{Binaries, CLI, Database, Output, Process, TEST_DATABASE_URL};
use serde_json::Value;
use tempfile::TempDir;

const PACK: &str = "[[product]]\nname = 'pack'\nprice = 'price_pack'\ncredits = 100\n";

pub struct Folder {
    dir: TempDir,
    pub db: Database,
}

impl Folder {
    pub async fn with(config: &str) -> Self {
        let db = Database::create(&std::env::var(TEST_DATABASE_URL).expect("run `cargo xtask test`")).await.unwrap();
        let folder = Self { dir: TempDir::new().unwrap(), db };
        folder.write("oncepaid.toml", config);
        folder.write(".env", &format!("DATABASE_URL={}", folder.db.url));
        folder
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::write(self.dir.path().join(name), text).unwrap();
    }

    /// With `oncepaid` on its PATH.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let binaries = Binaries::beside_this_program();
        let mut command = binaries.command(CLI);
        let path = format!("{}:{}", binaries.0.display(), std::env::var("PATH").unwrap());
        command.args(arguments).current_dir(&self.dir).env("PATH", path);
        command
    }

    pub async fn run(&self, words: &str) -> Output {
        Output::of(self.command(&Vec::from_iter(words.split(' '))), "").await
    }

    /// Gives it once it is ready, with what it printed then.
    pub async fn start(&self, arguments: &[&str]) -> (Process, Value) {
        let log = self.dir.path().join(format!("{}.log", rand::random::<u32>()));
        let mut dev = Process::spawn(&mut self.command(&[&["dev", "--json"], arguments].concat()), &log).unwrap();
        let printed = || {
            let text = std::fs::read_to_string(&log).unwrap();
            let mut values = text.match_indices('{').map(|(at, _)| serde_json::Deserializer::from_str(&text[at..]));
            values.find_map(|it| it.into_iter::<Value>().next()?.ok().filter(|it| it["simulator"].is_string()))
        };
        dev.started("oncepaid dev", async || printed().is_some()).await.unwrap();
        (dev, printed().unwrap())
    }

    /// The report of something that leaves nothing in need of attention.
    pub async fn simulate(&self, words: &str) -> Value {
        self.run(&format!("simulate {words} --json")).await.success().json()
    }
}
