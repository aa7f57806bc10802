//! Licence keys. These calls come from buyers' machines, so they need no token and reveal nothing personal.

use actix_web::http::{Method, StatusCode, header};
use actix_web::middleware::DefaultHeaders;
use actix_web::{HttpRequest, HttpResponse, web};
use chrono::{DateTime, Utc};
use oncepaid_core::license::{KeyState, Validity};
use oncepaid_core::text::storable;
use oncepaid_store::licenses;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::Api;
use crate::gate::Gate;
use crate::problem::{Problem, resource};

const MAX_CHARS: usize = 255;
/// A key with no limit works on any number of devices, but anyone who has it could fill the table.
const DEVICES_KEPT_WITHOUT_A_LIMIT: u32 = 100;

pub fn routes(routes: &mut web::ServiceConfig) {
    // No cookie or other ambient credential counts here, so any page may call.
    let for_browsers = DefaultHeaders::new()
        .add((header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"))
        .add((header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST"))
        .add((header::ACCESS_CONTROL_ALLOW_HEADERS, "content-type"))
        .add((header::ACCESS_CONTROL_EXPOSE_HEADERS, "retry-after"))
        .add((header::ACCESS_CONTROL_MAX_AGE, "86400"));
    let open = |name: &str, method| {
        resource(&format!("/{name}"), method).name(name).route(web::method(Method::OPTIONS).to(HttpResponse::NoContent))
    };
    routes.service(
        web::scope("/licenses")
            .wrap(for_browsers)
            .service(open("validate", "POST").post(validate_license))
            .service(open("activate", "POST").post(activate_license))
            .service(open("deactivate", "POST").post(deactivate_license))
            .service(open("jwks.json", "GET").get(license_signing_keys)),
    );
}

#[derive(Deserialize, ToSchema)]
pub struct ValidateRequest {
    /// Whitespace around it is ignored, and the other case is accepted.
    #[schema(max_length = 255)]
    key: String,
    #[schema(min_length = 1, max_length = 255)]
    device: Option<String>,
}

#[derive(Deserialize, ToSchema)]
pub struct DeviceRequest {
    #[schema(max_length = 255)]
    key: String,
    /// A stable, opaque ID of the machine.
    #[schema(min_length = 1, max_length = 255)]
    device: String,
    /// What an operator sees, such as "Ann's laptop". Only activation takes it.
    #[schema(max_length = 255)]
    label: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Validation {
    valid: bool,
    #[schema(inline)]
    reason: Validity,
    /// Empty unless the key is valid.
    entitlements: Vec<String>,
    /// An EdDSA JWT for offline checks, if the key is valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    updates_until: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<DateTime<Utc>>,
}

#[derive(Serialize, ToSchema)]
pub struct Deactivation {
    /// False if the device had no place to give up.
    deactivated: bool,
}

fn checked_key(key: &str) -> Result<String, Problem> {
    let too_long = || Problem::bad_request("invalid_key", format!("a key has at most {MAX_CHARS} characters"));
    (key.trim().chars().count() <= MAX_CHARS).then(|| storable(key.trim())).ok_or_else(too_long)
}

fn is_a_line(text: &str) -> bool {
    text.chars().count() <= MAX_CHARS && !text.contains(char::is_control)
}

fn checked_device(device: String) -> Result<String, Problem> {
    let detail = format!("a device has 1 to {MAX_CHARS} characters, and no control characters");
    Some(device)
        .filter(|it| is_a_line(it) && !it.trim().is_empty())
        .ok_or(Problem::bad_request("invalid_device", detail))
}

fn checked_label(label: String) -> Result<String, Problem> {
    let detail = format!("a label has at most {MAX_CHARS} characters, and no control characters");
    Some(label).filter(|it| is_a_line(it)).ok_or(Problem::bad_request("invalid_label", detail))
}

fn unknown_key() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "unknown_key", "there is no such licence key; check it for a typing mistake")
}

impl Api {
    fn gate_for(&self, request: &HttpRequest) -> Result<&Gate, Problem> {
        if self.token.check(request).is_ok() {
            return Ok(&self.private);
        }
        self.license_checks.check(request).map(|()| &self.public)
    }

    async fn device_request(&self, request: &HttpRequest, payload: web::Payload) -> Result<DeviceRequest, Problem> {
        let DeviceRequest { key, device, label } =
            self.json(request, payload, r#"{"key": "…", "device": "…"}"#).await?;
        Ok(DeviceRequest {
            key: checked_key(&key)?,
            device: checked_device(device)?,
            label: label.map(checked_label).transpose()?,
        })
    }

    fn validation(&self, found: Option<KeyState>, device: Option<&str>) -> Result<web::Json<Validation>, Problem> {
        let reason = found.as_ref().map_or(Validity::Unknown, KeyState::validity);
        let valid = found.filter(|_| reason == Validity::Active);
        let (bounds, time) = (valid.as_ref().map_or_default(|it| it.bounds), DateTime::from_timestamp_secs);
        Ok(web::Json(Validation {
            valid: valid.is_some(),
            reason,
            token: valid.as_ref().map(|license| self.signer.sign(license, device)).transpose()?,
            updates_until: bounds.updates_until.and_then(time),
            expires_at: bounds.expires_at.and_then(time),
            entitlements: valid.map_or_default(|license| license.entitlements),
        }))
    }
}

async fn find(gate: &Gate, key: String, device: Option<String>) -> Result<Option<KeyState>, Problem> {
    gate.run(async move |db| db.run(async |db| licenses::find(db, &key, device.as_deref()).await).await).await
}

/// Check a licence key
#[utoipa::path(
    post,
    path = "/v1/licenses/validate",
    request_body = ValidateRequest,
    responses(
        (status = 200, description = "Whether the key is valid", body = Validation),
        (status = 400, description = "`invalid_key`, `invalid_device` or `invalid_body`"),
        (status = 429, description = "`rate_limited`, for callers without the token"),
    ),
    security((), ("token" = [])),
)]
pub async fn validate_license(
    api: web::Data<Api>,
    request: HttpRequest,
    payload: web::Payload,
) -> Result<web::Json<Validation>, Problem> {
    let gate = api.gate_for(&request)?;
    let ValidateRequest { key, device } = api.json(&request, payload, r#"{"key": "…"}, perhaps with "device""#).await?;
    let device = device.map(checked_device).transpose()?;
    api.validation(find(gate, checked_key(&key)?, device.clone()).await?, device.as_deref())
}

/// Take one of a key's places for a device
#[utoipa::path(
    post,
    path = "/v1/licenses/activate",
    request_body = DeviceRequest,
    responses(
        (status = 200, description = "Activated, now or earlier", body = Validation),
        (status = 400, description = "`invalid_key`, `invalid_device`, `invalid_label` or `invalid_body`"),
        (status = 403, description = "`key_suspended`, `key_revoked` or `key_expired`"),
        (status = 404, description = "`unknown_key`"),
        (status = 409, description = "`activation_limit`"),
        (status = 429, description = "`rate_limited`, for callers without the token"),
    ),
    security((), ("token" = [])),
)]
pub async fn activate_license(
    api: web::Data<Api>,
    request: HttpRequest,
    payload: web::Payload,
) -> Result<web::Json<Validation>, Problem> {
    let gate = api.gate_for(&request)?;
    let DeviceRequest { key, device, label } = api.device_request(&request, payload).await?;
    let license = find(gate, key, None).await?.ok_or_else(unknown_key)?;
    let refusal = match license.validity() {
        Validity::Active | Validity::NotActivated => None,
        Validity::Suspended => Some(("key_suspended", "the key is suspended until its payment is in order")),
        Validity::Expired => Some(("key_expired", "the key has expired")),
        Validity::Revoked | Validity::Unknown => Some(("key_revoked", "the key has been revoked")),
    };
    if let Some((code, detail)) = refusal {
        return Err(Problem::new(StatusCode::FORBIDDEN, code, detail));
    }
    let (key, name, limit) = (license.key.clone(), device.clone(), license.bounds.activations);
    let most = limit.unwrap_or(DEVICES_KEPT_WITHOUT_A_LIMIT);
    let activating = gate.run(async move |db| {
        db.transact(async |db| licenses::activate(db, &key, &name, label.as_deref(), most).await).await
    });
    if !activating.await? && limit.is_some() {
        let detail = format!("the key is in use on as many devices as it allows ({most}); deactivate one of them");
        return Err(Problem::new(StatusCode::CONFLICT, "activation_limit", detail));
    }
    api.validation(Some(KeyState { is_on_device: true, ..license }), Some(&device))
}

/// Free a device's place
#[utoipa::path(
    post,
    path = "/v1/licenses/deactivate",
    request_body = DeviceRequest,
    responses(
        (status = 200, description = "The device has no place now", body = Deactivation),
        (status = 400, description = "`invalid_key`, `invalid_device`, `invalid_label` or `invalid_body`"),
        (status = 404, description = "`unknown_key`"),
        (status = 429, description = "`rate_limited`, for callers without the token"),
    ),
    security((), ("token" = [])),
)]
pub async fn deactivate_license(
    api: web::Data<Api>,
    request: HttpRequest,
    payload: web::Payload,
) -> Result<web::Json<Deactivation>, Problem> {
    let gate = api.gate_for(&request)?;
    let DeviceRequest { key, device, .. } = api.device_request(&request, payload).await?;
    let key = find(gate, key, None).await?.ok_or_else(unknown_key)?.key;
    let freed =
        gate.run(async move |db| db.run(async |db| licenses::deactivate(db, &key, &[device]).await).await).await?;
    Ok(web::Json(Deactivation { deactivated: freed > 0 }))
}

/// Get the public key that checks licence tokens
#[utoipa::path(
    get,
    path = "/v1/licenses/jwks.json",
    responses(
        (status = 200, description = "A JSON Web Key Set", body = Object),
        (status = 429, description = "`rate_limited`, for callers without the token"),
    ),
    security((), ("token" = [])),
)]
pub async fn license_signing_keys(api: web::Data<Api>, request: HttpRequest) -> Result<web::Json<Value>, Problem> {
    api.gate_for(&request)?;
    Ok(web::Json(json!({ "keys": [api.signer.public_key()?] })))
}
