//! Starts what `oncepaid dev` and the tests need on this machine. Nothing that it starts can outlive its parent.

mod console;
pub mod install;
mod net;
mod postgres;
mod process;
mod wait;

pub use console::start_console;
pub use net::{free_port, http_client, is_listening};
pub use postgres::Postgres;
pub use process::{Process, output_of};
pub use wait::{PATIENCE, try_until, until, until_within};
