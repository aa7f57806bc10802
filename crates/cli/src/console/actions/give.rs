//! Giving a user a product.

use anyhow::Result;
use oncepaid_operator::Refusal;
use oncepaid_operator::actions::give::{Gift, Request};

use super::Form;
use crate::console::fields::Fields;
use crate::terminal::time;
use crate::wording;

impl Form for Gift {
    /// The form carries the key, so sending it twice gives once.
    fn request(fields: &Fields, is_confirmed: bool) -> Result<Request> {
        let until = fields.get("until").map(time::parse_ahead).transpose();
        let until = until.map_err(|problem| Refusal::Invalid(format!("until: {problem}")))?;
        let key = is_confirmed.then(|| fields.required("key")).transpose()?.map(str::to_owned);
        let (user_id, product) = (fields.required("id")?.into(), fields.required("product")?.into());
        Ok(Request { user_id, product, until, key, note: fields.owned("note") })
    }

    fn headline(&self) -> String {
        format!("Gave {}.", wording::given(self))
    }

    fn destination(fields: &Fields) -> (&'static str, Option<(&'static str, String)>) {
        ("/user", fields.owned("id").map(|id| ("id", id)))
    }
}
