//! `oncepaid dismiss`: says that an order or job needs no more attention.

use anyhow::Result;
use oncepaid_operator::Dismissal;

use super::pace::Report;
use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::{Consent, Output, with_stdin};
use crate::wording;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Held or rejected orders, held subscriptions, and held or failing jobs; - reads them from standard input
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// Why, for whoever looks next
    #[arg(long)]
    note: String,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let (operator, dry_run) = (args.connect.operator().await?, args.consent.dry_run);
    let mut dismissal = Dismissal::default();
    if let Some(ids) = with_stdin(args.ids)? {
        dismissal = operator.dismissal(&ids, &args.note).await?;
        if !dry_run {
            args.consent.confirm(output, |text| {
                text.line(format_args!("This dismisses {}.", wording::dismissed(&dismissal)));
                text.line("A dismissed order stays unfulfilled, and a dismissed job's deliveries stay unsent.");
                text.line("A subscription that it began has no access until a later payment is served.");
            })?;
            dismissal = operator.dismiss(&ids, &args.note).await?;
        }
    }
    output.result(&Report { dry_run, result: &dismissal, settled: None }, |text| {
        text.line(format_args!(
            "{} {}.",
            if dry_run { "Would dismiss" } else { "Dismissed" },
            wording::dismissed(&dismissal)
        ));
    })?;
    Ok(Verdict::Success)
}
