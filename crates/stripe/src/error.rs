//! Stripe's failures, shaped by what the caller does next.

use std::time::Duration;

use oncepaid_core::{Code, Outcome};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde::Deserialize;

/// How often a call that Stripe refuses is tried again.
pub(crate) const RETRY_EVERY: Duration = Duration::from_secs(4);

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("Stripe has no such object")]
    NotFound,
    #[error("Stripe is throttling requests")]
    Throttled,
    /// A 401 or a 403.
    #[error("Stripe refused the key ({status}): {message}. Check STRIPE_SECRET_KEY and its permissions")]
    Refused { status: u16, message: String },
    /// No answer, an unreadable one, or a fault on Stripe's side. `replayed` marks a stored idempotent result.
    #[error("Stripe is unavailable: {message}")]
    Unavailable { status: Option<u16>, message: String, replayed: bool },
    /// Sending the same request again would get the same answer.
    #[error("Stripe rejected the request ({status} {code}): {message}")]
    Rejected { status: u16, code: String, message: String },
}

#[derive(Default, Deserialize)]
struct ErrorBody {
    error: Detail,
}

#[derive(Default, Deserialize)]
struct Detail {
    r#type: Option<String>,
    code: Option<String>,
    message: Option<String>,
}

impl Error {
    pub(crate) fn unavailable(message: impl ToString) -> Self {
        Self::Unavailable { status: None, message: message.to_string(), replayed: false }
    }

    pub(crate) fn from_transport(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::unavailable(causes.map(ToString::to_string).collect::<Vec<_>>().join(": "))
    }

    pub(crate) fn from_answer(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let Detail { r#type, code, message } = serde_json::from_slice::<ErrorBody>(body).unwrap_or_default().error;
        let code = code.unwrap_or_default();
        // Stripe quotes part of a key that it refuses.
        let words = message.as_deref().unwrap_or(status.canonical_reason().unwrap_or("no message")).split(' ');
        let is_key = |word: &str| word.contains("k_live_") || word.contains("k_test_") || word.contains("sk_org_");
        let message = words.map(|word| if is_key(word) { "[key]" } else { word }).collect::<Vec<_>>().join(" ");
        // Stripe leaves the code off some 404s.
        let is_missing = code == "resource_missing"
            || (code.is_empty()
                && r#type.as_deref() == Some("invalid_request_error")
                && !message.starts_with("Unrecognized request URL"));
        let flag = |name: &str| headers.get(name).is_some_and(|value| value == "true");
        match status.as_u16() {
            429 => Self::Throttled,
            400 if code == "rate_limit" => Self::Throttled,
            status @ (401 | 403) => Self::Refused { status, message },
            // Any other 404 comes from a proxy or a wrong STRIPE_API_BASE, and says nothing about the object.
            404 if is_missing => Self::NotFound,
            // A list's filter names an object that the account lacks.
            400 if code == "resource_missing" => Self::NotFound,
            status @ (400 | 402 | 422) if !flag("stripe-should-retry") => Self::Rejected { status, code, message },
            status => Self::Unavailable {
                status: Some(status),
                message: format!("{status} {message}"),
                replayed: flag("idempotent-replayed"),
            },
        }
    }

    /// How a job ends when one of its reads fails like this.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Throttled => Outcome::Snooze(Duration::from_secs(1), Code::StripeThrottled.reason()),
            Self::Refused { .. } => Outcome::Snooze(RETRY_EVERY, Code::StripeKeyRefused.saying(self)),
            Self::Unavailable { .. } => Outcome::Retry(Code::StripeUnavailable.as_in(self)),
            Self::NotFound => Outcome::Held(Code::NotFound.reason()),
            Self::Rejected { .. } => Outcome::Held(Code::StripeRejected.as_in(self)),
        }
    }
}
