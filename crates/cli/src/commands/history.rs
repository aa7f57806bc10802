//! `oncepaid history`: the record of operator actions.

use anyhow::Result;
use oncepaid_operator::Deed;
use oncepaid_store::operator::actions::Action;

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::time::stamp;
use crate::terminal::{Listing, Output, Text, shown};

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let operator = args.connect.operator().await?;
    let fetch = async |after: Option<&str>, limit| operator.history(after, limit).await;
    args.listing.print(output, fetch, |deed| deed.action.id.to_string(), describe).await?;
    Ok(Verdict::Success)
}

fn describe(text: &mut Text, deeds: &[Deed]) {
    text.table(
        ["time", "operator", "action", "target", "outcome", "with"],
        deeds.iter().map(|deed| {
            let Action { at, operator, action, target, note, .. } = &deed.action;
            let with = deed.particulars() + &note.as_ref().map_or_default(|note| format!(" ({note})"));
            [stamp(*at), operator.clone(), action.clone(), shown(target), deed.outcomes.to_string(), with]
        }),
    );
}
