//! IDs as operators type them.

use std::collections::HashSet;

use oncepaid_core::text::storable;

use super::Refusal;
use super::finding::some_of;

/// Trimmed, and without blanks or repeats.
pub fn tidy(ids: &[String]) -> Vec<String> {
    let mut seen = HashSet::new();
    ids.iter().map(|id| id.trim()).filter(|id| !id.is_empty() && seen.insert(*id)).map(storable).collect()
}

/// Those that are numbers, as only job IDs are.
pub fn of_jobs(ids: &[String]) -> Vec<i64> {
    ids.iter().filter_map(|id| id.parse().ok()).collect()
}

/// Turns a whole request down if any of its IDs is `unknown`, naming the first few.
pub fn refuse_unknown(unknown: &[String], problem: &str) -> Result<(), Refusal> {
    if unknown.is_empty() {
        return Ok(());
    }
    let list = some_of(unknown, unknown.len());
    Err(Refusal::NotFound(format!("{list}: {problem}. Nothing was changed")))
}
