//! `oncepaid go-live`: ends the test grants, so that the database can serve live payments.

use anyhow::Result;
use chrono::{DateTime, Utc};
use oncepaid_operator::GoingLive;

use super::pace::Report;
use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::time::{self, stamp};
use crate::terminal::{Consent, Output, Text, count};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Hold the live orders that were paid before this time [default: now, unless live orders have been served]
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    cutover: Option<DateTime<Utc>>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let (operator, dry_run) = (args.connect.operator().await?, args.consent.dry_run);
    let mut going = operator.going_live(args.cutover).await?;
    if !dry_run && !going.already_live {
        args.consent.confirm(output, |text| describe(text, "This ends", &going))?;
        going = operator.go_live(args.cutover).await?;
    }
    output.result(&Report { dry_run, result: &going, settled: None }, |text| {
        describe(text, if dry_run { "Would end" } else { "A worker with the live key now ends" }, &going);
    })?;
    Ok(Verdict::Success)
}

fn describe(text: &mut Text, verb: &str, going: &GoingLive) {
    let GoingLive { ends, cutover, .. } = going;
    if going.already_live {
        text.line("This database is live already, so nothing changes.");
        return;
    }
    text.line(format_args!(
        "{verb} {} and {} from test payments: {} and {} of {}.",
        count(ends.orders, "order"),
        count(ends.subscriptions, "subscription"),
        count(ends.credits, "unspent credit"),
        count(ends.licenses, "licence key"),
        count(ends.users, "user"),
    ));
    text.line("Nobody owes what they spent of them. Workers with a test key stop, and cannot be used here again.");
    text.line(format_args!("Cutover: {}. Live orders paid before it are held for you to decide.", stamp(*cutover)));
    if let Some(at) = going.early_live_event_at {
        text.line(format_args!("Live events have come since {}; an earlier --cutover serves those too.", stamp(at)));
    }
}
