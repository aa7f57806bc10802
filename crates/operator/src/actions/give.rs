//! Giving a user a product without a payment.

use anyhow::Result;
use chrono::{DateTime, Utc};
use oncepaid_core::OrderId;
use oncepaid_store::PgConnection;
use oncepaid_store::accounts::{self, NewGift};
use oncepaid_store::operator::{grants, jobs};
use serde::Serialize;
use serde_json::json;

use crate::run::{Action, Record, Run, Work};
use crate::{Operator, new_key, objected, required};

pub struct Request {
    pub user_id: String,
    pub product: String,
    pub until: Option<DateTime<Utc>>,
    /// A repeat under the same key changes nothing. None makes a new one.
    pub key: Option<String>,
    pub note: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Gift {
    pub order_id: OrderId,
    pub user_id: String,
    pub product: String,
    pub until: Option<DateTime<Utc>>,
    pub key: String,
    /// Whether the key had been used, so that nothing changes.
    pub repeat: bool,
    /// Whether we had never heard of the user, as happens with a mistyped ID.
    pub new_user: bool,
    #[serde(skip)]
    note: Option<String>,
}

impl Action for Gift {
    const NAME: &str = "give";
    type Request = Request;

    async fn prepare(Request { user_id, product, until, key, note }: Request, operator: &Operator) -> Result<Self> {
        let (user_id, product) =
            (required("user ID", &user_id, 500)?.into(), required("product", &product, 255)?.into());
        let key = required("key", &key.unwrap_or_else(new_key), 255)?.into();
        let mut plan = Self { user_id, product, until, key, note, ..Self::default() };
        operator.db.transact_if(false, async |db| plan.apply(db).await).await?;
        plan.repeat = operator.db.run(async |db| accounts::gift(db, &plan.order_id).await).await?.is_some();
        let users = operator.db.run(async |db| grants::users(db, std::slice::from_ref(&plan.user_id)).await).await?;
        plan.new_user = users.iter().all(|user| *user.id != plan.user_id);
        Ok(plan)
    }

    fn record(&self) -> Record {
        let detail = json!({ "product": self.product, "until": self.until, "order_id": self.order_id });
        Record { subjects: vec![self.user_id.clone()], note: self.note.clone(), detail }
    }

    fn changes_nothing(&self) -> bool {
        self.repeat
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        run.commit(self, Self::apply).await
    }
}

impl Gift {
    async fn apply(&mut self, db: &mut PgConnection) -> Result<Work> {
        let [user_id, key, product] = [&self.user_id, &self.key, &self.product].map(String::clone);
        self.order_id =
            accounts::give(db, &NewGift { user_id, key, product, until: self.until }).await.map_err(objected)?;
        Ok(Work { wake: jobs::load(db, &[], &[self.order_id.to_string()]).await?, ..Work::default() })
    }
}
