//! A reconcile that a person asks for.

use anyhow::{Result, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use oncepaid_core::time::{Period, stamp};
use oncepaid_core::{AccountId, Rules, Source};
use oncepaid_engine::reconcile::{Reconcile, Report};
use oncepaid_store::installation;
use oncepaid_stripe::Client;
use serde::Serialize;

use crate::run::{Action, Record, Run, Work};
use crate::{Operator, Refusal};

/// As far back as Stripe keeps events.
const USUAL_PERIOD: TimeDelta = TimeDelta::days(30);

#[derive(Serialize)]
pub struct Reconciliation {
    pub since: DateTime<Utc>,
    until: Option<DateTime<Utc>>,
    pub found: u64,
    #[serde(flatten)]
    pub report: Report,
    #[serde(skip)]
    pub cutover: DateTime<Utc>,
    #[serde(skip)]
    reading: (Client, Rules, Option<AccountId>),
}

impl Action for Reconciliation {
    const NAME: &str = "reconcile";
    type Request = (Period, Option<AccountId>);

    async fn prepare((Period { since, until }, account): Self::Request, operator: &Operator) -> Result<Self> {
        let (stripe, rules) = operator.planning.load(&operator.db).await?;
        let cutover = operator.db.run(installation::current).await?.cutover;
        let since = since.unwrap_or_else(|| cutover.max(Utc::now() - USUAL_PERIOD));
        let problem = format!("--until is before {}, where a reconcile starts by default; give --since", stamp(since));
        ensure!(until.is_none_or(|until| until > since), Refusal::Invalid(problem));
        Ok(Self { since, until, found: 0, report: Report::default(), cutover, reading: (stripe, rules, account) })
    }

    fn record(&self) -> Record {
        Record { detail: serde_json::json!(self), ..Record::default() }
    }

    /// It queues each page's findings as it goes, so only its record is left to commit.
    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        let Self { since, until, cutover, reading: (ref stripe, ref rules, ref account), .. } = *self;
        let (db, account, dry_run, advance) = (&run.operator.db, account.clone(), run.is_dry, run.advance);
        let (source, thorough) = (Source::Reconcile, true);
        let reconcile =
            Reconcile { db, stripe, rules, source, since, cutover, until, thorough, account, dry_run, advance };
        reconcile.run(&mut self.report).await?;
        self.found = self.report.found();
        run.commit(self, async |_, _| Ok(Work::default())).await
    }

    async fn rehearse(&mut self, run: &mut Run<'_>) -> Result<()> {
        self.execute(run).await
    }
}
