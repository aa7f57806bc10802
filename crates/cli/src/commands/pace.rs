//! What `replay` and `redeliver` share: a rate, a note, and waiting for the workers.

use std::time::Duration;

use anyhow::Result;
use oncepaid_operator::{Dispatched, Operator, Outcomes};
use serde::Serialize;

use crate::exit::Verdict;
use crate::terminal::{Output, Text};

#[derive(Debug, clap::Args)]
pub struct Pace {
    /// Start at most this many jobs a second; the pace holds after the command has ended
    #[arg(long, value_name = "PER_SECOND")]
    pub rate: Option<f64>,
    /// Wait until each job has been tried and report the outcomes; exit with 3 if any needs attention
    #[arg(long, value_name = "LIMIT", num_args = 0..=1, require_equals = true, default_missing_value = "10m",
          value_parser = humantime::parse_duration)]
    wait: Option<Duration>,
    /// A remark for the record of operator actions
    #[arg(long)]
    pub note: Option<String>,
}

#[derive(Serialize)]
pub struct Report<T> {
    pub dry_run: bool,
    #[serde(flatten)]
    pub result: T,
    /// With `--wait`.
    #[serde(flatten)]
    pub settled: Option<Outcomes>,
}

impl Pace {
    /// Passes on the warnings, waits if asked to, and prints the result under `headline`.
    pub async fn conclude(
        &self,
        operator: &Operator,
        output: Output,
        result: impl Serialize,
        dispatched: &Dispatched,
        headline: String,
    ) -> Result<Verdict> {
        dispatched.warnings.iter().for_each(|warning| output.warn(warning));
        let mut settled = None;
        if let Some(limit) = self.wait {
            let bar = output.progress("Waiting for workers", Some(dispatched.job_ids.len() as u64));
            settled = Some(operator.await_jobs(&dispatched.job_ids, limit, |tried| bar.set_position(tried)).await?);
        }
        let report = Report { dry_run: false, result, settled };
        output.result(&report, |text| {
            text.line(headline);
            if let Some(settled) = &report.settled {
                describe(text, settled);
            }
        })?;
        Ok(Verdict::finding_if(report.settled.is_some_and(|settled| settled.needs_attention())))
    }
}

fn describe(text: &mut Text, settled: &Outcomes) {
    let unfinished = (settled.unfinished > 0).then(|| ["still waiting".to_owned(), settled.unfinished.to_string()]);
    let tried = settled.outcomes.iter().map(|(outcome, jobs)| [outcome.clone(), jobs.to_string()]);
    text.table(["outcome", "jobs"], tried.chain(unfinished));
    if settled.needs_attention() {
        text.line("`oncepaid status` gives the reasons.");
    }
}
