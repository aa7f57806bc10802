//! What several routes take from a request. The SQL functions check the values.

use actix_web::HttpRequest;

use crate::problem::Problem;

/// Postgres cannot be asked about a NUL.
pub fn user_id(id: String) -> Result<String, Problem> {
    Some(id)
        .filter(|id| !id.contains('\0'))
        .ok_or_else(|| Problem::bad_request("invalid_user_id", "a user ID cannot hold NUL"))
}

pub fn idempotency_key(request: &HttpRequest) -> Result<String, Problem> {
    let key = request.headers().get("idempotency-key").and_then(|value| str::from_utf8(value.as_bytes()).ok());
    let detail = "send an Idempotency-Key header of 1 to 255 characters, the same on each retry";
    key.map(str::to_owned).ok_or_else(|| Problem::bad_request("invalid_idempotency_key", detail))
}
