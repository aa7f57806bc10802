//! The app API under `/v1`.

mod access;
mod credits;
mod licenses;
mod success_page;

const CATALOG: &str = r#"
[[product]]
price = "price_pack"
credits = 100

[[product]]
price = "price_pro"
entitlements = ["pro"]
license = { prefix = "PRO" }
"#;
