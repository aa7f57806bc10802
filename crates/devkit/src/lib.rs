//! Private Postgres, RabbitMQ and oncepaid processes, for `cargo xtask` and the end-to-end tests.
//!
//! It knows the product only by its public contract, and shares nothing with it but the code that launches programs.
//! Servers return errors, which a person may have to act on. [`System`] and its helpers panic, as assertions do.

mod binaries;
mod certificate;
mod database;
mod open_console;
mod proxy;
mod queues;
mod rabbitmq;
mod receiver;
mod subscriber;
mod system;

pub use binaries::{Binaries, CLI, INGEST, Output, Service, WORKER};
pub use certificate::Certificate;
pub use database::{Database, quote};
pub use oncepaid_launch::*;
pub use open_console::OpenConsole;
pub use proxy::Proxy;
pub use queues::Queues;
pub use rabbitmq::RabbitMq;
pub use receiver::{Answer, Call, HOOK_SECRET, Receiver};
pub use subscriber::Subscriber;
pub use system::{API_TOKEN, Builder, System, TEST_AMQP_URL, TEST_DATABASE_URL, WEBHOOK_SECRET, send};

/// Fails unless `text` contains every one of `parts`.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// Runs `work` to its end from a destructor. It may fail, since a test may have stopped the server concerned.
fn clean_up(work: impl Future<Output = anyhow::Result<()>> + Send) {
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
            let _ = runtime.block_on(async { tokio::time::timeout(std::time::Duration::from_secs(10), work).await });
            runtime.shutdown_background();
        });
    });
}
