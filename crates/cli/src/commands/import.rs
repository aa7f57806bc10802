//! `oncepaid import`: takes over orders, customers, balances and subscriptions from a previous handler.

use std::path::PathBuf;

use anyhow::{Context, Result};
use oncepaid_operator::actions::adopt::Adoption;
use oncepaid_operator::actions::import::{Import, Request};

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::{Output, Text, count, shown};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A CSV file with some of the columns order_id, customer_id, subscription_id, user_id, credits and license_key, or an export
    /// from Stripe's Dashboard
    #[arg(required_unless_present = "from_stripe")]
    file: Option<PathBuf>,
    /// In place of a file, take over the subscribers and customers that Stripe has
    #[arg(long, conflicts_with_all = ["file", "user_column"])]
    from_stripe: bool,
    /// The heading of the column that holds your user IDs, if it is not user_id
    #[arg(long, value_name = "HEADING")]
    user_column: Option<String>,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { file, user_column, acting, .. } = args;
    let Some(file) = file else {
        return acting
            .act::<Adoption>((), None, output)
            .await
            .context("the import is unfinished; run it again to go on");
    };
    let failed = format!("nothing was imported from {}", file.display());
    let survey = !acting.consent.dry_run && !acting.consent.yes;
    acting.act::<Import>(Request { file, user_column, survey }, None, output).await.context(failed)
}

impl Describe for Import {
    fn describe(&self, tense: Tense, text: &mut Text) {
        let (columns, contents, changes) = (&self.columns, &self.in_file, self.new.as_ref());
        let read: Vec<_> = columns.read.iter().map(|column| column.heading.as_str()).collect();
        text.fields([("Columns read", read.join(", ")), ("Columns ignored", columns.ignored.join(", "))]);
        let kinds = [
            ("order", contents.orders, changes.map(|new| new.orders)),
            ("customer link", contents.customer_links, changes.map(|new| new.customer_links)),
            ("opening balance", contents.balances, changes.map(|new| new.balances)),
            ("subscription", contents.subscriptions, changes.map(|new| new.subscriptions)),
            ("licence key", contents.licenses, changes.map(|new| new.licenses)),
        ];
        text.section("The file holds:");
        for (noun, in_file, new) in kinds.into_iter().filter(|(_, in_file, _)| *in_file > 0) {
            text.line(format_args!("  {}{}", count(in_file, noun), new.map_or_default(|new| format!(", {new} new"))));
        }
        if let Some(first) = contents.first_unused_row {
            text.line(format_args!(
                "  {} with nothing to import, such as row {first}: unpaid, ended, or without an order or a user",
                count(contents.unused_rows, "row")
            ));
        }
        let Some(changes) = changes else { return };
        if changes.orders_served_here > 0 {
            let orders = count(changes.orders_served_here, "order");
            text.line(format_args!("oncepaid had already served {orders} in the file. Their grants stay."));
        }
        let done = match contents.balances {
            0 => "Imported.".to_owned(),
            _ => format!("Imported, with {} in new opening balances.", count(changes.credits, "credit")),
        };
        text.section(tense.of("Dry run: nothing was changed.", "", &done));
    }
}

impl Describe for Adoption {
    fn describe(&self, tense: Tense, text: &mut Text) {
        if tense == Tense::Will {
            text.line("This takes over the subscriptions that began before the cutover, and links their customers.");
            text.line("Each gets its access, and no credits for time that has been served.");
            return;
        }
        text.line(format_args!(
            "{} {}, of which {} new, and {}.",
            tense.of("Would take over", "", "Took over"),
            count(self.subscriptions, "subscription"),
            self.new_subscriptions,
            count(self.new_customer_links, "new customer link"),
        ));
        if !self.without_user.is_empty() {
            text.section(
                "No user was found for these. `oncepaid link CUSTOMER USER` or `oncepaid import FILE` gives them one:",
            );
            let rows = self.without_user.iter().map(|it| [it.subscription_id.to_string(), shown(&it.customer_id)]);
            text.table(["subscription", "customer"], rows);
        }
    }
}
