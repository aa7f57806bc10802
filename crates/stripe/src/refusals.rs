//! Remembers which calls Stripe refuses, so that a backlog does not hammer it with a bad key.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use oncepaid_core::AccountId;

use crate::error::RETRY_EVERY;
use crate::{Error, Result};

const CUSTOMERS_HIDDEN_FOR: Duration = Duration::from_mins(10);

/// An account and an endpoint: a missing permission or a disconnected account must not stop other calls.
pub(crate) type Call = (Option<AccountId>, String);

#[derive(Default)]
pub(crate) struct Refusals {
    calls: Mutex<HashMap<Call, (Instant, Error)>>,
    /// When each account was last seen to refuse an expansion of the Customer.
    customers: Mutex<HashMap<Option<AccountId>, Instant>>,
}

impl Refusals {
    /// Gives the last refusal again, except to one caller in each interval, who tries again.
    pub(crate) fn check(&self, call: &Call) -> Result<()> {
        match self.calls.lock().expect("never poisoned").get_mut(call) {
            Some((since, refusal)) if since.elapsed() < RETRY_EVERY => return Err(refusal.clone()),
            Some((since, _)) => *since = Instant::now(),
            None => {}
        }
        Ok(())
    }

    pub(crate) fn hides_customers(&self, account: &Option<AccountId>) -> bool {
        self.customers
            .lock()
            .expect("never poisoned")
            .get(account)
            .is_some_and(|at| at.elapsed() < CUSTOMERS_HIDDEN_FOR)
    }

    pub(crate) fn hide_customers(&self, account: &Option<AccountId>) {
        self.customers.lock().expect("never poisoned").insert(account.clone(), Instant::now());
    }

    pub(crate) fn note(&self, call: Call, error: Option<&Error>) {
        let mut refused = self.calls.lock().expect("never poisoned");
        match error {
            Some(refusal @ Error::Refused { .. }) => refused.insert(call, (Instant::now(), refusal.clone())),
            _ => refused.remove(&call),
        };
    }
}
