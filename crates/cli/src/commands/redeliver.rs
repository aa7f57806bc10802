//! `oncepaid redeliver`: sends past HTTP deliveries and emails again.

use anyhow::Result;
use oncepaid_operator::actions::redeliver::{Redelivery, Request};

use super::acting::{Acting, Describe, Pace, Tense};
use crate::exit::Verdict;
use crate::terminal::time::Range;
use crate::terminal::{Output, Text, with_stdin};
use crate::wording;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The orders whose deliveries to send; - reads them from standard input
    #[arg(value_name = "ORDER_ID")]
    ids: Vec<String>,
    /// Only this hook's deliveries, or `email` [default: every HTTP hook's and the email]
    #[arg(long, value_name = "NAME")]
    hook: Option<String>,
    #[command(flatten)]
    range: Range,
    /// Send under a new webhook-id or Message-ID, for a receiver that would drop a repeat
    #[arg(long)]
    new_key: bool,
    /// Send one order's email to this address instead
    #[arg(long, value_name = "ADDRESS")]
    to: Option<String>,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { ids, hook, range, new_key, to, pace: Pace { rate, wait, note }, acting } = args;
    let period = range.period()?;
    let Some(order_ids) = with_stdin(ids)? else { return acting.nothing::<Redelivery>(output) };
    acting.act::<Redelivery>(Request { order_ids, hook, period, new_key, to, rate, note }, wait, output).await
}

impl Describe for Redelivery {
    fn describe(&self, tense: Tense, text: &mut Text) {
        let scope = wording::redelivered(self);
        text.line(match tense {
            _ if self.deliveries == 0 => {
                "No delivery matches. `oncepaid show ORDER_ID` lists an order's; old ones are pruned.".into()
            }
            Tense::Would => format!("Would send {scope} again."),
            Tense::Will => format!("This sends {scope} again."),
            Tense::Did => format!("Queued {scope}."),
        });
        if tense == Tense::Will && self.request.new_key {
            text.line("Under new keys, receivers cannot tell that they are repeats.");
        }
    }

    fn is_finding(&self) -> bool {
        self.deliveries == 0 && !self.request.order_ids.is_empty()
    }
}
