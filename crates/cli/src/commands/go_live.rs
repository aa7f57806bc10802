//! `oncepaid go-live`: ends the test grants, so that the database can serve live payments.

use anyhow::Result;
use chrono::{DateTime, Utc};
use oncepaid_operator::actions::go_live::GoingLive;

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::time::{self, stamp};
use crate::terminal::{Output, Text, count};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Hold the live orders that were paid before this time [default: now, unless live orders have been served]
    #[arg(long, value_name = "TIME", value_parser = time::parse)]
    cutover: Option<DateTime<Utc>>,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    args.acting.act::<GoingLive>(args.cutover, None, output).await
}

impl Describe for GoingLive {
    fn describe(&self, tense: Tense, text: &mut Text) {
        let verb = tense.of("Would end", "This ends", "A worker with the live key now ends");
        let Self { ends, cutover, .. } = self;
        if self.already_live {
            text.line("This database is live already, so nothing changes.");
            return;
        }
        text.line(format_args!(
            "{verb} {} and {} from test payments: {} and {} of {}.",
            count(ends.orders, "order"),
            count(ends.subscriptions, "subscription"),
            count(ends.credits, "unspent credit"),
            count(ends.licenses, "licence key"),
            count(ends.users, "user"),
        ));
        text.line("Nobody owes what they spent of them. Workers with a test key stop, and cannot be used here again.");
        text.line(format_args!("Cutover: {}. Live orders paid before it are held for you to decide.", stamp(*cutover)));
        if let Some(at) = self.early_live_event_at {
            text.line(format_args!(
                "Live events have come since {}; an earlier --cutover serves those too.",
                stamp(at)
            ));
        }
    }
}
