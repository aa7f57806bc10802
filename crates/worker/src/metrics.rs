//! What a worker counts.

use std::time::Duration;

use chrono::Utc;
use oncepaid_core::Lane;
use oncepaid_core::progress::TroubleState;
use oncepaid_store::Db;
use oncepaid_store::verdict::Verdict;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

#[derive(Clone)]
pub struct Metrics {
    jobs: Family<Labels<2>, Counter>,
    stripe_calls: Family<Labels<2>, Counter>,
    grant_delay: Histogram,
    backlog: Family<Labels<1>, Gauge>,
    backlog_age: Family<Labels<1>, Gauge>,
    attention: Family<Labels<1>, Gauge>,
    causes: Family<Labels<1>, Gauge>,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            jobs: Family::default(),
            stripe_calls: Family::default(),
            grant_delay: Histogram::new(exponential_buckets(0.5, 2.0, 14)),
            backlog: Family::default(),
            backlog_age: Family::default(),
            attention: Family::default(),
            causes: Family::default(),
        };
        let Self { jobs, stripe_calls, grant_delay, backlog, backlog_age, attention, causes } = metrics.clone();
        registry.register("oncepaid_jobs", "Jobs that this worker ended or put back", jobs);
        registry.register("oncepaid_stripe_calls", "Requests to Stripe; status 0 is no answer", stripe_calls);
        registry.register("oncepaid_grant_delay_seconds", "From Stripe's event to the grant", grant_delay);
        registry.register("oncepaid_backlog_jobs", "Due jobs in the whole fleet", backlog);
        registry.register("oncepaid_backlog_age_seconds", "How long the oldest due job has waited", backlog_age);
        registry.register("oncepaid_attention", "Things that need a person, in the whole fleet", attention);
        registry.register("oncepaid_causes", "What `oncepaid status --check` fails for", causes);
        metrics
    }

    pub fn jobs_ended(&self, lane: &Lane, outcome: &str, count: usize) {
        self.jobs.get_or_create(&[("lane", lane.to_string()), ("outcome", outcome.to_owned())]).inc_by(count as u64);
    }

    pub fn stripe_called(&self, endpoint: &str, status: Option<u16>) {
        let labels = [("endpoint", endpoint.to_owned()), ("status", status.unwrap_or(0).to_string())];
        self.stripe_calls.get_or_create(&labels).inc();
    }

    pub fn granted_after(&self, delay: Duration) {
        self.grant_delay.observe(delay.as_secs_f64());
    }

    /// Reads the fleet-wide gauges from Postgres.
    pub async fn refresh(&self, db: &Db, lanes: Vec<String>) -> oncepaid_store::Result<()> {
        let verdict = db.run(Verdict::read).await?;
        self.causes.clear();
        for cause in verdict.causes() {
            self.causes.get_or_create(&[("cause", cause.key)]).set(1);
        }
        let Verdict { lanes: backlogs, troubles, .. } = verdict;
        self.backlog.clear();
        self.backlog_age.clear();
        let idle = lanes.into_iter().map(|lane| (lane, 0, None));
        for (lane, due, since) in
            idle.chain(backlogs.into_iter().map(|it| (it.lane.to_string(), it.due, it.oldest_due_at)))
        {
            let labels = [("lane", lane)];
            self.backlog.get_or_create(&labels).set(due);
            self.backlog_age.get_or_create(&labels).set(since.map_or(0, |since| (Utc::now() - since).num_seconds()));
        }
        self.attention.clear();
        self.attention.get_or_create(&[("what", "order".to_owned())]).set(0);
        for trouble in troubles.into_iter().filter(|trouble| trouble.state != TroubleState::Retrying) {
            self.attention.get_or_create(&[("what", trouble.what.to_string())]).inc_by(trouble.count);
        }
        Ok(())
    }
}
