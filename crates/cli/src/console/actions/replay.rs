//! Replaying named orders or jobs, or all that wait for one reason.

use anyhow::Result;
use chrono::Utc;
use minijinja::value::Serde;
use minijinja::{Value, context};
use oncepaid_operator::{Change, Selection};

use super::{Action, conclude};
use crate::console::fields::Fields;
use crate::console::notices::Notice;
use crate::console::view::Visit;
use crate::wording;

/// About three seconds of reading from Stripe.
const PREVIEWED: usize = 25;

pub struct Replay;

fn request(fields: &Fields) -> Result<oncepaid_operator::Replay> {
    let [queued, held] = ["queued", "held"].map(|state| fields.get("state") == Some(state));
    let selection =
        Selection { queued, held, reason_code: fields.owned("reason"), period: fields.period()?, skipped: false };
    let (user, note) = (fields.owned("user"), fields.owned("note"));
    Ok(oncepaid_operator::Replay { ids: fields.all("id"), selection, user, note, ..Default::default() })
}

impl Action for Replay {
    const NAME: &str = "replay";

    /// The page appears at once, and then asks for itself with `preview`, which reads Stripe.
    async fn review(visit: &Visit) -> Result<Value> {
        let (operator, replay) = (&visit.console.operator, request(&visit.fields)?);
        if !visit.fields.has("preview") {
            let order = match &replay.ids[..] {
                [id] if replay.user.is_none() => operator.story(id).await?.orders.pop(),
                _ => None,
            };
            let needs_user = order.is_some_and(|order| order.reason_code.as_deref() == Some("no_user"));
            return Ok(context! { needs_user, preview_at => visit.with("preview", Some("1")) });
        }
        // The form carries this time, so that the replay leaves out what arrives after the preview.
        let until = replay.ids.is_empty().then(|| replay.selection.period.until.unwrap_or_else(Utc::now));
        let scope = operator.replay_scope(&replay).await?;
        let preview = match visit.console.planning.load(operator).await {
            Ok((stripe, rules)) => {
                let preview = operator.preview(&replay, &stripe, &rules, PREVIEWED, |_| {}).await?;
                let grants: Vec<String> = preview.changes.iter().map(Change::grants).collect();
                context! { preview => Serde(preview), grants }
            }
            Err(error) => context! { no_preview => format!("{error:#}") },
        };
        Ok(context! { total => scope.total(), scope => wording::replayed(scope), until => Serde(until), ..preview })
    }

    async fn perform(visit: &Visit) -> Result<Notice> {
        let operator = &visit.console.operator;
        let replayed = operator.replay(&request(&visit.fields)?, |_| {}).await?;
        conclude(operator, format!("Queued a replay of {}.", wording::replayed(replayed.scope)), replayed.dispatched)
            .await
    }
}
