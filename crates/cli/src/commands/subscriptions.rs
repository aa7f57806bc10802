//! `oncepaid subscriptions`: subscriptions, or only those that are held.

use anyhow::Result;
use oncepaid_store::operator::subscriptions::{Filter, Subscription};

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::{Listing, Output, Reasons, Text, shown};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only those that wait for a person
    #[arg(long)]
    held: bool,
    #[command(flatten)]
    reasons: Reasons,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(Args { held, reasons, listing, connect }: Args, output: Output) -> Result<Verdict> {
    let filter = Filter { held, reason_code: reasons.reason, cause: reasons.cause, ..Filter::default() };
    let operator = connect.operator().await?;
    let fetch = async |after: Option<&str>, limit| operator.subscriptions(&filter, after, limit).await;
    listing.print(output, fetch, |subscription| subscription.id.to_string(), describe).await?;
    Ok(Verdict::Success)
}

fn describe(text: &mut Text, subscriptions: &[Subscription]) {
    text.table(
        ["subscription", "user", "at Stripe", "access", "held"],
        subscriptions.iter().map(|it| {
            [it.id.to_string(), shown(&it.user_id), shown(&it.status), shown(&it.standing), shown(&it.reason)]
        }),
    );
}
