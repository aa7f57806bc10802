//! Between `core`'s types and rows. Both ways go through JSON, whose field names are the columns'.

use serde::de::DeserializeOwned;

use crate::Result;

/// Runs a checked query, and gives each row as the type that has its columns for fields.
macro_rules! rows {
    ($connection:expr, $sql:literal $(, $argument:expr)* $(,)?) => {{
        let query = sqlx::query_scalar!(r#"select to_json(answer)::text as "row!" from ("# + $sql + ") answer" $(, $argument)*);
        $crate::rows::decode(query.fetch_all($connection).await?)
    }};
}

/// Runs a checked statement for its effect.
macro_rules! execute {
    ($connection:expr, $($query:tt)+) => {
        sqlx::query!($($query)+).execute($connection).await.map(drop).map_err($crate::Error::from)
    };
}

pub fn decode<Row: DeserializeOwned>(rows: Vec<String>) -> Result<Vec<Row>> {
    rows.iter().map(|row| Ok(serde_json::from_str(row).map_err(|error| sqlx::Error::Decode(error.into()))?)).collect()
}

/// For `jsonb_populate_recordset`.
pub fn json(rows: &impl serde::Serialize) -> String {
    serde_json::to_string(rows).expect("rows have string keys")
}

/// One field of each row, for `unnest`.
pub fn column<'a, Row, Field>(rows: &'a [Row], field: impl Fn(&'a Row) -> Field) -> Vec<Field> {
    rows.iter().map(field).collect()
}
