//! Spending, settling and adjusting a user's credits, and their ledger.

use std::time::Duration;

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, web};
use oncepaid_core::account::{CreditEntry, Spent};
use oncepaid_core::text::storable;
use oncepaid_store::accounts::{self, Movement, Spend};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Api;
use super::input::{idempotency_key, user_id};
use crate::problem::Problem;

const USUAL_PAGE: u16 = 50;
const LONGEST_PAGE: u16 = 1000;
/// Within what Postgres can take for an interval, and beyond any hold that it allows.
const FOREVER: Duration = Duration::from_hours(24 * 365);

#[derive(Deserialize, ToSchema)]
pub struct SpendRequest {
    #[schema(minimum = 1, maximum = 999_999_999_999_999_i64)]
    amount: i64,
    /// Kept in the ledger.
    #[schema(max_length = 1000)]
    reason: Option<String>,
    /// From `1s` to `30d`, such as `15m`. The credits come back unless the spend is settled within this time.
    hold: Option<String>,
}

/// Spend a user's credits, once for each key
#[utoipa::path(
    post,
    path = "/v1/users/{id}/credits/spend",
    params(
        ("id" = String, Path, description = "Your own ID for the user"),
        ("Idempotency-Key" = String, Header, min_length = 1, max_length = 255, description = "Names this spend among the user's"),
    ),
    request_body = SpendRequest,
    responses(
        (status = 200, description = "Spent, now or earlier under this key", body = Spent),
        (status = 400, description = "`invalid_amount`, `invalid_hold`, `invalid_user_id`, `invalid_idempotency_key` or `invalid_body`"),
        (status = 402, description = "`insufficient_credits`; the key stays unused"),
        (status = 409, description = "`key_reused` with another amount, or `spend_closed` by a cost of 0 or the end of its hold"),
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
    let (user_id, key) = (user_id(id.into_inner())?, idempotency_key(&request)?);
    let expected = r#"{"amount": 10}, with a whole number of up to 15 digits, and perhaps "reason" and "hold" as text"#;
    let SpendRequest { amount, reason, hold } = api.json(&request, payload, expected).await?;
    let unreadable =
        |_| Problem::bad_request("invalid_hold", r#"write the hold as a duration, such as "90s" or "15m""#);
    let hold = hold.map(|hold| humantime::parse_duration(&hold)).transpose().map_err(unreadable)?;
    let hold_secs = hold.map(|hold| hold.min(FOREVER).as_secs_f64());
    let movement = Movement { user_id, key, amount, reason: reason.map(|it| storable(&it)) };
    match api.till.spend(&api.private, Spend { movement, hold_secs }).await? {
        spent @ Spent { spent: true, .. } => Ok(web::Json(spent)),
        Spent { balance, .. } => {
            let detail = format!("the user has {balance} credits, and {amount} are needed");
            Err(Problem::new(StatusCode::PAYMENT_REQUIRED, "insufficient_credits", detail).with_balance(balance))
        }
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SettleRequest {
    /// The final cost, up to what was spent.
    #[schema(minimum = 0)]
    amount: i64,
}

#[derive(Serialize, ToSchema)]
pub struct Balance {
    /// The user's credits now.
    balance: i64,
}

/// Give a spend its final cost, and return the rest
#[utoipa::path(
    post,
    path = "/v1/users/{id}/spends/{key}/settle",
    params(
        ("id" = String, Path, description = "Your own ID for the user"),
        ("key" = String, Path, description = "The spend's Idempotency-Key"),
    ),
    request_body = SettleRequest,
    responses(
        (status = 200, description = "Settled at this amount, now or earlier", body = Balance),
        (status = 400, description = "`invalid_amount`, `invalid_user_id` or `invalid_body`"),
        (status = 404, description = "`no_such_spend`"),
        (status = 409, description = "`already_settled` at another amount, or `spend_closed` by the end of its hold"),
    ),
    security(("token" = [])),
)]
pub async fn settle_spend(
    api: web::Data<Api>,
    request: HttpRequest,
    path: web::Path<(String, String)>,
    payload: web::Payload,
) -> Result<web::Json<Balance>, Problem> {
    api.token.check(&request)?;
    let (id, key) = path.into_inner();
    let (id, key) = (user_id(id)?, storable(&key));
    let SettleRequest { amount } = api.json(&request, payload, r#"{"amount": 7}, with a whole number"#).await?;
    let settling =
        api.private.change_user(async move |db| db.run(async |db| accounts::settle(db, &id, &key, amount).await).await);
    Ok(web::Json(Balance { balance: settling.await? }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AdjustRequest {
    /// Negative to take credits away, which may leave the balance negative. Not zero.
    #[schema(minimum = -999_999_999_999_999_i64, maximum = 999_999_999_999_999_i64)]
    amount: i64,
    /// Kept in the ledger.
    #[schema(max_length = 1000)]
    reason: String,
}

/// Give or take a user's credits, once for each key
#[utoipa::path(
    post,
    path = "/v1/users/{id}/credits/adjust",
    params(
        ("id" = String, Path, description = "Your own ID for the user"),
        ("Idempotency-Key" = String, Header, min_length = 1, max_length = 255, description = "Names this adjustment among the user's"),
    ),
    request_body = AdjustRequest,
    responses(
        (status = 200, description = "Adjusted, now or earlier under this key", body = Balance),
        (status = 400, description = "`invalid_amount`, `invalid_user_id`, `invalid_idempotency_key` or `invalid_body`"),
        (status = 409, description = "`key_reused` with another amount"),
    ),
    security(("token" = [])),
)]
pub async fn adjust_credits(
    api: web::Data<Api>,
    request: HttpRequest,
    id: web::Path<String>,
    payload: web::Payload,
) -> Result<web::Json<Balance>, Problem> {
    api.token.check(&request)?;
    let (user_id, key) = (user_id(id.into_inner())?, idempotency_key(&request)?);
    let expected = r#"{"amount": -10, "reason": "why"}, with a whole number of up to 15 digits"#;
    let AdjustRequest { amount, reason } = api.json(&request, payload, expected).await?;
    let adjustment = Movement { user_id, key, amount, reason: Some(storable(&reason)) };
    let adjusting =
        api.private.change_user(async move |db| db.run(async |db| accounts::adjust(db, &adjustment).await).await);
    Ok(web::Json(Balance { balance: adjusting.await? }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct PageRequest {
    #[param(minimum = 1, maximum = 1000, default = 50)]
    limit: Option<u16>,
    /// The last page's `next`.
    after: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct Entries {
    /// Newest first.
    entries: Vec<CreditEntry>,
    /// Pass it as `after` for older entries. Null on the last page.
    next: Option<i64>,
}

/// Read a page of a user's ledger
#[utoipa::path(
    get,
    path = "/v1/users/{id}/credits/entries",
    params(
        ("id" = String, Path, description = "Your own ID for the user"),
        PageRequest,
    ),
    responses(
        (status = 200, description = "A page", body = Entries),
        (status = 400, description = "`invalid_query` or `invalid_user_id`"),
    ),
    security(("token" = [])),
)]
pub async fn credit_entries(
    api: web::Data<Api>,
    request: HttpRequest,
    id: web::Path<String>,
) -> Result<web::Json<Entries>, Problem> {
    api.token.check(&request)?;
    let id = user_id(id.into_inner())?;
    let page = web::Query::<PageRequest>::from_query(request.query_string()).ok();
    let page = page.map(|page| (page.after, page.limit.unwrap_or(USUAL_PAGE)));
    let (after, limit) = page.filter(|(_, limit)| (1..=LONGEST_PAGE).contains(limit)).ok_or_else(|| {
        Problem::bad_request(
            "invalid_query",
            format!("the query takes `limit`, from 1 to {LONGEST_PAGE}, and `after`, a page's `next`"),
        )
    })?;
    // One to spare shows whether there are more.
    let reading = api
        .private
        .run(async move |db| db.run(async |db| accounts::entries(db, &id, after, i64::from(limit) + 1).await).await);
    let mut entries = reading.await?;
    let has_more = entries.len() > usize::from(limit);
    entries.truncate(limit.into());
    Ok(web::Json(Entries { next: entries.last().filter(|_| has_more).map(|entry| entry.id), entries }))
}
