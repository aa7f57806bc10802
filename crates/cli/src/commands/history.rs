//! `oncepaid history`: the record of operator actions.

use anyhow::Result;
use oncepaid_store::operator::actions::Action;
use serde_json::Value;

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::time::stamp;
use crate::terminal::{Listing, Output, Text};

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
    args.listing.print(output, fetch, |action| action.id.to_string(), describe).await?;
    Ok(Verdict::Success)
}

fn describe(text: &mut Text, actions: &[Action]) {
    text.table(
        ["time", "operator", "action", "target", "with", "note"],
        actions.iter().map(|action| {
            let (target, note) = (action.target.clone().unwrap_or_default(), action.note.clone().unwrap_or_default());
            [stamp(action.at), action.operator.clone(), action.action.clone(), target, options(&action.detail), note]
        }),
    );
}

/// The options that were set.
fn options(detail: &Value) -> String {
    let set = detail.as_object().into_iter().flatten().filter_map(|(name, value)| match value {
        Value::Null | Value::Bool(false) => None,
        Value::Bool(true) => Some(name.clone()),
        Value::String(value) => Some(format!("{name}={value}")),
        value => Some(format!("{name}={value}")),
    });
    set.collect::<Vec<_>>().join(" ")
}
