//! Few connections, and what could use them up.

use futures_util::future::join_all;
use oncepaid_devkit::{System, send, until};
use reqwest::Method;
use serde_json::json;
use sqlx::{Connection, PgConnection};

use super::{sell, serve_one, shop, status_of};

async fn spend(system: &System, user: &str, key: usize) -> u16 {
    let request = system.api(Method::POST, &format!("/v1/users/{user}/credits/spend"));
    send(request.header("idempotency-key", key).body(json!({"amount": 1}).to_string())).await.0
}

#[tokio::test]
async fn services_that_may_open_more_than_postgres_allows_still_serve_everyone() {
    let mut system = shop().idle().env("ONCEPAID_DB_CONNECTIONS", "10").start().await;
    let url = system.db.limited_to(15).await;
    system.set_env("DATABASE_URL", &url);
    for _ in 0..2 {
        system.start_ingest(&[]).await;
        system.start_worker(&[]).await;
    }
    let buyer = async |user: String| {
        serve_one(&system, &user).await;
        spend(&system, &user, 1).await
    };
    assert_eq!(join_all((0..100).map(|n| buyer(format!("u_{n}")))).await, [200; 100]);
}

#[tokio::test]
async fn a_user_in_an_open_transaction_holds_up_nobody_else() {
    let system = shop().start().await;
    serve_one(&system, "ann").await;
    let mut app = PgConnection::connect(&system.db.url).await.unwrap();
    sqlx::raw_sql("begin; select oncepaid.spend_credits('ann', 1, 'long')").execute(&mut app).await.unwrap();

    let stuck = join_all((0..8).map(|_| sell(&system, "ann"))).await;
    let keep_spending = async |key| while spend(&system, "ann", key).await != 200 {};
    let others = async {
        system.db.until_blocked(1).await;
        for key in 0..5 {
            serve_one(&system, "bob").await;
            assert_eq!((spend(&system, "bob", key).await, system.get("/v1/users/bob").await.0), (200, 200));
        }
        let ours = "pg_stat_activity where datname = current_database() and application_name like 'oncepaid%'";
        assert!(system.db.count(ours).await <= 6);
        sqlx::raw_sql("commit").execute(&mut app).await.unwrap();
    };
    tokio::join!(join_all((0..30).map(keep_spending)), others);
    for id in stuck {
        system.wait_for_status(&id, "fulfilled").await;
    }
    assert_eq!(system.balance("ann").await, 900 - 31);
}

#[tokio::test]
async fn hung_sql_hooks_hold_up_no_other_order() {
    let hook = "[[hook]]\nname = 'h'\non = ['order.fulfilled']\nsql = 'public.h'\ntimeout = '30s'";
    let function = "create function h(n jsonb) returns void language sql
                    return (select pg_advisory_xact_lock(1) where n #>> '{data,user_id}' like 'hung%')";
    let system = shop().config(hook).sql(function).start().await;
    // A database's first grant also records its mode, and others wait for that.
    serve_one(&system, "ann").await;
    let mut blocker = PgConnection::connect(&system.db.url).await.unwrap();
    sqlx::raw_sql("select pg_advisory_lock(1)").execute(&mut blocker).await.unwrap();
    let mut hung = Vec::new();
    for n in 0..5 {
        hung.push(sell(&system, &format!("hung_{n}")).await);
    }
    system.db.until_blocked(1).await;
    join_all((0..10).map(|_| serve_one(&system, "bob"))).await;
    assert_eq!(system.db.count("oncepaid.jobs where failures > 0").await, 0, "no hook had to time out first");

    blocker.close().await.unwrap();
    for id in hung {
        system.wait_for_status(&id, "fulfilled").await;
    }
}

#[tokio::test]
async fn service_resumes_when_postgres_takes_writes_again() {
    let system = shop().start().await;
    let name = &system.db.name;
    // It was made before the change, and so can undo it.
    let mut admin = PgConnection::connect(&system.db.url).await.unwrap();
    let mut run = async |sql: String| sqlx::raw_sql(sqlx::AssertSqlSafe(sql)).execute(&mut admin).await.unwrap();
    run(format!("alter database {name} set default_transaction_read_only = on")).await;
    run(format!("select pg_terminate_backend(pid) from pg_stat_activity where datname = '{name}' and application_name like 'oncepaid%'")).await;
    until("ingest knows", async || system.logs().contains("read-only") && status_of(&system, "/readyz").await == 503)
        .await;
    let sale = system.stripe.checkout(oncepaid_sim::Checkout::of("price_pack").user("ann"));
    assert_eq!(system.try_deliver(sale.event()).await, Some(503));

    run(format!("alter database {name} reset default_transaction_read_only")).await;
    until("it is stored", async || system.try_deliver(sale.event()).await == Some(200)).await;
    system.wait_for_status(&sale.id, "fulfilled").await;
}

#[tokio::test]
async fn the_rate_limit_goes_by_the_hosts_header_and_no_other() {
    let limits = shop().workers(0).env("ONCEPAID_LICENSE_CHECKS_PER_MINUTE", "1");
    let system = limits.env("ONCEPAID_CLIENT_IP_HEADER", "Fly-Client-IP").start().await;
    let mut statuses = Vec::new();
    for (real, forged) in [("192.0.2.1", "192.0.2.7"), ("192.0.2.1", "192.0.2.8"), ("192.0.2.2", "192.0.2.8")] {
        let request = system.http.post(format!("{}/v1/licenses/validate", system.ingests[0].url));
        statuses.push(
            send(request.header("fly-client-ip", real).header("x-forwarded-for", forged).body(r#"{"key":"K"}"#))
                .await
                .0,
        );
    }
    assert_eq!(statuses, [200, 429, 200]);
}
