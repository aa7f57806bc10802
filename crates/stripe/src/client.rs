//! One authenticated, paced and bounded request.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use oncepaid_core::AccountId;
use reqwest::{RequestBuilder, redirect};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use url::Url;

use crate::refusals::Refusals;
use crate::{Error, Result};

pub const API_VERSION: &str = "2026-12-16.endive";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Covers a page of 100 expanded sessions; a silent connection costs an order no more than this.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(12);
const MAX_ANSWER_BYTES: usize = 32 << 20;

pub type Query<'a> = [(&'a str, &'a str)];

/// Decides when a request may go.
pub trait Gate: Send + Sync {
    /// False when no turn came in a reasonable time.
    fn pass(&self) -> BoxFuture<'_, bool>;
    /// `status` is none when there was no answer. `limited` means that Stripe's rate limiter refused the request.
    fn answered(&self, endpoint: &str, status: Option<u16>, limited: bool);
}

struct Shared {
    http: reqwest::Client,
    base: Url,
    key: SecretString,
    refusals: Refusals,
}

/// Cheap to clone. A clone may have its own gate and account.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    gate: Option<Arc<dyn Gate>>,
    account: Option<AccountId>,
}

impl Client {
    pub fn new(key: SecretString, base: Url) -> Result<Self> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("oncepaid/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT)
            .pool_idle_timeout(Duration::from_secs(30))
            .build()
            .map_err(Error::from_transport)?;
        Ok(Self {
            shared: Arc::new(Shared { http, base, key, refusals: Refusals::default() }),
            gate: None,
            account: None,
        })
    }

    pub fn through(&self, gate: Arc<dyn Gate>) -> Self {
        Self { gate: Some(gate), ..self.clone() }
    }

    /// Calls as a Connect account or within an organisation's context.
    pub fn as_account(&self, account: Option<&AccountId>) -> Self {
        Self { account: account.cloned(), ..self.clone() }
    }

    pub fn is_live(&self) -> bool {
        !self.shared.key.expose_secret().contains("_test_")
    }

    /// `endpoint` is a path such as `v1/invoices/{id}/lines`. The ID is escaped, so it cannot name another path.
    fn url(&self, endpoint: &str, id: &str) -> Url {
        let mut url = self.shared.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(endpoint.split('/').map(|segment| if segment == "{id}" { id } else { segment }));
        }
        url
    }

    /// `id` fills the `{id}` of `endpoint`, if it has one.
    pub async fn get<T: DeserializeOwned>(&self, endpoint: &str, id: &str, query: &Query<'_>) -> Result<T> {
        self.send(endpoint.to_owned(), self.shared.http.get(self.url(endpoint, id)).query(query)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, endpoint: &str, id: &str, form: &Query<'_>, key: &str) -> Result<T> {
        let request = self.shared.http.post(self.url(endpoint, id)).header("Idempotency-Key", key).form(form);
        self.send(format!("POST {endpoint}"), request).await
    }

    async fn send<T: DeserializeOwned>(&self, endpoint: String, request: RequestBuilder) -> Result<T> {
        let call = (self.account.clone(), endpoint);
        self.shared.refusals.check(&call)?;
        if let Some(gate) = &self.gate
            && !gate.pass().await
        {
            return Err(Error::Throttled);
        }
        let mut request = request.bearer_auth(self.shared.key.expose_secret()).header("Stripe-Version", API_VERSION);
        if let Some(account) = &self.account {
            request = request.header("Stripe-Context", &**account);
        }
        let response = request.send().await;
        if let Some(gate) = &self.gate {
            let response = response.as_ref().ok();
            let limited = response.is_some_and(|it| it.headers().contains_key("stripe-rate-limited-reason"));
            gate.answered(&call.1, response.map(|it| it.status().as_u16()), limited);
        }
        let body = read(response.map_err(Error::from_transport)?).await;
        // A refused write is held, not tried again, so the replay that follows a mended key has to reach Stripe.
        if !call.1.starts_with("POST") {
            self.shared.refusals.note(call, body.as_ref().err());
        }
        decode(&body?)
    }
}

async fn read(mut response: reqwest::Response) -> Result<Vec<u8>> {
    let mut body = Vec::with_capacity((response.content_length().unwrap_or(0) as usize).min(MAX_ANSWER_BYTES));
    while let Some(chunk) = response.chunk().await.map_err(Error::from_transport)? {
        if body.len() + chunk.len() > MAX_ANSWER_BYTES {
            return Err(Error::unavailable("its answer is over 32 MiB"));
        }
        body.extend_from_slice(&chunk);
    }
    if response.status().is_success() {
        Ok(body)
    } else {
        Err(Error::from_answer(response.status(), response.headers(), &body))
    }
}

/// Buyers' text may hold NUL, which Postgres cannot store.
fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let text = String::from_utf8_lossy(body);
    let decoded = if text.contains("\\u0000") {
        serde_json::from_str(&text).and_then(|mut value| {
            oncepaid_core::text::make_storable(&mut value);
            serde_json::from_value(value)
        })
    } else {
        serde_json::from_str(&text)
    };
    decoded.map_err(|error| Error::unavailable(format!("its answer is unreadable: {error}")))
}
