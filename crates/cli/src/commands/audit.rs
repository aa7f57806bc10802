//! `oncepaid audit`: checks the invariants against the data.

use anyhow::Result;

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::Output;

pub async fn run(connect: Connect, output: Output) -> Result<Verdict> {
    let operator = connect.operator().await?;
    let spinner = output.progress("Checks done:", None);
    let findings = operator.audit(|done| spinner.set_position(done)).await?;
    drop(spinner);
    output.findings(&findings)
}
