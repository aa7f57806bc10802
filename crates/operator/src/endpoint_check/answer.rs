//! An endpoint's answer, and the obstacles that would stop Stripe before it reached the handler.

use std::time::Duration;

use oncepaid_core::text::excerpt;
use reqwest::header::{HeaderMap, LOCATION, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, StatusCode};

use crate::Finding;

/// Stripe publishes no limit, and is thought to wait 10 s.
pub const TIMEOUT: Duration = Duration::from_secs(8);
/// Enough to recognise a login page.
const MAX_BODY_BYTES: usize = 64 << 10;

const LOGIN_WORDS: &[&str] =
    &["login", "log in", "log-in", "signin", "sign in", "sign-in", "sign_in", "sso", "oauth", "/auth", "password"];
const GATE_WORDS: &[&str] = &["authorization header", "jwt", "csrf", "authenticity", "captcha", "just a moment"];

pub struct Answer {
    pub status: StatusCode,
    body: String,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Result<Self, Finding> {
        let mut response = request.send().await.map_err(unanswered)?;
        let mut body = Vec::new();
        while body.len() < MAX_BODY_BYTES
            && let Some(chunk) = response.chunk().await.map_err(unanswered)?
        {
            body.extend(chunk);
        }
        let answer = Self { status: response.status(), body: String::from_utf8_lossy_owned(body) };
        answer.obstacle(response.headers()).map_or(Ok(answer), Err)
    }

    fn obstacle(&self, headers: &HeaderMap) -> Option<Finding> {
        let status = self.status.as_u16();
        let wall = |sign: &str| {
            let fix = "Stripe cannot log in: exempt this path from login, JWT, CSRF and bot checks. \
                       The signature protects it";
            Finding::problem("login_wall", format_args!("It answered {status}{sign}"), fix)
        };
        let location = headers.get(LOCATION).and_then(|value| value.to_str().ok()).unwrap_or_default();
        // The query may hold a token.
        let location = excerpt(location.split('?').next().unwrap_or_default(), 200);
        let is_login_page = mentions(&self.body, &["<html", "<form"]) && mentions(&self.body, LOGIN_WORDS);
        Some(match status {
            300..=399 if mentions(&location, LOGIN_WORDS) => wall(&format!(", a redirect to the login at {location}")),
            300..=399 => Finding::problem(
                "redirect",
                format_args!("It answered {status}, a redirect to {location}"),
                "Stripe follows no redirect: register the final address, minding https, www and a trailing slash",
            ),
            404 | 405 | 410 => Finding::problem(
                "not_found",
                format_args!("It answered {status}, so nothing takes a POST at this path"),
                "Check the path; oncepaid's is /webhooks/stripe",
            ),
            429 => Finding::problem("rate_limited", "It answered 429", "Exempt this path from rate limits"),
            502..=504 => Finding::problem(
                "server_error",
                format_args!("It answered {status}"),
                "Check that the app behind the proxy is running and can reach its database",
            ),
            401 | 407 if headers.contains_key(WWW_AUTHENTICATE) || status == 407 => wall(" and asked for credentials"),
            200 | 401 | 403 if is_login_page => wall(" with a login page"),
            401 | 403 | 419 | 422 if status == 419 || mentions(&self.body, GATE_WORDS) => {
                wall(" from a check in front of the handler")
            }
            _ => return None,
        })
    }

    /// Whether it is a refusal that could as well come from a login or firewall as from the handler.
    pub fn may_be_wall(&self) -> bool {
        matches!(self.status.as_u16(), 401 | 403) && !mentions(&self.body, &["signature", "stripe", "webhook"])
    }

    /// What oncepaid's ingest says of an event that it has stored.
    pub fn repeat_flag(&self) -> Option<bool> {
        let body: serde_json::Value = serde_json::from_str(&self.body).ok()?;
        body["repeat"].as_bool().filter(|_| body["received"] == true)
    }

    pub fn summary(&self) -> String {
        format!("{} {}", self.status.as_u16(), excerpt(self.body.trim(), 300))
    }
}

fn mentions(text: &str, words: &[&str]) -> bool {
    let text = text.to_lowercase();
    words.iter().any(|word| text.contains(word))
}

fn unanswered(error: reqwest::Error) -> Finding {
    if error.is_timeout() {
        let fix = "Check that no firewall drops the request, and that the handler answers before it does the work";
        return Finding::problem("timeout", format_args!("No answer within {TIMEOUT:?}"), fix);
    }
    let cause = anyhow::Error::from(error.without_url()).root_cause().to_string();
    let fix = "Check the host, the port and the TLS certificate, and that the server is running";
    Finding::problem("unreachable", format_args!("It is unreachable: {cause}"), fix)
}
