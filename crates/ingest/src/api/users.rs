//! A user's grants, and spending their credits.

use actix_web::{HttpRequest, http::StatusCode, web};
use oncepaid_core::notice::UserGrants;
use oncepaid_store::api::{self, Spend};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Api;
use crate::problem::{CONTENT_TYPE as PROBLEM, Problem};

const MAX_KEY_CHARS: usize = 255;

/// Read a user's credits, entitlements and licence keys
#[utoipa::path(
    get,
    path = "/v1/users/{id}",
    params(("id" = String, Path, description = "Your own ID for the user")),
    responses((status = 200, description = "What the user has, which for an unknown user is nothing", body = UserGrants)),
    security(("token" = [])),
)]
pub async fn get_user(
    api: web::Data<Api>,
    request: HttpRequest,
    id: web::Path<String>,
) -> Result<web::Json<UserGrants>, Problem> {
    api.token.check(&request)?;
    let id = user_id(id)?;
    let reading = api.private.run(async move |db| db.run(async |connection| api::user(connection, &id).await).await);
    Ok(web::Json(reading.await?))
}

#[derive(Deserialize, ToSchema)]
pub struct SpendRequest {
    #[schema(minimum = 1)]
    amount: i64,
}

#[derive(Serialize, ToSchema)]
pub struct Spent {
    spent: bool,
    /// The user's credits now.
    balance: i64,
}

/// Spend a user's credits, once for each key
#[utoipa::path(
    post,
    path = "/v1/users/{id}/credits/spend",
    params(
        ("id" = String, Path, description = "Your own ID for the user"),
        ("Idempotency-Key" = String, Header, description = "Names this spend among the user's; 1 to 255 characters"),
    ),
    request_body = SpendRequest,
    responses(
        (status = 200, description = "Spent, now or earlier under this key", body = Spent),
        (status = 402, description = "Too few credits; the key stays unused", body = Problem, content_type = PROBLEM),
        (status = 409, description = "The key was used with another amount", body = Problem, content_type = PROBLEM),
    ),
    security(("token" = [])),
)]
pub async fn spend_credits(
    api: web::Data<Api>,
    request: HttpRequest,
    id: web::Path<String>,
    payload: web::Payload,
) -> Result<web::Json<Spent>, Problem> {
    api.token.check(&request)?;
    let (id, key) = (user_id(id)?, idempotency_key(&request)?);
    let SpendRequest { amount } = api.json(&request, payload, r#"{"amount": 10}, with a whole number"#).await?;
    if amount < 1 {
        return Err(Problem::bad_request("invalid_amount", "the amount must be at least 1"));
    }
    let spending = api
        .private
        .run(async move |db| db.run(async |connection| api::spend(connection, &id, amount, &key).await).await);
    match spending.await? {
        Spend::Spent { balance } => Ok(web::Json(Spent { spent: true, balance })),
        Spend::Short { balance } => {
            let detail = format!("the user has {balance} credits, and {amount} are needed");
            Err(Problem::new(StatusCode::PAYMENT_REQUIRED, "insufficient_credits", detail).with_balance(balance))
        }
        Spend::KeyReused => Err(Problem::new(
            StatusCode::CONFLICT,
            "key_reused",
            "this Idempotency-Key was used with another amount; give each spend its own key",
        )),
    }
}

fn user_id(path: web::Path<String>) -> Result<String, Problem> {
    let id = Some(path.into_inner()).filter(|id| !id.contains('\0'));
    id.ok_or_else(|| Problem::bad_request("invalid_user_id", "a user ID cannot hold NUL"))
}

fn idempotency_key(request: &HttpRequest) -> Result<String, Problem> {
    let key = request.headers().get("idempotency-key").and_then(|value| str::from_utf8(value.as_bytes()).ok());
    key.filter(|key| (1..=MAX_KEY_CHARS).contains(&key.chars().count())).map(str::to_owned).ok_or_else(|| {
        let detail =
            format!("send an Idempotency-Key header of 1 to {MAX_KEY_CHARS} characters, the same on each retry");
        Problem::bad_request("invalid_idempotency_key", detail)
    })
}
