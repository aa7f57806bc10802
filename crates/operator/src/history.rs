//! What an operator did, with whom it concerned and what came of it.

use oncepaid_store::operator::actions::Action;
use oncepaid_store::{PgConnection, Result};
use serde_json::Value;

use crate::Outcomes;

#[derive(Clone, Debug)]
pub struct Deed {
    pub action: Action,
    /// Of its first jobs, as they stand now.
    pub outcomes: Outcomes,
}

impl Deed {
    pub(crate) async fn of_each(db: &mut PgConnection, actions: Vec<Action>) -> Result<Vec<Self>> {
        let mut deeds = Vec::new();
        for action in actions {
            let outcomes =
                if action.job_ids.is_empty() { Outcomes::default() } else { Outcomes::of(db, &action.job_ids).await? };
            deeds.push(Self { action, outcomes });
        }
        Ok(deeds)
    }

    /// `user ann, +30 credits, to ann@example.com`: whose it is, and each option that was set.
    pub fn particulars(&self) -> String {
        let Action { detail, user_id, credits, .. } = &self.action;
        let options = detail.as_object().into_iter().flatten().filter_map(|(name, value)| {
            let name = name.replace('_', " ");
            Some(match value {
                Value::Null | Value::Bool(false) | Value::Object(_) => return None,
                Value::Bool(true) => name,
                Value::Number(amount) if name == "amount" => format!("{:+} credits", amount.as_i64()?),
                Value::String(text) if user_id.as_ref() == Some(text) && name.starts_with("user") => return None,
                Value::String(text) => format!("{name} {text}"),
                Value::Array(items) => {
                    let texts = Vec::from_iter(items.iter().filter_map(Value::as_str));
                    (!texts.is_empty()).then(|| format!("{name} {}", texts.join(" ")))?
                }
                Value::Number(number) if number.as_i64() == Some(0) => return None,
                Value::Number(count) if name == "count" && count.as_i64() > Some(1) => format!("{count} jobs in all"),
                Value::Number(_) if name == "count" => return None,
                Value::Number(number) => format!("{name} {number}"),
            })
        });
        let worth = credits.filter(|credits| *credits != 0).map(|credits| format!("an order of {credits} credits"));
        Vec::from_iter(user_id.iter().map(|id| format!("user {id}")).chain(worth).chain(options)).join(", ")
    }
}
