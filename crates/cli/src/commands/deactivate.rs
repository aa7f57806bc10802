//! `oncepaid deactivate`: frees a licence key's place.

use anyhow::Result;
use oncepaid_operator::actions::deactivate::{Deactivation, Request};

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::{Output, Text};
use crate::wording;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The licence key
    key: String,
    /// The device, as `oncepaid show KEY` lists it
    #[arg(required_unless_present = "all")]
    device: Option<String>,
    /// Free all of the key's devices
    #[arg(long, conflicts_with = "device")]
    all: bool,
    /// A remark for the record of operator actions
    #[arg(long)]
    note: Option<String>,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(Args { key, device, note, acting, .. }: Args, output: Output) -> Result<Verdict> {
    acting.act::<Deactivation>(Request { key, device, note }, None, output).await
}

impl Describe for Deactivation {
    fn describe(&self, tense: Tense, text: &mut Text) {
        text.line(wording::deactivation(self, tense.of("Would free", "This frees", "Freed")));
    }
}
