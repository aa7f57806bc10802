//! Ending a database's test grants, so that it can serve live payments.

use anyhow::Result;
use chrono::{DateTime, SubsecRound, Utc};
use oncepaid_core::mode::Served;
use oncepaid_store::operator::going_live::{self, TestGrants};
use oncepaid_store::operator::overview;
use oncepaid_store::{PgConnection, installation};
use serde::Serialize;

use crate::run::{Action, Record, Run, Work};
use crate::shapes::Shape;
use crate::{Operator, Refusal};

/// The grants end through the pipeline, which tells the hooks.
#[derive(Serialize)]
pub struct GoingLive {
    /// Nothing changes.
    pub already_live: bool,
    pub cutover: DateTime<Utc>,
    /// What ends once a worker has the live key.
    #[serde(flatten, serialize_with = "Shape::write")]
    pub ends: TestGrants,
    /// When a live event came that is from before the cutover, so that its order will be held.
    pub early_live_event_at: Option<DateTime<Utc>>,
}

impl Action for GoingLive {
    const NAME: &str = "go-live";
    /// The cutover.
    type Request = Option<DateTime<Utc>>;

    async fn prepare(cutover: Self::Request, operator: &Operator) -> Result<Self> {
        operator.db.run(async |db| foresee(db, cutover).await).await
    }

    fn record(&self) -> Record {
        Record { detail: serde_json::json!(self), ..Record::default() }
    }

    fn changes_nothing(&self) -> bool {
        self.already_live
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        let switching = run.commit(self, async |plan, db| {
            going_live::pause_workers(db).await?;
            // Test payments may have come since, and they end too.
            *plan = foresee(db, Some(plan.cutover)).await?;
            anyhow::ensure!(!plan.already_live, Refusal::Stale);
            going_live::switch(db, plan.cutover).await?;
            Ok(Work::default())
        });
        switching.await
    }
}

async fn foresee(db: &mut PgConnection, asked: Option<DateTime<Utc>>) -> Result<GoingLive> {
    let installation = installation::current(db).await?;
    let Served { test, live } = installation.served;
    // Moving a live shop's cutover unasked would hold back the orders that are on their way.
    let default = if live { installation.cutover } else { overview::clocks(db).await?.now };
    let cutover = asked.unwrap_or(default).trunc_subsecs(0);
    let already_live = live && !test;
    if already_live && cutover != installation.cutover {
        let remedy = "To fulfil an order paid before it, run `oncepaid replay ORDER_ID`";
        return Err(Refusal::Invalid(format!("this database is live already, so its cutover stays. {remedy}")).into());
    }
    let early_live_event_at = going_live::first_live_event(db).await?.filter(|at| *at < cutover && !already_live);
    let ends = if already_live { TestGrants::default() } else { going_live::test_grants(db).await? };
    Ok(GoingLive { already_live, cutover, ends, early_live_event_at })
}
