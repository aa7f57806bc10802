//! `oncepaid.write_batch` and its caller agree on every part and field. No binary can show that, so this uses the store.

use std::collections::BTreeSet;

use oncepaid_core::effect::{Effect, Transport};
use oncepaid_core::order::{License, Order, Standing};
use oncepaid_core::subscription::Subscription;
use oncepaid_core::wallet::{Entry, EntryKind, Lot};
use oncepaid_devkit::{System, quote};
use oncepaid_store::writing::{Batch, Grants, Records};
use serde_json::{Value, json};

fn fields(row: Value) -> BTreeSet<String> {
    row.as_object().unwrap().keys().cloned().collect()
}

/// Of a record whose JSON leaves its nulls out.
fn declared(record: impl std::fmt::Debug) -> BTreeSet<String> {
    let lines = format!("{record:#?}");
    let names = lines.lines().filter_map(|line| Some(line.strip_prefix("    ")?.split_once(':')?.0));
    names.filter(|name| !name.starts_with(' ') && *name != "changed").map(str::to_owned).collect()
}

async fn source(system: &System, function: &str) -> String {
    let query = format!("select prosrc from pg_proc where oid = 'oncepaid.{function}'::regproc");
    system.db.value(&query).await.as_str().unwrap().to_owned()
}

#[tokio::test]
async fn the_function_reads_each_part_of_a_batch_and_no_other() {
    let system = System::builder().idle().start().await;
    let records =
        Records { token: 1, config_digest: "", key_is_live: false, subjects: vec![], done_jobs: vec![], changes: &[] };
    let source = source(&system, "write_batch").await;
    let read = source.split("batch ->").skip(1).map(|rest| rest.split('\'').nth(1).unwrap().to_owned());
    assert_eq!(read.collect::<BTreeSet<_>>(), fields(json!(Batch::new(&records, &Grants::default()))));
}

#[tokio::test]
async fn each_field_of_a_record_is_a_column_that_is_written() {
    let system = System::builder().idle().start().await;
    let lot_as_made = [
        "user_id",
        "number",
        "order_id",
        "subscription_id",
        "item_id",
        "period_start",
        "period_end",
        "expires_at",
        "credits",
    ];
    // The table, its function, the record, and the fields that never change.
    for (table, function, record, fixed) in [
        ("order_records", "save_orders", declared(Order::default()), &["id"][..]),
        ("subscription_records", "save_subscriptions", fields(json!(Subscription::default())), &["id"]),
        ("lots", "save_wallets", declared(Lot::default()), &lot_as_made),
    ] {
        let columns = format!(
            "select column_name from information_schema.columns where (table_schema, table_name) = ('oncepaid', {})
             and is_generated = 'NEVER' and column_name not in ('created_at', 'updated_at')",
            quote(table)
        );
        let columns: BTreeSet<_> =
            system.db.column(&columns).await.iter().map(|it| it.as_str().unwrap().into()).collect();
        assert_eq!(record, columns, "{table}");
        let source = source(&system, function).await;
        for column in columns.iter().filter(|column| !fixed.contains(&column.as_str())) {
            assert!(source.contains(&format!(" {column} = excluded.{column}")), "{function} leaves {column} as it was");
        }
    }
}

/// These rows are only ever inserted, by functions that list their columns.
#[tokio::test]
async fn each_field_of_a_new_row_is_named_where_it_is_inserted() {
    let system = System::builder().idle().start().await;
    let text = String::new;
    let effect = Effect {
        hook: text(),
        stream: text(),
        transport: Transport::Http,
        key: text(),
        r#type: text(),
        order_id: None,
        payload: text(),
    };
    let license = License {
        bounds: oncepaid_core::order::LicenseBounds {
            activations: Some(3),
            updates_until: Some(1),
            expires_at: Some(2),
        },
        key: text(),
        source_id: text(),
        order_id: None,
        user_id: None,
        status: Standing::Active,
        entitlements: vec![],
    };
    let entry = Entry { user_id: "".into(), order_id: None, amount: 0, kind: EntryKind::Grant, key: None };
    for (table, function, row) in [
        ("effects", "write_batch", fields(json!(effect))),
        ("license_keys", "write_batch", fields(json!(license))),
        ("ledger", "save_wallets", fields(json!(entry))),
        ("lots", "save_wallets", declared(Lot::default())),
        ("jobs", "add_jobs", fields(json!(oncepaid_core::NewJob::deliver("", "")))),
    ] {
        let source = source(&system, function).await;
        let list = source.split_once(&format!("insert into oncepaid.{table} (")).unwrap().1.split(')').next().unwrap();
        let named = list.split(',').map(|column| column.trim().replace("run_at", "delay_secs"));
        assert_eq!(named.collect::<BTreeSet<_>>(), row, "{table}");
    }
}
