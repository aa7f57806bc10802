//! Comparing Stripe with the records.

use anyhow::Result;
use minijinja::{Value, context};
use oncepaid_operator::actions::reconcile::Reconciliation;

use super::Form;
use crate::console::fields::Fields;
use crate::console::visit::Visit;
use crate::terminal::time::stamp;

impl Form for Reconciliation {
    fn request(fields: &Fields, _: bool) -> Result<Self::Request> {
        Ok((fields.period()?, None))
    }

    /// A preview would read as much from Stripe as the reconcile itself.
    async fn preface(_: &Visit) -> Result<Option<Value>> {
        Ok(Some(context! {}))
    }

    fn headline(&self) -> String {
        let unread = self.report.unread.iter().map(|cause| format!(" Not compared: {cause}."));
        format!("Compared Stripe from {} on, and queued {} that had been missed.", stamp(self.since), self.found)
            + &String::from_iter(unread)
    }

    fn destination(_: &Fields) -> (&'static str, Option<(&'static str, String)>) {
        ("/orders", None)
    }
}
