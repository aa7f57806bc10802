//! `oncepaid status`: the workers, the backlog and what needs attention.

use anyhow::Result;
use oncepaid_core::progress::{TroubleState, Troubled};
use oncepaid_core::{Code, Recourse};
use oncepaid_operator::Status;
use oncepaid_operator::shapes::Shown;
use oncepaid_store::operator::overview::Trouble;

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::time::{relative, stamp};
use crate::terminal::{Output, Text, count};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Exit with 3 if anything needs attention, no worker runs or a lane is late
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let status = args.connect.operator().await?.status().await?;
    output.result(&Shown(&status), |text| describe(text, &status))?;
    Ok(Verdict::finding_if(args.check && !status.healthy))
}

fn describe(text: &mut Text, status: &Status) {
    let workers: Vec<&str> = status.workers.iter().map(|worker| worker.name.as_str()).collect();
    let oldest = status
        .oldest_waiting
        .as_ref()
        .and_then(|job| Some(format!("job {} for {}, due {}", job.id, job.subject.id, relative(job.run_at?))));
    text.line(&status.headline.title).line(&status.headline.detail).line("").fields([
        (
            "Workers",
            if workers.is_empty() { "none".into() } else { format!("{} ({})", workers.len(), workers.join(", ")) },
        ),
        ("Last webhook", status.clocks.last_webhook_at.map_or("none".into(), relative)),
        ("Last reconcile", status.clocks.last_reconcile_at.map_or("none".into(), relative)),
        ("Oldest waiting", oldest.unwrap_or_else(|| "none".into())),
        ("Cutover", stamp(status.clocks.cutover)),
    ]);
    text.section("Lanes").table(
        ["lane", "due", "oldest due", "scheduled", "held"],
        status.lanes.iter().map(|lane| {
            let oldest = lane.oldest_due_at.map_or_default(relative);
            [lane.lane.to_string(), lane.due.to_string(), oldest, lane.scheduled.to_string(), lane.held.to_string()]
        }),
    );
    for trouble in &status.attention {
        describe_trouble(text, trouble);
    }
    for warning in &status.warnings {
        text.section(format_args!("Warning: {warning}"));
    }
}

fn describe_trouble(text: &mut Text, trouble: &Trouble) {
    let Trouble { what, state, reason_code, example, .. } = trouble;
    if *what == Troubled::Database {
        text.section(format_args!("Needs attention: the database. {}", trouble.reason.as_deref().unwrap_or_default()));
        return;
    }
    let code = reason_code.map_or("no reason code", Into::into);
    let about = trouble.cause.as_ref().map_or_default(|cause| format!(": {cause}"));
    let narrowed = reason_code.as_ref().map_or_default(|code| format!(" --reason {code}"))
        + &trouble.cause.as_ref().map_or_default(|cause| format!(" --cause {cause}"));
    let replay = match (state, reason_code.map(Code::recourse)) {
        (_, Some(Recourse::Decide)) => "oncepaid replay ORDER_ID, or oncepaid dismiss ORDER_ID --note TEXT".to_owned(),
        (_, Some(Recourse::NameUser)) => "oncepaid replay ORDER_ID --user USER_ID".to_owned(),
        (TroubleState::Retrying, _) => format!("oncepaid replay --queued{narrowed}"),
        _ => format!("oncepaid replay --held{narrowed}"),
    };
    let list = match what {
        Troubled::Order => format!("oncepaid orders --attention{narrowed}"),
        Troubled::Subscription => format!("oncepaid subscriptions --held{narrowed}"),
        _ => format!("oncepaid jobs --held --failing{narrowed}"),
    };
    let (things, since) = (count(trouble.count, what.into()), relative(trouble.oldest_at));
    text.section(format_args!("Needs attention: {things} {state} ({code}{about}), the first {since}")).fields([
        ("Why", trouble.reason.clone().unwrap_or_default()),
        ("Example", format!("oncepaid show {example}")),
        ("List", list),
        ("Once mended", replay),
    ]);
}
