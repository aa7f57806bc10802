//! Streams the rows of a CSV file, wherever its header is and whichever separator it has.

use std::io::{Cursor, Read};

use anyhow::{Context, Result, ensure};
use csv::{ByteRecord, ReaderBuilder, Terminator};
use encoding_rs_io::DecodeReaderBytesBuilder;
use oncepaid_store::operator::import::Row;
use serde::Serialize;

use super::columns::{Columns, Field};

/// The header must be within this much of the file's start.
const OPENING_BYTES: u64 = 64 * 1024;
const OPENING_ROWS: usize = 30;
/// A blank line added after the last. The reader lets an open quote swallow the rest of a file; this shows that one did.
const END_MARK: &[u8] = b"\x0c\x0c";

/// What the rows read so far hold.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Contents {
    pub orders: u64,
    pub customer_links: u64,
    pub balances: u64,
    pub subscriptions: u64,
    pub licenses: u64,
    /// Rows with nothing to import, such as a failed payment or a customer without a user.
    pub unused_rows: u64,
    pub first_unused_row: Option<u64>,
}

pub struct Sheet {
    records: csv::Reader<Box<dyn Read>>,
    record: ByteRecord,
    header: ByteRecord,
    pub columns: Columns,
    pub contents: Contents,
}

fn records<R: Read>(source: R, delimiter: u8, line_end: u8) -> csv::Reader<R> {
    // With its default terminator, the reader's line count lags in a CRLF file. Cells are trimmed of the CR instead.
    let terminator = Terminator::Any(line_end);
    ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .terminator(terminator)
        .from_reader(source)
}

impl Sheet {
    pub fn open(file: impl Read + 'static, user_column: Option<&str>) -> Result<Self> {
        let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut opening = Vec::new();
        text.by_ref().take(OPENING_BYTES).read_to_end(&mut opening)?;
        let line_end = if opening.contains(&b'\n') { b'\n' } else { b'\r' };

        // The header is the first row with the most headings that we know; a title above it has none.
        let candidates = (*b",;\t|").into_iter().flat_map(|delimiter| {
            let rows = records(&opening[..], delimiter, line_end).into_byte_records().take(OPENING_ROWS).flatten();
            rows.enumerate().map(move |(above, row)| (delimiter, above, Columns::new(&row, user_column), row))
        });
        let (delimiter, above, columns, header) = candidates
            .filter(|(_, _, columns, _)| !columns.read.is_empty())
            .min_by_key(|(_, above, columns, _)| (std::cmp::Reverse(columns.read.len()), *above))
            .context(
                "found no header. Save the file as CSV, with a first row that names some of these columns: \
                 order_id, customer_id, subscription_id, user_id, credits, license_key",
            )?;
        columns.refuse_twins()?;
        if let Some(name) = user_column {
            ensure!(columns.has(Field::User), "no column is headed {name:?}; check --user-column against the header");
        }

        let ending = Cursor::new([&[line_end], END_MARK].concat());
        let whole: Box<dyn Read> = Box::new(Cursor::new(opening).chain(text).chain(ending));
        let mut records = records(whole, delimiter, line_end);
        records.byte_records().nth(above).transpose()?;
        Ok(Self { records, record: ByteRecord::new(), header, columns, contents: Contents::default() })
    }

    fn next_row(&mut self) -> Result<Option<Row>> {
        while self.records.read_byte_record(&mut self.record)? {
            let is_blank = |cell: &[u8]| cell.trim_ascii().is_empty();
            // Exports pasted together repeat their header.
            if self.record.iter().all(is_blank) || self.record == self.header {
                continue;
            }
            let (end, cells) = (self.records.position(), self.record.as_slice());
            let breaks = cells.iter().filter(|byte| **byte == b'\n').count() as u64;
            // A file with CR alone has no line count, only one of records.
            let line = (end.line() - breaks).saturating_sub(1).max(end.record());
            ensure!(!cells.ends_with(END_MARK), "row {}: a quote is never closed", end.line() - breaks);
            ensure!(
                self.record.iter().skip(self.header.len()).all(is_blank),
                "row {line}: it has more cells than the header; put quotes around a value that holds the separator"
            );
            let Some(row) = self.columns.row(line, &self.record).with_context(|| format!("row {line}"))? else {
                self.contents.unused_rows += 1;
                self.contents.first_unused_row.get_or_insert(line);
                continue;
            };
            self.contents.orders += u64::from(row.is_order());
            self.contents.customer_links += u64::from(row.is_link());
            self.contents.balances += u64::from(row.credits.is_some());
            self.contents.subscriptions += u64::from(row.subscription_id.is_some());
            self.contents.licenses += u64::from(row.license.is_some());
            return Ok(Some(row));
        }
        let Contents { orders, customer_links, balances, subscriptions, licenses, .. } = self.contents;
        ensure!(
            orders + customer_links + balances + subscriptions + licenses > 0,
            "no row has anything to import: a paid order_id, a subscription_id, a license_key, or a user_id with a customer_id or \
             credits. If the user's column has another heading, name it with --user-column"
        );
        Ok(None)
    }
}

