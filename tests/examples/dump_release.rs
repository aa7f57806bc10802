//! Prints the database that a release's programs leave, for the upgrade tests.
//!
//! `cargo run --example dump_release -- FOLDER_OF_PROGRAMS > tests/e2e/upgrade/version_N.sql`

#[allow(dead_code, reason = "the tests read what this only plays")]
#[path = "../e2e/upgrade/past.rs"]
mod past;

use oncepaid_devkit::{Answer, Binaries, Postgres, RabbitMq, Receiver, System, output_of, until};
use past::{CATALOG, HOOK_TYPES, Past, Step};

/// Apart from deliveries that have failed.
const DUE: &str = "oncepaid.jobs where run_at < now() + interval '5 seconds' and failures = 0";

#[tokio::main]
async fn main() {
    let programs = Binaries(std::env::args_os().nth(1).expect("the folder of the release's programs").into());
    let (postgres, rabbitmq) = tokio::try_join!(Postgres::launch(), RabbitMq::launch()).expect("the servers");
    let app = Receiver::start();
    let builder = System::builder().postgres(&postgres.url()).rabbitmq(&rabbitmq.url()).binaries(programs);
    let mut system = builder.config(CATALOG).config(&app.hook("app", &HOOK_TYPES)).start().await;

    Past::play(&system.stripe.clone(), async |step| match step {
        Step::Deliver(events) => {
            system.deliver(&events).await;
            until("the work is done", async || system.workers.is_empty() || system.db.count(DUE).await == 0).await;
        }
        Step::Spend(user, amount) => {
            system.db.execute(&format!("select oncepaid.spend_credits('{user}', {amount}, 'spend_{amount}')")).await;
        }
        Step::BreakReceiver => app.answer(Answer::status(503)),
        Step::StopWorker => drop(system.workers.remove(0).terminate().await),
    })
    .await;

    let mut dump = postgres.command("pg_dump");
    dump.args(["--inserts", "--no-owner", &system.db.url]);
    let dump = output_of(dump).await.expect("a dump");
    // Without pg_dump's headings and psql's commands.
    let is_statement =
        |line: &&str| !line.starts_with("-- Name:") && !line.starts_with("\\") && !["", "--"].contains(line);
    dump.lines().filter(is_statement).for_each(|line| println!("{line}"));
}
