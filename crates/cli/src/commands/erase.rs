//! `oncepaid erase`: removes a buyer's email address and metadata.

use anyhow::Result;
use oncepaid_operator::actions::erase::Erasure;

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::{Output, Text};
use crate::wording;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A user's ID, or an email address
    user: String,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    args.acting.act::<Erasure>(args.user, None, output).await
}

impl Describe for Erasure {
    fn describe(&self, tense: Tense, text: &mut Text) {
        wording::erasure(self, tense.of("Would erase", "This erases", "Erased"))
            .into_iter()
            .for_each(|line| _ = text.line(line));
    }
}
