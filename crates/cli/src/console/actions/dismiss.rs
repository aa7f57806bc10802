//! Taking orders, subscriptions or jobs off the list of what needs attention.

use anyhow::Result;
use minijinja::{Value, context};

use super::Action;
use crate::console::notices::Notice;
use crate::console::view::Visit;
use crate::wording;

pub struct Dismiss;

impl Action for Dismiss {
    const NAME: &str = "dismiss";

    async fn review(visit: &Visit) -> Result<Value> {
        let found = visit.console.operator.dismissal(&visit.fields.all("id"), "not written yet").await?;
        Ok(
            context! { scope => wording::dismissed(&found), has_orders => !found.orders.is_empty(), has_jobs => !found.jobs.is_empty() },
        )
    }

    async fn perform(visit: &Visit) -> Result<Notice> {
        let done = visit.console.operator.dismiss(&visit.fields.all("id"), visit.fields.required("note")?).await?;
        Ok(Notice { text: format!("Dismissed {}.", wording::dismissed(&done)), ..Notice::default() })
    }
}
