//! `oncepaid redeliver`: sends past HTTP deliveries and emails again.

use anyhow::Result;
use oncepaid_operator::{Redelivered, Redelivery};

use super::pace::{Pace, Report};
use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::time::Range;
use crate::terminal::{Consent, Output, with_stdin};
use crate::wording;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The orders whose deliveries to send; - reads them from standard input
    #[arg(value_name = "ORDER_ID")]
    ids: Vec<String>,
    /// Only this hook's deliveries, or `email` [default: every HTTP hook's and the email]
    #[arg(long, value_name = "NAME")]
    hook: Option<String>,
    #[command(flatten)]
    range: Range,
    /// Send under a new webhook-id or Message-ID, for a receiver that would drop a repeat
    #[arg(long)]
    new_key: bool,
    /// Send one order's email to this address instead
    #[arg(long, value_name = "ADDRESS")]
    to: Option<String>,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { ids, hook, range, new_key, to, pace, consent, connect } = args;
    let (period, operator) = (range.period()?, connect.operator().await?);
    let (rate, note) = (pace.rate, pace.note.clone());
    let mut request = Redelivery { order_ids: Vec::new(), hook, period, new_key, to, rate, note };
    let mut scope = Redelivered::default();
    if let Some(ids) = with_stdin(ids)? {
        request.order_ids = ids;
        let _spinner = output.spinner("Counting");
        scope = operator.redelivery_scope(&request).await?;
    }
    if consent.dry_run || scope.deliveries == 0 {
        output.result(&Report { dry_run: consent.dry_run, result: &scope, settled: None }, |text| {
            text.line(match scope.deliveries {
                0 => "No delivery matches. `oncepaid show ORDER_ID` lists an order's; old ones are pruned.".into(),
                _ => format!("Would send {} again.", wording::redelivered(&scope)),
            });
        })?;
        return Ok(Verdict::finding_if(scope.deliveries == 0 && !request.order_ids.is_empty()));
    }
    consent.confirm(output, |text| {
        text.line(format_args!("This sends {} again.", wording::redelivered(&scope)));
        if new_key {
            text.line("Under new keys, receivers cannot tell that they are repeats.");
        }
    })?;

    let bar = output.progress("Queueing", Some(scope.deliveries));
    let done = operator.redeliver(&request, |queued| bar.set_position(queued)).await?;
    drop(bar);
    pace.conclude(&operator, output, &done, &done.dispatched, format!("Queued {}.", wording::redelivered(&done))).await
}
