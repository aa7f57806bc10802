//! The OpenAPI document, generated from the handlers and their types.

use actix_web::web;
use utoipa::{
    Modify, OpenApi,
    openapi::{
        self, Content, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
    },
};

use super::{checkout, licenses, users};
use crate::problem::{self, Problem};

#[derive(OpenApi)]
#[openapi(
    info(title = "oncepaid", description = "Fulfil a Checkout Session, and read and spend what it granted."),
    paths(checkout::fulfill, users::get_user, users::spend_credits, licenses::validate_license),
    components(schemas(Problem)),
    modifiers(&Shared),
)]
struct Document;

/// Adds what every route has in common.
struct Shared;

impl Modify for Shared {
    fn modify(&self, document: &mut openapi::OpenApi) {
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        document.components.get_or_insert_default().add_security_scheme("token", bearer);

        let other_errors = ResponseBuilder::new()
            .description("400 for a malformed request, 401 without the token, 503 when it is safe to try again")
            .content(problem::CONTENT_TYPE, Content::new(Some(Ref::from_schema_name("Problem"))))
            .build();
        for operation in document.paths.paths.values_mut().flat_map(|path| path.get.iter_mut().chain(&mut path.post)) {
            operation.tags = None;
            operation.responses.responses.insert("default".into(), other_errors.clone().into());
        }
    }
}

pub async fn document() -> web::Json<openapi::OpenApi> {
    web::Json(Document::openapi())
}
