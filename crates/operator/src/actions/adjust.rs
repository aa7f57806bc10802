//! Gifts and corrections of a user's credits.

use anyhow::Result;
use oncepaid_core::UserId;
use oncepaid_store::PgConnection;
use oncepaid_store::accounts::{self, Movement};
use oncepaid_store::operator::grants;
use serde::Serialize;
use serde_json::json;

use crate::run::{Action, Record, Run, Work};
use crate::{Operator, new_key, objected, required};

pub struct Request {
    pub user_id: String,
    /// Negative to take credits away.
    pub amount: i64,
    /// A repeat under the same key changes nothing. None makes a new one.
    pub key: Option<String>,
    pub note: String,
}

#[derive(Serialize)]
pub struct Adjustment {
    pub user_id: UserId,
    pub amount: i64,
    pub key: String,
    /// The balance afterwards.
    pub balance: i64,
    /// Whether the key had been used, so that nothing changes.
    pub repeat: bool,
    /// Whether we had never heard of the user, as happens with a mistyped ID.
    pub new_user: bool,
    #[serde(skip)]
    note: String,
}

impl Action for Adjustment {
    const NAME: &str = "adjust";
    type Request = Request;

    async fn prepare(Request { user_id, amount, key, note }: Request, operator: &Operator) -> Result<Self> {
        let key = key.unwrap_or_else(new_key);
        let (key, note) = (required("key", &key, 255)?.to_owned(), required("note", &note, 1000)?.to_owned());
        let user_id = UserId::from(required("user ID", &user_id, 500)?);
        let users = operator.db.run(async |db| grants::users(db, &[user_id.to_string()]).await).await?;
        let new_user = users.iter().all(|user| user.id != user_id);
        let repeat = operator.db.run(async |db| grants::is_adjusted(db, &user_id, &key).await).await?;
        let mut plan = Self { user_id, amount, key, balance: 0, repeat, new_user, note };
        // The real thing, rolled back, so that its limits and its arithmetic stand in one place.
        operator.db.transact_if(false, async |db| plan.apply(db).await).await?;
        Ok(plan)
    }

    fn record(&self) -> Record {
        let detail = json!({ "amount": self.amount, "key": self.key, "balance": self.balance });
        Record { subjects: vec![self.user_id.to_string()], note: Some(self.note.clone()), detail }
    }

    fn changes_nothing(&self) -> bool {
        self.repeat
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        run.commit(self, Self::apply).await
    }
}

impl Adjustment {
    async fn apply(&mut self, db: &mut PgConnection) -> Result<Work> {
        let (user_id, key, reason) = (self.user_id.to_string(), self.key.clone(), Some(self.note.clone()));
        self.balance =
            accounts::adjust(db, &Movement { user_id, key, amount: self.amount, reason }).await.map_err(objected)?;
        Ok(Work::default())
    }
}
