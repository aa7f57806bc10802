//! Exit codes: 0 success, 1 failure, 2 a wrong call, 3 a finding.

use std::process::ExitCode;

use oncepaid_operator::Refusal;

/// How a command that ran to its end went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Success,
    /// The command worked, and found something that needs a person.
    Finding,
}

impl Verdict {
    pub fn finding_if(found: bool) -> Self {
        if found { Self::Finding } else { Self::Success }
    }
}

pub fn code(result: &anyhow::Result<Verdict>) -> ExitCode {
    ExitCode::from(match result {
        Ok(Verdict::Success) => 0,
        Ok(Verdict::Finding) => 3,
        Err(error) if matches!(error.downcast_ref(), Some(Refusal::Invalid(_))) => 2,
        Err(_) => 1,
    })
}
