//! Replaying named orders or jobs, or all that wait for one reason.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};
use oncepaid_core::Recourse;
use oncepaid_operator::Story;
use oncepaid_operator::actions::replay::{Replay, Request, Selection};

use super::Form;
use crate::console::fields::Fields;
use crate::console::visit::Visit;
use crate::wording;

/// About three seconds of reading from Stripe.
const PREVIEWED: usize = 25;

impl Form for Replay {
    const INPUTS: &[(&str, &str)] = &[("user", "User ID (optional)")];

    fn request(fields: &Fields, _: bool) -> Result<Request> {
        let [queued, held] = ["queued", "held"].map(|state| fields.get("state") == Some(state));
        let ([reason_code, cause], [user, note]) = (fields.reasons(), ["user", "note"].map(|name| fields.owned(name)));
        let selection = Selection { queued, held, reason_code, cause, period: fields.period()?, skipped: false };
        Ok(Request { ids: fields.all("id"), selection, user, note, preview_limit: PREVIEWED, ..Default::default() })
    }

    /// The page appears at once, and then asks for itself with `preview`, which reads Stripe.
    async fn preface(visit: &Visit) -> Result<Option<Value>> {
        let story = match &visit.fields.all("id")[..] {
            _ if visit.fields.has("preview") => return Ok(None),
            [id] if !visit.fields.has("user") => visit.console.operator.story(id).await?,
            _ => Story::default(),
        };
        let of_subscriptions = story.subscriptions.iter().map(|it| it.reason_code);
        let mut codes = story.orders.iter().map(|it| it.reason_code).chain(of_subscriptions).flatten();
        let needs_user = codes.any(|code| code.recourse() == Recourse::NameUser);
        Ok(Some(context! { needs_user, preview_at => visit.with("preview", Some("1")) }))
    }

    /// The form carries `until`, so that the replay leaves out what arrives after the preview.
    fn values(&self) -> Value {
        let grants = Vec::from_iter(self.preview.iter().flat_map(|preview| &preview.changes).map(wording::grants));
        let until = Serde(self.request.selection.period.until);
        context! { scope => wording::replayed(self.scope), grants, until }
    }

    fn nothing_done(&self) -> String {
        "Nothing to replay: it has all been dealt with in the meantime.".into()
    }

    fn headline(&self) -> String {
        format!("Queued a replay of {}.", wording::replayed(self.scope))
    }
}
