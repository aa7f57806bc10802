//! The actions. A GET shows what one would do, and a POST to the same path does it.

mod adjust;
mod dismiss;
mod give;
mod owners;
mod reconcile;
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
use oncepaid_operator::actions::reconcile::Reconciliation;
use oncepaid_operator::actions::redeliver::Redelivery;
use oncepaid_operator::actions::replay::Replay;
use oncepaid_operator::{Action, Refusal, new_key};

use super::failure::{self, Answer};
use super::fields::Fields;
use super::links;
use super::notices::Notice;
use super::visit::Visit;

/// Long enough for the next page to show a small action's outcome.
const WAIT_FOR_WORKERS: Duration = Duration::from_secs(3);
/// More than these would not end in that time.
const MAX_AWAITED: usize = 1000;
const MAX_FORM_BYTES: usize = 64 * 1024;
const FORM_DEADLINE: Duration = Duration::from_secs(10);

/// An action's presentation in the console. Its name is that of its path.
trait Form: Action + 'static {
    const TEMPLATE: &str = Self::NAME;
    /// What a person types before the plan is made: each field's name and label.
    const INPUTS: &[(&str, &str)] = &[];
    /// Whether a key makes it happen once. The key is in the page's address, so that going back brings the same one.
    const IS_KEYED: bool = false;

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

    /// In its place, if the plan changes nothing.
    fn nothing_done(&self) -> String {
        "Nothing matched, so nothing was done.".into()
    }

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
    add::<Reconciliation>(routes);
}

fn add<A: Form>(routes: &mut ServiceConfig) {
    routes.service(web::resource(format!("/{}", A::NAME)).get(review::<A>).post(perform::<A>));
}

async fn review<A: Form>(visit: Visit) -> Answer {
    visit.console.guard.allow_actions()?;
    if A::IS_KEYED && !visit.fields.has("key") {
        return Ok(links::redirect(&visit.with("key", Some(&new_key()))).finish());
    }
    form::<A>(&visit, None).await
}

/// `refused` is why the form that was sent has come back.
async fn form<A: Form>(visit: &Visit, refused: Option<(StatusCode, String)>) -> Answer {
    let (path, field) = A::destination(&visit.fields);
    let back = links::to(path, field.as_ref().map(|(name, value)| (*name, value.as_str())));
    let frame = context! { ids => visit.fields.all("id"), back };
    let (status, problem) = refused.unzip();
    match plan::<A>(visit).await {
        Ok(values) => {
            let values = context! { problem, ..minijinja::value::merge_maps([frame, values]) };
            visit.show_as(status.unwrap_or(StatusCode::OK), &format!("{}.html", A::TEMPLATE), values)
        }
        // What was typed comes back, to be mended.
        Err(error) => {
            let Some(refusal) = error.downcast_ref::<Refusal>() else { return Err(error.into()) };
            let values =
                context! { problem => error.to_string(), verb => A::NAME, inputs => Serde(A::INPUTS), ..frame };
            visit.show_as(failure::status_of(refusal), "mend.html", values)
        }
    }
}

async fn plan<A: Form>(visit: &Visit) -> Result<Value> {
    if let Some(values) = A::preface(visit).await? {
        return Ok(values);
    }
    let mut prepared = visit.console.operator.prepare::<A>(A::request(&visit.fields, false)?).await?;
    let warnings = visit.console.operator.run(&mut prepared, true, &|_| {}).await?.warnings;
    let nothing_done = prepared.plan.changes_nothing().then(|| prepared.plan.nothing_done());
    Ok(
        context! { plan => Serde(&prepared.plan), seal => prepared.seal, warnings, nothing_done, ..prepared.plan.values() },
    )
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
        Err(error) => match error.downcast_ref::<Refusal>() {
            Some(refusal) => form::<A>(&visit, Some((failure::status_of(refusal), error.to_string()))).await,
            None => Err(error.into()),
        },
    }
}

/// The plan is made anew from the form, whose seal vouches that it is the one that was shown. The workers then get a
/// moment, so that the notice can tell what became of the jobs.
async fn execute<A: Form>(visit: &Visit) -> Result<Notice> {
    let operator = &visit.console.operator;
    let mut prepared = operator.prepare::<A>(A::request(&visit.fields, true)?).await?;
    prepared.seal = visit.fields.owned("seal");
    if prepared.plan.changes_nothing() {
        return Ok(Notice { text: None, warnings: vec![prepared.plan.nothing_done()] });
    }
    let dispatched = operator.run(&mut prepared, false, &|_| {}).await?;
    let (mut text, mut warnings) = (prepared.plan.headline(), dispatched.warnings);
    if dispatched.job_ids.len() <= MAX_AWAITED && warnings.is_empty() {
        let seen = operator.await_jobs(&dispatched.job_ids, WAIT_FOR_WORKERS, |_| {}).await?;
        if seen.needs_attention() {
            warnings.push(format!("So far: {seen}."));
        } else if !seen.outcomes.is_empty() {
            text += &format!(" Outcome: {seen}.");
        }
    }
    Ok(Notice { text: Some(text), warnings })
}
