//! What the commands that list things share: a page for people, or every ID for a pipe.

use anyhow::Result;
use oncepaid_operator::Page;
use oncepaid_operator::shapes::{Shape, Shown};

use super::{Output, Text};

#[derive(Clone, Debug, clap::Args)]
pub struct Listing {
    /// Rows on a page
    #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..))]
    limit: u16,
    /// Continue from where the last page ended
    #[arg(long, value_name = "POSITION")]
    after: Option<String>,
    /// Print only IDs, from every page, to pipe into another command
    #[arg(long, conflicts_with_all = ["limit", "json"])]
    ids: bool,
}

impl Listing {
    pub async fn print<T: Shape>(
        &self,
        output: Output,
        fetch: impl AsyncFn(Option<&str>, u16) -> Result<Page<T>>,
        id: impl Fn(&T) -> String,
        describe: impl FnOnce(&mut Text, &[T]),
    ) -> Result<()> {
        const IDS_A_PAGE: u16 = 2000;
        if !self.ids {
            let page = fetch(self.after.as_deref(), self.limit).await?;
            return output.result(&Shown(&page), |text| {
                if page.items.is_empty() {
                    text.line("None.");
                }
                describe(text, &page.items);
                if let Some(next) = &page.next {
                    text.section(format_args!("For more, add --after {next}"));
                }
            });
        }
        let mut after = self.after.clone();
        loop {
            let page = fetch(after.as_deref(), IDS_A_PAGE).await?;
            let mut text = Text::default();
            for item in &page.items {
                text.line(id(item));
            }
            after = page.next;
            if !Output::raw(text.as_str().as_bytes())? || after.is_none() {
                return Ok(());
            }
        }
    }
}
