//! `[[hook]]`: who is told what.

use std::time::Duration;

use serde::Deserialize;
use strum::VariantNames;
use url::Url;

use crate::effect::RESERVED_HOOKS;
use crate::notice::{ATTENTION_CHANGED, OrderNotice, STRIPE_PREFIX, SUBSCRIPTION_CHANGED, USER_CHANGED};

/// A SQL hook holds its users' rows, and must end well within a worker's database deadline.
const SQL_TIMEOUT: Limit = Limit { default: Duration::from_secs(3), most: Duration::from_secs(30) };
const HTTP_TIMEOUT: Limit = Limit { default: Duration::from_secs(30), most: Duration::from_mins(15) };

const OTHER_NOTICES: [&str; 3] = [USER_CHANGED, SUBSCRIPTION_CHANGED, ATTENTION_CHANGED];

struct Limit {
    default: Duration,
    most: Duration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "HookTable")]
pub struct Hook {
    pub name: String,
    pub on: Vec<String>,
    pub target: Target,
    pub timeout: Duration,
    pub once_per: OncePer,
}

#[derive(Clone, Debug)]
pub enum Target {
    Sql { function: String },
    Http { url: Url, secret_env: String },
}

/// How often a `stripe:<type>` hook runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OncePer {
    #[default]
    Event,
    Object,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HookTable {
    name: String,
    on: Vec<String>,
    sql: Option<String>,
    url: Option<String>,
    secret_env: Option<String>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    #[serde(default)]
    once_per: OncePer,
}

pub(super) fn is_name(text: &str, also: &str) -> bool {
    (1..=64).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c))
}

fn is_notice_type(text: &str) -> bool {
    OTHER_NOTICES.contains(&text)
        || OrderNotice::VARIANTS.contains(&text)
        || text.strip_prefix(STRIPE_PREFIX).is_some_and(|event| !event.is_empty() && !event.contains(['*', ' ']))
}

impl TryFrom<HookTable> for Hook {
    type Error = String;

    fn try_from(table: HookTable) -> Result<Self, String> {
        let HookTable { name, on, sql, url, secret_env, timeout, once_per } = table;
        if !is_name(&name, "-_.") || RESERVED_HOOKS.contains(&name.as_str()) {
            let reserved = RESERVED_HOOKS.join(", ");
            return Err(format!("a hook's name has up to 64 letters, digits, - _ and . and is none of: {reserved}"));
        }
        let fault = |problem: &str| format!("hook {name:?}: {problem}");
        if on.is_empty() {
            return Err(fault("`on` is empty; list the types that it wants, such as \"order.fulfilled\""));
        }
        if let Some(unknown) = on.iter().find(|wanted| !is_notice_type(wanted)) {
            let known = [OrderNotice::VARIANTS, &OTHER_NOTICES].concat().join(", ");
            return Err(fault(&format!("unknown type {unknown:?}; use {known} or stripe:<event type>")));
        }
        let (target, limit) = match (sql, url, secret_env) {
            (Some(function), None, None) => (Target::Sql { function }, SQL_TIMEOUT),
            (None, Some(url), Some(secret_env)) => {
                if !is_name(&secret_env, "_") || secret_env.starts_with("whsec_") {
                    return Err(fault("secret_env is the name of a variable that holds the secret, not the secret"));
                }
                let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
                let url = url.ok_or_else(|| fault("url must be a whole address, starting with https://"))?;
                (Target::Http { url, secret_env }, HTTP_TIMEOUT)
            }
            _ => return Err(fault("give either `sql`, or both `url` and `secret_env`")),
        };
        let timeout = timeout.unwrap_or(limit.default);
        if timeout < Duration::from_millis(1) || timeout > limit.most {
            return Err(fault(&format!("timeout must be between \"1ms\" and \"{}s\"", limit.most.as_secs())));
        }
        Ok(Self { name, on, target, timeout, once_per })
    }
}
