//! The public views and functions, and sharing a database with the user's own migrations.

use futures_util::future::join_all;
use oncepaid_devkit::System;
use serde_json::json;
use sqlx::migrate::Migrator;

async fn sqlstate(system: &System, sql: &str) -> String {
    let error = system.db.try_execute(sql).await.expect_err(sql);
    error.as_database_error().unwrap().code().unwrap().into_owned()
}

#[tokio::test]
async fn it_installs_beside_the_users_own_sqlx_migrations() {
    let system = System::builder().unmigrated().start().await;
    let migrate_own = async |name: &str, sql: &str| {
        let folder = system.write_file(name, sql).with_file_name("");
        Migrator::new(folder).await.unwrap().run(&system.db.pool).await.unwrap();
    };
    migrate_own("0001_orders.sql", "create table orders (id int); create table users (id int)").await;
    for output in join_all([(); 2].map(|()| system.cli(&["migrate"]))).await {
        output.success();
    }
    let installed = system.db.rows("select * from oncepaid.installation").await;
    migrate_own("0002_buyers.sql", "create view buyers as select user_id from oncepaid.orders").await;
    system.cli(&["migrate"]).await.success();

    assert_eq!(system.db.column("select version from _sqlx_migrations order by 1").await, [1, 2]);
    assert_eq!(system.db.rows("select * from oncepaid.installation").await, installed);
    let tables = "select tablename from pg_tables where schemaname = 'public' order by 1";
    assert_eq!(system.db.column(tables).await, ["_sqlx_migrations", "orders", "users"]);
}

#[tokio::test]
async fn spending_and_adjusting_happen_once_for_each_key_and_never_overdraw() {
    let system = System::builder().idle().start().await;
    let spend = async |user: &str, amount: i64, key: &str| {
        system.db.rows(&format!("select * from oncepaid.spend_credits('{user}', {amount}, '{key}')")).await.remove(0)
    };
    for user in ["ann", "ann", "bob"] {
        let gift = format!("select oncepaid.adjust_credits('{user}', 100, 'welcome', 'a gift')");
        assert_eq!(system.db.value(&gift).await, 100);
    }

    let repeats = join_all((0..8).map(|_| spend("ann", 10, "same"))).await;
    assert_eq!(repeats, vec![json!({"spent": true, "balance": 90}); 8]);
    assert_eq!(spend("bob", 30, "same").await, json!({"spent": true, "balance": 70}), "a key is per user");
    let keys: Vec<_> = (0..12).map(|n| format!("job_{n}")).collect();
    let racers = join_all(keys.iter().map(|key| spend("ann", 20, key))).await;
    assert_eq!(racers.iter().filter(|answer| answer["spent"] == true).count(), 4);
    assert_eq!(spend("stranger", 1, "k").await, json!({"spent": false, "balance": 0}));

    assert_eq!(system.db.value("select oncepaid.adjust_credits('ann', -25, 'fix', 'a correction')").await, -15);
    assert_eq!(spend("ann", 1, "later").await["spent"], false);
    system.db.execute("select oncepaid.adjust_credits('ann', 16, 'top-up', null)").await;
    assert_eq!(spend("ann", 1, "later").await, json!({"spent": true, "balance": 0}), "a refusal uses up no key");
    system.db.execute("begin; select oncepaid.spend_credits('bob', 70, 'undone'); rollback").await;

    for (call, expected) in [
        ("spend_credits('bob', 31, 'same')", "OPKEY"),
        ("adjust_credits('bob', 1, 'welcome', 'again')", "OPKEY"),
        ("spend_credits('bob', 0, 'k')", "22023"),
        ("spend_credits('bob', -5, 'k')", "22023"),
        ("spend_credits('bob', 5, null)", "22023"),
        ("adjust_credits(null, 5, 'k', 'nobody')", "22023"),
    ] {
        assert_eq!(sqlstate(&system, &format!("select oncepaid.{call}")).await, expected, "{call}");
    }
    for rewrite in ["update oncepaid.credit_entries set amount = 1", "delete from oncepaid.credit_entries"] {
        assert_eq!(sqlstate(&system, rewrite).await, "P0001", "the ledger is append-only");
    }
    let sums = "select array[balance, sum(amount), version, count(*)]
        from oncepaid.credit_balances join oncepaid.credit_entries using (user_id)
        group by user_id, balance, version order by user_id";
    assert_eq!(system.db.column(sums).await, [json!([0, 0, 9, 9]), json!([70, 70, 2, 2])]);
}
