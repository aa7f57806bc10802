//! `oncepaid reconcile`: queues whatever the webhooks missed, and leaves the rest to the workers.

use anyhow::{Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use oncepaid_core::Source;
use oncepaid_engine::reconcile::{self, Reconcile};
use oncepaid_store::installation;
use oncepaid_store::operator::Period;
use serde::Serialize;

use crate::connect::{Connect, Planning};
use crate::exit::{Verdict, WrongCall};
use crate::terminal::time::{Range, stamp};
use crate::terminal::{Consent, Output, Text};

/// As far back as Stripe keeps events.
const USUAL_PERIOD: TimeDelta = TimeDelta::days(30);

#[derive(Debug, clap::Args)]
#[command(after_help = "--since is the cutover by default, or 30 days ago if that is later.")]
pub struct Args {
    #[command(flatten)]
    range: Range,
    /// Only this Connect account [default: your own account, and each one with an order or a subscription here]
    #[arg(long, value_name = "ACCOUNT_ID")]
    account: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connect: Connect,
    #[command(flatten)]
    planning: Planning,
}

#[derive(Serialize)]
struct Report {
    dry_run: bool,
    since: DateTime<Utc>,
    until: Option<DateTime<Utc>>,
    found: u64,
    #[serde(flatten)]
    detail: reconcile::Report,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { range, account, consent, connect, planning } = args;
    let Period { since, until } = range.period()?;
    let operator = connect.operator().await?;
    let (stripe, rules) = planning.load(&operator).await?;
    let cutover = operator.db().run(installation::current).await?.cutover;
    let since = since.unwrap_or_else(|| cutover.max(Utc::now() - USUAL_PERIOD));
    ensure!(
        until.is_none_or(|until| until > since),
        WrongCall(format!("--until is before {}, where a reconcile starts by default; give --since", stamp(since)))
    );
    let dry_run = consent.dry_run;
    if !dry_run {
        consent.confirm(output, |text| {
            text.line(format_args!(
                "This queues whatever was missed since {}. Nothing is granted twice.",
                stamp(since)
            ));
            if since < cutover {
                let cutover = stamp(cutover);
                text.line(format_args!("Orders paid before the cutover, {cutover}, are held unless imported."));
            }
        })?;
    }

    let progress = output.progress("Comparing with Stripe", None);
    let advance = &|listed| progress.inc(listed);
    let (db, stripe, rules, source) = (operator.db(), &stripe, &rules, Source::Reconcile);
    let run = Reconcile { db, stripe, rules, source, since, cutover, until, thorough: true, account, dry_run, advance };
    let detail = run.run().await?;
    drop(progress);

    let report = Report { dry_run, since, until, found: detail.found(), detail };
    if !dry_run {
        db.run(async |db| operator.record(db, "reconcile", &[], None, &report).await).await?;
    }
    output.result(&report, |text| describe(text, &report))?;
    Ok(Verdict::finding_if(!report.detail.unread.is_empty()))
}

fn describe(text: &mut Text, report: &Report) {
    let Report { dry_run, since, found, detail, .. } = report;
    let tallies = detail.lists.iter();
    text.table(
        ["list", "compared", "missed"],
        tallies.map(|(list, tally)| [list.to_string(), tally.listed.to_string(), tally.found.to_string()]),
    );
    for cause in &detail.unread {
        text.line(format_args!("Not compared: {cause}"));
    }
    text.section(match (found, dry_run) {
        (0, _) => format!("Found nothing missed since {}.", stamp(*since)),
        (_, true) => format!("Would queue up to {found}, as an event and its order count twice here. Among them:"),
        (_, false) => format!("Queued {found}; `oncepaid status` shows the workers' progress. Among them:"),
    });
    for id in &detail.examples {
        text.line(format_args!("  {id}"));
    }
}
