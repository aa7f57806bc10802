//! `oncepaid reconcile`: queues whatever the webhooks missed, and leaves the rest to the workers.

use anyhow::Result;
use oncepaid_operator::actions::reconcile::Reconciliation;

use super::acting::{Acting, Describe, Tense};
use crate::exit::Verdict;
use crate::terminal::time::{Range, stamp};
use crate::terminal::{Output, Text};

#[derive(Debug, clap::Args)]
#[command(after_help = "--since is the cutover by default, or 30 days ago if that is later.")]
pub struct Args {
    #[command(flatten)]
    range: Range,
    /// Only this Connect account [default: your own account, and each one with an order or a subscription here]
    #[arg(long, value_name = "ACCOUNT_ID")]
    account: Option<String>,
    #[command(flatten)]
    acting: Acting,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    args.acting.act::<Reconciliation>((args.range.period()?, args.account.map(Into::into)), None, output).await
}

impl Describe for Reconciliation {
    fn describe(&self, tense: Tense, text: &mut Text) {
        let (since, cutover, found, detail) = (stamp(self.since), stamp(self.cutover), self.found, &self.report);
        if tense == Tense::Will {
            text.line(format_args!("This queues whatever was missed since {since}. Nothing is granted twice."));
            if self.since < self.cutover {
                text.line(format_args!("Orders paid before the cutover, {cutover}, are held unless imported."));
            }
            return;
        }
        let tallies = detail.lists.iter();
        text.table(
            ["list", "compared", "missed"],
            tallies.map(|(list, tally)| [list.to_string(), tally.listed.to_string(), tally.found.to_string()]),
        );
        for cause in &detail.unread {
            text.line(format_args!("Not compared: {cause}"));
        }
        text.section(match (found, tense == Tense::Would) {
            (0, _) => format!("Found nothing missed since {since}."),
            (_, true) => format!("Would queue up to {found}, as an event and its order count twice here. Among them:"),
            (_, false) => format!("Queued {found}; `oncepaid status` shows the workers' progress. Among them:"),
        });
        for id in &detail.examples {
            text.line(format_args!("  {id}"));
        }
    }

    fn is_finding(&self) -> bool {
        !self.report.unread.is_empty()
    }
}
