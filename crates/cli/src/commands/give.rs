//! `oncepaid give`: gives a user a product without a payment.

use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use oncepaid_operator::actions::give::{Gift, Request};

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::{Output, Text, time};
use crate::wording;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The user, as your app knows them
    user_id: String,
    /// The product's name in the catalog
    product: String,
    /// When its access ends: a date, an RFC 3339 time, or a length from now such as 30d [default: never]
    #[arg(long, value_name = "TIME", value_parser = time::parse_ahead)]
    until: Option<DateTime<Utc>>,
    /// Makes the command safe to run twice, such as a ticket's number [default: a new one]
    #[arg(long)]
    key: Option<String>,
    /// A remark for the record of operator actions
    #[arg(long)]
    note: Option<String>,
    /// Wait until a worker has tried it, and report the outcome
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { user_id, product, until, key, note, wait, acting } = args;
    acting
        .act::<Gift>(Request { user_id, product, until, key, note }, wait.then_some(Duration::from_mins(1)), output)
        .await
}

impl Describe for Gift {
    fn describe(&self, tense: Tense, text: &mut Text) {
        if self.repeat {
            text.line(format_args!("This key was already used for {}, so nothing changes.", self.order_id));
            return;
        }
        text.line(format_args!("{} {}.", tense.of("Would give", "This gives", "Gave"), wording::given(self)));
        if self.new_user {
            text.line("This user was unknown until now: check the ID's spelling.");
        }
        if tense == Tense::Did {
            text.line(format_args!("Its order is {}.", self.order_id));
        }
    }
}
