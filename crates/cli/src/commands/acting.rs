//! What every command that acts shares: show the plan, ask, run it, and report.

use std::time::Duration;

use anyhow::Result;
use oncepaid_operator::{Action, Dispatched, Outcomes, Rate};
use serde::Serialize;

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::{Consent, Output, Text};

const WAIT_FOR_WORKER: Duration = Duration::from_secs(30);

/// Whether a plan is told as a dry run's result, in a question, or as done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tense {
    Would,
    Will,
    Did,
}

impl Tense {
    pub fn of<'a>(self, would: &'a str, will: &'a str, did: &'a str) -> &'a str {
        [would, will, did][self as usize]
    }
}

/// An action's presentation in the terminal.
pub trait Describe: Action {
    /// Whether it is not done until a worker has made it, so that the command waits for one.
    const AWAITS_WORKER: bool = false;

    fn describe(&self, tense: Tense, text: &mut Text);

    /// Whether the result needs a person.
    fn is_finding(&self) -> bool {
        false
    }
}

#[derive(Debug, clap::Args)]
pub struct Pace {
    /// Start at most this many jobs a second; the pace holds after the command has ended
    #[arg(long, value_name = "PER_SECOND")]
    pub rate: Option<Rate>,
    /// Wait until each job has been tried and report the outcomes; exit with 3 if any needs attention
    #[arg(long, value_name = "LIMIT", num_args = 0..=1, require_equals = true, default_missing_value = "10m",
          value_parser = humantime::parse_duration)]
    pub wait: Option<Duration>,
    /// A remark for the record of operator actions
    #[arg(long)]
    pub note: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct Acting {
    #[command(flatten)]
    pub consent: Consent,
    #[command(flatten)]
    connect: Connect,
}

#[derive(Serialize)]
struct Report<A> {
    dry_run: bool,
    #[serde(flatten)]
    plan: A,
    #[serde(flatten)]
    dispatched: Dispatched,
    /// With `--wait`.
    #[serde(flatten)]
    outcomes: Option<Outcomes>,
}

impl Acting {
    pub async fn act<A: Describe>(
        &self,
        request: A::Request,
        wait: Option<Duration>,
        output: Output,
    ) -> Result<Verdict> {
        let (operator, Consent { dry_run, yes }) = (self.connect.operator().await?, self.consent);
        let spinner = output.spinner("Preparing");
        let mut prepared = operator.prepare::<A>(request).await?;
        drop(spinner);
        if yes || dry_run {
            prepared.seal = None;
        } else if !prepared.plan.changes_nothing() {
            Consent::ask(output, |text| prepared.plan.describe(Tense::Will, text))?;
        }
        let counter = output.progress(A::NAME, None);
        let dispatched = operator.run(&mut prepared, dry_run, &|more| counter.inc(more)).await?;
        drop(counter);
        dispatched.warnings.iter().for_each(|warning| output.warn(warning));
        let mut outcomes = None;
        let wait = wait.or((A::AWAITS_WORKER && dispatched.has_workers).then_some(WAIT_FOR_WORKER));
        if let Some(limit) = wait.filter(|_| !dry_run) {
            let bar = output.progress("Waiting for workers", Some(dispatched.job_ids.len() as u64));
            outcomes = Some(operator.await_jobs(&dispatched.job_ids, limit, |tried| bar.set_position(tried)).await?);
        }
        Report { dry_run, plan: prepared.plan, dispatched, outcomes }.print(output)
    }

    /// For a pipe that brought no IDs.
    pub fn nothing<A: Describe + Default>(&self, output: Output) -> Result<Verdict> {
        let dry_run = self.consent.dry_run;
        Report { dry_run, plan: A::default(), dispatched: Dispatched::default(), outcomes: None }.print(output)
    }
}

impl<A: Describe> Report<A> {
    fn print(&self, output: Output) -> Result<Verdict> {
        let needs_attention = self.outcomes.as_ref().is_some_and(Outcomes::needs_attention);
        output.result(self, |text| {
            self.plan.describe(if self.dry_run { Tense::Would } else { Tense::Did }, text);
            let Some(Outcomes { outcomes, unfinished }) = &self.outcomes else { return };
            let waiting = (*unfinished > 0).then(|| ["still waiting".to_owned(), unfinished.to_string()]);
            let tried = outcomes.iter().map(|(outcome, jobs)| [outcome.clone(), jobs.to_string()]);
            text.table(["outcome", "jobs"], tried.chain(waiting));
            if needs_attention {
                text.line("`oncepaid status` gives the reasons.");
            }
        })?;
        Ok(Verdict::finding_if(needs_attention || self.plan.is_finding()))
    }
}
