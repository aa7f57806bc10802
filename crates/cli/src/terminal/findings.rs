//! The report that `audit`, `doctor` and `check` end with.

use anyhow::Result;
use oncepaid_operator::{Finding, Level};
use serde::Serialize;

use super::{Output, count};
use crate::exit::Verdict;

#[derive(Serialize)]
struct Report<'a> {
    ok: bool,
    findings: &'a [Finding],
}

impl Output {
    /// Warnings alone leave the verdict a success.
    pub fn findings(self, findings: &[Finding]) -> Result<Verdict> {
        let problems = findings.iter().filter(|finding| finding.is_problem()).count();
        self.result(&Report { ok: problems == 0, findings }, |text| {
            for Finding { check, level, detail, fix } in findings {
                let level = match level {
                    Level::Ok => "ok",
                    Level::Warning => "warning",
                    Level::Problem => "PROBLEM",
                };
                text.line(format_args!("{level:8} {check:16} {detail}"));
                if let Some(fix) = fix {
                    text.line(format_args!("{:25} Fix: {fix}", ""));
                }
            }
            text.section(if problems == 0 {
                "No problems.".into()
            } else {
                format!("{}.", count(problems, "problem"))
            });
        })?;
        Ok(Verdict::finding_if(problems > 0))
    }
}
