//! Giving or taking a user's credits.

use anyhow::Result;
use oncepaid_operator::Refusal;
use oncepaid_operator::actions::adjust::{Adjustment, Request};

use super::Form;
use crate::console::fields::Fields;

impl Form for Adjustment {
    /// The form carries the key, so sending it twice adjusts once.
    fn request(fields: &Fields, is_confirmed: bool) -> Result<Request> {
        let not_whole = |_| Refusal::Invalid("the amount must be a whole number, such as 100 or -100".into());
        let amount = fields.required("amount")?.parse().map_err(not_whole)?;
        let key = is_confirmed.then(|| fields.required("key")).transpose()?.map(str::to_owned);
        Ok(Request { user_id: fields.required("id")?.into(), amount, key, note: fields.required("note")?.into() })
    }

    fn headline(&self) -> String {
        format!("Adjusted the credits by {:+}, to {}.", self.amount, self.balance)
    }

    fn destination(fields: &Fields) -> (&'static str, Option<(&'static str, String)>) {
        ("/user", fields.owned("id").map(|id| ("id", id)))
    }
}
