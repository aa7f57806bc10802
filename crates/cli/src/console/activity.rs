//! The charts' figures. Counting costs more as orders grow, so it runs beside the pages, which take the last count.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use oncepaid_operator::Operator;
use oncepaid_store::operator::overview::Activity;
use serde::Serialize;
use tokio::sync::watch;

/// How long a page waits for a new count before it shows the previous one.
const PATIENCE: Duration = Duration::from_millis(60);
/// A count stands for this many times as long as it took, so an open tab is no load on Postgres.
const REST_RATIO: u32 = 20;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Span {
    pub name: &'static str,
    pub label: &'static str,
    stretch_secs: i32,
    stretches: u16,
}

pub const SPANS: [Span; 4] = [
    Span { name: "1h", label: "hour", stretch_secs: 120, stretches: 30 },
    Span { name: "24h", label: "24 hours", stretch_secs: 3600, stretches: 24 },
    Span { name: "7d", label: "7 days", stretch_secs: 6 * 3600, stretches: 28 },
    Span { name: "30d", label: "30 days", stretch_secs: 24 * 3600, stretches: 30 },
];

#[derive(Clone)]
struct Reading {
    stretches: Result<Vec<Activity>, String>,
    stands_until: Instant,
}

#[derive(Default)]
struct Slot {
    reading: watch::Sender<Option<Reading>>,
    is_counting: AtomicBool,
}

pub struct Readings {
    operator: Operator,
    slots: [Arc<Slot>; SPANS.len()],
}

impl Readings {
    pub fn new(operator: Operator) -> Self {
        Self { operator, slots: Default::default() }
    }

    /// The latest count for `SPANS[span]`. None until the first has ended.
    pub async fn latest(&self, span: usize) -> Option<Result<Vec<Activity>, String>> {
        let mut reading = self.slots[span].reading.subscribe();
        let stands = reading.borrow().as_ref().is_some_and(|reading| Instant::now() < reading.stands_until);
        if !stands && !self.slots[span].is_counting.swap(true, Ordering::SeqCst) {
            actix_web::rt::spawn(count(self.operator.clone(), SPANS[span], self.slots[span].clone()));
            let _ = tokio::time::timeout(PATIENCE, reading.changed()).await;
        }
        reading.borrow().clone().map(|reading| reading.stretches)
    }
}

async fn count(operator: Operator, span: Span, slot: Arc<Slot>) {
    let began = Instant::now();
    let stretches = operator.activity(span.stretch_secs, span.stretches).await.map_err(|error| format!("{error:#}"));
    let rest = if stretches.is_ok() { began.elapsed() * REST_RATIO } else { Duration::ZERO };
    slot.reading.send_replace(Some(Reading { stretches, stands_until: Instant::now() + rest }));
    slot.is_counting.store(false, Ordering::SeqCst);
}
