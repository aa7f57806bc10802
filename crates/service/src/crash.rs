//! Named points at which a test can make a process fail.

use std::sync::LazyLock;

/// Aborts if `ONCEPAID_CRASH_AT` is `name`. Without the `crash-points` feature it compiles to nothing.
#[inline]
pub fn point(name: &'static str) {
    static CHOSEN: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("ONCEPAID_CRASH_AT").ok());

    if cfg!(feature = "crash-points") && CHOSEN.as_deref() == Some(name) {
        eprintln!("crashing at {name}");
        std::process::abort();
    }
}

/// Panics if `ONCEPAID_PANIC_ON` is `subject`, as a bug that one order sets off would. Also only with the feature.
#[inline]
pub fn bug(subject: &str) {
    static CHOSEN: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("ONCEPAID_PANIC_ON").ok());

    assert!(!cfg!(feature = "crash-points") || CHOSEN.as_deref() != Some(subject), "a planted bug");
}
