//! One cell's value, as spreadsheets and database exports write it.

use anyhow::{Context, Result, bail, ensure};

/// Stripe's limit for an ID. It also keeps every value within what Postgres can index.
const MAX_BYTES: usize = 255;
const NO_VALUE: [&str; 11] = ["", "-", "NULL", "null", "\\N", "N/A", "n/a", "#N/A", "NA", "NaN", "None"];
/// What locales put between the digits of a number.
const SEPARATORS: [char; 7] = [',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}'];
/// What JSON readers still hold exactly.
const MAX_CREDITS: u64 = 1 << 53;

/// The cell's text, or nothing if it is blank or stands for a missing value.
pub fn text(cell: &[u8]) -> Result<Option<&str>> {
    let text = str::from_utf8(cell).ok().context("is not UTF-8; save the file as \"CSV UTF-8\"")?.trim();
    // Exports write ="007" to keep a spreadsheet from reading text as a number, and some pad before a quote.
    let quoted = text.trim_start_matches('=').strip_circumfix('"', '"');
    let text = quoted.unwrap_or(text).trim();
    ensure!(text.len() <= MAX_BYTES, "is longer than {MAX_BYTES} bytes; look for a quote that is never closed");
    ensure!(!text.contains(char::is_control), "holds a line break or another control character; remove it");
    Ok(Some(text).filter(|text| !NO_VALUE.contains(text)))
}

pub fn stripe_id<'a>(text: &'a str, prefixes: &[&str]) -> Result<&'a str> {
    let is_whole = |rest: &str| !rest.is_empty() && !rest.contains([' ', ',', ';', '"', '…']);
    ensure!(
        prefixes.iter().any(|prefix| text.strip_prefix(prefix).is_some_and(is_whole)),
        "is {text:?}, not one Stripe ID that starts with {}; correct it, or rename the column to have it ignored",
        prefixes.join(" or "),
    );
    Ok(text)
}

/// Refuses what a spreadsheet has made of an ID, since the grant would go to nobody.
pub fn user_id(text: &str) -> Result<&str> {
    let is_reformatted = !is_digits(text) && is_digits(&text.replace("E+", "").replace(SEPARATORS, ""));
    ensure!(
        !is_reformatted,
        "is {text:?}, which looks like an ID that a spreadsheet turned into a number; export the column as text"
    );
    not_a_total(text)
}

pub fn not_a_total(text: &str) -> Result<&str> {
    let is_sum =
        ["total", "totals", "grand total", "sum"].contains(&text.trim_end_matches(':').to_lowercase().as_str());
    ensure!(!is_sum, "is {text:?}, which looks like a row of totals; delete that row");
    Ok(text)
}

/// A whole number, with or without grouping or a zero fraction.
pub fn credits(text: &str) -> Result<i64> {
    let negated = text.strip_prefix(['-', '−']).or_else(|| text.strip_circumfix('(', ')'));
    let unsigned = negated.unwrap_or_else(|| text.trim_start_matches('+'));
    let whole = match unsigned.rsplit_once(['.', ',']) {
        Some((whole, fraction)) if fraction.len() == 3 && is_digits(whole) && is_digits(fraction) => {
            bail!("is {text:?}, which could be thousands or a fraction; write it with digits only")
        }
        Some((whole, fraction)) if fraction.len() != 3 && fraction.bytes().all(|digit| digit == b'0') => whole,
        _ => unsigned,
    };
    let groups: Vec<_> = whole.split(SEPARATORS).collect();
    let is_grouped = groups.iter().all(|group| is_digits(group))
        && groups[1..].iter().all(|group| group.len() == 3)
        && !(whole.contains(',') && whole.contains('.'));
    let amount = groups.concat().parse::<i64>().ok().filter(|amount| is_grouped && amount.unsigned_abs() < MAX_CREDITS);
    let amount =
        amount.with_context(|| format!("is {text:?}; write a whole number of up to 15 digits, such as 1500"))?;
    Ok(if negated.is_some() { -amount } else { amount })
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_whole_numbers_in_any_locale() {
        for text in ["1500", "+1500", "1500.0", "1500,00", "1,500.00", "1.500,00", "1 500", "1'500", "1\u{a0}500"] {
            assert_eq!(credits(text).unwrap(), 1500, "{text}");
        }
        for text in ["-1234567", "−1,234,567", "(1.234.567)"] {
            assert_eq!(credits(text).unwrap(), -1_234_567, "{text}");
        }
    }

    #[test]
    fn refuses_numbers_that_it_would_have_to_guess_or_round() {
        for text in ["1,500", "1.000", "1,500.000", "1.5", "12,50", "1.5E+3", "$15", "-", "--5", "99999999999999999"] {
            assert!(credits(text).is_err(), "{text}");
        }
    }

    #[test]
    fn refuses_user_ids_that_a_spreadsheet_has_changed() {
        for text in ["1.23457E+17", "1,23457E+17", "1E+17", "42.0", "1,042", "1\u{a0}042", "Total"] {
            assert!(user_id(text).is_err(), "{text}");
        }
        for text in ["007", "12e34", "+4915112345678", "ann.lee@example.com", "auth0|5f7c"] {
            assert!(user_id(text).is_ok(), "{text}");
        }
    }
}
