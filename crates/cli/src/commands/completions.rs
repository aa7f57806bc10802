//! `oncepaid completions`: a completion script for a shell.

use anyhow::Result;
use clap::CommandFactory;

use crate::Cli;
use crate::exit::Verdict;
use crate::terminal::Output;

#[derive(Debug, clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<Verdict> {
    // Through a buffer, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "oncepaid", &mut script);
    Output::raw(&script)?;
    Ok(Verdict::Success)
}
