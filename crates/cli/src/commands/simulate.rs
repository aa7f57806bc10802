//! `oncepaid simulate`: one thing that a buyer, a bank or the seller does, and what the user has afterwards.

use anyhow::{Context, Result};
use oncepaid_dev::{Refused, Report, Request};
use oncepaid_operator::Refusal;

use super::dev::{FILE, SIMULATOR};
use crate::exit::Verdict;
use crate::terminal::time::stamp;
use crate::terminal::{Output, Text, count, shown};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "It exits with 3 if anything needs attention afterwards, such as a held order or a failing hook."
)]
pub struct Args {
    #[command(flatten)]
    request: Request,
    /// Where `oncepaid dev` takes these [default: the one that runs in this folder]
    #[arg(long, env = SIMULATOR, global = true, value_name = "URL")]
    simulator: Option<String>,
}

pub async fn run(Args { request, simulator }: Args, output: Output) -> Result<Verdict> {
    let in_this_folder = || {
        let variables = std::fs::read_to_string(FILE).ok()?;
        variables.lines().find_map(|line| Some(line.strip_prefix(SIMULATOR)?.strip_prefix('=')?.to_owned()))
    };
    let url =
        simulator.or_else(in_this_folder).context("`oncepaid dev` is not running in this folder. Start it first")?;
    let report = oncepaid_dev::ask(&url, &request).await.map_err(|error| match error.downcast() {
        Ok(Refused(problem)) => Refusal::Invalid(problem).into(),
        Err(other) => other,
    })?;
    output.result(&report, |text| describe(text, &report))?;
    Ok(Verdict::finding_if(!report.attention.is_empty()))
}

fn describe(text: &mut Text, Report { id, status, reason, events, deliveries, user, attention }: &Report) {
    text.line(format_args!("Stripe sent {}, in {}.", events.join(", "), count(deliveries, "delivery")));
    if let Some(status) = status {
        text.line(format_args!("{id} is {status}. {}", shown(reason)).to_string().trim_end());
    }
    let subscriptions = user.subscriptions.iter().map(|it| {
        let plan =
            Vec::from_iter(it.items.iter().map(|item| {
                format!("{} x {}", item.quantity, shown(&item.product.as_ref().or(item.price_id.as_ref())))
            }));
        let access = if it.has_access { "with access" } else { "without access" };
        let end = it.cancel_at.filter(|_| it.has_access).map_or_default(|at| format!(", until {}", stamp(at)));
        ("Subscription", format!("{}: {}, {access}{end}", plan.join(", "), shown(&it.status)))
    });
    let expiring = user.expiring.iter().map(|it| ("Expiring", format!("{} at {}", it.credits, stamp(it.expires_at))));
    let limits = Vec::from_iter(user.limits.iter().map(|(name, limit)| format!("{name} {limit}")));
    let keys = user.licenses.iter().map(|it| ("Licence key", format!("{} ({})", it.key, it.status)));
    let own = [
        ("Credits", user.credits.to_string()),
        ("Entitlements", user.entitlements.join(", ")),
        ("Limits", limits.join(", ")),
    ];
    text.section(format_args!("{} now has", user.id))
        .fields(own.into_iter().chain(expiring).chain(subscriptions).chain(keys));
    for problem in attention {
        text.section(format_args!("Needs attention: {problem}"));
    }
}
