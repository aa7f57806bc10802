//! The harness's own promises, on which the other tests' verdicts rest.

use std::time::Duration;

use oncepaid_devkit::{Answer, Proxy, Receiver, System, http_client};

#[tokio::test]
async fn the_proxy_cuts_silences_and_loses_replies() {
    let receiver = Receiver::start();
    receiver.answer(Answer::status(201));
    let proxy = Proxy::start(receiver.url()).await;
    let post = || http_client().post(proxy.url()).send();
    assert_eq!(post().await.unwrap().status(), 201);

    proxy.cut();
    assert!(post().await.is_err());
    proxy.restore();
    proxy.silence();
    assert!(tokio::time::timeout(Duration::from_millis(300), post()).await.is_err(), "neither an answer nor a close");
    assert_eq!(receiver.calls().len(), 1);

    proxy.restore();
    proxy.lose_reply_with(b"201 Created");
    assert!(post().await.is_err());
    assert_eq!(receiver.calls().len(), 2, "the request arrived although its reply was lost");
    assert_eq!(post().await.unwrap().status(), 201);
}

#[tokio::test]
async fn a_system_starts_migrated_and_leaves_no_database_behind() {
    let (system, observer) = tokio::join!(System::builder().idle().start(), System::builder().unmigrated().start());
    assert_eq!(system.db.count("oncepaid.orders").await, 0);
    assert_eq!(system.order("cs_unknown").await, serde_json::Value::Null);
    assert_eq!(observer.db.count("pg_namespace where nspname = 'oncepaid'").await, 0);

    let database = format!("pg_database where datname = '{}'", system.db.name);
    assert_eq!(observer.db.count(&database).await, 1);
    drop(system);
    assert_eq!(observer.db.count(&database).await, 0);
}
