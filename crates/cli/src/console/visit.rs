//! A request for a page.

use std::future::{Ready, ready};

use actix_web::dev::Payload;
use actix_web::http::StatusCode;
use actix_web::{FromRequest, HttpRequest, web};
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::failure::Answer;
use super::fields::Fields;
use super::{Console, links, view};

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
        let kept = self.fields.pairs().filter(|(key, _)| ![name, "done", "csrf", "seal"].contains(key));
        links::to(&self.path, kept.chain(value.map(|value| (name, value))))
    }

    /// The links at the foot of a list.
    pub fn pager(&self, next: Option<&str>) -> Value {
        let first = self.fields.has("after").then(|| self.with("after", None));
        context! { first, next => next.map(|next| self.with("after", Some(next))) }
    }

    pub fn show(&self, template: &str, values: Value) -> Answer {
        self.show_as(StatusCode::OK, template, values)
    }

    pub fn show_as(&self, status: StatusCode, template: &str, values: Value) -> Answer {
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
        Ok(view::html(status, template, values)?)
    }
}
