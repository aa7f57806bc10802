//! The operator's command line.

mod audit;
mod check;
mod dismiss;
mod doctor;
mod frame;
mod inspect;
mod redeliver;
mod replay;
mod shapes;

use oncepaid_devkit::{System, assert_mentions};
use oncepaid_sim::{Checkout, Sale};
use serde_json::Value;

const CATALOG: &str = r#"
[[product]]
price = "price_pack"
credits = 100

[[product]]
price = "price_pro"
entitlements = ["pro"]
license = { prefix = "PRO" }

[[product]]
price = "price_monthly"
credits = 10
entitlements = ["member"]
"#;

fn pack(user: &str) -> Checkout {
    Checkout::of("price_pack").user(user)
}

/// Makes a sale, and waits until its order has `status` and the work is done.
async fn sell(system: &System, checkout: Checkout, status: &str) -> Sale {
    let sale = system.buy(checkout).await;
    system.wait_for_status(&sale.id, status).await;
    system.until_idle().await;
    sale
}

/// Runs a command with `--json`, and expects an exit code.
async fn json(system: &System, code: i32, arguments: &[&str]) -> Value {
    system.cli(&[arguments, &["--json"]].concat()).await.expect_code(code).json()
}

/// One text field of each element.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().expect("a list").iter().map(|element| element[field].as_str().unwrap_or_default()).collect()
}

/// The names of the checks that found a problem.
fn problems(report: &Value) -> Vec<&str> {
    let checks = each(&report["findings"], "check").into_iter().zip(each(&report["findings"], "level"));
    checks.filter(|(_, level)| *level == "problem").map(|(check, _)| check).collect()
}
