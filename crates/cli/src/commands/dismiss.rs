//! `oncepaid dismiss`: says that an order or job needs no more attention.

use anyhow::Result;
use oncepaid_operator::actions::dismiss::{Dismissal, Request};

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::{Output, Text, with_stdin};
use crate::wording;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Held or rejected orders, held subscriptions, and held or failing jobs; - reads them from standard input
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    /// Why, for whoever looks next
    #[arg(long)]
    note: String,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Some(ids) = with_stdin(args.ids)? else { return args.acting.nothing::<Dismissal>(output) };
    args.acting.act::<Dismissal>(Request { ids, note: args.note }, None, output).await
}

impl Describe for Dismissal {
    fn describe(&self, tense: Tense, text: &mut Text) {
        let verb = tense.of("Would dismiss", "This dismisses", "Dismissed");
        text.line(format_args!("{verb} {}.", wording::dismissed(self)));
        wording::forgone(self).into_iter().for_each(|line| _ = text.line(line));
    }
}
