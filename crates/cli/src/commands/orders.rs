//! `oncepaid orders`: orders by status, reason and time.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use oncepaid_core::money;
use oncepaid_core::order::Status;
use oncepaid_store::operator::orders::{Filter, Order};

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::time::{Range, stamp};
use crate::terminal::{Listing, Output, Text};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only held and rejected orders that wait for a person
    #[arg(long)]
    attention: bool,
    /// Only orders of this status
    #[arg(long, value_parser = PossibleValuesParser::new(Status::NAMES))]
    status: Option<String>,
    /// Only orders with this reason code
    #[arg(long, value_name = "CODE")]
    reason: Option<String>,
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { attention, status, reason, range, listing, connect } = args;
    let filter = Filter { status, attention, reason_code: reason, period: range.period()? };
    let operator = connect.operator().await?;
    let fetch = async |after: Option<&str>, limit| operator.orders(&filter, after, limit).await;
    listing.print(output, fetch, |order| order.id.clone(), order_table).await?;
    Ok(Verdict::Success)
}

pub fn order_table(text: &mut Text, orders: &[Order]) {
    text.table(
        ["first seen", "order", "status", "reason", "amount", "buyer"],
        orders.iter().map(|order| {
            [
                stamp(order.created_at),
                order.id.clone(),
                order.status.clone(),
                order.reason_code.clone().unwrap_or_default(),
                amount(order, order.amount_total),
                order.email.clone().or_else(|| order.user_id.clone()).unwrap_or_default(),
            ]
        }),
    );
}

/// In the order's currency; empty if either is unknown.
pub fn amount(order: &Order, minor_units: Option<i64>) -> String {
    minor_units
        .zip(order.currency.as_ref())
        .map(|(amount, currency)| money::format(amount, currency))
        .unwrap_or_default()
}
