//! Named points at which a test can make a process die.

/// Aborts if `ONCEPAID_CRASH_AT` is `name`. Without the `crash-points` feature it compiles to nothing.
#[inline]
pub fn point(name: &'static str) {
    use std::sync::LazyLock;
    static CHOSEN: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("ONCEPAID_CRASH_AT").ok());

    if cfg!(feature = "crash-points") && CHOSEN.as_deref() == Some(name) {
        eprintln!("crashing at {name}");
        std::process::abort();
    }
}
