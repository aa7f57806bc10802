//! `oncepaid init`: a commented config and `.env` to start from.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rand::distr::{Alphanumeric, SampleString};
use serde::Serialize;

use crate::exit::Verdict;
use crate::terminal::{Consent, Output};

const CONFIG: &str = include_str!("../../templates/oncepaid.toml");
const ENV: &str = include_str!("../../templates/env");

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to write the files
    #[arg(default_value = ".")]
    directory: PathBuf,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Serialize)]
struct Report {
    dry_run: bool,
    written: Vec<PathBuf>,
    kept: Vec<PathBuf>,
}

pub fn run(args: Args, output: Output) -> Result<Verdict> {
    let env = ENV.replace("{api_token}", &Alphanumeric.sample_string(&mut rand::rng(), 40));
    let mut report = Report { dry_run: args.consent.dry_run, written: Vec::new(), kept: Vec::new() };
    for (name, content, mode) in [("oncepaid.toml", CONFIG, 0o644), (".env", &env, 0o600)] {
        let path = args.directory.join(name);
        if path.exists() {
            report.kept.push(path);
            continue;
        }
        if !report.dry_run {
            create(&args.directory, &path, content, mode)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        report.written.push(path);
    }
    output.result(&report, |text| {
        for path in &report.written {
            text.line(format_args!("{} {}", if report.dry_run { "Would write" } else { "Wrote" }, path.display()));
        }
        for path in &report.kept {
            text.line(format_args!("Kept {}, which already exists", path.display()));
        }
        text.section("Next:")
            .line("  1. In .env, set DATABASE_URL, STRIPE_SECRET_KEY and STRIPE_WEBHOOK_SECRET. Keep it out of Git.")
            .line("  2. In oncepaid.toml, list what you sell.")
            .line("  3. Run `oncepaid migrate`, then `oncepaid doctor`.");
    })?;
    Ok(Verdict::Success)
}

fn create(directory: &Path, path: &Path, content: &str, mode: u32) -> std::io::Result<()> {
    fs::create_dir_all(directory)?;
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?.write_all(content.as_bytes())
}
