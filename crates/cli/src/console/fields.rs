//! The fields of a query string or a form.

use actix_web::HttpRequest;
use minijinja::Value;
use oncepaid_core::text::storable;
use oncepaid_core::time::Period;
use oncepaid_operator::Refusal;

use crate::terminal::time;

/// Trimmed, and without the blank ones: a browser sends every field, filled in or not.
#[derive(Clone, Debug)]
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        let pairs = url::form_urlencoded::parse(encoded).map(|(name, value)| (name.into(), storable(value.trim())));
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }

    pub fn of(request: &HttpRequest) -> Self {
        Self::parse(request.query_string().as_bytes())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.pairs().find_map(|(key, value)| (key == name).then_some(value))
    }

    pub fn owned(&self, name: &str) -> Option<String> {
        self.get(name).map(str::to_owned)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.pairs().filter(|(key, _)| *key == name).map(|(_, value)| value.to_owned()).collect()
    }

    pub fn required(&self, name: &str) -> Result<&str, Refusal> {
        self.get(name).ok_or_else(|| Refusal::Invalid(format!("the {name} is missing")))
    }

    /// From `since` and `until`, which are written as the commands' flags are.
    pub fn period(&self) -> anyhow::Result<Period> {
        let read = |name, parse: fn(&str) -> Result<_, String>| {
            let time = self.get(name).map(parse).transpose();
            time.map_err(|problem| Refusal::Invalid(format!("{name}: {problem}")))
        };
        time::Range { since: read("since", time::parse)?, until: read("until", time::parse_end)? }.period()
    }

    /// The reason code, and the price or hook that it is about.
    pub fn reasons(&self) -> [Option<String>; 2] {
        ["reason", "cause"].map(|name| self.owned(name))
    }

    /// For a template: each name's last value.
    pub fn to_value(&self) -> Value {
        Value::from_pairs(self.0.clone())
    }
}
