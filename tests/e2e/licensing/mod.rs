//! A desktop seller's shop, as the Payment Links recipe sets it up, with no API token.

mod devices;
mod importing;
mod pages;

use oncepaid_devkit::{Builder, System, send};
use oncepaid_sim::Checkout;
use serde_json::{Value, json};

use crate::effects::blocks;

const RECIPE: &str = include_str!("../../../docs/recipes/payment-links.md");

/// Its mail goes nowhere, unless the test sets `SMTP_URL`.
fn shop() -> Builder {
    let nowhere = format!("smtp://127.0.0.1:{}", oncepaid_devkit::free_port());
    let builder = System::builder().config(blocks(RECIPE, "toml")[0]).env("SMTP_URL", &nowhere);
    builder
        .env("ONCEPAID_API_TOKEN", "")
        .env("ONCEPAID_BUYER_PAGES", "true")
        .env("ONCEPAID_LICENSE_CHECKS_PER_MINUTE", "1000")
}

fn checkout() -> Checkout {
    Checkout::of("price_123").email("ann@example.com")
}

async fn key_of(system: &System, order_id: &str) -> String {
    system.wait_for_status(order_id, "fulfilled").await;
    let key = system.db.value(&format!("select key from oncepaid.licenses where order_id = '{order_id}'")).await;
    key.as_str().unwrap().to_owned()
}

async fn call_at(system: &System, ingest: usize, action: &str, body: Value) -> (u16, Value) {
    send(system.http.post(format!("{}/v1/licenses/{action}", system.ingests[ingest].url)).json(&body)).await
}

async fn call(system: &System, action: &str, key: &str, device: &str) -> (u16, Value) {
    call_at(system, 0, action, json!({"key": key, "device": device})).await
}

async fn reason(system: &System, key: &str, device: &str) -> Value {
    call(system, "validate", key, device).await.1["reason"].take()
}
