//! Orders, jobs and operators' actions, a page at a time.

use minijinja::context;
use minijinja::value::Serde;
use oncepaid_core::order::Status;
use oncepaid_store::operator::{jobs, orders};

use crate::console::failure::Answer;
use crate::console::view::Visit;

const ROWS: u16 = 50;

pub async fn orders(visit: Visit) -> Answer {
    let Visit { fields, console, .. } = &visit;
    let attention = fields.get("status") == Some("attention");
    let status = fields.owned("status").filter(|_| !attention);
    let filter = orders::Filter { status, attention, reason_code: fields.owned("reason"), period: fields.period()? };
    let page = console.operator.orders(&filter, fields.get("after"), ROWS).await?;
    let pager = visit.pager(page.next.as_deref());
    visit.show("orders.html", context! { orders => Serde(page.items), statuses => Serde(Status::NAMES), pager })
}

pub async fn jobs(visit: Visit) -> Answer {
    let Visit { fields, console, .. } = &visit;
    let [queued, failing, held] = ["queued", "retrying", "held"].map(|state| fields.get("state") == Some(state));
    let (lane, reason_code) = (fields.owned("lane"), fields.owned("reason"));
    let filter = jobs::Filter { queued, failing, held, lane, reason_code, period: fields.period()? };
    let page = console.operator.jobs(&filter, fields.get("after"), ROWS).await?;
    visit.show("jobs.html", context! { pager => visit.pager(page.next.as_deref()), jobs => Serde(page.items) })
}

pub async fn history(visit: Visit) -> Answer {
    let page = visit.console.operator.history(visit.fields.get("after"), ROWS).await?;
    visit.show("history.html", context! { pager => visit.pager(page.next.as_deref()), actions => Serde(page.items) })
}
