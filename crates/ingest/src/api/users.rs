//! Adding and reading users, and giving them products.

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use chrono::{DateTime, Utc};
use oncepaid_core::account::UserGrants;
use oncepaid_core::notice::OrderData;
use oncepaid_core::text::storable;
use oncepaid_core::{Lane, USER_PREFIX};
use oncepaid_store::accounts::{self, NewGift};
use oncepaid_store::orders;
use serde::Deserialize;
use utoipa::ToSchema;

use super::Api;
use super::input::{idempotency_key, user_id};
use super::waiting::Pending;
use crate::problem::Problem;

/// Read a user's credits, entitlements, limits, subscriptions and licence keys
#[utoipa::path(
    get,
    path = "/v1/users/{id}",
    params(
        ("id" = String, Path, description = "Your own ID for the user"),
    ),
    responses(
        (status = 200, description = "What the user has, which for an unknown user is nothing", body = UserGrants),
        (status = 400, description = "`invalid_user_id`"),
    ),
    security(("token" = [])),
)]
pub async fn get_user(
    api: web::Data<Api>,
    request: HttpRequest,
    id: web::Path<String>,
) -> Result<web::Json<UserGrants>, Problem> {
    api.token.check(&request)?;
    api.user(user_id(id.into_inner())?).await.map(web::Json)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct UserRequest {
    /// A Stripe customer to link to the user, in place of any other user.
    customer_id: Option<String>,
}

/// Make a user known, which gives them the free plan
#[utoipa::path(
    put,
    path = "/v1/users/{id}",
    params(
        ("id" = String, Path, description = "Your own ID for the user"),
    ),
    request_body = UserRequest,
    responses(
        (status = 200, description = "What the user has", body = UserGrants),
        (status = 202, description = "The user is known, but no worker has given the free plan yet", body = UserGrants),
        (status = 400, description = "`invalid_user_id` or `invalid_body`"),
    ),
    security(("token" = [])),
)]
pub async fn put_user(
    api: web::Data<Api>,
    request: HttpRequest,
    id: web::Path<String>,
    payload: web::Payload,
) -> Result<HttpResponse, Problem> {
    api.token.check(&request)?;
    let id = user_id(id.into_inner())?;
    let UserRequest { customer_id } = api.json(&request, payload, r#"{} or {"customer_id": "cus_…"}"#).await?;
    let (user, customer_id) = (id.clone(), customer_id.map(|it| storable(&it)));
    api.private
        .change_user(async move |db| {
            db.run(async |db| accounts::add_user(db, &user, customer_id.as_deref()).await).await
        })
        .await?;
    let status =
        if api.await_worker(format!("{USER_PREFIX}{id}")).await? { StatusCode::OK } else { StatusCode::ACCEPTED };
    Ok(HttpResponse::build(status).json(api.user(id).await?))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GiftRequest {
    /// Its name in the catalog.
    product: String,
    /// When its access ends, within ten years. Without this, it has no end.
    until: Option<DateTime<Utc>>,
}

/// Give a user a product without a payment, once for each key
#[utoipa::path(
    post,
    path = "/v1/users/{id}/gifts",
    params(
        ("id" = String, Path, description = "Your own ID for the user"),
        ("Idempotency-Key" = String, Header, min_length = 1, max_length = 255, description = "Names this gift among the user's"),
    ),
    request_body = GiftRequest,
    responses(
        (status = 200, description = "The gift as an order", body = OrderData),
        (status = 202, description = "It is stored, and waits for a worker", body = Pending),
        (status = 400, description = "`unknown_product`, `invalid_until`, `invalid_user_id`, `invalid_idempotency_key` or `invalid_body`"),
        (status = 409, description = "`key_reused` for another gift"),
    ),
    security(("token" = [])),
)]
pub async fn give(
    api: web::Data<Api>,
    request: HttpRequest,
    id: web::Path<String>,
    payload: web::Payload,
) -> Result<HttpResponse, Problem> {
    api.token.check(&request)?;
    let (user_id, key) = (user_id(id.into_inner())?, idempotency_key(&request)?);
    let expected = r#"{"product": "pro"}, perhaps with "until": "2030-01-31T00:00:00Z""#;
    let GiftRequest { product, until } = api.json(&request, payload, expected).await?;
    // Postgres cannot hold every year of the past, all of which it refuses alike.
    let until = until.map(|until| until.max(DateTime::UNIX_EPOCH));
    let gift = NewGift { user_id, key, product: storable(&product), until };
    let id = api.private.change_user(async move |db| db.run(async |db| accounts::give(db, &gift).await).await).await?;
    api.await_worker(id.to_string()).await?;
    let order_id = id.clone();
    Ok(match api.private.run(async move |db| db.run(async |db| orders::data(db, &order_id).await).await).await? {
        Some(order) => HttpResponse::Ok().json(order),
        None => Pending::answer(id.into()),
    })
}

impl Api {
    async fn user(&self, id: String) -> Result<UserGrants, Problem> {
        self.private.run(async move |db| db.run(async |db| accounts::user(db, &id).await).await).await
    }

    /// Announces the subject's jobs, and tells whether they ended in time.
    async fn await_worker(&self, subject: String) -> Result<bool, Problem> {
        let jobs = async || {
            let subject = subject.clone();
            self.private.run(async move |db| db.run(async |db| accounts::awaited_jobs(db, &subject).await).await).await
        };
        let waiting = jobs().await?;
        if waiting.is_empty() {
            return Ok(true);
        }
        self.publisher.offer(Lane::Events, waiting);
        Ok(self.waiting_room.until(async || Ok(jobs().await?.is_empty().then_some(()))).await?.is_some())
    }
}
