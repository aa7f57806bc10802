//! `oncepaid jobs`: unfinished work.

use anyhow::Result;
use oncepaid_core::Lane;
use oncepaid_store::operator::jobs::{Filter, Job};

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::time::{Range, relative};
use crate::terminal::{Listing, Output, Reasons, Text, shown};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Jobs that workers will run by themselves
    #[arg(long)]
    queued: bool,
    /// Jobs that have failed and will be retried
    #[arg(long)]
    failing: bool,
    /// Jobs that wait for a person
    #[arg(long)]
    held: bool,
    /// Only this lane: buyer, probe, sessions, invoices, subscriptions, payments, events, backfill, clock or effect:HOOK
    #[arg(long, value_parser = |name: &str| Lane::try_from(name.to_owned()))]
    lane: Option<Lane>,
    #[command(flatten)]
    reasons: Reasons,
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { queued, failing, held, lane, reasons: Reasons { reason, cause }, range, listing, connect } = args;
    let filter = Filter {
        queued,
        failing,
        held,
        lane: lane.map(String::from),
        reason_code: reason,
        cause,
        period: range.period()?,
    };
    let operator = connect.operator().await?;
    let fetch = async |after: Option<&str>, limit| operator.jobs(&filter, after, limit).await;
    listing.print(output, fetch, |job| job.id.to_string(), describe).await?;
    if held && !output.json {
        output.remark(|text| {
            text.line("A held order has no job: `oncepaid orders --attention` lists those.");
        });
    }
    Ok(Verdict::Success)
}

fn describe(text: &mut Text, jobs: &[Job]) {
    text.table(
        ["job", "state", "lane", "subject", "due", "failures", "reason"],
        jobs.iter().map(|job| {
            let reason = job.reason_code.map(|code| format!("{code}: {}", shown(&job.reason)));
            let [id, state, lane] = [job.id.to_string(), job.state.to_string(), job.lane.to_string()];
            let due = shown(&job.run_at.map(relative));
            [id, state, lane, job.subject.id.clone(), due, job.failures.to_string(), shown(&reason)]
        }),
    );
}
