//! `oncepaid replay`: sends orders through the pipeline again.

use anyhow::Result;
use oncepaid_engine::operator::{Replay, Scope, Selection};

use super::pace::{Pace, Report};
use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::time::Range;
use crate::terminal::{Consent, Output, counts, with_stdin};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Event, Checkout Session, invoice, subscription, payment or job IDs; - reads them from standard input.
    /// Naming an order fulfils it even if it was paid before the cutover
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every job that is waiting or retrying: make it due now, and publish it again
    #[arg(long)]
    queued: bool,
    /// Everything that needs attention: held and rejected orders, held subscriptions and held jobs
    #[arg(long)]
    held: bool,
    /// Skipped orders, except dismissed ones
    #[arg(long)]
    skipped: bool,
    /// Only what has this reason code, as `oncepaid status` shows it
    #[arg(long, value_name = "CODE")]
    reason: Option<String>,
    #[command(flatten)]
    range: Range,
    /// The user to grant to, for named orders that have none
    #[arg(long, value_name = "USER_ID")]
    user: Option<String>,
    /// The Connect account of named objects that have no record here
    #[arg(long, value_name = "ACCOUNT_ID")]
    account: Option<String>,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { ids, queued, held, skipped, reason, range, user, account, pace, consent, connect } = args;
    let selection = Selection { queued, held, skipped, reason_code: reason, period: range.period()? };
    let operator = connect.operator().await?;
    let Some(ids) = with_stdin(ids)? else { return nothing(output, consent) };
    let replay = Replay { ids, selection, user, account, rate: pace.rate, note: pace.note.clone() };

    let spinner = output.progress("Counting", None);
    let scope = operator.replay_scope(&replay).await?;
    drop(spinner);
    if scope.total() == 0 {
        return nothing(output, consent);
    }
    if consent.dry_run {
        output.result(&Report { dry_run: true, result: scope, settled: None }, |text| {
            text.line(format_args!("Would replay {}.", in_words(scope)));
        })?;
        return Ok(Verdict::Success);
    }
    consent.confirm(output, |text| {
        text.line(format_args!("This replays {}. Nothing is granted twice.", in_words(scope)));
    })?;

    let bar = output.progress("Queueing", Some(scope.total()));
    let replayed = operator.replay(&replay, |stored| bar.set_position(stored)).await?;
    drop(bar);
    let headline = format!("Queued a replay of {}.", in_words(replayed.scope));
    pace.conclude(&operator, output, &replayed, &replayed.dispatched, headline).await
}

fn nothing(output: Output, consent: Consent) -> Result<Verdict> {
    output.result(&Report { dry_run: consent.dry_run, result: Scope::default(), settled: None }, |text| {
        text.line("Nothing to replay.");
    })?;
    Ok(Verdict::Success)
}

fn in_words(scope: Scope) -> String {
    let Scope { orders, subscriptions, events, jobs } = scope;
    counts([(orders, "order"), (subscriptions, "subscription"), (events, "event"), (jobs, "job")])
}
