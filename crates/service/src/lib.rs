//! What the binaries share: settings, logs, metrics and shutdown.
