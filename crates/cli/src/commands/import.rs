//! `oncepaid import`: takes over orders, customers, balances and subscriptions from a previous handler.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result};
use oncepaid_operator::import::{Changes, Columns, Contents, Sheet};
use serde::Serialize;

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::{Consent, Output, Text, count};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A CSV file with some of the columns order_id, customer_id, subscription_id, user_id and credits, or an export
    /// from Stripe's Dashboard
    file: PathBuf,
    /// The heading of the column that holds your user IDs, if it is not user_id
    #[arg(long, value_name = "HEADING")]
    user_column: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    connect: Connect,
}

#[derive(Serialize)]
struct Report<'a> {
    dry_run: bool,
    columns: &'a Columns,
    in_file: &'a Contents,
    new: &'a Changes,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let operator = args.connect.operator().await?;
    let failed = || format!("nothing was imported from {}", args.file.display());
    let open = || Sheet::open(File::open(&args.file)?, args.user_column.as_deref());
    let dry_run = args.consent.dry_run;

    if !dry_run && !args.consent.yes {
        let mut sheet = open().with_context(failed)?;
        sheet.try_for_each(|row| row.map(drop)).with_context(failed)?;
        args.consent.confirm(output, |text| describe(text, &sheet, None))?;
    }

    let mut sheet = open().with_context(failed)?;
    let progress = output.progress("Importing rows", None);
    let changes = operator.import(&mut sheet, dry_run, |rows| progress.inc(rows)).await.with_context(failed)?;
    drop(progress);

    let report = Report { dry_run, columns: &sheet.columns, in_file: &sheet.contents, new: &changes };
    output.result(&report, |text| {
        describe(text, &sheet, Some(&changes));
        if changes.orders_served_here > 0 {
            let orders = count(changes.orders_served_here, "order");
            text.line(format_args!("oncepaid had already served {orders} in the file. Their grants stay."));
        }
        text.section(match dry_run {
            true => "Dry run: nothing was changed.".to_owned(),
            false => format!("Imported, with {} in new opening balances.", count(changes.credits, "credit")),
        });
    })?;
    Ok(Verdict::Success)
}

fn describe(text: &mut Text, sheet: &Sheet, changes: Option<&Changes>) {
    let Sheet { columns, contents, .. } = sheet;
    let read: Vec<_> = columns.read.iter().map(|column| column.heading.as_str()).collect();
    text.fields([("Columns read", read.join(", ")), ("Columns ignored", columns.ignored.join(", "))]);
    let kinds = [
        ("order", contents.orders, changes.map(|new| new.orders)),
        ("customer link", contents.customer_links, changes.map(|new| new.customer_links)),
        ("opening balance", contents.balances, changes.map(|new| new.balances)),
        ("subscription", contents.subscriptions, changes.map(|new| new.subscriptions)),
    ];
    text.section("The file holds:");
    for (noun, in_file, new) in kinds.into_iter().filter(|(_, in_file, _)| *in_file > 0) {
        text.line(format_args!(
            "  {}{}",
            count(in_file, noun),
            new.map(|new| format!(", {new} new")).unwrap_or_default()
        ));
    }
    if let Some(first) = contents.first_unused_row {
        text.line(format_args!(
            "  {} with nothing to import, such as row {first}: unpaid, ended, or without an order or a user",
            count(contents.unused_rows, "row")
        ));
    }
}
