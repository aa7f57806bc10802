//! What operators can ask and do. The command line and the web console both call these, and only present the results.

pub mod actions;
mod audit;
mod doctor;
mod endpoint_check;
mod finding;
mod history;
mod ids;
mod lists;
mod outcomes;
mod proposal;
mod run;
pub mod shapes;
mod status;
mod story;

pub use doctor::Doctor;
pub use endpoint_check::EndpointCheck;
pub use finding::{Finding, Level};
pub use history::Deed;
pub use lists::Page;
use oncepaid_core::Code;
use oncepaid_engine::settings::Planning;
use oncepaid_queue::Broker;
use oncepaid_store::Db;
pub use outcomes::Outcomes;
pub use proposal::{Fit, Proposal};
use rand::distr::{Alphanumeric, SampleString};
pub use run::{Action, Dispatched, Prepared, Rate};
pub use status::{Headline, Status, Tone};
pub use story::Story;

/// Rows to a statement in bulk work: few round trips, and no long locks.
const BATCH: usize = 1000;

/// A person at work on one installation.
#[derive(Clone)]
pub struct Operator {
    pub db: Db,
    pub broker: Option<Broker>,
    /// Read only by what needs the config or Stripe.
    pub planning: Planning,
    /// Who the record of actions names.
    pub name: String,
}

/// A request that was turned down before anything changed. The text names the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    #[error("this has changed since the preview, so nothing was done. Check it again")]
    Stale,
}

/// Turns what a public SQL function objects to into a refusal.
fn objected(error: oncepaid_store::Error) -> anyhow::Error {
    match error.objection() {
        Some((_, text)) => Refusal::Invalid(text.to_owned()).into(),
        None => error.into(),
    }
}

/// A mistyped code would match nothing, which reads as good news.
fn known_reason(code: Option<&str>) -> Result<(), Refusal> {
    let problem =
        |code| format!("{code:?} is not a reason code, such as unknown_price. `oncepaid status` shows those in use");
    code.filter(|code| code.parse::<Code>().is_err()).map_or(Ok(()), |code| Err(Refusal::Invalid(problem(code))))
}

pub fn new_key() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 24)
}

/// Trims a value that is going to be stored, and refuses one that is blank, too long or not plain text.
fn required<'a>(what: &str, value: &'a str, max_chars: usize) -> Result<&'a str, Refusal> {
    let value = value.trim();
    if value.is_empty() || value.chars().count() > max_chars || value.contains('\0') {
        return Err(Refusal::Invalid(format!("the {what} must be text of 1 to {max_chars} characters")));
    }
    Ok(value)
}
