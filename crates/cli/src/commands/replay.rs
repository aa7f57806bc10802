//! `oncepaid replay`: sends orders through the pipeline again.

use anyhow::Result;
use oncepaid_operator::{Preview, Replay, Scope, Selection};
use serde::Serialize;

use super::pace::{Pace, Report};
use crate::connect::{Connect, Planning};
use crate::exit::Verdict;
use crate::terminal::time::Range;
use crate::terminal::{Consent, Output, Text, with_stdin};
use crate::wording;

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
    /// With --dry-run, how many to read from Stripe, at about ten a second
    #[arg(long, value_name = "COUNT", default_value_t = 100)]
    preview_limit: usize,
    #[command(flatten)]
    connect: Connect,
    #[command(flatten)]
    planning: Planning,
}

#[derive(Serialize)]
struct DryRun {
    #[serde(flatten)]
    scope: Scope,
    #[serde(flatten)]
    preview: Option<Preview>,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args {
        ids,
        queued,
        held,
        skipped,
        reason,
        range,
        user,
        account,
        pace,
        consent,
        preview_limit,
        connect,
        planning,
    } = args;
    let selection = Selection { queued, held, skipped, reason_code: reason, period: range.period()? };
    let operator = connect.operator().await?;
    let Some(ids) = with_stdin(ids)? else { return nothing(output, consent) };
    // A replay needs neither the config nor Stripe: the workers have those.
    let hooked_event_types = planning.config.load().map(|config| config.hooked_event_types()).unwrap_or_default();
    let replay = Replay { ids, selection, user, account, hooked_event_types, rate: pace.rate, note: pace.note.clone() };

    let spinner = output.spinner("Counting");
    let scope = operator.replay_scope(&replay).await?;
    if !replay.ids.is_empty()
        && let Ok(stripe) = planning.stripe.client()
    {
        operator.refuse_typos(&stripe, &replay).await?;
    }
    drop(spinner);
    if scope.total() == 0 {
        return nothing(output, consent);
    }
    if consent.dry_run {
        let mut result = DryRun { scope, preview: None };
        match planning.load(&operator).await {
            Ok((stripe, rules)) => {
                let bar = output.progress("Reading from Stripe", Some(scope.total().min(preview_limit as u64)));
                let reading = operator.preview(&replay, &stripe, &rules, preview_limit, |read| bar.set_position(read));
                result.preview = Some(reading.await?);
            }
            Err(error) => output.warn(format_args!("cannot tell which grants would change: {error:#}")),
        }
        output.result(&Report { dry_run: true, result: &result, settled: None }, |text| describe(text, &result))?;
        return Ok(Verdict::Success);
    }
    consent.confirm(output, |text| {
        text.line(format_args!("This replays {}. oncepaid grants nothing twice.", wording::replayed(scope)));
        if !replay.ids.is_empty() {
            text.line("A named order is fulfilled even if it was dismissed, or paid before the cutover.");
        }
    })?;

    let bar = output.progress("Queueing", Some(scope.total()));
    let replayed = operator.replay(&replay, |stored| bar.set_position(stored)).await?;
    drop(bar);
    let headline = format!("Queued a replay of {}.", wording::replayed(replayed.scope));
    pace.conclude(&operator, output, &replayed, &replayed.dispatched, headline).await
}

fn nothing(output: Output, consent: Consent) -> Result<Verdict> {
    output.result(&Report { dry_run: consent.dry_run, result: Scope::default(), settled: None }, |text| {
        text.line("Nothing to replay.");
    })?;
    Ok(Verdict::Success)
}

fn describe(text: &mut Text, dry_run: &DryRun) {
    text.line(format_args!("Would replay {}.", wording::replayed(dry_run.scope)));
    let Some(preview) = &dry_run.preview else { return };
    let changes = preview.changes.iter().map(|change| {
        let [from, to] = [&change.from, &change.to].map(|state| state.as_deref().unwrap_or("none"));
        [change.id.clone(), format!("{from} -> {to}"), change.user_id.clone().unwrap_or_default(), change.grants()]
    });
    text.section(if preview.changes.is_empty() { "No grant would change." } else { "Would change" })
        .table(["id", "status", "user", "grants"], changes);
    if !preview.unresolved.is_empty() {
        let rows = preview.unresolved.iter().map(|left| [left.id.clone(), left.reason.clone()]);
        text.section("Would still wait").table(["id", "reason"], rows);
    }
    if preview.truncated {
        text.section(format_args!(
            "Only the first {} were read from Stripe; --preview-limit reads more.",
            preview.previewed
        ));
    }
}
