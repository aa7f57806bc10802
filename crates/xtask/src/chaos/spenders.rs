//! The seller's app: it spends the buyers' credits while they are granted and taken back, and records what each job cost.

use std::{cell::Cell, time::Duration};

use futures_util::future::join_all;
use oncepaid_devkit::{API_TOKEN, http_client};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tokio::time::sleep;

const SPENDERS: u64 = 8;
/// Few, so that spends meet each other and the workers.
const BUSY_USERS: usize = 400;
const PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
pub struct Spend {
    pub key: String,
    /// None if the app cannot know: an attempt got no answer, and a later one was refused.
    pub cost: Option<i64>,
}

pub struct App {
    ingests: Vec<String>,
    users: usize,
    http: reqwest::Client,
    pub accepted: Cell<usize>,
}

impl App {
    pub fn new(ingests: Vec<String>, users: usize) -> Self {
        Self { ingests, users: users.min(BUSY_USERS), http: http_client(), accepted: Cell::new(0) }
    }

    pub async fn spend_until(&self, seed: u64, is_over: impl Fn() -> bool) -> Vec<Spend> {
        let spender = async |number: u64| {
            let (mut rng, mut spends) = (StdRng::seed_from_u64(seed * SPENDERS + number), Vec::new());
            while !is_over() {
                let key = format!("job_{number}_{}", spends.len());
                spends.push(Spend { cost: self.run_job(&key, &mut rng).await, key });
                sleep(PAUSE).await;
            }
            spends
        };
        join_all((0..SPENDERS).map(spender)).await.concat()
    }

    async fn run_job(&self, key: &str, rng: &mut StdRng) -> Option<i64> {
        let user = format!("/v1/users/u_{}", rng.random_range(0..self.users));
        let (amount, hold) = (rng.random_range(1..=60), rng.random_bool(0.6).then_some("2s"));
        let spend = json!({"amount": amount, "hold": hold});
        let (statuses, is_certain) = self.post(&format!("{user}/credits/spend"), key, &spend).await;
        if !statuses.contains(&200) {
            return is_certain.then_some(0);
        }
        self.accepted.update(|count| count + 1);
        if rng.random_bool(0.3) {
            return Some(if hold.is_some() { 0 } else { amount });
        }
        let cost = rng.random_range(0..=amount);
        let (statuses, _) = self.post(&format!("{user}/spends/{key}/settle"), key, &json!({"amount": cost})).await;
        // A 409 says that the hold ran out first.
        Some(if hold.is_some() && statuses.iter().all(|status| *status == 409) { 0 } else { cost })
    }

    /// Asks every ingest at once, until one decides. Gives the decisions, and whether every attempt got one.
    async fn post(&self, path: &str, key: &str, body: &Value) -> (Vec<u16>, bool) {
        let mut is_certain = true;
        loop {
            let ask = async |ingest: &String| {
                let request = self.http.post(format!("{ingest}{path}")).bearer_auth(API_TOKEN);
                let answer = request.header("idempotency-key", key).json(body).send().await.ok()?;
                Some(answer.status().as_u16()).filter(|status| *status < 500)
            };
            let statuses: Vec<_> = join_all(self.ingests.iter().map(ask)).await.into_iter().flatten().collect();
            is_certain &= statuses.len() == self.ingests.len();
            if !statuses.is_empty() {
                return (statuses, is_certain);
            }
            sleep(PAUSE).await;
        }
    }
}
