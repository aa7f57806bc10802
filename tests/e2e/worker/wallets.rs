//! Grants that meet the app's own spending on one user.

use futures_util::future::join_all;
use oncepaid_devkit::{Receiver, System, until};
use serde_json::json;

use super::{PACK, expect, pack};

#[tokio::test]
async fn a_spend_between_a_workers_read_and_its_write_is_kept() {
    let app = Receiver::start();
    let config = format!("{PACK}entitlements = ['pro']\n{}", app.hook("app", &["user.changed"]));
    let system = System::start(&config).await;
    system.db.execute("select oncepaid.adjust_credits('ann', 50, 'welcome', 'a gift')").await;

    // Bob has no row yet, so the worker reads him as new.
    for (user, change, balance, version) in [
        ("ann", "select oncepaid.spend_credits('ann', 30, 'job')", 120, 3),
        ("bob", "select oncepaid.adjust_credits('bob', 7, 'welcome', 'a gift')", 107, 2),
    ] {
        let mut app_transaction = system.db.pool.begin().await.unwrap();
        sqlx::raw_sql(change).execute(&mut *app_transaction).await.unwrap();
        let sale = system.buy(pack(user)).await;
        system.db.until_blocked(1).await;
        app_transaction.commit().await.unwrap();

        expect(&system, &sale.id, "fulfilled").await;
        system.until_idle().await;
        assert_eq!((system.balance(user).await, system.credit_entries(&sale.id).await), (balance, vec![100]));
        let told = app.calls().pop().unwrap().json();
        assert_eq!(told["data"], json!({"id": user, "version": version, "entitlements": ["pro"], "limits": {}}));
    }
    assert_eq!(app.calls().len(), 2, "the write that was given up told nobody");
    assert_eq!(system.db.count("oncepaid.attempts where outcome <> 'done'").await, 0);
}

#[tokio::test]
async fn a_user_who_spends_nonstop_gets_every_order_at_the_first_attempt() {
    let system = System::builder().config(PACK).workers(2).start().await;
    system.db.execute("select oncepaid.adjust_credits('ann', 1000000, 'stock', 'a gift')").await;
    let spending = async || {
        for _ in 0..20 {
            system.db.execute("select oncepaid.spend_credits('ann', 1, gen_random_uuid()::text)").await;
        }
        system.db.count("oncepaid.orders where status = 'fulfilled'").await == 40
    };
    let buying = join_all((0..40).map(|_| system.buy(pack("ann"))));
    tokio::join!(join_all((0..3).map(|_| until("every order is granted", &spending))), buying);

    let spends = system.db.count("oncepaid.credit_entries where kind = 'spend'").await as i64;
    assert_eq!(system.balance("ann").await, 1_000_000 + 4000 - spends);
    assert_eq!(system.db.value("select version from oncepaid.credit_balances").await, 41 + spends);
    assert_eq!(system.db.count("oncepaid.attempts where outcome <> 'done'").await, 0);
}

#[tokio::test]
async fn a_worker_that_waits_for_an_import_holds_no_user() {
    let system = System::start(PACK).await;
    // An import links its customers, and then opens their balances.
    let mut import = system.db.pool.begin().await.unwrap();
    sqlx::raw_sql("insert into oncepaid.customers values ('cus_1', 'ann')").execute(&mut *import).await.unwrap();
    let sale = system.buy(pack("ann").customer("cus_1")).await;
    system.db.until_blocked(1).await;
    let open_balance = "set local lock_timeout = '500ms'; select oncepaid.adjust_credits('ann', 5, 'opening', null)";
    sqlx::raw_sql(open_balance).execute(&mut *import).await.unwrap();
    import.commit().await.unwrap();

    expect(&system, &sale.id, "fulfilled").await;
    assert_eq!(system.balance("ann").await, 105);
}
