//! Orders, subscriptions, jobs and operators' actions, a page at a time.

use actix_web::http::StatusCode;
use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};
use oncepaid_core::Lane;
use oncepaid_core::order::Status;
use oncepaid_operator::shapes::{Shape, Shown};
use oncepaid_operator::{Page, Refusal};
use oncepaid_store::operator::{jobs, orders, subscriptions};
use strum::VariantNames;

use crate::console::failure::Answer;
use crate::console::visit::Visit;

const ROWS: u16 = 50;

/// A mistyped filter brings the form back, with the cause in place of the list.
fn list<T: Shape>(visit: &Visit, template: &str, page: Result<Page<T>>, values: Value) -> Answer {
    match page {
        Ok(Page { items, next }) => visit.show(
            template,
            context! { items => Serde(Shown(&items)), pager => visit.pager(next.as_deref()), ..values },
        ),
        Err(error) if matches!(error.downcast_ref(), Some(Refusal::Invalid(_))) => {
            visit.show_as(StatusCode::BAD_REQUEST, template, context! { problem => error.to_string(), ..values })
        }
        Err(error) => Err(error.into()),
    }
}

pub async fn orders(visit: Visit) -> Answer {
    let Visit { fields, console, .. } = &visit;
    let reading = async {
        let attention = fields.get("status") == Some("attention");
        let unknown = |_| Refusal::Invalid(format!("the status is one of {}", Status::VARIANTS.join(", ")));
        let status = fields.get("status").filter(|_| !attention).map(str::parse).transpose().map_err(unknown)?;
        let [reason_code, cause] = fields.reasons();
        let filter = orders::Filter { status, attention, reason_code, cause, period: fields.period()? };
        console.operator.orders(&filter, fields.get("after"), ROWS).await
    };
    list(&visit, "orders.html", reading.await, context! { statuses => Serde(Status::VARIANTS) })
}

pub async fn subscriptions(visit: Visit) -> Answer {
    let [reason_code, cause] = visit.fields.reasons();
    let filter = subscriptions::Filter { held: true, reason_code, cause, ..Default::default() };
    let page = visit.console.operator.subscriptions(&filter, visit.fields.get("after"), ROWS).await;
    list(&visit, "subscriptions.html", page, context! {})
}

pub async fn jobs(visit: Visit) -> Answer {
    let Visit { fields, console, .. } = &visit;
    let reading = async {
        let [queued, failing, held] = ["queued", "retrying", "held"].map(|state| fields.get("state") == Some(state));
        let lane = fields.owned("lane").map(Lane::try_from).transpose();
        let lane = lane.map_err(|problem| Refusal::Invalid(problem.to_string()))?.map(String::from);
        let [reason_code, cause] = fields.reasons();
        let filter = jobs::Filter { queued, failing, held, lane, reason_code, cause, period: fields.period()? };
        console.operator.jobs(&filter, fields.get("after"), ROWS).await
    };
    list(&visit, "jobs.html", reading.await, context! {})
}

pub async fn history(visit: Visit) -> Answer {
    let page = visit.console.operator.history(visit.fields.get("after"), ROWS).await?;
    list(&visit, "history.html", Ok(page), context! {})
}
