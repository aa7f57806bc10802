//! Requests to a [`System`]'s ingests, as Stripe and the seller's app make them.

use std::time::SystemTime;

use oncepaid_sim::{Checkout, Endpoint, Event, Format, Sale, sign};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;

use super::{API_TOKEN, System, WEBHOOK_SECRET};

impl System {
    /// Makes a sale at Stripe and delivers its events.
    pub async fn buy(&self, checkout: Checkout) -> Sale {
        let sale = self.stripe.checkout(checkout);
        self.deliver(&sale.events).await;
        sale
    }

    /// Delivers each event once, in order, to the first ingest, and expects 200s.
    pub async fn deliver(&self, events: &[Event]) {
        for event in events {
            assert_eq!(self.try_deliver(event).await, Some(200), "the answer to {event:?}");
        }
    }

    /// One attempt at the first ingest. Gives the status if there was an answer.
    pub async fn try_deliver(&self, event: &Event) -> Option<u16> {
        let response = self.webhook(self.stripe.payload(event, Format::Snapshot)).send().await;
        response.ok().map(|response| response.status().as_u16())
    }

    /// All the ingests in turn, for `stripe.deliver_with`.
    pub fn endpoint(&self) -> Endpoint {
        Endpoint::balanced(self.ingests.iter().map(|ingest| format!("{}/webhooks/stripe", ingest.url)), WEBHOOK_SECRET)
    }

    /// A request that delivers any `body`, freshly signed, to the first ingest.
    pub fn webhook(&self, body: impl Into<Vec<u8>>) -> RequestBuilder {
        let body = body.into();
        let now = SystemTime::UNIX_EPOCH.elapsed().expect("a clock after 1970").as_secs() as i64;
        let request = self.http.post(format!("{}/webhooks/stripe", self.ingests[0].url));
        request
            .header("content-type", "application/json")
            .header("stripe-signature", sign(WEBHOOK_SECRET, now, &body))
            .body(body)
    }

    /// A request to the first ingest, with the API token.
    pub fn api(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.ingests[0].url)).bearer_auth(API_TOKEN)
    }

    pub async fn get(&self, path: &str) -> (u16, Value) {
        send(self.api(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        send(self.api(Method::POST, path).json(body)).await
    }
}

/// Sends a request, and gives the status and the JSON body (null if it is not JSON).
pub async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.expect("an answer");
    (response.status().as_u16(), response.json().await.unwrap_or_default())
}
