//! What `audit`, `doctor` and `check` report.

use std::fmt::Display;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    /// Worth knowing, or could not be checked.
    Warning,
    Problem,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    /// What was checked: a stable name for scripts.
    pub check: &'static str,
    pub level: Level,
    pub detail: String,
    pub fix: Option<String>,
}

impl Finding {
    pub fn ok(check: &'static str, detail: impl Display) -> Self {
        Self { check, level: Level::Ok, detail: detail.to_string(), fix: None }
    }

    pub fn warning(check: &'static str, detail: impl Display, fix: impl Display) -> Self {
        Self { level: Level::Warning, ..Self::problem(check, detail, fix) }
    }

    pub fn problem(check: &'static str, detail: impl Display, fix: impl Display) -> Self {
        Self { check, level: Level::Problem, detail: detail.to_string(), fix: Some(fix.to_string()) }
    }

    pub fn is_problem(&self) -> bool {
        self.level == Level::Problem
    }
}

/// `a, b and 3 more`.
pub fn some_of(names: &[impl AsRef<str>], total: usize) -> String {
    const NAMED: usize = 5;
    let named: Vec<&str> = names.iter().take(NAMED).map(AsRef::as_ref).collect();
    match total.saturating_sub(named.len()) {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
