//! The actions. A GET shows what one would do, and a POST to the same path does it.

mod adjust;
mod dismiss;
mod redeliver;
mod replay;

use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::web::{self, ServiceConfig};
use anyhow::Result;
use minijinja::{Value, context};
use oncepaid_operator::{Dispatched, Operator, Refusal};

use super::failure::Answer;
use super::fields::Fields;
use super::links;
use super::notices::Notice;
use super::view::Visit;
use crate::terminal::count;

/// Long enough for the next page to show a small action's outcome.
const WAIT_FOR_WORKERS: Duration = Duration::from_secs(3);
/// More than these would not end in that time.
const MAX_AWAITED: usize = 1000;
const MAX_FORM_BYTES: usize = 64 * 1024;
const FORM_DEADLINE: Duration = Duration::from_secs(10);

trait Action: 'static {
    /// Of its path and its template.
    const NAME: &str;

    /// The template's values. Changes nothing.
    async fn review(visit: &Visit) -> Result<Value>;

    async fn perform(visit: &Visit) -> Result<Notice>;

    /// The page that shows the outcome, and that page's one field.
    fn destination(fields: &Fields) -> (&'static str, Option<(&'static str, String)>) {
        match &fields.all("id")[..] {
            // A job's number leads nowhere once the job has ended.
            [id] if id.parse::<i64>().is_err() => ("/search", Some(("q", id.clone()))),
            _ => ("/attention", None),
        }
    }
}

pub fn routes(routes: &mut ServiceConfig) {
    add::<replay::Replay>(routes);
    add::<redeliver::Redeliver>(routes);
    add::<dismiss::Dismiss>(routes);
    add::<adjust::Adjust>(routes);
}

fn add<A: Action>(routes: &mut ServiceConfig) {
    routes.service(web::resource(format!("/{}", A::NAME)).get(review::<A>).post(perform::<A>));
}

async fn review<A: Action>(visit: Visit) -> Answer {
    visit.console.guard.allow_actions()?;
    form::<A>(&visit, None).await
}

async fn form<A: Action>(visit: &Visit, problem: Option<String>) -> Answer {
    let (path, field) = A::destination(&visit.fields);
    let back = links::to(path, field.as_ref().map(|(name, value)| (*name, value.as_str())));
    let values = A::review(visit).await?;
    visit.show(&format!("{}.html", A::NAME), context! { ids => visit.fields.all("id"), back, problem, ..values })
}

async fn perform<A: Action>(mut visit: Visit, body: web::Payload) -> Answer {
    let Ok(Ok(Ok(body))) = tokio::time::timeout(FORM_DEADLINE, body.to_bytes_limited(MAX_FORM_BYTES)).await else {
        return Err(Refusal::Invalid("the form is too large, or did not arrive in full".into()).into());
    };
    visit.fields = Fields::parse(&body);
    visit.console.guard.allow_form(&visit.fields)?;
    match A::perform(&visit).await {
        Ok(notice) => {
            let (path, field) = A::destination(&visit.fields);
            let done = ("done", visit.console.notices.add(notice).to_string());
            let fields = field.iter().chain([&done]).map(|(name, value)| (*name, value.as_str()));
            Ok(links::redirect(&links::to(path, fields)).finish())
        }
        // The form comes back with what was typed.
        Err(error) if matches!(error.downcast_ref(), Some(Refusal::Invalid(_))) => {
            let mut page = form::<A>(&visit, Some(error.to_string())).await?;
            *page.status_mut() = StatusCode::BAD_REQUEST;
            Ok(page)
        }
        Err(error) => Err(error.into()),
    }
}

/// Gives the workers a moment, and adds to `headline` what became of the jobs.
async fn conclude(operator: &Operator, headline: String, dispatched: Dispatched) -> Result<Notice> {
    let mut notice = Notice { text: headline, warnings: dispatched.warnings };
    if dispatched.job_ids.len() > MAX_AWAITED || !notice.warnings.is_empty() {
        return Ok(notice);
    }
    let settled = operator.await_jobs(&dispatched.job_ids, WAIT_FOR_WORKERS, |_| {}).await?;
    let outcomes = settled.outcomes.iter().map(|(outcome, jobs)| format!("{jobs} {}", outcome.replace('_', " ")));
    let unfinished = (settled.unfinished > 0).then(|| format!("{} still waiting", count(settled.unfinished, "job")));
    let outcomes = outcomes.chain(unfinished).collect::<Vec<_>>().join(", ");
    if settled.needs_attention() {
        notice.warnings.push(format!("So far: {outcomes}."));
    } else if !outcomes.is_empty() {
        notice.text += &format!(" Outcome: {outcomes}.");
    }
    Ok(notice)
}
