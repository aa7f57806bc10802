//! Reads `.env`. Values are taken as typed, where dotenvy's own syntax would drop the `$word` from a password.

use std::{collections::BTreeMap, fs, io::ErrorKind, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};

/// Sets the file's variables, except those that the environment already gives a value. A missing file is fine.
pub fn load(path: &Path) -> Result<()> {
    let text = match fs::read_to_string(path) {
        // A folder of this name is a Python virtual environment.
        Err(error) if error.kind() == ErrorKind::NotFound || path.is_dir() => return Ok(()),
        text => text.with_context(|| format!("cannot read {}; it must be readable UTF-8 text", path.display()))?,
    };
    let from_environment = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    for (name, value) in parse(&text, from_environment).with_context(|| format!("cannot read {}", path.display()))? {
        if from_environment(&name).is_none() {
            let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$").replace('\n', r"\n");
            dotenvy::from_read_override(format!("{name}=\"{escaped}\"").as_bytes())
                .map_err(|_| anyhow!("cannot set {name} from {}", path.display()))?;
        }
    }
    Ok(())
}

/// Errors give the line's number and never its text, which may be a secret.
fn parse(text: &str, from_environment: impl Fn(&str) -> Option<String>) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).zip(1..);
    while let Some((line, number)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let look_up = |name: &str| from_environment(name).or_else(|| variables.get(name).cloned());
        let (name, value) = assignment(line, lines.by_ref().map(|(line, _)| line), look_up)
            .with_context(|| format!("line {number}"))?;
        variables.insert(name.to_owned(), value);
    }
    Ok(variables)
}

fn assignment<'a>(
    line: &'a str,
    later_lines: impl Iterator<Item = &'a str>,
    look_up: impl Fn(&str) -> Option<String>,
) -> Result<(&'a str, String)> {
    let (name, raw) = line.split_once('=').context("expected NAME=value, or a comment that starts with #")?;
    let name = name.strip_prefix("export").filter(|rest| rest.starts_with([' ', '\t'])).unwrap_or(name).trim();
    ensure!(is_name(name), "expected NAME=value, with only letters, digits and _ in the name");
    let value = match raw.trim_start().split_at_checked(1) {
        Some(("'", rest)) => quoted('\'', rest, later_lines)?,
        Some(("\"", rest)) => expand(&quoted('"', rest, later_lines)?, look_up)?,
        _ => {
            let comment = [" #", "\t#"].iter().filter_map(|mark| raw.find(mark)).min();
            expand(raw[..comment.unwrap_or(raw.len())].trim(), look_up)?
        }
    };
    ensure!(!value.contains('\0'), "the value holds a NUL character; remove it");
    Ok((name, value))
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'))
}

/// The text up to the closing quote, which may be on a later line.
fn quoted<'a>(quote: char, first_line: &'a str, later_lines: impl Iterator<Item = &'a str>) -> Result<String> {
    let mut value = String::new();
    for line in std::iter::once(first_line).chain(later_lines) {
        let mut chars = line.chars();
        while let Some(c) = chars.next() {
            if c == quote {
                let rest = chars.as_str().trim();
                ensure!(rest.is_empty() || rest.starts_with('#'), "text follows the closing quote; remove it");
                return Ok(value);
            }
            let is_escape = quote == '"' && c == '\\' && chars.as_str().starts_with(['"', '\\', '$']);
            value.extend(if is_escape { chars.next() } else { Some(c) });
        }
        value.push('\n');
    }
    bail!("the value's quote is never closed")
}

/// Replaces each `${NAME}`. Any other `$` is part of the value.
fn expand(text: &str, look_up: impl Fn(&str) -> Option<String>) -> Result<String> {
    let mut parts = text.split("${");
    let mut value = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').filter(|(name, _)| is_name(name)) {
            Some((name, rest)) => {
                let found = look_up(name).context(
                    "${…} names a variable that is not set; set it above, or put the value in single quotes",
                )?;
                value.extend([found.as_str(), rest]);
            }
            None => value.extend(["${", part]),
        }
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_values_as_people_write_them() {
        for (text, expected) in [
            ("\u{feff}A=one\r\nB=two\r\n", "one"),
            ("# note\rA=one\rB=two\r", "one"),
            ("# note\n\n  export A = one two  # why", "one two"),
            ("A=pa$word$1#x'y\\z", "pa$word$1#x'y\\z"),
            ("A=\"pa$word # \\\"x\\\" \\$\" # why", "pa$word # \"x\" $"),
            ("A='${B} \\'", "${B} \\"),
            ("A=\"one\r\ntwo\"\r\n", "one\ntwo"),
            ("B=two\nA=${B}-${SET}-${", "two-outside-${"),
            ("A=first\nA=é", "é"),
            ("A= # unset", ""),
        ] {
            let variables = parse(text, |name| (name == "SET").then(|| "outside".into())).unwrap();
            assert_eq!(variables["A"], expected, "{text:?}");
        }
    }

    #[test]
    fn errors_name_the_line_but_not_its_text() {
        for line in ["hunter2", "A='hunter2", "A=\"hunter2\"x", "A=${hunter2}", "://hunter2?a=b", "A=hunter2\0"] {
            let error = format!("{:#}", parse(&format!("B=1\n{line}"), |_| None).unwrap_err());
            assert!(error.starts_with("line 2: ") && !error.contains("hunter2"), "{error}");
        }
    }
}
