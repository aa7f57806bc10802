//! A TCP proxy that misbehaves on request, as networks do.

use std::{
    io,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};
use url::Url;

/// How long after its client has given up a server notices that a silent connection is dead, unless it is told otherwise.
const SERVER_KEEPALIVE: Duration = Duration::from_secs(60);

pub struct Proxy {
    url: String,
    link: Arc<Mutex<Link>>,
    _listener: AbortOnDropHandle<()>,
}

/// Each connection keeps the two tokens that were current when it was made.
#[derive(Default)]
struct Link {
    cut: CancellationToken,
    silenced: CancellationToken,
    delay: Duration,
    server_keepalive: Option<Duration>,
    reply_to_lose: Option<Vec<u8>>,
}

impl Proxy {
    /// How the row from `oncepaid.write_batch` begins: three columns, the first of them null.
    pub const ANSWER_TO_A_WORKERS_WRITE: &[u8] = b"\x00\x03\xff\xff\xff\xff";

    /// Starts a proxy for the server in `url`, of any scheme.
    pub async fn start(url: &str) -> Self {
        let mut url = Url::parse(url).expect("a URL");
        let server = format!("{}:{}", url.host_str().expect("a host"), url.port().expect("a URL with a port"));
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.expect("a loopback port");
        url.set_ip_host(Ipv4Addr::LOCALHOST.into()).expect("a URL with a host");
        url.set_port(Some(listener.local_addr().expect("a bound port").port())).expect("a URL with a host");
        let link = Arc::<Mutex<Link>>::default();
        let listener = AbortOnDropHandle::new(tokio::spawn(accept(listener, server, link.clone())));
        Self { url: url.as_str().trim_end_matches('/').to_owned(), link, _listener: listener }
    }

    /// The URL given to [`Self::start`], leading through the proxy.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Closes every connection, and each new one until [`Self::restore`].
    pub fn cut(&self) {
        self.link.lock().unwrap().cut.cancel();
    }

    /// Passes nothing more, not even a close, on any connection made before [`Self::restore`].
    pub fn silence(&self) {
        self.link.lock().unwrap().silenced.cancel();
    }

    /// This proxy would answer the server's own probes, so it has to be told how soon they would end a silent connection.
    pub fn with_server_keepalive(self, time: Duration) -> Self {
        self.link.lock().unwrap().server_keepalive = Some(time);
        self
    }

    /// Holds up each chunk, in both directions.
    pub fn delay(&self, delay: Duration) {
        self.link.lock().unwrap().delay = delay;
    }

    /// Once: closes the connection on which the server says `marker`, instead of passing that on.
    pub fn lose_reply_with(&self, marker: &[u8]) {
        self.link.lock().unwrap().reply_to_lose = Some(marker.to_vec());
    }

    pub fn has_lost_reply(&self) -> bool {
        self.link.lock().unwrap().reply_to_lose.is_none()
    }

    /// Lets new connections work. Those that went silent stay so.
    pub fn restore(&self) {
        let mut link = self.link.lock().unwrap();
        let Link { cut, silenced, delay, .. } = &mut *link;
        *delay = Duration::ZERO;
        for token in [cut, silenced].into_iter().filter(|token| token.is_cancelled()) {
            *token = CancellationToken::new();
        }
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
    }
}

async fn accept(listener: TcpListener, server: String, link: Arc<Mutex<Link>>) {
    while let Ok((mut client, _)) = listener.accept().await {
        let (server, link) = (server.clone(), link.clone());
        let (cut, silenced) = {
            let link = link.lock().unwrap();
            (link.cut.clone(), link.silenced.clone())
        };
        tokio::spawn(cut.run_until_cancelled_owned(async move {
            let mut server = TcpStream::connect(server).await?;
            let went_silent = tokio::select! {
                biased;
                () = silenced.cancelled() => true,
                _ = relay(&mut client, &mut server, &link) => false,
            };
            if went_silent {
                let _ = tokio::io::copy(&mut client, &mut tokio::io::sink()).await;
                let keepalive = link.lock().unwrap().server_keepalive;
                tokio::time::sleep(keepalive.unwrap_or(SERVER_KEEPALIVE)).await;
            }
            io::Result::Ok(())
        }));
    }
}

async fn relay(client: &mut TcpStream, server: &mut TcpStream, link: &Mutex<Link>) -> io::Result<((), ())> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let is_lost = |reply: &[u8]| {
        let is_in_reply = |marker: &mut Vec<u8>| reply.windows(marker.len()).any(|window| window == marker);
        link.lock().unwrap().reply_to_lose.take_if(is_in_reply).is_some()
    };
    tokio::try_join!(pump(from_client, to_server, link, |_| false), pump(from_server, to_client, link, is_lost))
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    link: &Mutex<Link>,
    is_lost: impl Fn(&[u8]) -> bool,
) -> io::Result<()> {
    let mut chunk = Vec::with_capacity(64 * 1024);
    while from.read_buf(&mut chunk).await? > 0 {
        if is_lost(&chunk) {
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        let delay = link.lock().unwrap().delay;
        if !delay.is_zero() {
            tokio::time::sleep(delay).await;
        }
        to.write_all(&chunk).await?;
        chunk.clear();
    }
    to.shutdown().await
}
