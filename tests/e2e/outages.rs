//! Dependencies that are late, gone or silent, and workers that die or freeze: no service needs a restart.
//!
//! Each test prints how long its recovery took; `cargo xtask test outages -- --nocapture` shows it.

use std::time::Instant;

use oncepaid_devkit::{Builder, Postgres, Proxy, RabbitMq, System, until};
use oncepaid_sim::{Checkout, Delivery, Gate, Sale};
use oncepaid_store::{Db, Purpose};

fn shop() -> Builder {
    System::builder().config("[[product]]\nprice = 'price_pack'\ncredits = 100")
}

fn pack() -> Checkout {
    Checkout::of("price_pack").user("u_1")
}

/// Delivers a sale with Stripe's retries, and expects one grant from services that have kept running.
async fn sell(system: &mut System, circumstances: &str) {
    let (started, sale) = (Instant::now(), system.stripe.checkout(pack()));
    let persistent = Delivery { attempts: 60, ..Delivery::default() };
    assert!(system.stripe.deliver_with(&system.endpoint(), &sale.events, persistent).await.failed.is_empty());
    let acknowledged = started.elapsed();
    expect_one_grant(system, &sale).await;
    println!("{circumstances}: acknowledged after {acknowledged:.1?}, granted after {:.1?}", started.elapsed());
    assert!(system.services().all(|service| service.is_running()));
}

async fn expect_one_grant(system: &System, sale: &Sale) {
    system.wait_for_status(&sale.id, "fulfilled").await;
    assert_eq!(system.credit_entries(&sale.id).await, [100]);
}

/// An ingest and a worker that reach the server in `variable` through a proxy.
async fn behind_proxy(variable: &str) -> (System, Proxy) {
    let mut system = shop().idle().start().await;
    let proxy = Proxy::start(system.env(variable)).await;
    system.set_env(variable, proxy.url());
    system.start_ingest(&[]).await;
    system.start_worker(&[]).await;
    sell(&mut system, "with nothing wrong").await;
    (system, proxy)
}

/// A sale whose worker has claimed it, and is waiting for Stripe's answer, which says that it is paid.
async fn stalled_sale(system: &System) -> (Sale, Gate) {
    let sale = system.stripe.checkout(pack());
    let gate = system.stripe.gate(&sale.id);
    system.deliver(&sale.events).await;
    gate.reached().await;
    (sale, gate)
}

#[tokio::test]
async fn services_that_start_before_their_dependencies_wait_for_them() {
    let mut system = shop().idle().start().await;
    let mut proxies = Vec::new();
    for variable in ["DATABASE_URL", "AMQP_URL", "STRIPE_API_BASE"] {
        let proxy = Proxy::start(system.env(variable)).await;
        proxy.cut();
        system.set_env(variable, proxy.url());
        proxies.push(proxy);
    }
    system.ingests.push(system.spawn_ingest(&[]));
    system.workers.push(system.spawn_worker(&[]));
    let early = system.stripe.checkout(pack());
    until("ingest refuses what it cannot store", async || system.try_deliver(early.event()).await == Some(503)).await;
    until("the worker says what it waits for", async || system.workers[0].log().contains("DATABASE_URL")).await;
    assert!(!system.ingests[0].is_ready().await && !system.workers[0].is_ready().await);

    proxies.iter().for_each(Proxy::restore);
    system.ready().await;
    sell(&mut system, "after a late start").await;
    wait_for_consumer(&system).await;
}

async fn wait_for_consumer(system: &System) {
    let consumers = async || system.queues().await.inspect("payments").await.map_or(0, |queue| queue.consumer_count());
    until("the worker consumes its queue", async || consumers().await > 0).await;
}

#[tokio::test]
async fn a_dead_workers_order_is_taken_over() {
    let mut system = shop().start().await;
    let (sale, _gate) = stalled_sale(&system).await;
    system.start_worker(&[]).await;
    system.workers[0].kill();
    let killed = Instant::now();
    let short_lease = format!("oncepaid.claims where subject = '{}' and expires_at < now() + '10 s'", sale.id);
    assert_eq!(system.db.count(&short_lease).await, 1);

    expect_one_grant(&system, &sale).await;
    println!("after a worker's death: granted after {:.1?}", killed.elapsed());
}

#[tokio::test]
async fn a_worker_that_wakes_after_its_lease_changes_nothing() {
    let mut system = shop().start().await;
    let (sale, gate) = stalled_sale(&system).await;
    system.workers[0].freeze();
    gate.open();
    system.start_worker(&[]).await;
    system.deliver(&system.stripe.refund(&sale.id).events).await;
    system.wait_for_status(&sale.id, "revoked").await;
    // A job that was left would read the order again, and hide a stale write.
    system.until_idle().await;

    system.workers[1].kill();
    system.workers[0].thaw();
    let next = system.buy(pack()).await;
    expect_one_grant(&system, &next).await;
    // Once it has drained, it has finished with the stale answer.
    system.workers[0].terminate().await;
    assert_eq!(system.order(&sale.id).await["status"], "revoked");
    assert_eq!(system.balance("u_1").await, 100);
}

#[tokio::test]
async fn a_worker_frozen_inside_its_transaction_loses_its_locks() {
    let mut system = shop()
        .config("[[hook]]\nname = 'slow'\non = ['order.fulfilled']\nsql = 'public.slow'")
        .sql("create function public.slow(jsonb) returns void language sql as 'select pg_sleep(1)'")
        .start()
        .await;
    let sale = system.buy(pack()).await;
    let sleeping = "pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
    until("the hook runs", async || system.db.count(sleeping).await > 0).await;
    system.workers[0].freeze();
    let frozen = Instant::now();

    system.start_worker(&[]).await;
    expect_one_grant(&system, &sale).await;
    println!("after a freeze inside a transaction: granted after {:.1?}", frozen.elapsed());
    system.workers[0].thaw();
    system.workers[0].terminate().await;
    assert_eq!(system.balance("u_1").await, 100);
}

