//! `oncepaid orders`: orders by status, reason and time.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use oncepaid_core::money;
use oncepaid_core::order::Status;
use oncepaid_store::operator::orders::{Filter, Order};
use strum::VariantNames;

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::time::{Range, stamp};
use crate::terminal::{Listing, Output, Reasons, Text, shown};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Only held and rejected orders that wait for a person
    #[arg(long)]
    attention: bool,
    /// Only orders of this status
    #[arg(long, value_parser = PossibleValuesParser::new(Status::VARIANTS))]
    status: Option<String>,
    #[command(flatten)]
    reasons: Reasons,
    #[command(flatten)]
    range: Range,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { attention, status, reasons: Reasons { reason, cause }, range, listing, connect } = args;
    let filter = Filter {
        status: status.map(|name| name.parse()).transpose()?,
        attention,
        reason_code: reason,
        cause,
        period: range.period()?,
    };
    let operator = connect.operator().await?;
    let fetch = async |after: Option<&str>, limit| operator.orders(&filter, after, limit).await;
    listing.print(output, fetch, |order| order.id.to_string(), order_table).await?;
    Ok(Verdict::Success)
}

pub fn order_table(text: &mut Text, orders: &[Order]) {
    text.table(
        ["first seen", "order", "status", "reason", "amount", "buyer"],
        orders.iter().map(|order| {
            let buyer = shown(&order.email.as_deref().or(order.user_id.as_deref()));
            let (status, reason) = (order.status.to_string(), shown(&order.reason_code));
            [stamp(order.created_at), order.id.to_string(), status, reason, amount(order, order.amount_total), buyer]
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
