//! The actions. A GET shows what one would do, and a POST to the same path does it.

mod adjust;
mod dismiss;
mod give;
mod owners;
mod redeliver;
mod replay;

use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::web::{self, ServiceConfig};
use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};
use oncepaid_operator::actions::adjust::Adjustment;
use oncepaid_operator::actions::amend::{Amending, Merge, Revoke, Transfer};
use oncepaid_operator::actions::deactivate::Deactivation;
use oncepaid_operator::actions::dismiss::Dismissal;
use oncepaid_operator::actions::erase::Erasure;
use oncepaid_operator::actions::give::Gift;
use oncepaid_operator::actions::link::Link;
use oncepaid_operator::actions::redeliver::Redelivery;
use oncepaid_operator::actions::replay::Replay;
use oncepaid_operator::{Action, Refusal};

use super::failure::Answer;
use super::fields::Fields;
use super::links;
use super::notices::Notice;
use super::visit::Visit;
use crate::terminal::count;

/// Long enough for the next page to show a small action's outcome.
const WAIT_FOR_WORKERS: Duration = Duration::from_secs(3);
/// More than these would not end in that time.
const MAX_AWAITED: usize = 1000;
const MAX_FORM_BYTES: usize = 64 * 1024;
const FORM_DEADLINE: Duration = Duration::from_secs(10);

/// An action's presentation in the console. Its name is that of its path.
trait Form: Action + 'static {
    const TEMPLATE: &str = Self::NAME;

    /// From the address of the form's page, or once `is_confirmed`, from the form as it was sent.
    fn request(fields: &Fields, is_confirmed: bool) -> Result<Self::Request>;

    /// The values of a page that comes before the plan, if one is due.
    async fn preface(_: &Visit) -> Result<Option<Value>> {
        Ok(None)
    }

    /// The template's values, besides `plan`.
    fn values(&self) -> Value {
        context! {}
    }

    /// What was done.
    fn headline(&self) -> String;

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
    add::<Replay>(routes);
    add::<Redelivery>(routes);
    add::<Dismissal>(routes);
    add::<Adjustment>(routes);
    add::<Gift>(routes);
    add::<Link>(routes);
    add::<Amending<Transfer>>(routes);
    add::<Amending<Merge>>(routes);
    add::<Amending<Revoke>>(routes);
    add::<Deactivation>(routes);
    add::<Erasure>(routes);
}

fn add<A: Form>(routes: &mut ServiceConfig) {
    routes.service(web::resource(format!("/{}", A::NAME)).get(review::<A>).post(perform::<A>));
}

async fn review<A: Form>(visit: Visit) -> Answer {
    visit.console.guard.allow_actions()?;
    form::<A>(&visit, None).await
}

async fn form<A: Form>(visit: &Visit, problem: Option<String>) -> Answer {
    let (path, field) = A::destination(&visit.fields);
    let back = links::to(path, field.as_ref().map(|(name, value)| (*name, value.as_str())));
    let values = match A::preface(visit).await? {
        Some(values) => values,
        None => {
            let mut prepared = visit.console.operator.prepare::<A>(A::request(&visit.fields, false)?).await?;
            let warnings = visit.console.operator.run(&mut prepared, true, &|_| {}).await?.warnings;
            context! { plan => Serde(&prepared.plan), seal => prepared.seal, warnings, ..prepared.plan.values() }
        }
    };
    visit.show(&format!("{}.html", A::TEMPLATE), context! { ids => visit.fields.all("id"), back, problem, ..values })
}

async fn perform<A: Form>(mut visit: Visit, body: web::Payload) -> Answer {
    let Ok(Ok(Ok(body))) = tokio::time::timeout(FORM_DEADLINE, body.to_bytes_limited(MAX_FORM_BYTES)).await else {
        return Err(Refusal::Invalid("the form is too large, or did not arrive in full".into()).into());
    };
    visit.fields = Fields::parse(&body);
    visit.console.guard.allow_form(&visit.fields)?;
    match execute::<A>(&visit).await {
        Ok(notice) => {
            let (path, field) = A::destination(&visit.fields);
            let done = ("done", visit.console.notices.add(notice).to_string());
            let fields = field.iter().chain([&done]).map(|(name, value)| (*name, value.as_str()));
            Ok(links::redirect(&links::to(path, fields)).finish())
        }
        // The form comes back with what was typed, and a new plan.
        Err(error) => {
            let status = match error.downcast_ref() {
                Some(Refusal::Invalid(_)) => StatusCode::BAD_REQUEST,
                Some(Refusal::Stale) => StatusCode::CONFLICT,
                _ => return Err(error.into()),
            };
            let mut page = form::<A>(&visit, Some(error.to_string())).await?;
            *page.status_mut() = status;
            Ok(page)
        }
    }
}

/// The plan is made anew from the form, whose seal vouches that it is the one that was shown. The workers then get a
/// moment, so that the notice can tell what became of the jobs.
async fn execute<A: Form>(visit: &Visit) -> Result<Notice> {
    let operator = &visit.console.operator;
    let mut prepared = operator.prepare::<A>(A::request(&visit.fields, true)?).await?;
    prepared.seal = visit.fields.owned("seal");
    let dispatched = operator.run(&mut prepared, false, &|_| {}).await?;
    let mut notice = Notice { text: prepared.plan.headline(), warnings: dispatched.warnings };
    if dispatched.job_ids.len() > MAX_AWAITED || !notice.warnings.is_empty() {
        return Ok(notice);
    }
    let seen = operator.await_jobs(&dispatched.job_ids, WAIT_FOR_WORKERS, |_| {}).await?;
    let outcomes = seen.outcomes.iter().map(|(outcome, jobs)| format!("{jobs} {}", outcome.replace('_', " ")));
    let unfinished = (seen.unfinished > 0).then(|| format!("{} still waiting", count(seen.unfinished, "job")));
    let outcomes = outcomes.chain(unfinished).collect::<Vec<_>>().join(", ");
    if seen.needs_attention() {
        notice.warnings.push(format!("So far: {outcomes}."));
    } else if !outcomes.is_empty() {
        notice.text += &format!(" Outcome: {outcomes}.");
    }
    Ok(notice)
}
