//! Text for people, in which nothing that a buyer typed can steer the terminal.

use std::fmt::Display;

use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};

/// Lines and tables under construction. Everything added is neutralised.
#[derive(Debug, Default)]
pub struct Text(String);

impl Text {
    pub fn line(&mut self, line: impl Display) -> &mut Self {
        self.0 += &neutralise(&line.to_string());
        self.0.push('\n');
        self
    }

    /// A line that starts a new block.
    pub fn section(&mut self, title: impl Display) -> &mut Self {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
        self.line(title)
    }

    /// Adds nothing when there are no rows.
    pub fn table<const N: usize>(
        &mut self,
        header: [&str; N],
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        let mut table = Table::new();
        table.set_header(header.map(str::to_uppercase));
        self.add_table(table, rows)
    }

    /// Names beside their values, leaving out the empty ones.
    pub fn fields<'a>(&mut self, fields: impl IntoIterator<Item = (&'a str, String)>) -> &mut Self {
        let rows = fields.into_iter().filter(|(_, value)| !value.is_empty());
        self.add_table(Table::new(), rows.map(|(name, value)| [name.to_owned(), value]))
    }

    fn add_table<const N: usize>(
        &mut self,
        mut table: Table,
        rows: impl IntoIterator<Item = [String; N]>,
    ) -> &mut Self {
        table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
        table.add_rows(rows.into_iter().map(|row| row.map(|cell| neutralise(&cell))));
        // Only the last column wraps: an ID that is cut in two cannot be copied.
        let last = ColumnConstraint::LowerBoundary(Width::Fixed(40));
        table.set_constraints((1..N).map(|_| ColumnConstraint::ContentWidth).chain([last]));
        if !table.is_empty() {
            self.0 += &table.trim_fmt();
            self.0.push('\n');
        }
        self
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Empty for none.
pub fn shown(value: &Option<impl Display>) -> String {
    value.as_ref().map_or_default(ToString::to_string)
}

/// `1 order`, `2 orders`.
pub fn count(number: impl Display, noun: &str) -> String {
    let number = number.to_string();
    match noun.strip_suffix('y').filter(|stem| !stem.ends_with('e')) {
        _ if number == "1" => format!("1 {noun}"),
        Some(stem) => format!("{number} {stem}ies"),
        None => format!("{number} {noun}s"),
    }
}

/// `2 orders, 1 job`, leaving out the zeroes.
pub fn counts<'a>(things: impl IntoIterator<Item = (u64, &'a str)>) -> String {
    let some: Vec<String> =
        things.into_iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(number, noun)).collect();
    if some.is_empty() { "nothing".into() } else { some.join(", ") }
}

/// Spells out the characters that move the cursor, start an escape sequence or reorder a line.
fn neutralise(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out_and_other_text_is_kept() {
        assert_eq!(neutralise("Zoë 東京\u{1b}[2J\r\n\u{9b}\u{202e}"), r"Zoë 東京\u{1b}[2J\r\n\u{9b}\u{202e}");
    }

    #[test]
    fn counts_agree_with_their_noun() {
        let counts = [count(1, "delivery"), count(0, "delivery"), count(2, "key"), count(11, "order")];
        assert_eq!(counts, ["1 delivery", "0 deliveries", "2 keys", "11 orders"]);
    }
}
