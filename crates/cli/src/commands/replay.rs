//! `oncepaid replay`: sends orders through the pipeline again.

use anyhow::Result;
use oncepaid_operator::actions::replay::{Replay, Request, Selection};

use super::acting::{Acting, Describe, Pace, Tense};
use crate::exit::Verdict;
use crate::terminal::time::Range;
use crate::terminal::{Output, Reasons, Text, shown, with_stdin};
use crate::wording;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Event, Checkout Session, invoice, subscription, payment or job IDs; - reads them from standard input.
    /// Naming an order fulfils it even if it was paid before the cutover
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every job that is waiting or retrying: make it due now, and publish it again
    #[arg(long)]
    queued: bool,
    /// Everything that needs attention: held and rejected orders, held subscriptions and held jobs
    #[arg(long)]
    held: bool,
    /// Skipped orders, except dismissed ones
    #[arg(long)]
    skipped: bool,
    #[command(flatten)]
    reasons: Reasons,
    #[command(flatten)]
    range: Range,
    /// The user to grant to, for named orders that have none
    #[arg(long, value_name = "USER_ID")]
    user: Option<String>,
    /// The Connect account of named objects that have no record here
    #[arg(long, value_name = "ACCOUNT_ID")]
    account: Option<String>,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    acting: Acting,
    /// With --dry-run, how many to read from Stripe, at about ten a second
    #[arg(long, value_name = "COUNT", default_value_t = 100)]
    preview_limit: usize,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { queued, held, skipped, user, pace: Pace { rate, wait, note }, acting, preview_limit, .. } = args;
    let Reasons { reason: reason_code, cause } = args.reasons;
    let selection = Selection { queued, held, skipped, reason_code, cause, period: args.range.period()? };
    let Some(ids) = with_stdin(args.ids)? else { return acting.nothing::<Replay>(output) };
    let request = Request { ids, selection, user, account: args.account.map(Into::into), rate, preview_limit, note };
    acting.act::<Replay>(request, wait, output).await
}

impl Describe for Replay {
    fn describe(&self, tense: Tense, text: &mut Text) {
        let scope = wording::replayed(self.scope);
        text.line(match tense {
            _ if self.scope.total() == 0 => "Nothing to replay.".into(),
            Tense::Would => format!("Would replay {scope}."),
            Tense::Will => format!("This replays {scope}. oncepaid grants nothing twice."),
            Tense::Did => format!("Queued a replay of {scope}."),
        });
        if tense == Tense::Will && !self.request.ids.is_empty() {
            text.line("A named order is fulfilled even if it was dismissed, or paid before the cutover.");
        }
        let Some(preview) = &self.preview else { return };
        let changes = preview.changes.iter().map(|change| {
            let [from, to] = [&change.from, &change.to].map(|state| state.as_deref().unwrap_or("none"));
            [change.id.clone(), format!("{from} -> {to}"), shown(&change.user_id), wording::grants(change)]
        });
        text.section(if preview.changes.is_empty() { "No grant would change." } else { "Would change" })
            .table(["id", "status", "user", "grants"], changes);
        if !preview.unresolved.is_empty() {
            let rows = preview.unresolved.iter().map(|left| [left.id.clone(), left.reason.clone()]);
            text.section("Would still wait").table(["id", "reason"], rows);
        }
        if preview.truncated {
            let read = preview.previewed;
            text.section(format_args!("Only the first {read} were read from Stripe; --preview-limit reads more."));
        }
    }
}
