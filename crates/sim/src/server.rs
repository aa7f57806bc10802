//! The HTTP server: applies faults, limits and gates around the API, and logs each request.

use std::net::{SocketAddr, TcpListener};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use actix_web::body::{BodySize, MessageBody};
use actix_web::http::{Method, StatusCode};
use actix_web::web::{self, Bytes};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer};
use tokio::sync::oneshot;

use crate::Shared;
use crate::api::{self, Answer, ApiError, Params, Request};
use crate::faults::Fault;
use crate::limits::ListSlot;

const WORKER_THREADS: usize = 2;
/// Beyond any client's timeout, yet an abandoned request is freed in the end.
const HANG: Duration = Duration::from_secs(300);
/// Outlasts a client's idle connections, so that the server never closes one just as it is reused.
const KEEP_ALIVE: Duration = Duration::from_secs(120);

/// Dropping it stops the server.
pub(crate) struct Running {
    pub address: SocketAddr,
    _stop: oneshot::Sender<()>,
}

pub(crate) fn start(shared: Arc<Shared>, listener: TcpListener) -> std::io::Result<Running> {
    let address = listener.local_addr()?;
    let (stop, stopped) = oneshot::channel();
    let app = move || App::new().app_data(web::Data::from(shared.clone())).default_service(web::to(handle));
    let server = HttpServer::new(app)
        .workers(WORKER_THREADS)
        .keep_alive(KEEP_ALIVE)
        .tcp_nodelay(true)
        .shutdown_timeout(0)
        .shutdown_signal(async { stopped.await.unwrap_or_default() })
        .listen(listener)?
        .run();
    std::thread::Builder::new().name("stripe-sim".into()).spawn(|| actix_web::rt::System::new().block_on(server))?;
    Ok(Running { address, _stop: stop })
}

struct Call<'a> {
    http: &'a HttpRequest,
    params: Params,
    logged: Request,
    is_list: bool,
}

struct Reply {
    answer: Answer,
    header: Option<(&'static str, &'static str)>,
    slot: Option<ListSlot>,
}

impl From<ApiError> for Reply {
    fn from(error: ApiError) -> Self {
        let header = (error.status == 429).then_some(("Stripe-Rate-Limited-Reason", "endpoint-rate"));
        Self { answer: Err(error), header, slot: None }
    }
}

fn header<'a>(http: &'a HttpRequest, name: &str) -> Option<&'a str> {
    http.headers().get(name)?.to_str().ok()
}

impl<'a> Call<'a> {
    fn new(http: &'a HttpRequest, body: &[u8]) -> Self {
        let (method, path) = (http.method(), http.path());
        let params = Params::parse(if method == Method::POST { body } else { http.query_string().as_bytes() });
        let endpoint = format!("{method} {}", api::endpoint(path));
        // An organisation's context is a path that ends with the account.
        let context = header(http, "Stripe-Context").and_then(|context| context.rsplit('/').next());
        let logged = Request {
            line: format!("{method} {path}{}", params.readable()),
            account: context.or(header(http, "Stripe-Account")).map(Into::into),
            api_version: header(http, "Stripe-Version").map(Into::into),
            idempotency_key: header(http, "Idempotency-Key").map(Into::into),
            status: 0,
            at: Instant::now(),
            endpoint,
        };
        Self { http, params, is_list: method == Method::GET && !logged.endpoint.contains("{id}"), logged }
    }

    fn reply(&self, shared: &Shared, fault: Option<Fault>) -> Result<Reply, Reply> {
        match fault {
            Some(Fault::Status(status)) => Err(ApiError::of_status(status))?,
            Some(Fault::RefuseListExpansion) => {
                Err(ApiError::invalid("expand", None, "This property cannot be expanded on a list."))?
            }
            _ if header(self.http, "Stripe-Context").and(header(self.http, "Stripe-Account")).is_some() => {
                Err(ApiError::new(400, None, "Send Stripe-Context or Stripe-Account, not both."))?
            }
            _ => {}
        }
        let key = header(self.http, "Authorization").and_then(|value| value.strip_prefix("Bearer "));
        let tenant = api::authenticate(&shared.read(), key, self.logged.account.as_deref())?;
        let slot = shared.traffic().limiter.admit(tenant, &self.logged.endpoint, self.is_list).map_err(|reason| {
            Reply { header: Some(("Stripe-Rate-Limited-Reason", reason)), ..ApiError::of_status(429).into() }
        })?;
        let (path, key) = (self.http.path(), self.logged.idempotency_key.as_deref());
        let (answer, replayed) = match *self.http.method() {
            Method::GET => (api::get(&shared.read(), tenant, path, &self.params), false),
            Method::POST => api::post(&mut shared.write(), tenant, (path, &self.params), key, fault),
            _ => Err(ApiError::of_status(405))?,
        };
        Ok(Reply { answer, header: replayed.then_some(("Idempotent-Replayed", "true")), slot })
    }
}

async fn handle(http: HttpRequest, body: Bytes, shared: web::Data<Shared>) -> HttpResponse {
    let mut call = Call::new(&http, &body);
    let expands_list = call.is_list && call.params.values("expand").next().is_some();
    let fault = shared.traffic().faults.strike(&call.logged.line, expands_list);
    if fault == Some(Fault::Hang) {
        shared.traffic().log.push(call.logged);
        tokio::time::sleep(HANG).await;
        return HttpResponse::GatewayTimeout().finish();
    }
    let Reply { answer, header, slot } = call.reply(&shared, fault).unwrap_or_else(|refusal| refusal);
    let (status, answer) = answer.map_or_else(|error| (error.status, error.body), |object| (200, object));
    call.logged.status = status;
    let (latch, limits) = {
        let mut traffic = shared.traffic();
        let latch = traffic.faults.latch(&call.logged.line);
        traffic.log.push(call.logged);
        (latch, traffic.limiter.limits)
    };

    let expanded = answer["data"].as_array().filter(|_| expands_list).map_or(0, Vec::len);
    let mut delay = limits.latency + limits.latency_per_expanded_object * expanded as u32;
    if let Some(Fault::Slow(extra)) = fault {
        delay += extra;
    }
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    if let Some(latch) = latch {
        latch.pass().await;
    }
    drop(slot);

    let mut response = HttpResponse::build(StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR));
    response.content_type("application/json");
    if let Some(header) = header {
        response.insert_header(header);
    }
    let body = Bytes::from(serde_json::to_vec(&answer).expect("a JSON value serialises"));
    match fault {
        Some(Fault::Truncate) => response.body(Truncated { whole: body, polls: 0 }),
        _ => response.body(body),
    }
}

/// Promises a whole body, sends half, and breaks the connection.
struct Truncated {
    whole: Bytes,
    polls: u8,
}

impl MessageBody for Truncated {
    type Error = std::io::Error;

    fn size(&self) -> BodySize {
        BodySize::Sized(self.whole.len() as u64)
    }

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Bytes, Self::Error>>> {
        self.polls += 1;
        match self.polls {
            1 => Poll::Ready(Some(Ok(self.whole.slice(..self.whole.len() / 2)))),
            // Yielding once lets the first half reach the socket.
            2 => {
                context.waker().wake_by_ref();
                Poll::Pending
            }
            _ => Poll::Ready(Some(Err(std::io::ErrorKind::ConnectionAborted.into()))),
        }
    }
}
