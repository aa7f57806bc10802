//! All of the product's SQL.
