//! The app API under `/v1`, and the buyer's pages. It has its own share of the pool and its own caps, so that it cannot slow a webhook's answer.

mod auth;
mod checkout;
mod credits;
mod input;
mod licenses;
mod openapi;
mod pages;
mod rate_limit;
mod signer;
mod till;
mod users;
mod waiting;

use actix_web::{
    HttpRequest,
    body::MessageBody,
    dev::{ServiceRequest, ServiceResponse},
    http::header,
    middleware::{DefaultHeaders, Next, from_fn},
    web,
};
use oncepaid_queue::Publisher;
use oncepaid_store::Db;
use secrecy::SecretString;
use serde::de::DeserializeOwned;

use self::{auth::Token, rate_limit::ClientLimiter, signer::Signer, till::Till, waiting::WaitingRoom};
use crate::{
    body,
    gate::{Checked, Gate},
    metrics::Metrics,
    problem::{Problem, resource},
    settings::Settings,
};

const MAX_BODY_BYTES: usize = 16 * 1024;

pub struct Api {
    token: Token,
    /// For callers with the token.
    private: Gate,
    /// For anyone. Being separate, it cannot crowd out the seller's own app.
    public: Gate,
    till: Till,
    signer: Signer,
    has_pages: bool,
    license_checks: ClientLimiter,
    waiting_room: WaitingRoom,
    bodies: body::Reader,
    publisher: Publisher,
    metrics: Metrics,
}

impl Api {
    pub fn new(
        settings: &Settings,
        token: Option<&SecretString>,
        db: &Db,
        publisher: Publisher,
        checked: Checked,
        metrics: Metrics,
    ) -> Self {
        Self {
            token: Token::new(token),
            private: Gate::new(db.clone(), 1024, checked.clone()),
            public: Gate::new(db.share(1), 256, checked.clone()),
            signer: Signer::new(checked, settings.license_token_life),
            has_pages: settings.buyer_pages,
            till: Till::start(db.clone()),
            license_checks: ClientLimiter::new(settings.license_checks_per_minute, settings.client_ip_header.clone()),
            waiting_room: WaitingRoom::default(),
            bodies: body::Reader::new(MAX_BODY_BYTES),
            publisher,
            metrics,
        }
    }

    /// Reads JSON whatever the Content-Type says; no body has no fields. `expected` describes it for the error.
    async fn json<T: DeserializeOwned>(
        &self,
        request: &HttpRequest,
        payload: web::Payload,
        expected: &str,
    ) -> Result<T, Problem> {
        self.bodies.screen(request)?;
        let body = self.bodies.read(payload).await?;
        // Through a map, because serde would also take a struct's fields from an array.
        serde_json::from_slice(if body.bytes.is_empty() { b"{}" } else { &body.bytes })
            .and_then(|fields| serde_json::from_value(serde_json::Value::Object(fields)))
            .map_err(|_| Problem::bad_request("invalid_body", format!("the body must be JSON: {expected}")))
    }
}

pub fn routes(routes: &mut web::ServiceConfig, api: web::Data<Api>) {
    if api.has_pages {
        pages::routes(routes);
    }
    routes.app_data(api).service(
        web::scope("/v1")
            .wrap(DefaultHeaders::new().add((header::CACHE_CONTROL, "no-store")))
            .wrap(from_fn(count))
            .service(resource("/checkout-sessions/{id}/fulfill", "POST").name("fulfill").post(checkout::fulfill))
            .service(resource("/users/{id}/credits/spend", "POST").name("spend").post(credits::spend_credits))
            .service(resource("/users/{id}", "GET, PUT").name("user").get(users::get_user).put(users::put_user))
            .service(resource("/users/{id}/spends/{key}/settle", "POST").name("settle").post(credits::settle_spend))
            .service(resource("/users/{id}/credits/adjust", "POST").name("adjust").post(credits::adjust_credits))
            .service(resource("/users/{id}/credits/entries", "GET").name("entries").get(credits::credit_entries))
            .service(resource("/users/{id}/gifts", "POST").name("gift").post(users::give))
            .configure(licenses::routes)
            .service(resource("/openapi.json", "GET").name("openapi").get(openapi::document)),
    );
}

async fn count(
    api: web::Data<Api>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let response = next.call(request).await?;
    api.metrics.api_answered(response.request().match_name().unwrap_or("other").to_owned(), response.status());
    Ok(response)
}
