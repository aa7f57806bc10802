//! Stripe's rate and concurrency limiters, and its latency.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Sim;
use crate::world::Tenant;

/// Each applies per account and mode. The default is no limit and no latency.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Requests in any one second.
    pub per_second: Option<usize>,
    /// The same for one endpoint, whatever the object ID.
    pub per_endpoint_per_second: Option<usize>,
    /// Lists in flight at once.
    pub concurrent_lists: Option<usize>,
    pub latency: Duration,
    /// Added for each object of an expanded list.
    pub latency_per_expanded_object: Duration,
}

impl Limits {
    /// Stripe's published live-mode rates. It publishes no concurrency limit or latency, so those are assumptions.
    pub fn live() -> Self {
        Self {
            per_second: Some(100),
            per_endpoint_per_second: Some(25),
            concurrent_lists: Some(5),
            latency: Duration::from_millis(100),
            latency_per_expanded_object: Duration::from_millis(10),
        }
    }
}

#[derive(Default)]
pub(crate) struct Limiter {
    pub limits: Limits,
    /// When the last second's requests came, by endpoint; under `None`, all of the account's.
    windows: HashMap<(Tenant, Option<String>), VecDeque<Instant>>,
    lists: HashMap<Tenant, Arc<()>>,
}

/// Counts as a list in flight until it is dropped.
pub(crate) type ListSlot = Arc<()>;

impl Limiter {
    /// Admits a request, or gives the value of `Stripe-Rate-Limited-Reason`.
    pub fn admit(&mut self, tenant: Tenant, endpoint: &str, list: bool) -> Result<Option<ListSlot>, &'static str> {
        let now = Instant::now();
        let rates = [
            (None, self.limits.per_second, "global-rate"),
            (Some(endpoint.to_owned()), self.limits.per_endpoint_per_second, "endpoint-rate"),
        ];
        let mut counted = Vec::new();
        for (scope, limit, reason) in rates {
            let Some(limit) = limit else { continue };
            let window = self.windows.entry((tenant, scope.clone())).or_default();
            window.drain(..window.partition_point(|at| now - *at >= Duration::from_secs(1)));
            if window.len() >= limit {
                return Err(reason);
            }
            counted.push((tenant, scope));
        }
        let slots = self.lists.entry(tenant).or_default();
        if list && self.limits.concurrent_lists.is_some_and(|limit| Arc::strong_count(slots) > limit) {
            return Err("endpoint-concurrency");
        }
        counted.into_iter().for_each(|key| self.windows.entry(key).or_default().push_back(now));
        Ok(list.then(|| slots.clone()))
    }
}

impl Sim {
    pub fn limit(&self, limits: Limits) {
        self.shared.traffic().limiter.limits = limits;
    }
}
