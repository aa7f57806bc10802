//! Builds from the committed query data, so that a user's `DATABASE_URL` is never consulted.

fn main() {
    println!("cargo:rerun-if-changed=../../migrations");
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rerun-if-env-changed=SQLX_OFFLINE_DIR");
    // `cargo xtask prepare` sets this to check the queries against a live database.
    if std::env::var_os("SQLX_OFFLINE_DIR").is_none() {
        println!("cargo:rustc-env=SQLX_OFFLINE=true");
    }
}
