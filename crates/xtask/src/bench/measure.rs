//! Timing: closed loops of requests, and the figures that come of them.

use std::{
    cell::{Cell, RefCell},
    time::{Duration, Instant},
};

use futures_util::future::join_all;

/// Named figures. The first is a rate, of which more is better.
pub type Figures = Vec<(&'static str, f64)>;

pub struct Timings {
    sorted: Vec<Duration>,
    elapsed: Duration,
}

impl Timings {
    /// Runs `request` with rising numbers, `callers` at a time, until `most` are done or `limit` has passed.
    /// It gives how long its timed part took.
    pub async fn of(callers: usize, most: usize, limit: Duration, request: impl AsyncFn(usize) -> Duration) -> Self {
        let (began, next, times) = (Instant::now(), Cell::new(0), RefCell::new(Vec::new()));
        let caller = async || {
            while next.get() < most && began.elapsed() < limit {
                let time = request(next.replace(next.get() + 1)).await;
                times.borrow_mut().push(time);
            }
        };
        join_all((0..callers).map(|_| caller())).await;
        Self { elapsed: began.elapsed(), ..Self::from_iter(times.take()) }
    }

    pub fn count(&self) -> usize {
        self.sorted.len()
    }

    pub fn per_second(&self) -> f64 {
        self.count() as f64 / self.elapsed.as_secs_f64()
    }

    pub fn millis(&self, percentile: usize) -> f64 {
        self.sorted[(self.count() - 1) * percentile / 100].as_secs_f64() * 1000.0
    }
}

impl FromIterator<Duration> for Timings {
    fn from_iter<Times: IntoIterator<Item = Duration>>(times: Times) -> Self {
        let mut sorted = Vec::from_iter(times);
        sorted.sort();
        Self { elapsed: sorted.iter().sum(), sorted }
    }
}

pub async fn time(work: impl Future) -> Duration {
    let began = Instant::now();
    work.await;
    began.elapsed()
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
