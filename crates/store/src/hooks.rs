//! Calling the seller's SQL functions.

use std::time::Duration;

use sqlx::{AssertSqlSafe, PgConnection};

use crate::db::ORDINARY_SETTINGS;
use crate::{Error, Result};

/// A function of one `jsonb` argument that exists and may be called. Postgres itself quoted its name.
#[derive(Clone, Debug)]
pub struct Function {
    quoted_name: String,
}

pub async fn find(connection: &mut PgConnection, name: &str) -> Result<Option<Function>> {
    let found = sqlx::query_scalar!(
        r#"select format('%s.%I', pronamespace::regnamespace, proname) as "name!" from pg_proc
           where oid = to_regprocedure($1 || '(jsonb)') and prokind = 'f' and has_function_privilege(oid, 'execute')"#,
        name.trim().trim_end_matches("(jsonb)"),
    );
    match found.fetch_optional(connection).await.map_err(Error::from) {
        // A malformed name, or a schema that we may not use.
        Err(error) if !error.is_unreachable() && error.refusal().is_some() => Ok(None),
        found => Ok(found?.map(|quoted_name| Function { quoted_name })),
    }
}

/// Calls the function with each notice in turn. Nothing but a commit should follow in this transaction.
pub async fn call(
    transaction: &mut PgConnection,
    function: &Function,
    notices: &[&str],
    limit: Duration,
) -> Result<()> {
    let settings = format!("{ORDINARY_SETTINGS} set local statement_timeout = {}", limit.as_millis());
    sqlx::raw_sql(AssertSqlSafe(settings)).execute(&mut *transaction).await?;
    let calls = format!("select {}(notice::jsonb) is null from unnest($1::text[]) notice", function.quoted_name);
    sqlx::query(AssertSqlSafe(calls)).bind(notices).execute(transaction).await?;
    Ok(())
}

/// Gives those of `keys` that had not been noted before.
pub async fn note_event_notices(connection: &mut PgConnection, keys: &[String]) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar!(
        "insert into oncepaid.event_notices select unnest($1::text[]) order by 1 on conflict do nothing returning key",
        keys,
    )
    .fetch_all(connection)
    .await?)
}
