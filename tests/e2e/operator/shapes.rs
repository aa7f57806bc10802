//! Users' scripts read `--json`, so each field's name and type is pinned. `UPDATE_EXPECT=1` accepts a change.

use std::collections::BTreeSet;

use oncepaid_devkit::{Receiver, System};
use oncepaid_sim::Checkout;
use serde_json::Value;

use super::{CATALOG, pack, sell};

fn note_fields(path: &str, value: &Value, fields: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(object) if !object.is_empty() => {
            return object.iter().for_each(|(name, field)| note_fields(&format!("{path}.{name}"), field, fields));
        }
        Value::Array(list) if !list.is_empty() => {
            return list.iter().for_each(|entry| note_fields(&format!("{path}[]"), entry, fields));
        }
        Value::String(text) if text.parse::<chrono::DateTime<chrono::Utc>>().is_ok() => "time",
        Value::String(_) => "text",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Object(_) => "{}",
        Value::Array(_) => "[]",
        Value::Null => "null",
    };
    fields.insert(format!("  {path}: {kind}\n"));
}

#[tokio::test]
async fn every_commands_json_keeps_its_shape() {
    let app = Receiver::start();
    let mut system = System::start(&format!("{CATALOG}{}", app.hook("app", &["order.fulfilled"]))).await;
    let bought = sell(&system, pack("ann").item("price_pro", 1).email("ann@example.com"), "fulfilled").await;
    sell(&system, Checkout::subscription("price_monthly").user("ann"), "fulfilled").await;
    let held =
        [sell(&system, Checkout::of("price_pack"), "held").await, sell(&system, Checkout::of("new"), "held").await];
    system.deliver(&bought.events).await;
    let missed = system.stripe.checkout(pack("bob"));
    system.write_file("past.csv", "order_id,user_id,credits,colour\ncs_test_past0000000,cy,5,red\n");

    let mut snapshot = String::new();
    let mut note = async |system: &System, call: &str| {
        let ids = [("BOUGHT", &bought.id), ("NO_USER", &held[0].id), ("UNKNOWN", &held[1].id), ("MISSED", &missed.id)];
        let filled = ids.iter().fold(format!("{call} --json"), |call, (name, id)| call.replace(name, id));
        let mut fields = BTreeSet::new();
        note_fields("", &system.cli(&Vec::from_iter(filled.split(' '))).await.json(), &mut fields);
        snapshot += &format!("{call}\n{}", String::from_iter(fields));
    };
    for call in [
        "migrate",
        "status",
        "orders --limit 3",
        "show MISSED",
        "show nobody",
        "audit",
        "doctor",
        "adjust ann 5 --note gift --yes",
        "show ann",
        "dismiss UNKNOWN --note spam --yes",
        "replay --skipped --yes",
        "replay NO_USER UNKNOWN --user bob --dry-run",
        "replay NO_USER --user bob --yes --wait",
        "redeliver BOUGHT --dry-run",
        "redeliver BOUGHT --yes --wait",
        "import past.csv --yes",
        "reconcile --dry-run",
        "go-live --dry-run",
        "history",
    ] {
        note(&system, call).await;
    }
    system.workers[0].terminate().await;
    system.deliver(&missed.events).await;
    for call in ["jobs", "status"] {
        note(&system, call).await;
    }
    expect_test::expect_file!["shapes.txt"].assert_eq(&snapshot);
}
