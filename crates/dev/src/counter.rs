//! The shop's own small server: Checkout's page, `simulate`'s requests, and a receiver for the hooks that stay here.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use actix_web::http::header::{ContentType, LOCATION};
use actix_web::{App, HttpResponse, HttpServer, web};
use anyhow::{Context, Result, anyhow};
use minijinja::value::Serde;
use minijinja::{Environment, context};
use oncepaid_core::money;
use oncepaid_launch::http_client;
use serde_json::Value;

use crate::{Refused, Report, Request, Shop};

const MAX_HOOK_BYTES: usize = 16 << 20;

pub struct Counter {
    listener: TcpListener,
    pub url: String,
}

impl Counter {
    pub fn bind() -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        Ok(Self { url: format!("http://{}", listener.local_addr()?), listener })
    }

    /// Where a hook's deliveries are taken and dropped.
    pub fn sink(&self) -> String {
        format!("{}/sink", self.url)
    }

    /// Serves until it is dropped.
    pub fn open(self, shop: Arc<Shop>) -> Result<impl Future<Output = std::io::Result<()>>> {
        shop.stripe.host_checkout_at(&format!("{}/pay", self.url));
        let shared = web::Data::from(shop.clone());
        let app = move || {
            App::new()
                .app_data(shared.clone())
                .app_data(web::PayloadConfig::new(MAX_HOOK_BYTES))
                .route("/simulate", web::post().to(simulate))
                .service(web::resource("/pay/{id}").get(checkout_page).post(pay))
                .route("/sink", web::post().to(async |_: web::Bytes| "Taken by oncepaid dev, and sent no further"))
        };
        let server = HttpServer::new(app).workers(1).disable_signals().listen(self.listener)?.run();
        Ok(async move {
            tokio::select! {
                ended = server => ended,
                never = shop.keep_delivering() => never,
            }
        })
    }
}

async fn simulate(shop: web::Data<Shop>, request: web::Json<Request>) -> HttpResponse {
    match shop.perform(request.into_inner()).await {
        Ok(report) => HttpResponse::Ok().json(report),
        Err(error) if error.is::<Refused>() => HttpResponse::UnprocessableEntity().body(error.to_string()),
        Err(error) => HttpResponse::InternalServerError().body(format!("{error:#}")),
    }
}

/// Asks the counter at `url` to simulate something.
pub async fn ask(url: &str, request: &Request) -> Result<Report> {
    // The shop gives up by itself, and says why.
    let answer = http_client().post(format!("{url}/simulate")).timeout(Duration::MAX).json(request).send().await;
    let answer = answer.map_err(|_| anyhow!("nothing answers at {url}. Start `oncepaid dev` in this folder"))?;
    match answer.status().as_u16() {
        200 => answer.json().await.context("`oncepaid dev` is another version; restart it"),
        422 => Err(Refused(answer.text().await?).into()),
        _ => Err(anyhow!(answer.text().await?)),
    }
}

/// None unless it is an ID of the simulator's.
fn session(shop: &Shop, id: &str) -> Option<Value> {
    let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let session = is_plain.then(|| shop.stripe.get(&format!("/v1/checkout/sessions/{id}?expand[]=line_items")));
    session.filter(|session| session["id"] == id)
}

fn no_such_session() -> HttpResponse {
    HttpResponse::NotFound().body("There is no such Checkout Session. The simulator forgets them when it stops.")
}

async fn checkout_page(shop: web::Data<Shop>, id: web::Path<String>) -> HttpResponse {
    let Some(session) = session(&shop, &id) else { return no_such_session() };
    let total =
        money::format(session["amount_total"].as_i64().unwrap_or(0), session["currency"].as_str().unwrap_or("usd"));
    let values = context! { session => Serde(&session), total };
    let page = Environment::new().render_named_str("checkout.html", include_str!("checkout.html"), values);
    HttpResponse::Ok().insert_header(ContentType::html()).body(page.expect("the template renders any session"))
}

async fn pay(shop: web::Data<Shop>, id: web::Path<String>) -> HttpResponse {
    let _turn = shop.turn.lock().await;
    let Some(session) = session(&shop, &id) else { return no_such_session() };
    if session["status"] == "open" {
        shop.stripe.complete(&id);
    }
    let success_url = session["success_url"].as_str().unwrap_or_default().replace("{CHECKOUT_SESSION_ID}", &id);
    HttpResponse::SeeOther().insert_header((LOCATION, success_url)).finish()
}
