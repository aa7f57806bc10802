//! The embedded templates and assets. Every template is HTML, and escapes each value that it prints.

use std::future::{Ready, ready};
use std::sync::LazyLock;

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::http::header::ContentType;
use actix_web::{FromRequest, HttpRequest, HttpResponse, web};
use anyhow::Result;
use chrono::{DateTime, Utc};
use indicatif::HumanCount;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, Error, Value, context};
use oncepaid_core::money;

use super::failure::Answer;
use super::fields::Fields;
use super::{Console, guard, links};
use crate::terminal::{count, time};

macro_rules! embed {
    ($folder:literal: $($name:literal),+) => { [$(($name, include_str!(concat!($folder, "/", $name)))),+] };
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| environment().expect("the embedded templates are valid"));

fn environment() -> Result<Environment<'static>, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    for (name, source) in embed!("templates":
        "layout.html", "icons.html", "ui.html", "records.html", "failure.html", "overview.html", "attention.html",
        "orders.html", "jobs.html", "history.html", "search.html", "order.html", "user.html", "event.html",
        "action.html", "replay.html", "redeliver.html", "dismiss.html", "adjust.html"
    ) {
        environment.add_template(name, source)?;
    }
    environment.add_function("link", link);
    environment.add_filter("money", |amount: Option<i64>, currency: Option<&str>| {
        amount.zip(currency).map(|(amount, currency)| money::format(amount, currency)).unwrap_or_default()
    });
    environment.add_filter("number", |number: i64| {
        format!("{}{}", if number < 0 { "−" } else { "" }, HumanCount(number.unsigned_abs()))
    });
    environment.add_filter("count", |number: u64, noun: &str| count(HumanCount(number), noun));
    environment.add_filter("relative", |text: &str| text.parse().map(time::relative).unwrap_or_default());
    environment.add_filter("utc", |text: &str, format: &str| {
        text.parse::<DateTime<Utc>>().map(|time| time.format(format).to_string()).unwrap_or_default()
    });
    Ok(environment)
}

/// `link("/orders", status="held")`. Fields without a value are left out.
fn link(path: &str, fields: Kwargs) -> Result<String, Error> {
    let mut given = Vec::new();
    for name in fields.args() {
        given.extend(fields.get::<Option<Value>>(name)?.map(|value| (name, value.to_string())));
    }
    Ok(links::to(path, given.iter().map(|(name, value)| (*name, value.as_str()))))
}

pub fn html(status: StatusCode, template: &str, values: Value) -> Result<HttpResponse> {
    let page = TEMPLATES.get_template(template)?.render(values)?;
    let mut response = HttpResponse::build(status);
    // The page of a request that timed out passes through no middleware.
    for header in guard::HEADERS {
        response.insert_header(header);
    }
    Ok(response.insert_header(ContentType::html()).body(page))
}

pub fn assets(routes: &mut web::ServiceConfig) {
    for (name, content) in embed!("assets": "theme.css", "layout.css", "parts.css", "console.js", "icon.svg") {
        let media_type = match name.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            _ => "image/svg+xml",
        };
        let serve = move || ready(HttpResponse::Ok().content_type(media_type).body(content));
        routes.route(&format!("/assets/{name}"), web::get().to(serve));
    }
}

/// A request for a page.
pub struct Visit {
    pub console: web::Data<Console>,
    pub fields: Fields,
    path: String,
}

impl FromRequest for Visit {
    type Error = actix_web::Error;
    type Future = Ready<Result<Self, Self::Error>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let console = request.app_data::<web::Data<Console>>().expect("the app has a console").clone();
        ready(Ok(Self { console, fields: Fields::of(request), path: request.path().to_owned() }))
    }
}

impl Visit {
    /// This page's address, with one field set or removed.
    pub fn with(&self, name: &str, value: Option<&str>) -> String {
        let kept = self.fields.pairs().filter(|(key, _)| ![name, "done", "csrf"].contains(key));
        links::to(&self.path, kept.chain(value.map(|value| (name, value))))
    }

    /// The links at the foot of a list.
    pub fn pager(&self, next: Option<&str>) -> Value {
        let first = self.fields.has("after").then(|| self.with("after", None));
        context! { first, next => next.map(|next| self.with("after", Some(next))) }
    }

    pub fn show(&self, template: &str, values: Value) -> Answer {
        let Console { guard, notices, .. } = &**self.console;
        let values = context! {
            path => self.path.as_str(),
            query => self.fields.to_value(),
            can_act => !guard.read_only,
            read_only => guard.read_only,
            csrf => guard.csrf.as_str(),
            notice => Serde(self.fields.get("done").and_then(|number| notices.get(number))),
            ..values
        };
        Ok(html(StatusCode::OK, template, values)?)
    }
}
