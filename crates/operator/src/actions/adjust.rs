//! Gifts and corrections of a user's credits.

use anyhow::Result;
use oncepaid_core::UserId;
use oncepaid_store::operator::grants;
use rand::distr::{Alphanumeric, SampleString};
use serde::Serialize;
use serde_json::json;

use crate::run::{Action, Record, Run, Work};
use crate::{Operator, Refusal, required};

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
        let key = key.unwrap_or_else(|| Alphanumeric.sample_string(&mut rand::rng(), 24));
        let (key, note) = (required("key", &key, 255)?.to_owned(), required("note", &note, 1000)?.to_owned());
        let user_id = UserId::from(required("user ID", &user_id, 500)?);
        let users = operator.db.run(async |db| grants::users(db, &[user_id.to_string()]).await).await?;
        let before = users.iter().find(|user| user.id == user_id).map(|user| user.credits);
        let earlier = operator.db.run(async |db| grants::adjustment(db, &user_id, &key).await).await?;
        let balance = match earlier {
            _ if amount == 0 => {
                Err("the amount must not be zero: a positive one gives credits, a negative one takes them")
            }
            Some(earlier) if earlier != amount => Err("this key was already used with another amount; use a new one"),
            Some(_) => Ok(before.unwrap_or(0)),
            None => before.unwrap_or(0).checked_add(amount).ok_or("the amount is too large"),
        };
        let balance = balance.map_err(|problem| Refusal::Invalid(problem.into()))?;
        Ok(Self { user_id, amount, key, balance, repeat: earlier.is_some(), new_user: before.is_none(), note })
    }

    fn record(&self) -> Record {
        let detail = json!({ "amount": self.amount, "key": self.key });
        Record { subjects: vec![self.user_id.to_string()], note: Some(self.note.clone()), detail }
    }

    fn changes_nothing(&self) -> bool {
        self.repeat
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        let adjusting = run.commit(self, async |plan, db| {
            plan.balance = grants::adjust(db, &plan.user_id, plan.amount, &plan.key, &plan.note).await?;
            Ok(Work::default())
        });
        adjusting.await
    }
}
