//! The seller's app: an HTTP server that records hook calls and answers as told.

use std::{
    collections::HashMap,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::Duration,
};

use actix_web::{App, HttpRequest, HttpResponse, HttpServer, dev::ServerHandle, http::StatusCode, web};
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::Value;
use sha2::Sha256;

use crate::until;

/// What every [`crate::System`] has in the variable `HOOK_SECRET`.
pub const HOOK_SECRET: &str = "whsec_b25jZXBhaWQtZGV2a2l0LWhvb2stc2VjcmV0";
const MAX_BODY_BYTES: usize = 16 << 20;

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    /// Keyed by lower-case name.
    pub headers: HashMap<String, String>,
    pub body: web::Bytes,
    /// The status chosen for it, which the sender may not have waited for.
    pub status: u16,
}

impl Call {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("a JSON body")
    }

    /// The `webhook-id` header.
    pub fn key(&self) -> &str {
        &self.headers["webhook-id"]
    }

    pub fn is_accepted(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether it carries a Standard Webhooks signature made with `secret`.
    pub fn is_signed_with(&self, secret: &str) -> bool {
        let key = BASE64_STANDARD.decode(secret.trim_start_matches("whsec_")).expect("a base64 secret");
        let mut mac = Hmac::<Sha256>::new_from_slice(&key).expect("any key length");
        mac.update(format!("{}.{}.", self.key(), self.headers["webhook-timestamp"]).as_bytes());
        mac.update(&self.body);
        let expected = format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()));
        self.headers["webhook-signature"].split(' ').any(|signature| signature == expected)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
    delay: Duration,
}

impl Answer {
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    /// No answer for as long as any sender waits.
    pub fn hang() -> Self {
        Self::status(504).after(Duration::from_secs(3600))
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn body(self, body: impl Into<String>) -> Self {
        Self { body: body.into(), ..self }
    }
}

struct State {
    calls: Vec<Call>,
    answer: Box<dyn FnMut(&Call) -> Answer + Send>,
}

pub struct Receiver {
    url: String,
    state: Arc<Mutex<State>>,
    server: ServerHandle,
}

impl Receiver {
    /// Starts a receiver that answers 200.
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State { calls: Vec::new(), answer: Box::new(|_| Answer::status(200)) }));
        let data = web::Data::from(state.clone());
        let app = move || {
            App::new()
                .app_data(data.clone())
                .app_data(web::PayloadConfig::new(MAX_BODY_BYTES))
                .default_service(web::to(receive))
        };
        let server = HttpServer::new(app).workers(1).disable_signals();
        let server = server.bind((Ipv4Addr::LOCALHOST, 0)).expect("a loopback port");
        let url = format!("http://{}/hook", server.addrs()[0]);
        let server = server.run();
        let receiver = Self { url, state, server: server.handle() };
        tokio::spawn(server);
        receiver
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// A `[[hook]]` table that sends the given types here. More keys can be appended to it.
    pub fn hook(&self, name: &str, on: &[&str]) -> String {
        format!("\n[[hook]]\nname = {name:?}\non = {on:?}\nurl = {:?}\nsecret_env = \"HOOK_SECRET\"\n", self.url)
    }

    pub fn answer(&self, answer: Answer) {
        self.answer_with(move |_| answer.clone());
    }

    pub fn answer_with(&self, answer: impl FnMut(&Call) -> Answer + Send + 'static) {
        self.state.lock().unwrap().answer = Box::new(answer);
    }

    /// Every call so far, in order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.state.lock().unwrap().calls.clone()
    }

    /// The calls answered with a 2xx.
    pub fn accepted(&self) -> Vec<Call> {
        self.calls().into_iter().filter(Call::is_accepted).collect()
    }

    pub async fn wait_for_calls(&self, count: usize) -> Vec<Call> {
        until(&format!("the receiver has {count} calls"), async || self.calls().len() >= count).await;
        self.calls()
    }

    pub async fn wait_for_accepted(&self, count: usize) -> Vec<Call> {
        until(&format!("the receiver has accepted {count} calls"), async || self.accepted().len() >= count).await;
        self.accepted()
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        // The order to stop is sent at once; the future only waits for the end.
        drop(self.server.stop(false));
    }
}

async fn receive(request: HttpRequest, body: web::Bytes, state: web::Data<Mutex<State>>) -> HttpResponse {
    let headers = request.headers().iter();
    let headers = headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    let call = Call { path: request.uri().to_string(), headers: headers.collect(), body, status: 0 };
    let answer = {
        let mut state = state.lock().unwrap();
        let answer = (state.answer)(&call);
        state.calls.push(Call { status: answer.status, ..call });
        answer
    };
    if !answer.delay.is_zero() {
        tokio::time::sleep(answer.delay).await;
    }
    let mut response = HttpResponse::build(StatusCode::from_u16(answer.status).expect("an HTTP status"));
    for header in answer.headers {
        response.append_header(header);
    }
    response.body(answer.body)
}
