//! Replaying named orders or jobs, or all that wait for one reason.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};
use oncepaid_core::Recourse;
use oncepaid_operator::actions::replay::{Replay, Request, Selection};

use super::Form;
use crate::console::fields::Fields;
use crate::console::visit::Visit;
use crate::wording;

/// About three seconds of reading from Stripe.
const PREVIEWED: usize = 25;

impl Form for Replay {
    fn request(fields: &Fields, _: bool) -> Result<Request> {
        let [queued, held] = ["queued", "held"].map(|state| fields.get("state") == Some(state));
        let [reason_code, user, note] = ["reason", "user", "note"].map(|name| fields.owned(name));
        let selection = Selection { queued, held, reason_code, period: fields.period()?, skipped: false };
        Ok(Request { ids: fields.all("id"), selection, user, note, preview_limit: PREVIEWED, ..Default::default() })
    }

    /// The page appears at once, and then asks for itself with `preview`, which reads Stripe.
    async fn preface(visit: &Visit) -> Result<Option<Value>> {
        let order = match &visit.fields.all("id")[..] {
            _ if visit.fields.has("preview") => return Ok(None),
            [id] if !visit.fields.has("user") => visit.console.operator.story(id).await?.orders.pop(),
            _ => None,
        };
        let needs_user =
            order.and_then(|order| order.reason_code).is_some_and(|it| it.recourse() == Recourse::NameUser);
        Ok(Some(context! { needs_user, preview_at => visit.with("preview", Some("1")) }))
    }

    /// The form carries `until`, so that the replay leaves out what arrives after the preview.
    fn values(&self) -> Value {
        let grants = Vec::from_iter(self.preview.iter().flat_map(|preview| &preview.changes).map(wording::grants));
        let until = Serde(self.request.selection.period.until);
        context! { total => self.scope.total(), scope => wording::replayed(self.scope), grants, until }
    }

    fn headline(&self) -> String {
        format!("Queued a replay of {}.", wording::replayed(self.scope))
    }
}
