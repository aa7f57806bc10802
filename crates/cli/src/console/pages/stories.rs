//! The search box, and the pages of one order, user or event.

use minijinja::context;
use minijinja::value::Serde;
use oncepaid_operator::Story;
use oncepaid_operator::shapes::Shown;

use crate::console::failure::{Answer, Failure};
use crate::console::links;
use crate::console::visit::Visit;

const LEDGER_ROWS: u16 = 25;

pub async fn search(visit: Visit) -> Answer {
    let Visit { fields, console, .. } = &visit;
    let Some(query) = fields.get("q") else { return visit.show("search.html", context! {}) };
    let mut story = console.operator.story(query).await?;
    if let Some((path, id)) = own_page(&story).filter(|_| !fields.has("stripe")) {
        let done = fields.get("done").map(|number| ("done", number));
        return Ok(links::redirect(&links::to(path, [("id", id)].into_iter().chain(done))).finish());
    }
    // Stripe is slower than a page may be, so its part is asked for once the rest is shown.
    let ask_stripe = (story.may_be_incomplete() && !fields.has("stripe")).then(|| visit.with("stripe", Some("1")));
    if fields.has("stripe") {
        story = console.operator.ask_stripe(story).await?;
    }
    visit.show("search.html", context! { is_empty => story.is_empty(), story => Serde(Shown(&story)), ask_stripe })
}

/// The page that says all there is to say about the query, if there is one.
fn own_page(story: &Story) -> Option<(&'static str, &str)> {
    let Story { query, orders, users, .. } = story;
    match &orders[..] {
        _ if users.iter().any(|user| *user.id == *query) => Some(("/user", query)),
        [order] if !story.may_be_incomplete() => Some(("/order", &order.id)),
        _ => None,
    }
}

pub async fn order(visit: Visit) -> Answer {
    let id = visit.fields.required("id")?;
    let story = visit.console.operator.story(id).await?;
    let Some(order) = story.orders.iter().find(|order| order.names().any(|name| name == id)) else {
        return Err(Failure::not_found(format!("No order {id} is recorded. A search for it also asks Stripe.")));
    };
    let dashboard = links::in_dashboard(order);
    visit.show("order.html", context! { order => Serde(Shown(order)), story => Serde(Shown(&story)), dashboard })
}

pub async fn user(visit: Visit) -> Answer {
    let (id, operator) = (visit.fields.required("id")?, &visit.console.operator);
    let (story, ledger) =
        tokio::try_join!(operator.story(id), operator.ledger(id, visit.fields.get("after"), LEDGER_ROWS))?;
    // One whose only order is held has no record of their own yet.
    let user = story.users.iter().find(|user| *user.id == *id);
    if user.is_none() && !story.orders.iter().any(|order| order.user_id.as_deref() == Some(id)) {
        return Err(Failure::not_found(format!("No user {id} is known. A user appears with their first order.")));
    }
    let pager = visit.pager(ledger.next.as_deref());
    visit.show(
        "user.html",
        context! { user => Serde(user.map(Shown)), story => Serde(Shown(&story)), ledger => Serde(Shown(&ledger.items)), pager },
    )
}

pub async fn event(visit: Visit) -> Answer {
    let id = visit.fields.required("id")?;
    let gone = || Failure::not_found(format!("The event {id} never arrived, or its body has been pruned."));
    let body = visit.console.operator.event_body(id).await?.ok_or_else(gone)?;
    visit.show("event.html", context! { body })
}
