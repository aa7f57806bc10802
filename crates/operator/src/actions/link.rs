//! Saying whose a Stripe customer is.

use anyhow::{Result, ensure};
use oncepaid_core::config::UserSource;
use oncepaid_core::{Code, UserId};
use oncepaid_store::operator::{grants, jobs, orders, subscriptions};
use oncepaid_store::{PgConnection, accounts};
use oncepaid_stripe::Error;
use serde::Serialize;
use serde_json::json;

use crate::run::{Action, Record, Run, Work};
use crate::story::PATIENCE;
use crate::{Operator, Refusal, objected, required};

pub struct Request {
    pub customer_id: String,
    pub user_id: String,
    pub note: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Link {
    pub customer_id: String,
    pub user_id: String,
    /// Whose it was. What that user has been granted stays theirs.
    pub replaces: Option<UserId>,
    /// The orders and subscriptions that are held for want of a user.
    pub retried: Vec<String>,
    #[serde(skip)]
    note: Option<String>,
}

impl Action for Link {
    const NAME: &str = "link";
    type Request = Request;

    async fn prepare(Request { customer_id, user_id, note }: Request, operator: &Operator) -> Result<Self> {
        let (customer_id, user_id) =
            (required("customer ID", &customer_id, 255)?.into(), required("user ID", &user_id, 500)?.into());
        let mut plan = Self { customer_id, user_id, note, ..Self::default() };
        let is_known = operator.db.run(async |db| plan.look(db).await).await?;
        operator.db.transact_if(false, async |db| plan.apply(db).await).await?;
        let is_ignored =
            operator.planning.config.load().is_ok_and(|config| !config.user_from.contains(&UserSource::Customer));
        let problem = "the config's user_from lacks \"customer\", so no link is used. Add it, and restart a worker";
        ensure!(!is_ignored, Refusal::Invalid(problem.into()));
        if let Some(stripe) = operator.planning.stripe.client().ok().filter(|_| !is_known)
            && let Ok(Err(Error::NotFound)) = tokio::time::timeout(PATIENCE, stripe.customer(&plan.customer_id)).await
        {
            let problem =
                format!("{} is unknown here and at Stripe. Check the ID and the key's mode", plan.customer_id);
            return Err(Refusal::NotFound(problem).into());
        }
        Ok(plan)
    }

    fn record(&self) -> Record {
        let detail = json!({ "user_id": self.user_id, "replaces": self.replaces });
        Record { subjects: vec![self.customer_id.clone()], note: self.note.clone(), detail }
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        run.commit(self, Self::apply).await
    }
}

impl Link {
    /// Gives whether the customer is on record.
    async fn look(&mut self, db: &mut PgConnection) -> Result<bool> {
        let names = std::slice::from_ref(&self.customer_id);
        let orders = orders::of_buyer(db, &self.customer_id, i64::MAX).await?;
        let subscriptions = subscriptions::named(db, names, i64::MAX).await?;
        let linked = grants::users(db, names).await?.pop().map(|user| user.id);
        let records = orders
            .iter()
            .map(|it| (&*it.id, it.reason_code))
            .chain(subscriptions.iter().map(|it| (&*it.id, it.reason_code)));
        self.retried =
            records.clone().filter(|(_, code)| *code == Some(Code::NoUser)).map(|(id, _)| id.to_owned()).collect();
        self.replaces = linked.clone().filter(|user| **user != self.user_id);
        Ok(linked.is_some() || records.count() > 0)
    }

    async fn apply(&mut self, db: &mut PgConnection) -> Result<Work> {
        accounts::add_user(db, &self.user_id, Some(&self.customer_id)).await.map_err(objected)?;
        Ok(Work { wake: jobs::load(db, &[], &self.retried).await?, ..Work::default() })
    }
}
