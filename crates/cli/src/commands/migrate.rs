//! `oncepaid migrate`: brings the schema up to date. It never asks, because deployments run it unattended.

use anyhow::{Result, bail};
use chrono::{DateTime, SubsecRound, Utc};
use oncepaid_operator::Refusal;
use oncepaid_service::settings::DatabaseArgs;
use oncepaid_store::installation;
use serde::Serialize;

use crate::connect;
use crate::exit::Verdict;
use crate::terminal::time::{self, stamp};
use crate::terminal::{Consent, Output, count};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Hold what was paid before this time, as a previous handler may have served it. Only the first run stores it
    /// [default: now]
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    cutover: Option<DateTime<Utc>>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(Serialize)]
struct Report {
    dry_run: bool,
    migrations: usize,
    cutover: Option<DateTime<Utc>>,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let db = connect::database(&args.database)?;
    let migrations = installation::pending_migrations(&db).await.map_err(connect::explain)?;
    let stored = match args.consent.dry_run {
        true => db.check().await.ok(),
        false => Some(installation::migrate(&db, args.cutover).await?),
    };
    let cutover = stored.map(|installation| installation.cutover);
    if let (Some(asked), Some(stored)) = (args.cutover, cutover)
        && asked.trunc_subsecs(0) != stored
    {
        bail!(Refusal::Invalid(format!(
            "the schema is up to date, but its cutover is {}, which only `oncepaid go-live` moves. \
             To fulfil an order paid before it, run `oncepaid replay ORDER_ID`",
            stamp(stored)
        )));
    }
    let report = Report { dry_run: args.consent.dry_run, migrations, cutover: cutover.or(args.cutover) };
    output.result(&report, |text| {
        text.line(match (migrations, report.dry_run) {
            (0, _) => "The schema is up to date.".to_owned(),
            (_, true) => format!("Would apply {}.", count(migrations, "migration")),
            (_, false) => format!("Applied {}.", count(migrations, "migration")),
        });
        if let Some(cutover) = report.cutover {
            text.line(format_args!("Cutover: {}. Orders paid before it are held for you to decide.", stamp(cutover)));
        }
    })?;
    Ok(Verdict::Success)
}
