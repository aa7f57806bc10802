//! What leaves Postgres after an order commits, and the recipes that are built on it.

mod email;
mod http;
pub mod mail_server;
mod recipes;
mod stripe_writes;
mod supabase;

/// The fenced blocks of one language in a page of the manual.
pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}
