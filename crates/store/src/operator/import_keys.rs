//! Writing another shop's licence keys. Each becomes an order, so that it is shown, moved, revoked and erased like ours.

use sqlx::PgConnection;
use sqlx::types::Json;

use super::import::Row;
use crate::Result;

/// Gives how many are new. A key that is on record stays as it is.
pub async fn add(connection: &mut PgConnection, rows: &[&Row]) -> Result<u64> {
    let added = sqlx::query!(
        r#"with new as (
               -- Orders' IDs are logged, so this one must not give its key away.
               select 'key_' || left(encode(sha256(secret || convert_to(key, 'utf8')), 'hex'), 24) as id, key, user_id, email,
                      license - 'is_revoked' as license, is_revoked, case when is_revoked then 'revoked' else 'active' end as status
               from oncepaid.installation, jsonb_to_recordset($1) as given(user_id text, email text, license jsonb),
                    jsonb_to_record(license) as its(key text, is_revoked boolean)
               where only_row and (select true from oncepaid.license_keys where key = its.key) is null
           ), orders as (
               insert into oncepaid.order_records (id, kind, user_id, email, status, standing, imported, terms)
               select id, 'license', user_id, email, 'imported', 'active', true, jsonb_build_object(
                          'credits', 0, 'access', jsonb_build_object(
                              'entitlements', '[]'::jsonb, 'licenses', jsonb_build_array(license),
                              'withdrawn', case when is_revoked then jsonb_build_array(key) else '[]' end))
               from new
           )
           insert into oncepaid.license_keys (key, source_id, order_id, user_id, status, entitlements, activations, expires_at)
           select key, id, id, user_id, status, array(select jsonb_array_elements_text(license -> 'entitlements')),
                  (license ->> 'activations')::integer, (license ->> 'expires_at')::bigint
           from new"#,
        Json(rows) as _,
    );
    Ok(added.execute(connection).await?.rows_affected())
}

/// The first row whose key is on record as someone else's, and has not been moved since, and that key's order.
pub async fn first_clash(connection: &mut PgConnection, rows: &[&Row]) -> Result<Option<(i64, String)>> {
    let clash = sqlx::query!(
        r#"select line as "line!", stored.id
           from jsonb_to_recordset($1) as given(line bigint, user_id text, email text, license jsonb)
           cross join lateral (
               select * from oncepaid.order_records
               where id = (select order_id from oncepaid.license_keys where key = license ->> 'key') limit 1) stored
           where lower(stored.email) <> lower(given.email)
              or stored.user_id <> given.user_id and not transferred and erased_as is null
           order by line limit 1"#,
        Json(rows) as _,
    );
    Ok(clash.fetch_optional(connection).await?.map(|row| (row.line, row.id)))
}
