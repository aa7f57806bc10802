//! Sending an order's deliveries again.

use anyhow::Result;
use oncepaid_operator::actions::redeliver::{Redelivery, Request};

use super::Form;
use crate::console::fields::Fields;
use crate::wording;

impl Form for Redelivery {
    /// The form offers every delivery to choose from.
    fn request(fields: &Fields, is_confirmed: bool) -> Result<Request> {
        let [hook, to, note] = ["hook", "to", "note"].map(|name| fields.owned(name).filter(|_| is_confirmed));
        Ok(Request {
            order_ids: fields.all("id"),
            hook,
            new_key: fields.has("new_key"),
            to,
            note,
            ..Default::default()
        })
    }

    fn nothing_done(&self) -> String {
        "Nothing was sent: this order has no such HTTP delivery or email, or it has been pruned.".into()
    }

    fn headline(&self) -> String {
        format!("Queued {} to be sent again.", wording::redelivered(self))
    }
}
