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
    fn pass<'a>(&'a self, endpoint: &'a str) -> BoxFuture<'a, bool>;
    /// `status` is none when there was no answer. `limit` names the limit by which Stripe refused the request.
    fn answered(&self, _endpoint: &str, _status: Option<u16>, _limit: Option<&str>) {}
}

/// Lets nothing through.
struct Closed;

impl Gate for Closed {
    fn pass<'a>(&'a self, _: &'a str) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }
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

    /// For a row of a list: whatever would take a further call fails instead.
    pub(crate) fn offline(&self) -> Self {
        self.through(Arc::new(Closed))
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
        self.send(endpoint, endpoint, self.shared.http.get(self.url(endpoint, id)).query(query)).await
    }

    /// With the Customer at `path` expanded, unless the key may not read Customers.
    pub(crate) async fn get_with_customer<T: DeserializeOwned>(
        &self,
        (endpoint, id, query): (&str, &str, &Query<'_>),
        path: &str,
    ) -> Result<T> {
        if self.shared.refusals.hides_customers(&self.account) {
            return self.get(endpoint, id, query).await;
        }
        let request = self.shared.http.get(self.url(endpoint, id)).query(query).query(&[("expand[]", path)]);
        match self.send(endpoint, &format!("{endpoint} with {path}"), request).await {
            Err(Error::Refused { status: 403, .. }) => {}
            answer => return answer,
        }
        let plain = self.get(endpoint, id, query).await?;
        self.shared.refusals.hide_customers(&self.account);
        Ok(plain)
    }

    pub async fn post<T: DeserializeOwned>(&self, endpoint: &str, id: &str, form: &Query<'_>, key: &str) -> Result<T> {
        let request = self.shared.http.post(self.url(endpoint, id)).header("Idempotency-Key", key).form(form);
        let endpoint = format!("POST {endpoint}");
        self.send(&endpoint, &endpoint, request).await
    }

    /// A refusal is remembered for calls of the same `name`.
    async fn send<T: DeserializeOwned>(&self, endpoint: &str, name: &str, request: RequestBuilder) -> Result<T> {
        let call = (self.account.clone(), name.to_owned());
        self.shared.refusals.check(&call)?;
        if let Some(gate) = &self.gate
            && !gate.pass(endpoint).await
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
            let limit = response.and_then(|it| it.headers().get("stripe-rate-limited-reason")?.to_str().ok());
            gate.answered(endpoint, response.map(|it| it.status().as_u16()), limit);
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
