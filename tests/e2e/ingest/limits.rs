//! Bad bodies and overload.

use futures_util::{StreamExt, future::join_all, stream::FuturesUnordered};
use oncepaid_devkit::{System, send};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use super::{event, ingest_only, stall_writes};

const MIB: usize = 1024 * 1024;

/// Sends a request's head, with a well-formed signature that cannot be checked before the body is read.
async fn begin_request(system: &System, framing: &str) -> TcpStream {
    let mut stream = TcpStream::connect(system.ingests[0].url.trim_start_matches("http://")).await.unwrap();
    let signature = format!("t={},v1={}", system.stripe.now(), "0".repeat(64));
    let head =
        format!("POST /webhooks/stripe HTTP/1.1\r\nhost: x\r\nstripe-signature: {signature}\r\n{framing}\r\n\r\n");
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

async fn status_of(stream: TcpStream) -> String {
    let line = BufReader::new(stream).lines().next_line().await.unwrap().expect("a status line");
    line.split(' ').nth(1).unwrap().to_owned()
}

fn padded_event(id: &str, bytes: usize) -> String {
    let event = event(id);
    " ".repeat(bytes - event.len()) + &event
}

#[tokio::test]
async fn four_mebibytes_is_the_limit_whether_declared_or_chunked() {
    let system = ingest_only().await;
    assert_eq!(send(system.webhook(padded_event("evt_1", 4 * MIB))).await.0, 200);

    let declared = begin_request(&system, &format!("content-length: {}", 4 * MIB + 1)).await;
    assert_eq!(status_of(declared).await, "413", "before any of the body is sent");

    let mut chunked = begin_request(&system, "transfer-encoding: chunked").await;
    chunked.write_all(format!("{:x}\r\n{}", 8 * MIB, " ".repeat(4 * MIB + 1)).as_bytes()).await.unwrap();
    assert_eq!(status_of(chunked).await, "413");
}

#[tokio::test]
async fn a_compressed_body_is_refused_unread() {
    let system = ingest_only().await;
    assert_eq!(status_of(begin_request(&system, "content-encoding: gzip\r\ncontent-length: 100").await).await, "400");
}

#[tokio::test]
async fn stalled_large_bodies_are_shed_or_timed_out_while_events_get_through() {
    let system = ingest_only().await;
    let mut stalled = Vec::new();
    for _ in 0..10 {
        let mut stream = begin_request(&system, &format!("content-length: {}", 4 * MIB)).await;
        // A request that is shed may be closed before all this is written.
        if stream.write_all(&vec![b' '; 3 * MIB]).await.is_ok() {
            stalled.push(status_of(stream));
        }
    }
    assert_eq!(send(system.webhook(event("evt_small"))).await.0, 200);

    let statuses = join_all(stalled).await;
    assert!(statuses.iter().all(|status| status == "408" || status == "503"), "{statuses:?}");
    assert!(statuses.contains(&"408".into()));
    assert!(system.ingests[0].metrics().await.contains(r#"reason="overloaded""#), "30 MiB is over the budget");
    assert_eq!(send(system.webhook(padded_event("evt_large", MIB))).await.0, 200, "the budget is free again");
}

#[tokio::test]
async fn load_far_beyond_capacity_is_shed_and_every_200_is_stored() {
    let system = System::builder().workers(0).env("ONCEPAID_MAX_WAITING_EVENTS", "10").start().await;
    let stall = stall_writes(&system).await;
    let deliver = async |n| {
        let id = format!("evt_{n}");
        (system.webhook(event(&id)).send().await.unwrap(), id)
    };
    let mut answers: FuturesUnordered<_> = (0..250).map(deliver).collect();

    // The queue and the two batches being written hold fewer than 65. The rest do not wait for Postgres.
    for _ in 0..185 {
        let (response, _) = answers.next().await.unwrap();
        assert_eq!(response.status(), 503);
        assert_eq!(response.headers()["retry-after"], "1");
    }
    drop(stall);
    let accepted: Vec<_> =
        answers.filter_map(async |(response, id)| (response.status() == 200).then_some(id)).collect().await;
    let stored = system.db.column("select id from oncepaid.events").await;
    assert!(accepted.iter().all(|id| stored.contains(&id.as_str().into())));
    assert!((1..65).contains(&stored.len()), "{} stored", stored.len());
    assert_eq!(send(system.webhook(event("evt_after"))).await.0, 200);
}

#[tokio::test]
async fn an_unsigned_flood_needs_no_database_and_leaves_few_log_lines() {
    let system = ingest_only().await;
    let _stall = stall_writes(&system).await;
    let url = format!("{}/webhooks/stripe", system.ingests[0].url);
    for _ in 0..20 {
        let answers = join_all((0..20).map(|_| send(system.http.post(&url).body("[".repeat(1000))))).await;
        assert!(answers.iter().all(|(status, problem)| *status == 400 && problem["code"] == "missing_signature"));
    }
    assert!((1..20).contains(&system.logs().matches("missing_signature").count()), "{}", system.logs());
}
