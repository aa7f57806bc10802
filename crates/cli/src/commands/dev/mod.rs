//! `oncepaid dev`: `serve` and the console, as children of this program, against a simulated Stripe.

mod setting;

use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use oncepaid_core::Config;
use oncepaid_dev::confine::Bounds;
use oncepaid_dev::{Counter, Shop};
use oncepaid_engine::settings::ConfigArgs;
use oncepaid_launch::install::POSTGRES;
use oncepaid_launch::{Postgres, Process, free_port, http_client, start_console};
use oncepaid_service::settings::secret;
use oncepaid_service::shutdown::Signals;
use oncepaid_sim::{Endpoint, Sim};
use oncepaid_store::operator::overview;
use oncepaid_store::{Db, Error, Purpose, simulation};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tempfile::TempDir;
use url::Url;

use self::setting::Setting;
pub use self::setting::{FILE, SIMULATOR};
use crate::connect::explain;
use crate::exit::Verdict;
use crate::terminal::Output;

/// Each is used if it is free, so that an app's settings usually outlast a restart.
const API_PORT: u16 = 8080;
const CONSOLE_PORT: u16 = 8090;
const STRIPE_PORT: u16 = 12111;

#[derive(Debug, clap::Args)]
#[command(after_help = "It starts empty, and clears what it simulated when it stops.")]
pub struct Args {
    /// A database that has never served a Stripe account [default: a private Postgres]
    #[arg(long, env = "DATABASE_URL", value_parser = secret)]
    database_url: Option<SecretString>,
    /// Start a private Postgres, even if DATABASE_URL is set
    #[arg(long)]
    private: bool,
    /// SQL to run first, such as your hooks' functions
    #[arg(long, value_name = "FILE")]
    sql: Vec<PathBuf>,
    /// Send the HTTP hooks to this origin, such as http://localhost:3000 [default: only those on this machine are sent]
    #[arg(long, value_name = "URL", value_parser = origin)]
    hooks_to: Option<Url>,
    /// The port for the API, on loopback [default: 8080, or else a free one]
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    config: ConfigArgs,
    /// A command to run with the simulation's variables, such as your app or its tests. It stops when that ends
    #[arg(last = true)]
    command: Vec<String>,
}

fn origin(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/");
    url.ok_or("give a scheme, a host and a port, such as http://localhost:3000. Each hook keeps its path")
}

fn listen_near(port: u16) -> std::io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, free_port())))
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let config = args.config.load()?;
    let mut signals = Signals::listen();
    let (url, postgres) = match args.database_url.clone().filter(|_| !args.private) {
        Some(url) => (url, None),
        None => {
            POSTGRES.locate().context("there is no DATABASE_URL, so a private Postgres is needed")?;
            let postgres = Postgres::launch().await?;
            (postgres.url().into(), Some(postgres))
        }
    };
    let db = Db::new(&url, "oncepaid-dev", Purpose::Operator, 1)?;
    simulation::begin(&db).await.map_err(|error| match error.is_unreachable() {
        true => explain(error).context("the database at DATABASE_URL does not answer; --private starts one"),
        false => error.into(),
    })?;
    let ran = tokio::select! {
        ran = simulate(&args, config, &db, url.expose_secret(), postgres.is_some(), output) => ran,
        // Tests that were cut short have not passed.
        () = signals.either() => match args.command.first() {
            Some(program) => Err(anyhow!("stopped before {program} had ended")),
            None => Ok(()),
        },
    };
    let cleared = match postgres {
        // It goes with all that it holds.
        Some(_) => Ok(()),
        None => tokio::select! {
            cleared = simulation::end(&db) => cleared.map_err(Into::into),
            () = signals.interrupt() => Err(anyhow!("interrupted")),
        },
    };
    let cleared = cleared.context("what was simulated is still in the database; `oncepaid dev -- true` clears it");
    ran.and(cleared).map(|()| Verdict::Success)
}

