//! Ways to make the API misbehave, and gates that stall an answer at a chosen moment.

use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::sync::watch;

use crate::Sim;

/// Longer than any test waits on purpose, so reaching it means that the request is not coming.
const GATE_DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// An error with Stripe's body for that status, and no work done. 401 is a refused key, 403 a missing permission.
    Status(u16),
    /// The work is done, and the connection breaks halfway through the answer. On a write, this is a lost reply.
    Truncate,
    /// No work and no answer, on a connection that stays open.
    Hang,
    /// The answer is computed, then delayed.
    Slow(Duration),
    /// A 400 for any list that asks for an expansion; other requests pass.
    RefuseListExpansion,
    /// A write that did nothing answers 500, and its key replays the 500.
    Stored500BeforeWrite,
    /// A write that took effect answers 500, and its key replays the 500.
    Stored500AfterWrite,
}

/// A fault, and the requests that it strikes: by default all of them, until [`Sim::heal`].
#[derive(Clone, Debug)]
pub struct Rule {
    fault: Fault,
    text: String,
    times: usize,
    chance: f64,
}

impl From<Fault> for Rule {
    fn from(fault: Fault) -> Self {
        Self { fault, text: String::new(), times: usize::MAX, chance: 1.0 }
    }
}

impl Fault {
    /// Strikes requests whose [`crate::Request::line`] contains `text`, such as an ID or `POST /v1/refunds`. An empty
    /// text is in every line.
    pub fn on(self, text: &str) -> Rule {
        Rule { text: text.into(), ..self.into() }
    }
}

impl Rule {
    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Strikes only this share of the requests, from 0 to 1.
    pub fn chance(self, chance: f64) -> Self {
        Self { chance, ..self }
    }
}

/// Stalls one answer after it has been computed, so that it arrives stale. Dropping the gate opens it.
pub struct Gate {
    reached: watch::Receiver<bool>,
}

impl Gate {
    /// Waits until an answer is held at the gate.
    pub async fn reached(&self) {
        let mut reached = self.reached.clone();
        let outcome = tokio::time::timeout(GATE_DEADLINE, reached.wait_for(|reached| *reached)).await;
        assert!(matches!(outcome, Ok(Ok(_))), "no request reached the gate");
    }

    pub fn open(self) {}
}

/// The server's side of a [`Gate`].
pub(crate) struct Latch(watch::Sender<bool>);

impl Latch {
    pub async fn pass(self) {
        self.0.send_replace(true);
        self.0.closed().await;
    }
}

pub(crate) struct Faults {
    rules: Vec<Rule>,
    latches: Vec<(String, Latch)>,
    rng: StdRng,
}

impl Default for Faults {
    fn default() -> Self {
        Self { rules: Vec::new(), latches: Vec::new(), rng: StdRng::seed_from_u64(0) }
    }
}

impl Faults {
    /// The first rule that applies.
    pub fn strike(&mut self, line: &str, expands_list: bool) -> Option<Fault> {
        let rule = self.rules.iter_mut().find(|rule| {
            let applies = match rule.fault {
                Fault::RefuseListExpansion => expands_list,
                Fault::Stored500BeforeWrite | Fault::Stored500AfterWrite => line.starts_with("POST"),
                _ => true,
            };
            applies && rule.times > 0 && line.contains(&rule.text) && self.rng.random_bool(rule.chance)
        })?;
        rule.times -= 1;
        Some(rule.fault)
    }

    pub fn latch(&mut self, line: &str) -> Option<Latch> {
        self.latches.retain(|(_, latch)| !latch.0.is_closed());
        let position = self.latches.iter().position(|(text, _)| line.contains(text))?;
        Some(self.latches.remove(position).1)
    }
}

impl Sim {
    /// Adds a fault for every account. A request suffers the first that applies.
    pub fn inject(&self, rule: impl Into<Rule>) {
        self.shared.traffic().faults.rules.push(rule.into());
    }

    /// Removes all faults. Requests that already hang go on hanging.
    pub fn heal(&self) {
        self.shared.traffic().faults.rules.clear();
    }

    /// Holds the answer to the next request whose [`crate::Request::line`] contains `text`.
    pub fn gate(&self, text: &str) -> Gate {
        let (sender, reached) = watch::channel(false);
        self.shared.traffic().faults.latches.push((text.into(), Latch(sender)));
        Gate { reached }
    }
}