#[tokio::test]
async fn a_postgres_crash_loses_nothing_that_was_acknowledged() {
    let mut postgres = Postgres::create().await.unwrap();
    // A commit that did not wait for the disk would be lost in this crash.
    postgres.configure("synchronous_commit = off\nwal_writer_delay = 10s").unwrap();
    postgres.start().await.unwrap();
    let mut system = shop().postgres(&postgres.url()).start().await;
    let (sale, gate) = stalled_sale(&system).await;
    postgres.crash();
    gate.open();
    assert_eq!(system.try_deliver(system.stripe.checkout(pack()).event()).await, Some(503));
    until("ingest is not ready", async || !system.ingests[0].is_ready().await).await;

    postgres.start().await.unwrap();
    sell(&mut system, "after a Postgres crash").await;
    expect_one_grant(&system, &sale).await;
}

#[tokio::test]
async fn commits_whose_answers_are_lost_grant_once() {
    let (mut system, proxy) = behind_proxy("DATABASE_URL").await;
    system.until_idle().await;
    proxy.lose_reply_with(Proxy::ANSWER_TO_A_WORKERS_WRITE);
    sell(&mut system, "with the answer to a worker's commit lost").await;
    assert!(proxy.has_lost_reply());

    system.workers[0].terminate().await;
    proxy.lose_reply_with(b"INSERT 0 1");
    let sale = system.stripe.checkout(pack());
    system.stripe.deliver(&system.endpoint(), &sale.events).await;
    assert!(proxy.has_lost_reply());
    system.workers[0].restart().await;
    expect_one_grant(&system, &sale).await;
    system.until_idle().await;
    assert_eq!(system.balance("u_1").await, 300);
}

#[tokio::test]
async fn silent_connections_to_postgres_are_replaced() {
    let (mut system, proxy) = behind_proxy("DATABASE_URL").await;
    proxy.silence();
    assert_eq!(system.try_deliver(system.stripe.checkout(pack()).event()).await, Some(503));
    proxy.restore();
    sell(&mut system, "after Postgres went silent").await;
    system.ready().await;
}

/// Loopback cannot lose a probe, so this asks the session's socket how it is set.
#[tokio::test]
async fn postgres_probes_a_services_connections_so_that_dead_ones_leave_its_limit() {
    let note = "create table probes (secs int); create function note(jsonb) returns void language sql as $$
        insert into public.probes values (current_setting('tcp_keepalives_idle')::int
            + current_setting('tcp_keepalives_interval')::int * current_setting('tcp_keepalives_count')::int) $$";
    let hook = "[[hook]]\nname = 'note'\non = ['order.fulfilled']\nsql = 'public.note'";
    let mut system = shop().config(hook).sql(note).start().await;
    sell(&mut system, "with a hook").await;
    assert_eq!(system.db.value("select secs from probes").await, 11);
}

/// No binary can be stopped at this very moment, so this one test uses the store directly.
#[tokio::test]
async fn a_connection_that_goes_silent_on_its_way_back_to_the_pool_frees_its_place() {
    let system = System::builder().unmigrated().start().await;
    let proxy = Proxy::start(&system.db.url).await;
    let pool_of_one = Db::new(&proxy.url().into(), "test", Purpose::Service, 1).unwrap();
    let go_silent = async |_: &mut _| {
        proxy.silence();
        Ok::<_, oncepaid_store::Error>(())
    };
    pool_of_one.run(go_silent).await.unwrap();
    proxy.restore();
    until("the pool works again", async || pool_of_one.ping().await.is_ok()).await;
}

#[tokio::test]
async fn silent_connections_to_the_broker_are_replaced() {
    let (mut system, proxy) = behind_proxy("AMQP_URL").await;
    wait_for_consumer(&system).await;
    proxy.silence();
    sell(&mut system, "with RabbitMQ silent").await;
    until("the worker notices", async || system.workers[0].log().contains("RabbitMQ is unavailable")).await;
    proxy.restore();
    until("the worker reconnects", async || system.workers[0].log().contains("RabbitMQ is back")).await;
}

#[tokio::test]
async fn silent_connections_to_stripe_are_replaced() {
    let (mut system, proxy) = behind_proxy("STRIPE_API_BASE").await;
    proxy.silence();
    proxy.restore();
    sell(&mut system, "after Stripe went silent").await;
}

#[tokio::test]
async fn orders_flow_while_the_broker_is_blocked_emptied_or_down() {
    let mut rabbitmq = RabbitMq::launch().await.unwrap();
    let mut system = shop().rabbitmq(&rabbitmq.url()).start().await;
    wait_for_consumer(&system).await;

    system.queues().await.delete_all().await.unwrap();
    sell(&mut system, "with the queues deleted").await;
    wait_for_consumer(&system).await;

    rabbitmq.set_memory_alarm(true).await.unwrap();
    // The first publish is what blocks a connection.
    sell(&mut system, "as a memory alarm begins").await;
    sell(&mut system, "during a memory alarm").await;

    rabbitmq.crash();
    sell(&mut system, "with RabbitMQ down").await;
    assert!(system.ingests[0].is_ready().await);

    rabbitmq.start().await.unwrap();
    wait_for_consumer(&system).await;
    // With no consumer, a message shows that ingest publishes again.
    system.workers[0].terminate().await;
    let queues = system.queues().await;
    until("ingest publishes again", async || {
        system.buy(pack()).await;
        queues.inspect("payments").await.unwrap().message_count() > 0
    })
    .await;
}
