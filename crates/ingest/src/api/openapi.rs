//! The OpenAPI document, generated from the handlers and their types.

use actix_web::web;
use oncepaid_core::notice::{ATTENTION_CHANGED, AttentionData, OrderNotice, SUBSCRIPTION_CHANGED, USER_CHANGED};
use serde_json::{Map, Value, json};
use strum::VariantNames;
use utoipa::OpenApi;

use super::{checkout, credits, licenses, users};
use crate::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(
    info(title = "oncepaid", description = "Fulfil a Checkout Session, and read and spend what it granted."),
    paths(
        checkout::fulfill,
        users::get_user,
        users::put_user,
        users::give,
        credits::spend_credits,
        credits::settle_spend,
        credits::adjust_credits,
        credits::credit_entries,
        licenses::validate_license,
        licenses::activate_license,
        licenses::deactivate_license,
        licenses::license_signing_keys,
    ),
    components(schemas(Problem, AttentionData))
)]
struct Document;

pub async fn document() -> web::Json<Value> {
    let mut document = json!(Document::openapi());
    document["components"]["securitySchemes"] = json!({ "token": { "type": "http", "scheme": "bearer" } });
    for operation in fields(&mut document["paths"]).values_mut().flat_map(|path| fields(path).values_mut()) {
        fields(operation).remove("tags");
        add_problems(operation);
    }
    document["components"]["schemas"]["Notice"] = notice();
    // An answer has every field, even one that is null, except that an invalid key has no token or terms.
    for (_, schema) in fields(&mut document["components"]["schemas"])
        .iter_mut()
        .filter(|(name, _)| !name.ends_with("Request") && *name != "Validation")
    {
        if let Some(properties) = schema.get("properties").and_then(Value::as_object) {
            schema["required"] = properties.keys().cloned().collect();
        }
    }
    web::Json(document)
}

/// What a hook is sent, unless it is one of Stripe's own events.
fn notice() -> Value {
    let kinds = [
        (OrderNotice::VARIANTS, "OrderData"),
        (&[USER_CHANGED], "UserData"),
        (&[SUBSCRIPTION_CHANGED], "SubscriptionData"),
        (&[ATTENTION_CHANGED], "AttentionData"),
    ];
    let kinds = kinds.map(|(types, data)| {
        json!({ "type": "object", "required": ["id", "type", "timestamp", "data"], "properties": {
            "id": { "type": "string", "description": "The same on every attempt." },
            "type": { "type": "string", "enum": types },
            "timestamp": { "type": "string", "format": "date-time" },
            "data": { "$ref": format!("#/components/schemas/{data}") },
        }})
    });
    json!({ "oneOf": kinds })
}

fn fields(object: &mut Value) -> &mut Map<String, Value> {
    object.as_object_mut().expect("utoipa writes an object here")
}

/// Adds the problems that routes have in common, and gives each the codes that its description quotes.
fn add_problems(operation: &mut Value) {
    let (has_body, is_open) = (operation.get("requestBody").is_some(), operation["security"][0] == json!({}));
    let responses = fields(&mut operation["responses"]);
    for (status, description, applies) in [
        ("400", "; or `compressed_body` or `broken_body`", has_body),
        ("401", "`unauthorized`", !is_open),
        ("408", "`slow_body`", has_body),
        ("413", "`body_too_large`", has_body),
        ("503", "`database_unavailable` or `overloaded`; it is safe to try again", true),
    ] {
        if applies {
            let own = &mut responses.entry(status).or_insert(json!({ "description": "" }))["description"];
            *own = json!(format!("{}{description}", own.as_str().unwrap_or_default()));
        }
    }
    for (status, response) in responses.iter_mut().filter(|(status, _)| !status.starts_with('2')) {
        let codes: Vec<&str> =
            response["description"].as_str().unwrap_or_default().split('`').skip(1).step_by(2).collect();
        let mut own = json!({ "type": "object", "properties": { "code": { "type": "string", "enum": codes } } });
        if status == "402" {
            own["properties"]["balance"] = json!({ "type": "integer", "format": "int64" });
            own["required"] = json!(["balance"]);
        }
        let schema = json!({ "allOf": [{ "$ref": "#/components/schemas/Problem" }, own] });
        response["content"] = json!({ problem::CONTENT_TYPE: { "schema": schema } });
    }
}
