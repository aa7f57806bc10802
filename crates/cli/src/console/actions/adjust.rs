//! Giving or taking a user's credits.

use anyhow::Result;
use oncepaid_operator::Refusal;
use oncepaid_operator::actions::adjust::{Adjustment, Request};

use super::Form;
use crate::console::fields::Fields;

impl Form for Adjustment {
    const INPUTS: &[(&str, &str)] = &[("amount", "Amount"), ("note", "Reason")];
    const IS_KEYED: bool = true;

    fn request(fields: &Fields, _: bool) -> Result<Request> {
        let not_whole = |_| Refusal::Invalid("the amount must be a whole number, such as 100 or -100".into());
        let amount = fields.required("amount")?.parse().map_err(not_whole)?;
        let key = Some(fields.required("key")?.into());
        Ok(Request { user_id: fields.required("id")?.into(), amount, key, note: fields.required("note")?.into() })
    }

    fn headline(&self) -> String {
        format!("Adjusted the credits by {:+}, to {}.", self.amount, self.balance)
    }

    fn nothing_done(&self) -> String {
        format!("This adjustment by {:+} has already been made, and is not made again.", self.amount)
    }

    fn destination(fields: &Fields) -> (&'static str, Option<(&'static str, String)>) {
        ("/user", fields.owned("id").map(|id| ("id", id)))
    }
}
