//! Credits over time: months, expiry, holds, the free plan and gifts.

mod accounts;
mod free;
mod gifts;
mod holds;
mod model;
mod months;

use chrono::{DateTime, Months};
use oncepaid_devkit::{Builder, System, send};
use oncepaid_sim::{Checkout, Price, Sale};
use reqwest::Method;
use serde_json::{Value, json};

const DAY: i64 = 86_400;
const CATALOG: &str = r#"
[[product]]
name = "pack"
price = "price_pack"
credits = 100

[[product]]
price = "price_fresh"
credits = 50
expires_after = "40d"

[[product]]
name = "pro"
price = "price_pro"
credits = 500
every = "month"
entitlements = ["pro"]
limits = { projects = 50 }

[[product]]
name = "basic"
price = "price_basic"
credits = 200
every = "month"
limits = { projects = 10, seats = 2 }

[[product]]
name = "metered"
price = "price_allowance"
credits = 300
every = "month"
rollover = false

[[product]]
price = "price_monthly"
credits = 70
rollover = false

[[product]]
metadata = { kind = "top_up" }
credits_from = "metadata.credits"
"#;
const FREE: &str = "[free]\ncredits = 10\nentitlements = ['basic']\nlimits = { projects = 3 }";

/// The calls that an app makes, and the sales and the time that a test needs.
#[derive(derive_more::Deref, derive_more::DerefMut)]
struct Shop(System);

fn months_after(time: i64, months: u32) -> i64 {
    (DateTime::from_timestamp(time, 0).unwrap() + Months::new(months)).timestamp()
}

impl Shop {
    async fn open(more_config: &str) -> Self {
        Self::open_with(System::builder().config(more_config)).await
    }

    async fn open_with(builder: Builder) -> Self {
        let system = builder.config(CATALOG).env("ONCEPAID_STRIPE_RPS", "5000").start().await;
        for (price, amount) in [("price_pro", 60_000), ("price_basic", 24_000), ("price_allowance", 36_000)] {
            system.stripe.price(Price::yearly(price, amount));
        }
        Self(system)
    }

    /// Delivers what has happened at Stripe, and lets the workers catch up.
    async fn sync(&self) {
        self.deliver(&self.stripe.take_events()).await;
        self.until_caught_up().await;
    }

    async fn sell(&self, checkout: Checkout) -> Sale {
        let sale = self.stripe.checkout(checkout);
        self.sync().await;
        sale
    }

    async fn wait_until(&self, time: i64) {
        self.move_clock_to(time).await;
        self.until_caught_up().await;
    }

    async fn keyed(&self, path: &str, key: &str, body: Value) -> (u16, Value) {
        send(self.api(Method::POST, &format!("/v1/users/{path}")).header("idempotency-key", key).json(&body)).await
    }

    async fn spend(&self, user: &str, key: &str, amount: i64, hold: Option<&str>) -> u16 {
        self.keyed(&format!("{user}/credits/spend"), key, json!({"amount": amount, "hold": hold})).await.0
    }

    async fn settle(&self, user: &str, key: &str, amount: i64) -> (u16, Value) {
        self.post(&format!("/v1/users/{user}/spends/{key}/settle"), &json!({"amount": amount})).await
    }

    async fn add(&self, user: &str, body: Value) -> (u16, Value) {
        send(self.api(Method::PUT, &format!("/v1/users/{user}")).json(&body)).await
    }

    async fn user(&self, user: &str) -> Value {
        self.get(&format!("/v1/users/{user}")).await.1
    }

    async fn stop_worker(&mut self) {
        self.0.workers.remove(0).terminate().await;
    }

    async fn audit(&self) {
        self.cli(&["audit"]).await.success();
    }
}
