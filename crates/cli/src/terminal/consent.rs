//! `--dry-run` and `--yes`: a change says what it will do, and asks first.

use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail};
use oncepaid_operator::Refusal;

use super::{Output, Text};

#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Consent {
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask before changing anything
    #[arg(long, short)]
    pub yes: bool,
}

impl Consent {
    /// Says what is about to happen, and fails unless the operator agrees.
    pub fn ask(output: Output, describe: impl FnOnce(&mut Text)) -> Result<()> {
        output.remark(describe);
        if !io::stdin().is_terminal() {
            let problem = "there is no terminal to ask on, so nothing was changed";
            bail!(Refusal::Invalid(format!("{problem}: add --yes to go ahead, or --dry-run to preview")));
        }
        write!(io::stderr(), "Go ahead? [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            bail!("cancelled; nothing was changed");
        }
        Ok(())
    }
}
