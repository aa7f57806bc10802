//! Loopback ports, and an HTTP client for them.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, TcpListener},
    ops::Range,
    sync::Mutex,
};

use crate::wait::PATIENCE;

/// Below the ephemeral range, so that no outgoing connection takes a server's port while it restarts.
const PORTS: Range<u16> = 16_000..32_000;

/// A loopback port that is free, and that this process has not been given before.
pub fn free_port() -> u16 {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    PORTS
        .map(|_| rand::random_range(PORTS))
        .find(|&port| GIVEN.lock().unwrap().insert(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("a free loopback port")
}

pub async fn is_listening(port: u16) -> bool {
    tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.is_ok()
}

/// A client for plain HTTP on loopback: no proxy, no redirects, and no time spent loading certificates.
pub fn http_client() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only([])
        .timeout(PATIENCE)
        .build()
        .expect("an HTTP client")
}
