//! `oncepaid announce`: tells a new hook of every user and subscription.

use anyhow::Result;
use oncepaid_operator::actions::announce::Announcement;

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::{Output, Text, count};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The hook's name in the config
    #[arg(long, value_name = "NAME")]
    hook: String,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    args.acting.act::<Announcement>(args.hook, None, output).await
}

impl Describe for Announcement {
    fn describe(&self, tense: Tense, text: &mut Text) {
        let lead = tense.of("Would tell", "This tells", "Workers will now tell");
        let (users, subscriptions) = (count(self.users, "user"), count(self.subscriptions, "subscription"));
        text.line(format_args!("{lead} {} of {users} and {subscriptions}.", self.hook));
    }
}
