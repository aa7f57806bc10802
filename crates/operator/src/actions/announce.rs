//! Telling a new hook of every user and subscription.

use anyhow::Result;
use oncepaid_core::notice::{SUBSCRIPTION_CHANGED, USER_CHANGED};
use oncepaid_store::amendments;
use serde::Serialize;

use crate::run::{Action, Record, Run, Work};
use crate::{Operator, Refusal};

#[derive(Serialize)]
pub struct Announcement {
    pub hook: String,
    pub users: i64,
    pub subscriptions: i64,
    /// Whether it is on each of their two types.
    #[serde(skip)]
    wants: [bool; 2],
}

impl Action for Announcement {
    const NAME: &str = "announce";
    /// The hook's name.
    type Request = String;

    async fn prepare(name: String, operator: &Operator) -> Result<Self> {
        let config = operator.planning.config.load()?;
        let wants = [USER_CHANGED, SUBSCRIPTION_CHANGED].map(|it| config.hooks_on(it).any(|hook| hook.name == name));
        if wants == [false; 2] {
            let problem =
                format!("the config has no hook named {name:?} that is on {USER_CHANGED} or {SUBSCRIPTION_CHANGED}");
            return Err(Refusal::NotFound(problem).into());
        }
        let [users, subscriptions] =
            operator.db.run(async |db| amendments::announce(db, &name, wants, true).await).await?;
        Ok(Self { hook: name, users, subscriptions, wants })
    }

    fn record(&self) -> Record {
        Record { detail: serde_json::json!(self), ..Record::default() }
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        let queueing = run.commit(self, async |plan, db| {
            [plan.users, plan.subscriptions] = amendments::announce(db, &plan.hook, plan.wants, false).await?;
            Ok(Work::default())
        });
        queueing.await
    }
}