impl Iterator for Sheet {
    type Item = Result<Row>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_row().transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(file: impl Into<Vec<u8>>) -> Result<Vec<Row>> {
        Sheet::open(Cursor::new(file.into()), None)?.collect()
    }

    fn gist(row: &Row) -> String {
        let ids = [&row.session_id, &row.invoice_id, &row.customer_id, &row.subscription_id, &row.user_id];
        let parts = ids.into_iter().flatten().cloned().chain(row.credits.map(|credits| credits.to_string()));
        parts.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn reads_files_as_spreadsheets_save_them() {
        let plain = "order_id,user_id,credits\ncs_1,zoë,1500\nin_2,007,\n";
        let utf16 = format!("\u{feff}{}", plain.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            plain,
            "\u{feff}Order ID;User ID;Credits\r\n\"cs_1\";zoë;\"1.500,00\"\r\n;;\r\n\r\nin_2;=\"007\";NULL",
            "sep=;\nServed orders, January\n\ncredits; userId ;note;Stripe Session ID\n1500;zoë;\"a\nb\";cs_1\n;007;;in_2;\n",
            "order_id,user_id,credits\rcs_1,zoë,1500\rorder_id,user_id,credits\rin_2,007\r",
        ];
        for file in texts.map(|text| text.as_bytes().to_vec()).into_iter().chain([utf16]) {
            let rows: Vec<_> = read(file.clone()).unwrap().iter().map(gist).collect();
            assert_eq!(rows, ["cs_1 zoë 1500", "in_2 007"], "{}", String::from_utf8_lossy(&file));
        }
    }

    #[test]
    fn reads_dashboard_exports_and_leaves_out_what_was_never_served() {
        let payments = "id,Amount,Status,Customer ID,Invoice ID,Checkout Session ID,Client Reference ID,user_id (metadata)\n\
                        ch_1,\"1,000.00\",Paid,cus_1,in_1,cs_1,cart_9,ann\n\
                        ch_2,10.00,Failed,,,cs_2,bob,\n\
                        py_3,10.00,Refunded,gcus_3,,cs_3,cat,\n\
                        ch_4,10.00,Paid,,,,,\n";
        assert_eq!(read(payments).unwrap().iter().map(gist).collect::<Vec<_>>(), ["cs_1 in_1 cus_1 ann", "cs_3 cat"]);
        let subscriptions = "id,Customer ID,Status\nsub_1,cus_1,past_due\nsub_2,cus_2,canceled\n";
        assert_eq!(read(subscriptions).unwrap().iter().map(gist).collect::<Vec<_>>(), ["cus_1 sub_1"]);
        let customers = b"id,Name,Balance,user_id (metadata)\ncus_1,Zo\xeb,-500,ann\n";
        assert_eq!(read(customers).unwrap().iter().map(gist).collect::<Vec<_>>(), ["cus_1 ann"]);
    }

    #[test]
    fn errors_name_the_row() {
        for line_end in ["\n", "\r\n"] {
            for (row, problem) in [
                ("pi_1,ann,,", "not one Stripe ID"),
                ("cs_2,,5,", "no user"),
                ("cs_2,ann,1,500,x", "more cells"),
                ("cs_2,ann,5,\"open\ncs_3,bob,,", "never closed"),
            ] {
                let file =
                    format!("order_id,user_id,credits,note\ncs_1,,,\"a\nb\n\"\n\n{row}\n").replace('\n', line_end);
                let error = format!("{:#}", read(file).unwrap_err());
                assert!(error.starts_with("row 6: ") && error.contains(problem), "{error}");
            }
        }
    }
}
