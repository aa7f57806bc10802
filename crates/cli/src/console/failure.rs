//! Errors as pages.

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, ResponseError};
use minijinja::context;
use oncepaid_operator::Refusal;

use super::view;
use crate::connect::explain;

pub type Answer = Result<HttpResponse, Failure>;

#[derive(Debug, thiserror::Error)]
#[error("{title}: {text}")]
pub struct Failure {
    status: StatusCode,
    title: &'static str,
    text: String,
}

impl Failure {
    pub fn new(status: StatusCode, title: &'static str, text: impl Into<String>) -> Self {
        Self { status, title, text: text.into() }
    }

    pub fn not_found(text: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "Not found", text)
    }
}

pub fn status_of(refusal: &Refusal) -> StatusCode {
    match refusal {
        Refusal::Invalid(_) => StatusCode::BAD_REQUEST,
        Refusal::Stale => StatusCode::CONFLICT,
        Refusal::NotFound(_) => StatusCode::NOT_FOUND,
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let title = if matches!(refusal, Refusal::NotFound(_)) { "Not found" } else { "That cannot be done" };
        Self::new(status_of(&refusal), title, refusal.to_string())
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        error.downcast::<Refusal>().map(Self::from).unwrap_or_else(|error| {
            let error = error.downcast().map_or_else(|other| other, explain);
            Self::new(StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong", format!("{error:#}"))
        })
    }
}

impl ResponseError for Failure {
    fn status_code(&self) -> StatusCode {
        self.status
    }

    fn error_response(&self) -> HttpResponse {
        let locked = matches!(self.status, StatusCode::UNAUTHORIZED | StatusCode::MISDIRECTED_REQUEST);
        let values = context! { title => self.title, text => self.text.as_str(), locked };
        view::html(self.status, "failure.html", values).expect("the failure page renders any text")
    }
}

pub async fn no_such_page() -> Answer {
    Err(Failure::not_found("The console has no such page."))
}
