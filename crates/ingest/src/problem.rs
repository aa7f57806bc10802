//! Error answers, as RFC 9457 problem details.

use std::{borrow::Cow, fmt};

use actix_web::{
    HttpResponse, Resource, ResponseError,
    http::{StatusCode, header},
    web,
};
use oncepaid_store::Objection;
use serde::Serialize;
use utoipa::ToSchema;

pub const CONTENT_TYPE: &str = "application/problem+json";

/// An RFC 9457 problem.
#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    #[serde(serialize_with = "as_number")]
    #[schema(value_type = u16)]
    status: StatusCode,
    title: &'static str,
    /// A stable name for programs to match on.
    pub code: &'static str,
    /// The cause and the remedy, for people.
    #[schema(value_type = String)]
    detail: Cow<'static, str>,
    /// On a 402 only.
    #[schema(ignore)]
    #[serde(skip_serializing_if = "Option::is_none")]
    balance: Option<i64>,
    #[serde(skip)]
    retry_after_seconds: Option<u64>,
}

fn as_number<S: serde::Serializer>(status: &StatusCode, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u16(status.as_u16())
}

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Into<Cow<'static, str>>) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self { status, title, code, detail: detail.into(), balance: None, retry_after_seconds: None }
    }

    pub fn bad_request(code: &'static str, detail: impl Into<Cow<'static, str>>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, detail)
    }

    /// What a SQL function said of the request, in its own words.
    pub fn of_objection(objection: Objection, detail: String) -> Self {
        match objection {
            Objection::Invalid { argument } => {
                let code = match argument {
                    "user_id" => "invalid_user_id",
                    "key" => "invalid_idempotency_key",
                    "amount" => "invalid_amount",
                    "hold" => "invalid_hold",
                    "product" => "unknown_product",
                    "until" => "invalid_until",
                    _ => "invalid_body",
                };
                Self::bad_request(code, detail)
            }
            Objection::NoSuchSpend => Self::new(StatusCode::NOT_FOUND, "no_such_spend", detail),
            Objection::KeyReused => Self::new(StatusCode::CONFLICT, "key_reused", detail),
            Objection::AlreadySettled => Self::new(StatusCode::CONFLICT, "already_settled", detail),
            Objection::SpendClosed => Self::new(StatusCode::CONFLICT, "spend_closed", detail),
        }
    }

    pub fn overloaded() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", "too many requests are waiting; try again")
            .retry_after(1)
    }

    /// The cause goes to the log only, since it may describe the database.
    pub fn database_unavailable() -> Self {
        let detail = "Postgres did not answer; it is safe to send the same request again";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "database_unavailable", detail).retry_after(1)
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after_seconds: Some(seconds), ..self }
    }

    pub fn with_balance(self, balance: i64) -> Self {
        Self { balance: Some(balance), ..self }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.detail)
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status);
        if let Some(seconds) = self.retry_after_seconds {
            response.insert_header((header::RETRY_AFTER, seconds));
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
        }
        response.content_type(CONTENT_TYPE).json(self)
    }
}

pub async fn no_such_route() -> HttpResponse {
    let detail = "there is no such route; Stripe's webhooks go to POST /webhooks/stripe";
    Problem::new(StatusCode::NOT_FOUND, "no_such_route", detail).error_response()
}

/// A path that answers other methods than `allowed` with a problem.
pub fn resource(path: &str, allowed: &'static str) -> Resource {
    web::resource(path).default_service(web::to(move || async move {
        let problem = Problem::new(StatusCode::METHOD_NOT_ALLOWED, "wrong_method", format!("use {allowed} here"));
        let mut response = problem.error_response();
        response.headers_mut().insert(header::ALLOW, header::HeaderValue::from_static(allowed));
        response
    }))
}
