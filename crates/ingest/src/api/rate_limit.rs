//! A limit for each client address, kept in this process.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    num::NonZeroU32,
};

use actix_web::{HttpRequest, http::StatusCode, http::header::HeaderName};
use governor::{DefaultDirectRateLimiter, DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};

use crate::problem::Problem;

/// Bounds the table's memory. Clients leave it when their allowance is whole again.
const MAX_CLIENTS: usize = 200_000;

pub struct ClientLimiter {
    clients: DefaultKeyedRateLimiter<Option<IpAddr>>,
    header: HeaderName,
    sweeps: DefaultDirectRateLimiter,
}

impl ClientLimiter {
    pub fn new(per_minute: NonZeroU32, header: HeaderName) -> Self {
        Self {
            header,
            clients: RateLimiter::keyed(Quota::per_minute(per_minute)),
            sweeps: RateLimiter::direct(Quota::per_second(NonZeroU32::MIN)),
        }
    }

    pub fn check(&self, request: &HttpRequest) -> Result<(), Problem> {
        if self.sweeps.check().is_ok() {
            self.clients.retain_recent();
        }
        if self.clients.len() >= MAX_CLIENTS {
            return Err(Problem::overloaded());
        }
        let forwarded_for = request.headers().get_all(&self.header).last().and_then(|value| value.to_str().ok());
        let client = request.peer_addr().map(|peer| client(peer.ip(), forwarded_for));
        self.clients.check_key(&client).map_err(|limited| {
            let wait = limited.wait_time_from(self.clients.clock().now());
            Problem::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", "too many requests from this address")
                .retry_after(wait.as_secs() + 1)
        })
    }
}

/// Only our own proxy is believed, and only for the last entry, which it wrote; a client can forge the rest.
fn client(peer: IpAddr, forwarded_for: Option<&str>) -> IpAddr {
    let peer = peer.to_canonical();
    let is_our_proxy = match peer {
        // Railway's is in 100.64.0.0/10.
        IpAddr::V4(peer) => peer.is_loopback() || peer.is_private() || matches!(peer.octets(), [100, 64..128, ..]),
        IpAddr::V6(peer) => peer.is_loopback() || peer.is_unique_local(),
    };
    let last_entry = forwarded_for.filter(|_| is_our_proxy).and_then(|list| list.rsplit(',').next()).map(str::trim);
    // Some load balancers add the client's port.
    let forwarded = last_entry.and_then(|entry| entry.parse().or(entry.parse().map(|at: SocketAddr| at.ip())).ok());
    match forwarded.unwrap_or(peer).to_canonical() {
        // One subscriber has a whole /64.
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_client_cannot_choose_its_address() {
        for (peer, forwarded_for, expected) in [
            ("203.0.113.9", Some("198.51.100.1"), "203.0.113.9"),
            ("10.0.0.1", Some("192.0.2.1, 198.51.100.1"), "198.51.100.1"),
            ("::ffff:10.0.0.1", Some("198.51.100.1:4711"), "198.51.100.1"),
            ("100.64.0.2", Some("198.51.100.1"), "198.51.100.1"),
            ("100.128.0.2", Some("198.51.100.1"), "100.128.0.2"),
            ("127.0.0.1", Some("unknown"), "127.0.0.1"),
            ("2001:db8::1:2:3:4", None, "2001:db8::"),
        ] {
            assert_eq!(super::client(peer.parse().unwrap(), forwarded_for).to_string(), expected);
        }
    }
}
