//! Orders, jobs and operators' actions, a page at a time.

use minijinja::context;
use minijinja::value::Serde;
use oncepaid_core::order::Status;
use oncepaid_operator::Refusal;
use oncepaid_operator::shapes::Shown;
use oncepaid_store::operator::{jobs, orders};
use strum::VariantNames;

use crate::console::failure::Answer;
use crate::console::visit::Visit;

const ROWS: u16 = 50;

pub async fn orders(visit: Visit) -> Answer {
    let Visit { fields, console, .. } = &visit;
    let attention = fields.get("status") == Some("attention");
    let unknown = |_| Refusal::Invalid(format!("the status is one of {}", Status::VARIANTS.join(", ")));
    let status = fields.get("status").filter(|_| !attention).map(str::parse).transpose().map_err(unknown)?;
    let filter = orders::Filter { status, attention, reason_code: fields.owned("reason"), period: fields.period()? };
    let page = console.operator.orders(&filter, fields.get("after"), ROWS).await?;
    let pager = visit.pager(page.next.as_deref());
    visit.show(
        "orders.html",
        context! { orders => Serde(Shown(&page.items)), statuses => Serde(Status::VARIANTS), pager },
    )
}

pub async fn jobs(visit: Visit) -> Answer {
    let Visit { fields, console, .. } = &visit;
    let [queued, failing, held] = ["queued", "retrying", "held"].map(|state| fields.get("state") == Some(state));
    let (lane, reason_code) = (fields.owned("lane"), fields.owned("reason"));
    let filter = jobs::Filter { queued, failing, held, lane, reason_code, period: fields.period()? };
    let page = console.operator.jobs(&filter, fields.get("after"), ROWS).await?;
    visit.show("jobs.html", context! { pager => visit.pager(page.next.as_deref()), jobs => Serde(Shown(&page.items)) })
}

pub async fn history(visit: Visit) -> Answer {
    let page = visit.console.operator.history(visit.fields.get("after"), ROWS).await?;
    visit.show(
        "history.html",
        context! { pager => visit.pager(page.next.as_deref()), actions => Serde(Shown(&page.items)) },
    )
}
