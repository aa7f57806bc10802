//! The cells that describe another shop's licence key.

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};
use oncepaid_core::config::MAX_ACTIVATIONS;

const NO_LIMIT: [&str; 5] = ["never", "lifetime", "perpetual", "unlimited", "0"];
/// Those that can be read in one way only.
const DATES: [&str; 10] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%B %d %Y",
    "%d-%B-%Y",
    "%Y%m%d",
    "%A, %B %d, %Y",
];

/// A spreadsheet shows a long number as 1.23457E+17, and saves that.
pub fn key(text: &str) -> Result<&str> {
    let is_rounded = text.contains("E+") && text.replace(',', ".").parse::<f64>().is_ok();
    ensure!(
        !is_rounded,
        "is {text:?}, which looks like a key that a spreadsheet turned into a number; export the column as text"
    );
    ensure!(text.contains(char::is_alphanumeric), "is {text:?}, which has no letter or digit; delete that row");
    super::cell::not_a_total(text)
}

/// Separated by commas, semicolons or bars, perhaps as a JSON or Postgres array.
pub fn entitlements(text: &str) -> Vec<String> {
    let names =
        text.split([',', ';', '|']).map(|name| name.trim_matches(|c: char| c.is_whitespace() || "[]{}\"'".contains(c)));
    names.filter(|name| !name.is_empty()).map(str::to_owned).collect()
}

pub fn activations(text: &str) -> Result<Option<u32>> {
    if NO_LIMIT.contains(&&*text.to_lowercase()) {
        return Ok(None);
    }
    let most = super::cell::credits(text)
        .ok()
        .and_then(|most| most.try_into().ok())
        .filter(|most| (1..=MAX_ACTIVATIONS).contains(most));
    most.map(Some)
        .with_context(|| format!("is {text:?}; write a number from 1 to {MAX_ACTIVATIONS}, or leave it empty"))
}

pub fn is_yes(text: &str) -> Result<bool> {
    match &*text.to_lowercase() {
        "1" | "1.0" | "true" | "t" | "yes" | "y" => Ok(true),
        "0" | "0.0" | "false" | "f" | "no" | "n" => Ok(false),
        _ => bail!("is {text:?}; write true or false"),
    }
}

/// In Unix seconds. A date alone lasts to its end, and a time without a zone is UTC.
pub fn expiry(text: &str) -> Result<Option<i64>> {
    if NO_LIMIT.contains(&&*text.to_lowercase()) {
        return Ok(None);
    }
    let is_whole_year = |date: &NaiveDate| (1970..=9999).contains(&date.year());
    let zoned = text.parse().or_else(|_| DateTime::parse_from_str(text, "%Y-%m-%d %H:%M:%S%.f%#z")).ok();
    let timed = |date: &str| {
        let at = |time| NaiveDateTime::parse_from_str(text.trim_suffix(" UTC"), &format!("{date}{time}")).ok();
        [" %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M"]
            .into_iter()
            .find_map(at)
            .filter(|at| is_whole_year(&at.date()))
    };
    let day_end =
        |date: &str| NaiveDate::parse_from_str(text, date).ok().filter(is_whole_year)?.succ_opt()?.and_hms_opt(0, 0, 0);
    let plain =
        || DATES.iter().find_map(|date| timed(date).or_else(|| day_end(date))).map(|at| at.and_utc().timestamp());
    let unix = || text.parse().ok().filter(|seconds| (1_000_000_000..10_000_000_000).contains(seconds));
    zoned.map(|at| at.timestamp()).or_else(unix).or_else(plain).map(Some).with_context(|| {
        format!("is {text:?}, which is no date, or one that could be read in two ways; write it as 2030-01-31")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_a_date_only_if_it_has_one_meaning() {
        for text in [
            "2030-01-31",
            "2030/1/31",
            "31.01.2030",
            "Jan 31, 2030",
            "31 January 2030",
            "31-Jan-2030",
            "20300131",
            "1896134400",
            "2030-02-01T00:00:00.000000Z",
            "2030-02-01 01:00:00+01",
            "2030-02-01 00:00:00 UTC",
            "2030-02-01 00:00",
        ] {
            assert_eq!(expiry(text).unwrap(), Some(1_896_134_400), "{text}");
        }
        for text in ["01/02/2030", "1/31/30", "31.01.30", "47514", "2030-02-30", "soon"] {
            assert!(expiry(text).is_err(), "{text}");
        }
    }

    #[test]
    fn reads_lists_as_exports_write_them() {
        for text in ["a,b", "a; b", "a|b|", "{a,b}", r#"["a", "b"]"#] {
            assert_eq!(entitlements(text), ["a", "b"], "{text}");
        }
    }
}
