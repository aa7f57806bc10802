//! Turns signals into a request to drain.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Cancelled by the first SIGTERM or SIGINT. A second SIGINT ends the process at once, which loses no work.
pub fn on_signal() -> CancellationToken {
    let listen = |kind| signal(kind).expect("a process may handle SIGTERM and SIGINT");
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate()), listen(SignalKind::interrupt()));
    let shutdown = CancellationToken::new();
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("shutting down");
        trigger.cancel();
        interrupt.recv().await;
        std::process::exit(130);
    });
    shutdown
}
