//! `/thanks` and `/recover`, for a shop with no server. They show only what was stored with an order.

use std::sync::LazyLock;

use actix_web::http::{StatusCode, header};
use actix_web::{HttpRequest, HttpResponse, ResponseError, web};
use chrono::TimeDelta;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};
use oncepaid_core::effect::EMAIL_HOOK;
use oncepaid_core::order::Status;
use oncepaid_core::text::storable;
use oncepaid_core::{Lane, money};
use oncepaid_store::pages::{self, Purchase, Shop};
use serde::Deserialize;

use super::Api;
use super::checkout::{Progress, is_session_id};
use crate::problem::{Problem, resource};

/// The page's URL ends up in histories.
const SHOWN_FOR: TimeDelta = TimeDelta::hours(24);
/// A bank debit is fulfilled within this time of being made.
const SHOWN_AFTER_PAYMENT_FOR: TimeDelta = TimeDelta::days(14);
const MAX_ADDRESS_BYTES: usize = 254;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    for (name, source) in [
        ("layout.html", include_str!("layout.html")),
        ("thanks.html", include_str!("thanks.html")),
        ("recover.html", include_str!("recover.html")),
    ] {
        templates.add_template(name, source).expect("the tests render each page");
    }
    templates
});

/// A status, and the template's values.
type Shown = Result<(StatusCode, Value), Problem>;

pub fn routes(routes: &mut web::ServiceConfig) {
    routes.service(resource("/thanks", "GET").get(thanks));
    routes.service(resource("/recover", "GET, POST").get(recovery_form).post(recover));
}

async fn page(
    api: &Api,
    request: &HttpRequest,
    template: &str,
    show: impl AsyncFnOnce(&Shop) -> Shown,
) -> HttpResponse {
    let mut shop = Shop::default();
    let showing = async {
        api.license_checks.check(request)?;
        shop = api.public.run(async |db| db.run(pages::shop).await).await?;
        show(&shop).await
    };
    let (status, values) =
        showing.await.unwrap_or_else(|problem| (problem.status_code(), context! { state => "busy" }));
    let html =
        TEMPLATES.get_template(template).and_then(|page| page.render(context! { shop => Serde(&shop), ..values }));
    HttpResponse::build(status)
        .content_type("text/html; charset=utf-8")
        .insert_header((header::CACHE_CONTROL, "no-store"))
        .insert_header((header::REFERRER_POLICY, "no-referrer"))
        .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
        .insert_header(("x-robots-tag", "noindex"))
        .body(html.expect("the tests render each page"))
}

#[derive(Deserialize)]
struct ThanksQuery {
    session_id: String,
}

async fn thanks(api: web::Data<Api>, request: HttpRequest) -> HttpResponse {
    let id = web::Query::<ThanksQuery>::from_query(request.query_string()).map(|query| query.0.session_id);
    let show = async |_: &Shop| {
        let progress = match id.ok().filter(|id| is_session_id(id)) {
            Some(id) => api.clone().into_inner().sync_session(id, |api| &api.public).await?,
            None => Progress::Unknown,
        };
        let order = match progress {
            Progress::Read(order) if order.status == Status::Fulfilled => order,
            Progress::Read(order) => return Ok((StatusCode::OK, context! { state => order.status.to_string() })),
            Progress::Pending => return Ok((StatusCode::ACCEPTED, context! { state => "pending" })),
            Progress::Unknown => return Ok((StatusCode::NOT_FOUND, context! { state => "unknown" })),
        };
        let id = order.id.clone();
        let purchase = api.public.run(async move |db| db.run(async |db| pages::purchase(db, &id).await).await).await?;
        let Some(Purchase { deliverables, .. }) = purchase.filter(is_recent) else {
            return Ok((StatusCode::OK, context! { state => "old" }));
        };
        let total =
            order.amount_total.zip(order.currency.as_deref()).map(|(amount, currency)| money::format(amount, currency));
        let hours = SHOWN_FOR.num_hours();
        Ok((
            StatusCode::OK,
            context! { state => "fulfilled", order => Serde(&order), deliverables => Serde(deliverables), total, hours },
        ))
    };
    page(&api, &request, "thanks.html", show).await
}

fn is_recent(Purchase { paid_at, fulfilled_at, now, .. }: &Purchase) -> bool {
    fulfilled_at.is_some_and(|at| *now - at < SHOWN_FOR) && paid_at.is_none_or(|at| *now - at < SHOWN_AFTER_PAYMENT_FOR)
}

async fn recovery_form(api: web::Data<Api>, request: HttpRequest) -> HttpResponse {
    page(&api, &request, "recover.html", async |_| Ok((StatusCode::OK, context! { state => "form" }))).await
}

#[derive(Deserialize)]
struct RecoveryForm {
    email: String,
}

async fn recover(api: web::Data<Api>, request: HttpRequest, payload: web::Payload) -> HttpResponse {
    let show = async |shop: &Shop| {
        let body = api.bodies.read(payload).await?;
        let form = web::Query::<RecoveryForm>::from_query(&String::from_utf8_lossy(&body.bytes));
        let address = form.map_or_default(|form| storable(form.email.trim()));
        if !address.contains('@') || address.len() > MAX_ADDRESS_BYTES {
            return Ok((StatusCode::BAD_REQUEST, context! { state => "form", is_wrong => true }));
        }
        if shop.sends_email {
            // After the answer, whose timing would otherwise tell whether the address is known.
            actix_web::rt::spawn(mail_keys(api.clone(), address));
        }
        Ok((StatusCode::OK, context! { state => "sent" }))
    };
    page(&api, &request, "recover.html", show).await
}

async fn mail_keys(api: web::Data<Api>, address: String) {
    let staging =
        api.public.run(async move |db| db.transact(async |db| pages::stage_recovery(db, &address).await).await);
    if let Ok(Some(job_id)) = staging.await {
        api.publisher.offer(Lane::Effect(EMAIL_HOOK.into()), vec![job_id]);
    }
}
