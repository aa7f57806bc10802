//! Ingest while Postgres or RabbitMQ is away, and while it shuts down.

use oncepaid_devkit::{Proxy, System, send, until};

use super::{event, ingest_only, stall_writes};

#[tokio::test]
async fn it_listens_before_postgres_is_up_and_is_ready_only_while_it_is() {
    let mut system = System::builder().idle().start().await;
    let postgres = Proxy::start(&system.db.url).await;
    postgres.cut();
    system.ingests.push(system.spawn_ingest(&[("DATABASE_URL", postgres.url())]));
    until("it waits", async || system.logs().contains("waiting for Postgres")).await;
    assert_eq!(system.get("/healthz").await.0, 200);
    assert_eq!(system.get("/readyz").await.0, 503);
    postgres.restore();
    system.ready().await;
    assert_eq!(send(system.webhook(event("evt_1"))).await.0, 200);

    postgres.silence();
    let (webhook, user) = tokio::join!(send(system.webhook(event("evt_2"))), system.get("/v1/users/u_1"));
    assert_eq!((webhook.0, user.0), (503, 503));
    until("it is not ready", async || system.get("/readyz").await.0 == 503).await;
    postgres.restore();
    until("it stores again", async || send(system.webhook(event("evt_2"))).await.0 == 200).await;
    assert_eq!(system.db.count("oncepaid.jobs").await, 2);
}

#[tokio::test]
async fn it_answers_without_the_broker_and_publishes_again_when_that_is_back() {
    let mut system = System::builder().idle().start().await;
    let broker = Proxy::start(&system.amqp_url).await;
    broker.cut();
    system.start_ingest(&[("AMQP_URL", broker.url())]).await;
    assert_eq!(send(system.webhook(event("evt_1"))).await.0, 200);
    until("the outage is logged", async || system.logs().contains("RabbitMQ is unavailable")).await;

    broker.restore();
    let mut serial = 1;
    let mut is_publishing = async || {
        serial += 1;
        assert_eq!(send(system.webhook(event(&format!("evt_{serial}")))).await.0, 200);
        system.queues().await.inspect("payments").await.is_ok_and(|queue| queue.message_count() > 0)
    };
    until("it publishes", &mut is_publishing).await;
    system.queues().await.delete_all().await.unwrap();
    until("it has declared the deleted queue again", is_publishing).await;
    assert!(!system.logs().contains("guest"), "the broker's password stays out of the log");
}

#[tokio::test]
async fn sigterm_lets_a_delivery_in_flight_finish() {
    let mut system = ingest_only().await;
    let stall = stall_writes(&system).await;
    let delivery = tokio::spawn(send(system.webhook(event("evt_1"))));
    system.db.until_blocked(1).await;

    let mut ingest = system.ingests.remove(0);
    let url = ingest.url.clone();
    let release_once_draining = async {
        until("it has stopped listening", async || {
            tokio::net::TcpStream::connect(&url["http://".len()..]).await.is_err()
        })
        .await;
        stall.rollback().await.unwrap();
    };
    let (exit, ()) = tokio::join!(ingest.terminate(), release_once_draining);
    assert!(exit.success());
    assert_eq!(delivery.await.unwrap().0, 200);
    assert_eq!(system.db.count("oncepaid.jobs").await, 1);
}
