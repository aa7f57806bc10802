//! `oncepaid transfer`, `merge` and `revoke`.

use anyhow::Result;
use oncepaid_operator::actions::amend::{Amending, Merge, Request, Revoke, Transfer, Verb};

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::{Output, Text};
use crate::wording;

#[derive(Debug, clap::Args)]
struct Common {
    /// A remark for the record of operator actions
    #[arg(long)]
    note: Option<String>,
    #[command(flatten)]
    acting: Acting,
}

#[derive(Debug, clap::Args)]
pub struct TransferArgs {
    /// An order or a subscription
    id: String,
    /// The new owner
    #[arg(long, value_name = "USER")]
    to: String,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, clap::Args)]
pub struct MergeArgs {
    /// The user who is left with nothing. Later payments that name them go to the other
    from: String,
    /// The user who gets it all
    into: String,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, clap::Args)]
pub struct RevokeArgs {
    /// An order or a licence key. Nothing is refunded, and no replay brings it back
    id: String,
    #[command(flatten)]
    common: Common,
}

impl Common {
    async fn run<V: Verb>(self, id: String, to: Option<String>, output: Output) -> Result<Verdict> {
        self.acting.act::<Amending<V>>(Request { id, to, note: self.note }, None, output).await
    }
}

impl TransferArgs {
    pub async fn run(self, output: Output) -> Result<Verdict> {
        self.common.run::<Transfer>(self.id, Some(self.to), output).await
    }
}

impl MergeArgs {
    pub async fn run(self, output: Output) -> Result<Verdict> {
        self.common.run::<Merge>(self.from, Some(self.into), output).await
    }
}

impl RevokeArgs {
    pub async fn run(self, output: Output) -> Result<Verdict> {
        self.common.run::<Revoke>(self.id, None, output).await
    }
}

impl<V: Verb> Describe for Amending<V> {
    const AWAITS_WORKER: bool = true;

    fn describe(&self, tense: Tense, text: &mut Text) {
        let lead = tense.of("Would", "This will", "A worker was asked to");
        wording::amendment(self, lead).into_iter().for_each(|line| _ = text.line(line));
    }
}
