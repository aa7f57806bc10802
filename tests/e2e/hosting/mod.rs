//! Small hosts, and what happens on them: few connections, locks, failovers, floods, and who is told.

mod alerts;
mod connections;
mod serve;
mod strays;

use oncepaid_devkit::{Builder, System};
use oncepaid_sim::Checkout;

const PACK: &str = "[[product]]\nprice = 'price_pack'\ncredits = 100\n";

fn shop() -> Builder {
    System::builder().config(PACK)
}

async fn sell(system: &System, user: &str) -> String {
    system.buy(Checkout::of("price_pack").user(user)).await.id
}

async fn serve_one(system: &System, user: &str) {
    system.wait_for_status(&sell(system, user).await, "fulfilled").await;
}

async fn status_of(system: &System, path: &str) -> u16 {
    system.http.get(format!("{}{path}", system.ingests[0].url)).send().await.unwrap().status().as_u16()
}
