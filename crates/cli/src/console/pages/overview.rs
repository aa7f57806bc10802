//! The state of the whole installation, and what needs attention.

use minijinja::context;
use minijinja::value::Serde;
use oncepaid_core::progress::{TroubleState, Troubled};
use oncepaid_operator::Refusal;
use oncepaid_operator::shapes::Shown;
use oncepaid_store::operator::{jobs, orders, subscriptions};

use crate::console::activity::SPANS;
use crate::console::chart;
use crate::console::failure::Answer;
use crate::console::visit::Visit;

const DEFAULT_SPAN: &str = "24h";
const LATEST_ORDERS: u16 = 7;
/// Of each reason; its own list has the rest.
const EXAMPLES: u16 = 3;

pub async fn overview(visit: Visit) -> Answer {
    let name = visit.fields.get("span").unwrap_or(DEFAULT_SPAN);
    let unknown = || Refusal::Invalid(format!("the span is one of {}", SPANS.map(|span| span.name).join(", ")));
    let span = SPANS.iter().position(|span| span.name == name).ok_or_else(unknown)?;
    let (operator, any) = (&visit.console.operator, orders::Filter::default());
    let (status, latest, activity) = tokio::join!(
        operator.status(),
        operator.orders(&any, None, LATEST_ORDERS),
        visit.console.activity.latest(span)
    );
    let activity = activity.transpose();
    visit.show(
        "overview.html",
        context! {
            status => Serde(Shown(&status?)),
            orders => Serde(Shown(&latest?.items)),
            charts => Serde(activity.as_ref().ok().and_then(|read| read.as_deref().map(chart::all))),
            chart_error => activity.err(),
            span => Serde(SPANS[span]),
            spans => Serde(SPANS),
        },
    )
}

pub async fn attention(visit: Visit) -> Answer {
    let operator = &visit.console.operator;
    let status = operator.status().await?;
    let mut groups = Vec::new();
    for trouble in status.attention {
        let (state, reason_code) = (trouble.state, trouble.reason_code.map(|code| code.to_string()));
        let cause = trouble.cause.clone();
        let examples = match trouble.what {
            Troubled::Order => {
                let filter = orders::Filter {
                    status: state.to_string().parse().ok(),
                    attention: true,
                    reason_code,
                    cause,
                    ..Default::default()
                };
                context! { orders => Serde(Shown(&operator.orders(&filter, None, EXAMPLES).await?.items)) }
            }
            Troubled::Subscription => {
                let filter = subscriptions::Filter { held: true, reason_code, cause, ..Default::default() };
                context! { subscriptions => Serde(Shown(&operator.subscriptions(&filter, None, EXAMPLES).await?.items)) }
            }
            Troubled::Database => context! {},
            _ => {
                let (held, failing) = (state == TroubleState::Held, state != TroubleState::Held);
                let filter = jobs::Filter { held, failing, reason_code, cause, ..Default::default() };
                context! { jobs => Serde(Shown(&operator.jobs(&filter, None, EXAMPLES).await?.items)) }
            }
        };
        groups.push(context! { trouble => Serde(Shown(&trouble)), ..examples });
    }
    visit.show("attention.html", context! { groups, warnings => status.warnings })
}
