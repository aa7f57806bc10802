//! The embedded templates and assets. Every template is HTML, and escapes each value that it prints.

use std::future::ready;
use std::sync::LazyLock;

use actix_web::http::StatusCode;
use actix_web::http::header::ContentType;
use actix_web::{HttpResponse, web};
use anyhow::Result;
use chrono::{DateTime, Utc};
use indicatif::HumanCount;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, Error, State, Value};
use oncepaid_core::money;

use super::{links, remedies};
use crate::terminal::{count, time};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
pub const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    // `no-referrer` would also blank the Origin of our own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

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
        "action.html", "replay.html", "redeliver.html", "dismiss.html", "adjust.html", "give.html", "owners.html",
        "subscriptions.html", "reconcile.html", "mend.html"
    ) {
        environment.add_template(name, source)?;
    }
    environment.add_function("link", link);
    environment.add_filter("remedies", |state: &State, message: &str| {
        Value::from(Serde(remedies::parts(message, state.lookup("can_act").is_some_and(|it| it.is_true()))))
    });
    environment.add_filter("money", |amount: Option<i64>, currency: Option<&str>| {
        amount.zip(currency).map(|(amount, currency)| money::format(amount, currency)).unwrap_or_default()
    });
    environment.add_filter("number", |number: i64| {
        format!("{}{}", if number < 0 { "−" } else { "" }, HumanCount(number.unsigned_abs()))
    });
    environment.add_filter("count", |number: u64, noun: &str| count(HumanCount(number), noun));
    environment.add_filter("relative", |text: &str| text.parse().map_or_default(time::relative));
    environment.add_filter("utc", |text: &str, format: &str| {
        text.parse::<DateTime<Utc>>().map_or_default(|time| time.format(format).to_string())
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
    for header in HEADERS {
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
