//! IDs from the command line, or for `-`, from standard input.

use std::io::{self, Read};

use anyhow::{Context, Result, bail};
use oncepaid_operator::Refusal;

/// Room for a few million IDs.
const MAX_INPUT_BYTES: u64 = 256 << 20;

/// Replaces `-` with the IDs on standard input. None if that was asked for and there are no IDs at all.
pub fn with_stdin(mut ids: Vec<String>) -> Result<Option<Vec<String>>> {
    if !ids.iter().any(|id| id == "-") {
        return Ok(Some(ids));
    }
    ids.retain(|id| id != "-");
    let input = io::read_to_string(io::stdin().take(MAX_INPUT_BYTES))
        .context("cannot read standard input; it must be UTF-8 text with an ID on each line")?;
    if input.len() as u64 == MAX_INPUT_BYTES {
        bail!(Refusal::Invalid("standard input is over 256 MiB; give the IDs in parts".into()));
    }
    ids.extend(split(&input).map(str::to_owned));
    Ok(Some(ids).filter(|ids| !ids.is_empty()))
}

/// Takes the output of `psql -At`, of `jq` with or without `-r`, and a column saved from a spreadsheet.
fn split(input: &str) -> impl Iterator<Item = &str> {
    let lines = input.lines().map(|line| line.split('#').next().unwrap_or_default());
    lines
        .flat_map(|line| line.split(|c: char| c.is_whitespace() || "\u{feff},\"'[]".contains(c)))
        .filter(|id| !id.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_ids_however_they_are_listed() {
        let ids: Vec<_> = super::split("\u{feff}cs_1\r\n\n  \"cs_2\", # why\n[\"evt_3\",4]").collect();
        assert_eq!(ids, ["cs_1", "cs_2", "evt_3", "4"]);
    }
}
