//! Taking orders, subscriptions or jobs off the list of what needs attention.

use anyhow::Result;
use minijinja::{Value, context};
use oncepaid_operator::actions::dismiss::{Dismissal, Request};

use super::Form;
use crate::console::fields::Fields;
use crate::wording;

impl Form for Dismissal {
    fn request(fields: &Fields, is_confirmed: bool) -> Result<Request> {
        let note = if is_confirmed { fields.required("note")? } else { "not written yet" };
        Ok(Request { ids: fields.all("id"), note: note.into() })
    }

    fn values(&self) -> Value {
        context! { scope => wording::dismissed(self), forgone => wording::forgone(self) }
    }

    fn headline(&self) -> String {
        format!("Dismissed {}.", wording::dismissed(self))
    }
}
