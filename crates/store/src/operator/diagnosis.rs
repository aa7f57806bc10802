//! What `doctor` asks of Postgres.

use chrono::{DateTime, Utc};
use sqlx::PgConnection;

use crate::Result;

#[derive(Clone, Debug)]
pub struct Server {
    pub version: String,
    pub fsync: bool,
    pub clock: DateTime<Utc>,
}

pub async fn server(connection: &mut PgConnection) -> Result<Server> {
    Ok(sqlx::query_as!(
        Server,
        r#"select current_setting('server_version') as "version!", current_setting('fsync')::boolean as "fsync!",
                  clock_timestamp() as "clock!""#,
    )
    .fetch_one(connection)
    .await?)
}

#[derive(Clone, Debug)]
pub struct Function {
    /// Qualified, with its argument types.
    pub signature: String,
    /// Those of Supabase's API roles that can call it.
    pub open_to: Vec<String>,
}

/// The function of that signature, such as `private.sync(jsonb)`, if there is one.
pub async fn function(connection: &mut PgConnection, signature: &str) -> Result<Option<Function>> {
    Ok(sqlx::query_as!(
        Function,
        r#"select format('%s.%I(%s)', pronamespace::regnamespace, proname, oidvectortypes(proargtypes)) as "signature!",
                  array(select rolname::text from pg_roles
                        where rolname in ('anon', 'authenticated') and has_function_privilege(rolname, p.oid, 'execute')
                          and has_schema_privilege(rolname, pronamespace, 'usage')
                        order by 1) as "open_to!"
           from pg_proc p where oid = to_regprocedure($1)"#,
        signature,
    )
    .fetch_optional(connection)
    .await?)
}

/// Each price that has matched the catalog by a lookup key, and that key.
pub async fn past_lookup_keys(connection: &mut PgConnection) -> Result<Vec<(String, String)>> {
    let rows = sqlx::query!("select price_id, lookup_key from oncepaid.lookup_keys").fetch_all(connection).await?;
    Ok(rows.into_iter().map(|row| (row.price_id, row.lookup_key)).collect())
}
