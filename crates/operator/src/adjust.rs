//! Gifts and corrections of a user's credits.

use anyhow::Result;
use oncepaid_store::PgConnection;
use oncepaid_store::operator::grants;
use serde::Serialize;

use super::{Operator, Refusal, required};

#[derive(Clone, Debug)]
pub struct Adjustment {
    pub user_id: String,
    /// Negative to take credits away.
    pub amount: i64,
    /// A repeat under the same key changes nothing.
    pub key: String,
    pub note: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Adjusted {
    pub user_id: String,
    pub amount: i64,
    pub key: String,
    /// The balance afterwards.
    pub balance: i64,
    /// Whether the key had been used, so that nothing changed.
    pub repeat: bool,
    /// Whether we had never heard of the user, as happens with a mistyped ID.
    pub new_user: bool,
}

impl Operator {
    /// Says what [`Operator::adjust`] would do, and refuses what it would refuse.
    pub async fn adjustment(&self, adjustment: &Adjustment) -> Result<Adjusted> {
        self.db.run(async |db| foresee(db, adjustment).await).await
    }

    pub async fn adjust(&self, adjustment: &Adjustment) -> Result<Adjusted> {
        self.db
            .transact(async |db| {
                let (mut done, note) = (foresee(db, adjustment).await?, adjustment.note.trim());
                done.balance = grants::adjust(db, &done.user_id, done.amount, &done.key, note).await?;
                if !done.repeat {
                    let detail = serde_json::json!({ "amount": done.amount, "key": done.key });
                    self.record(db, "adjust", std::slice::from_ref(&done.user_id), Some(note), detail).await?;
                }
                Ok(done)
            })
            .await
    }
}

async fn foresee(db: &mut PgConnection, adjustment: &Adjustment) -> Result<Adjusted> {
    let user_id = required("user ID", &adjustment.user_id, 500)?.to_owned();
    let (key, amount) = (required("key", &adjustment.key, 255)?.to_owned(), adjustment.amount);
    required("note", &adjustment.note, 1000)?;
    let user = grants::users(db, std::slice::from_ref(&user_id)).await?.into_iter().find(|user| user.id == user_id);
    let before = user.as_ref().map_or(0, |user| user.credits);
    let earlier = grants::adjustment(db, &user_id, &key).await?;
    let balance = match earlier {
        _ if amount == 0 => Err("the amount must not be zero: a positive one gives credits, a negative one takes them"),
        Some(earlier) if earlier != amount => Err("this key was already used with another amount; use a new one"),
        Some(_) => Ok(before),
        None => before.checked_add(amount).ok_or("the amount is too large"),
    };
    let balance = balance.map_err(|problem| Refusal::Invalid(problem.into()))?;
    Ok(Adjusted { user_id, amount, key, balance, repeat: earlier.is_some(), new_user: user.is_none() })
}
