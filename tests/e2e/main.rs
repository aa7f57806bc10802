//! End-to-end tests: the real binaries against real Postgres and RabbitMQ, with only Stripe simulated.
//!
//! Run them with `cargo xtask test [FILTER]`. Each topic is a module, and each test has its own `System`:
//!
//! ```text
//! let system = System::start("[[product]]\nprice = 'price_pack'\ncredits = 100").await;
//! let sale = system.buy(Checkout::of("price_pack").user("u_1")).await;
//! system.wait_for_status(&sale.id, "fulfilled").await;
//! assert_eq!(system.balance("u_1").await, 100);
//! ```

mod adoption;
mod api;
mod boundaries;
mod chaos;
mod console;
mod crash_points;
mod credits;
mod deploy;
mod effects;
mod going_live;
mod harness;
mod hosting;
mod import;
mod ingest;
mod licensing;
mod lifecycle;
mod manual;
mod operator;
mod outages;
mod pruning;
mod reconcile;
mod traces;
mod trying;
mod typescript;
mod upgrade;
mod worker;
mod writing;
mod xtask;
