//! `oncepaid init`: a commented config and `.env` to start from.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use oncepaid_engine::settings::StripeArgs;
use oncepaid_operator::{Fit, Proposal};
use rand::distr::{Alphanumeric, SampleString};
use serde::Serialize;

use crate::exit::Verdict;
use crate::terminal::{Consent, Output, count};

const CONFIG: &str = include_str!("../../templates/oncepaid.toml");
const ENV: &str = include_str!("../../templates/env");

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Where to write the files
    #[arg(default_value = ".")]
    directory: PathBuf,
    /// Write the config from the account's active prices and recent payments. It only reads there
    #[arg(long)]
    from_stripe: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    stripe: StripeArgs,
}

#[derive(Serialize)]
struct Report {
    dry_run: bool,
    written: Vec<PathBuf>,
    kept: Vec<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from_stripe: Option<Proposal>,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let env = ENV.replace("{api_token}", &Alphanumeric.sample_string(&mut rand::rng(), 40));
    let from_stripe = if args.from_stripe { Some(Proposal::read(&args.stripe.client()?).await?) } else { None };
    let config = from_stripe.as_ref().map_or(CONFIG.to_owned(), |proposal| proposal.config.clone());
    let mut report = Report { dry_run: args.consent.dry_run, written: Vec::new(), kept: Vec::new(), from_stripe };
    let mut files = vec![("oncepaid.toml", &config, 0o644), (".env", &env, 0o600)];
    if args.from_stripe && args.directory.join("oncepaid.toml").exists() {
        files.push(("oncepaid.from-stripe.toml", &config, 0o644));
    }
    for (name, content, mode) in files {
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
        if let Some(Proposal { prices, payments, user_from, .. }) = &report.from_stripe {
            text.section(format_args!("The account has {}.", count(prices, "active price")));
            for Fit { source, fits } in user_from {
                text.line(format_args!("{source}: {fits} of the last {payments}"));
            }
        }
        text.section("Next:")
            .line("  1. In oncepaid.toml, list what you sell. `oncepaid dev` tries it with no Stripe account.")
            .line("  2. In .env, set DATABASE_URL, STRIPE_SECRET_KEY and STRIPE_WEBHOOK_SECRET. Keep it out of Git.")
            .line("  3. Start `oncepaid serve`, then run `oncepaid doctor`.");
    })?;
    Ok(Verdict::Success)
}

fn create(directory: &Path, path: &Path, content: &str, mode: u32) -> std::io::Result<()> {
    fs::create_dir_all(directory)?;
    OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?.write_all(content.as_bytes())
}
