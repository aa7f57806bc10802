//! Stripe's amounts as people read them.

/// How many of an amount's digits are decimals. Stripe's own table, which departs from ISO 4217.
fn decimals(currency: &str) -> u32 {
    match currency {
        "BIF" | "CLP" | "DJF" | "GNF" | "JPY" | "KMF" | "KRW" | "MGA" | "PYG" | "RWF" | "VND" | "VUV" | "XAF"
        | "XOF" | "XPF" => 0,
        "BHD" | "JOD" | "KWD" | "OMR" | "TND" => 3,
        _ => 2,
    }
}

/// `1,234.50 USD`. The code is used in place of a symbol, since many currencies share theirs.
pub fn format(amount: i64, currency: &str) -> String {
    let currency = currency.to_ascii_uppercase();
    let places = decimals(&currency);
    let (whole, fraction) = (amount.unsigned_abs() / 10u64.pow(places), amount.unsigned_abs() % 10u64.pow(places));
    let mut number = whole.to_string();
    for position in (1..number.len()).rev().skip(2).step_by(3) {
        number.insert(position, ',');
    }
    // These have no minor unit any more, though Stripe still counts them in hundredths.
    let is_whole = matches!(currency.as_str(), "ISK" | "UGX") && fraction == 0;
    if places > 0 && !is_whole {
        number += &format!(".{fraction:0width$}", width = places as usize);
    }
    format!("{}{number} {currency}", if amount < 0 { "-" } else { "" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_currency_has_its_own_decimals() {
        for (amount, currency, expected) in [
            (0, "usd", "0.00 USD"),
            (5, "eur", "0.05 EUR"),
            (99_999, "gbp", "999.99 GBP"),
            (-123_456_789, "usd", "-1,234,567.89 USD"),
            (150_000, "jpy", "150,000 JPY"),
            (5_120, "kwd", "5.120 KWD"),
            (50_000, "isk", "500 ISK"),
            (100_000, "ugx", "1,000 UGX"),
            (104_550, "huf", "1,045.50 HUF"),
            (i64::MIN, "krw", "-9,223,372,036,854,775,808 KRW"),
        ] {
            assert_eq!(super::format(amount, currency), expected);
        }
    }
}
