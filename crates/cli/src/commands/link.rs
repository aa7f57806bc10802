//! `oncepaid link`: says which user a Stripe customer is.

use anyhow::Result;
use oncepaid_operator::actions::link::{Link, Request};

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::{Output, Text};
use crate::wording;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The Stripe customer: cus_…
    customer: String,
    /// The user, as your app knows them
    user: String,
    /// A remark for the record of operator actions
    #[arg(long)]
    note: Option<String>,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(Args { customer, user, note, acting }: Args, output: Output) -> Result<Verdict> {
    acting.act::<Link>(Request { customer_id: customer, user_id: user, note }, None, output).await
}

impl Describe for Link {
    const AWAITS_WORKER: bool = true;

    fn describe(&self, tense: Tense, text: &mut Text) {
        wording::link(self, tense.of("Would link", "This links", "Linked"))
            .into_iter()
            .for_each(|line| _ = text.line(line));
    }
}
