//! Giving or taking a user's credits.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};
use oncepaid_operator::{Adjustment, Refusal};
use rand::distr::{Alphanumeric, SampleString};

use super::Action;
use crate::console::fields::Fields;
use crate::console::notices::Notice;
use crate::console::view::Visit;

pub struct Adjust;

fn request(fields: &Fields, key: String) -> Result<Adjustment, Refusal> {
    let not_whole = |_| Refusal::Invalid("the amount must be a whole number, such as 100 or -100".into());
    let amount = fields.required("amount")?.parse().map_err(not_whole)?;
    Ok(Adjustment { user_id: fields.required("id")?.into(), amount, key, note: fields.required("note")?.into() })
}

impl Action for Adjust {
    const NAME: &str = "adjust";

    /// The form carries the key, so sending it twice adjusts once.
    async fn review(visit: &Visit) -> Result<Value> {
        let adjustment = request(&visit.fields, Alphanumeric.sample_string(&mut rand::rng(), 24))?;
        Ok(context! { adjusted => Serde(visit.console.operator.adjustment(&adjustment).await?) })
    }

    async fn perform(visit: &Visit) -> Result<Notice> {
        let adjustment = request(&visit.fields, visit.fields.required("key")?.into())?;
        let done = visit.console.operator.adjust(&adjustment).await?;
        Ok(Notice {
            text: format!("Adjusted the credits by {:+}, to {}.", done.amount, done.balance),
            ..Notice::default()
        })
    }

    fn destination(fields: &Fields) -> (&'static str, Option<(&'static str, String)>) {
        ("/user", fields.owned("id").map(|id| ("id", id)))
    }
}
