//! Licence validation. It runs on buyers' machines, so it needs no token and reveals nothing personal.

use actix_web::{HttpRequest, web};
use oncepaid_core::order::Standing;
use oncepaid_core::text::storable;
use oncepaid_store::api;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Api;
use crate::problem::Problem;

#[derive(Deserialize, ToSchema)]
pub struct ValidateRequest {
    /// Whitespace around it is ignored, and lower case is accepted.
    key: String,
}

#[derive(Serialize, ToSchema)]
pub struct Validation {
    valid: bool,
    #[schema(inline)]
    reason: Verdict,
    /// Empty unless the key is valid.
    entitlements: Vec<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Active,
    Suspended,
    Revoked,
    Unknown,
}

/// Check a licence key
#[utoipa::path(
    post,
    path = "/v1/licenses/validate",
    request_body = ValidateRequest,
    responses(
        (status = 200, description = "Whether the key is valid", body = Validation),
        (status = 429, description = "`rate_limited`, for callers without the token"),
        (status = 400, description = "`invalid_body`"),
    ),
    security((), ("token" = [])),
)]
pub async fn validate_license(
    api: web::Data<Api>,
    request: HttpRequest,
    payload: web::Payload,
) -> Result<web::Json<Validation>, Problem> {
    let gate = if api.token.check(&request).is_ok() {
        &api.private
    } else {
        api.license_checks.check(&request)?;
        &api.public
    };
    let ValidateRequest { key } = api.json(&request, payload, r#"{"key": "…"}"#).await?;
    let key = storable(key.trim());
    let found = gate.run(async move |db| db.run(async |connection| api::license(connection, &key).await).await).await?;
    let reason = match found.as_ref().map(|key| key.status) {
        Some(Standing::Active) => Verdict::Active,
        Some(Standing::Suspended) => Verdict::Suspended,
        Some(Standing::Revoked) => Verdict::Revoked,
        None => Verdict::Unknown,
    };
    let valid = found.filter(|key| key.status == Standing::Active);
    Ok(web::Json(Validation {
        valid: valid.is_some(),
        reason,
        entitlements: valid.map_or_default(|key| key.entitlements),
    }))
}
