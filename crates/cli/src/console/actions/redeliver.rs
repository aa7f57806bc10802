//! Sending an order's deliveries again.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};
use oncepaid_operator::Redelivery;

use super::{Action, conclude};
use crate::console::notices::Notice;
use crate::console::view::Visit;
use crate::wording;

pub struct Redeliver;

impl Action for Redeliver {
    const NAME: &str = "redeliver";

    async fn review(visit: &Visit) -> Result<Value> {
        let everything = Redelivery { order_ids: visit.fields.all("id"), ..Default::default() };
        Ok(context! { scope => Serde(visit.console.operator.redelivery_scope(&everything).await?) })
    }

    async fn perform(visit: &Visit) -> Result<Notice> {
        let Visit { fields, console, .. } = visit;
        let [hook, to, note] = ["hook", "to", "note"].map(|name| fields.owned(name));
        let (order_ids, new_key) = (fields.all("id"), fields.has("new_key"));
        let request = Redelivery { order_ids, hook, new_key, to, note, ..Default::default() };
        let done = console.operator.redeliver(&request, |_| {}).await?;
        let headline = format!("Queued {} to be sent again.", wording::redelivered(&done));
        conclude(&console.operator, headline, done.dispatched).await
    }
}
