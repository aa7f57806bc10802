//! `oncepaid adjust`: gives or takes a user's credits.

use anyhow::Result;
use oncepaid_operator::{Adjusted, Adjustment};
use rand::distr::{Alphanumeric, SampleString};

use super::pace::Report;
use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::{Consent, Output, Text};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The user, as your app knows them
    user_id: String,
    /// Credits to give, or if negative, to take
    #[arg(allow_negative_numbers = true)]
    amount: i64,
    /// Why; it is kept in the ledger
    #[arg(long)]
    note: String,
    /// Makes the command safe to run twice, such as a ticket's number [default: a new one]
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { user_id, amount, note, key, consent, connect } = args;
    let key = key.unwrap_or_else(|| Alphanumeric.sample_string(&mut rand::rng(), 24));
    let (operator, adjustment) = (connect.operator().await?, Adjustment { user_id, amount, key, note });
    let mut adjusted = operator.adjustment(&adjustment).await?;
    if !consent.dry_run && !adjusted.repeat {
        consent.confirm(output, |text| describe(text, "This adjusts", &adjusted))?;
        adjusted = operator.adjust(&adjustment).await?;
    }
    output.result(&Report { dry_run: consent.dry_run, result: &adjusted, settled: None }, |text| {
        describe(text, if consent.dry_run { "Would adjust" } else { "Adjusted" }, &adjusted);
    })?;
    Ok(Verdict::Success)
}

fn describe(text: &mut Text, verb: &str, adjusted: &Adjusted) {
    let Adjusted { user_id, amount, balance, .. } = adjusted;
    if adjusted.repeat {
        text.line(format_args!("This key was already used, so nothing changes. {user_id} has {balance}."));
        return;
    }
    text.line(format_args!("{verb} the credits of {user_id} by {amount:+}, to {balance}."));
    if adjusted.new_user {
        text.line("This user was unknown until now: check the ID's spelling.");
    }
}
