//! Giving a user a product.

use anyhow::Result;
use oncepaid_operator::Refusal;
use oncepaid_operator::actions::give::{Gift, Request};

use super::Form;
use crate::console::fields::Fields;
use crate::terminal::time;
use crate::wording;

impl Form for Gift {
    const INPUTS: &[(&str, &str)] = &[("product", "Product"), ("until", "Until (optional)")];
    const IS_KEYED: bool = true;

    fn request(fields: &Fields, _: bool) -> Result<Request> {
        let until = fields.get("until").map(time::parse_ahead).transpose();
        let until = until.map_err(|problem| Refusal::Invalid(format!("until: {problem}")))?;
        let key = Some(fields.required("key")?.into());
        let (user_id, product) = (fields.required("id")?.into(), fields.required("product")?.into());
        Ok(Request { user_id, product, until, key, note: fields.owned("note") })
    }

    fn headline(&self) -> String {
        format!("Gave {}.", wording::given(self))
    }

    fn nothing_done(&self) -> String {
        format!("This gift of {} has already been given, and is not given again.", self.product)
    }

    fn destination(fields: &Fields) -> (&'static str, Option<(&'static str, String)>) {
        ("/user", fields.owned("id").map(|id| ("id", id)))
    }
}
