//! Turns signals into a request to drain.

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Once it exists, neither SIGTERM nor SIGINT ends the process by itself.
pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    pub fn listen() -> Self {
        let listen = |kind| signal(kind).expect("a process may handle SIGTERM and SIGINT");
        Self { terminate: listen(SignalKind::terminate()), interrupt: listen(SignalKind::interrupt()) }
    }

    pub async fn either(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }

    pub async fn interrupt(&mut self) {
        self.interrupt.recv().await;
    }
}

/// Cancelled by the first SIGTERM or SIGINT. A second SIGINT ends the process at once, which loses no work.
pub(crate) fn on_signal() -> CancellationToken {
    let (mut signals, shutdown) = (Signals::listen(), CancellationToken::new());
    let trigger = shutdown.clone();
    tokio::spawn(async move {
        signals.either().await;
        tracing::info!("shutting down");
        trigger.cancel();
        signals.interrupt().await;
        std::process::exit(130);
    });
    shutdown
}
