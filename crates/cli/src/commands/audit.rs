//! `oncepaid audit`: checks the invariants against the data.

use anyhow::Result;

use crate::connect::Connect;
use crate::exit::Verdict;
use crate::terminal::Output;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    connect: Connect,
}

pub async fn run(args: Args, output: Output) -> Result<Verdict> {
    let operator = args.connect.operator().await?;
    let spinner = output.progress("Checks done:", None);
    let findings = operator.audit(|done| spinner.set_position(done)).await?;
    drop(spinner);
    output.findings(&findings)
}
