//! `oncepaid adjust`: gives or takes a user's credits.

use anyhow::Result;
use oncepaid_operator::actions::adjust::{Adjustment, Request};

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::{Output, Text};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The user, as your app knows them
    user_id: String,
    /// Credits to give, or if negative, to take
    #[arg(allow_negative_numbers = true)]
    amount: i64,
    /// Why; it is kept in the ledger
    #[arg(long)]
    note: String,
    /// Makes the command safe to run twice, such as a ticket's number [default: a new one]
    #[arg(long)]
    key: Option<String>,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { user_id, amount, note, key, acting } = args;
    acting.act::<Adjustment>(Request { user_id, amount, key, note }, None, output).await
}

impl Describe for Adjustment {
    fn describe(&self, tense: Tense, text: &mut Text) {
        let Self { user_id, amount, balance, .. } = self;
        if self.repeat {
            text.line(format_args!("This key was already used, so nothing changes. {user_id} has {balance}."));
            return;
        }
        let verb = tense.of("Would adjust", "This adjusts", "Adjusted");
        text.line(format_args!("{verb} the credits of {user_id} by {amount:+}, to {balance}."));
        if self.new_user {
            text.line("This user was unknown until now: check the ID's spelling.");
        }
    }
}
