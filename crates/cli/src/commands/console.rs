//! `oncepaid console`: starts the web console and prints its link.

use std::net::{SocketAddr, TcpListener};

use anyhow::{Context, Result, bail};
use oncepaid_operator::Refusal;
use url::Host;

use crate::connect::Connect;
use crate::console::{Console, Guard};
use crate::exit::Verdict;
use crate::terminal::Output;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The address to serve on; port 0 takes a free one
    #[arg(long, env = "ONCEPAID_CONSOLE_LISTEN", value_name = "IP:PORT", default_value = "127.0.0.1:8090")]
    listen: SocketAddr,
    /// Show everything, and refuse every action
    #[arg(long, env = "ONCEPAID_CONSOLE_READ_ONLY", value_parser = clap::builder::BoolishValueParser::new())]
    read_only: bool,
    /// A name by which browsers reach the console, besides loopback's. Needed to listen beyond loopback
    #[arg(long, env = "ONCEPAID_CONSOLE_HOSTS", value_name = "NAME", value_delimiter = ',', value_parser = Host::parse)]
    allow_host: Vec<Host>,
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let Args { listen, read_only, allow_host, connect } = args;
    if !listen.ip().is_loopback() && allow_host.is_empty() {
        bail!(Refusal::Invalid(format!(
            "{listen} is not a loopback address, and the console speaks plain HTTP. Reach it through an SSH tunnel, \
             or, in a container or behind a TLS proxy, give the name that browsers use with --allow-host"
        )));
    }
    let operator = connect.operator().await?;
    let listener = TcpListener::bind(listen)
        .with_context(|| format!("cannot listen on {listen}; choose a free address with --listen"))?;
    let address = listener.local_addr()?;
    let authority = match allow_host.first().filter(|_| address.ip().is_unspecified()) {
        Some(host) => format!("{host}:{}", address.port()),
        None => address.to_string(),
    };
    let guard = Guard::new(allow_host, read_only);
    let url = guard.link(&authority);
    let server = Console::new(operator, guard).serve(listener)?;

    output.result(&serde_json::json!({ "url": url, "read_only": read_only }), |text| {
        let power = if read_only { "see every order" } else { "see every order and act as you" };
        text.line(format_args!("The console is at {url}"));
        text.line(format_args!("Whoever has this link can {power}. Ctrl-C stops it."));
    })?;
    server.await?;
    Ok(Verdict::Success)
}