/// Ends when the command does, or with an error. Dropping it ends every child.
async fn simulate(
    args: &Args,
    config: Config,
    db: &Db,
    database_url: &str,
    is_private: bool,
    output: Output,
) -> Result<()> {
    for file in &args.sql {
        let sql = std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        let running = db.run(async |db| simulation::run_script(db, sql.trim_prefix('\u{feff}')).await);
        let cause = |error: Error| error.refusal().map_or(error.to_string(), |(_, message)| message.to_owned());
        running.await.map_err(|error| anyhow!("{} failed: {}", file.display(), cause(error)))?;
    }
    let (counter, folder) = (Counter::bind()?, TempDir::with_prefix("oncepaid-dev-")?);
    let (smtp_url, sink) = (std::env::var("SMTP_URL").ok(), counter.sink());
    let bounds = Bounds { sink: &sink, hooks_to: args.hooks_to.as_ref(), smtp_url: smtp_url.as_deref() };
    let confined = bounds.confine(&args.config.text()?, &config)?;
    std::fs::write(folder.path().join("oncepaid.toml"), &confined.text)?;
    confined.notes.iter().chain(&config.hidden_products(&[])).for_each(|note| output.warn(note));

    let listener = listen_near(STRIPE_PORT)?;
    // Of two that start at once, only the one that got Stripe's port tries the other usual ones.
    let is_first = listener.local_addr()?.port() == STRIPE_PORT;
    let port_near =
        |usual| if is_first { listen_near(usual)?.local_addr().map(|it| it.port()) } else { Ok(free_port()) };
    let (stripe, port) = (Sim::start_on(listener)?, args.port.map_or_else(|| port_near(API_PORT), Ok)?);
    let mut setting = Setting::new(&config, &stripe, &counter.url, port);
    if is_private {
        setting.share("DATABASE_URL", database_url);
    }
    let endpoint = Endpoint::new(format!("{}/webhooks/stripe", setting.api_url), &setting.webhook_secret);
    let counter = counter.open(Arc::new(Shop::open(stripe, config, database_url, endpoint)?))?;

    let own = |arguments: &[&str]| setting.own_command(arguments, folder.path(), database_url);
    let mut serve = Process::spawn_aloud(own(&["serve"])?.stdout(Stdio::null()))?;
    let is_ready = async || {
        let answer = http_client().get(format!("{}/readyz", setting.api_url)).send().await;
        answer.is_ok_and(|it| it.status().is_success())
            && db.run(overview::live_workers).await.is_ok_and(|it| !it.is_empty())
    };
    let remedy = if is_private {
        ", for the cause above. A private Postgres has only what --sql makes"
    } else {
        ", for the cause above"
    };
    serve.started("serve", is_ready).await.map_err(|_| anyhow!("the services did not start{remedy}"))?;
    let (_console, link) =
        start_console(&mut own(&["console"])?, port_near(CONSOLE_PORT)?, &folder.path().join("console")).await?;

    let file = setting.write_file()?;
    if file.is_none() {
        output.warn(format_args!(
            "{FILE} is another simulation's. Reach this one with --simulator {}",
            setting.simulator_url
        ));
    }
    let (api, simulator) = (&setting.api_url, &setting.simulator_url);
    output.result(
        &json!({ "console": link, "api": api, "simulator": simulator, "variables": file.as_ref().map(|_| FILE) }),
        |text| {
            let variables =
                file.as_ref().map_or_default(|_| format!("{FILE}. For other oncepaid commands: set -a; . ./{FILE}"));
            text.line("Stripe is simulated. In this folder, try: oncepaid simulate buy USER PRODUCT").fields([
                ("Console", link.clone()),
                ("API", format!("{api}/v1")),
                ("Variables", variables),
            ]);
        },
    )?;
    let mut command = match args.command.split_first() {
        Some((program, arguments)) => {
            Some(Process::spawn_aloud(Command::new(program).args(arguments).envs(setting.shared()))?)
        }
        None => None,
    };
    let watching = async {
        loop {
            ensure!(serve.is_running(), "`oncepaid serve` stopped");
            if let Some(status) = command.as_mut().and_then(Process::exit_status) {
                ensure!(status.success(), "{} failed ({status})", args.command[0]);
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        ended = watching => ended,
        ended = counter => Ok(ended?),
    }
}
