//! Lending a database to `oncepaid dev`, and taking it back with nothing simulated left in it.

use chrono::DateTime;
use sqlx::PgConnection;

use crate::{Db, Error, Result, installation};

/// In terms that every version's schema has, since a database that is refused must not be migrated either.
const HAS_SERVED: &str = "
    select not coalesce((own -> 'simulated')::boolean, false) and (
        coalesce(own ->> 'plans_by', own ->> 'config_digest') is not null
        or exists(select from oncepaid.event_log) or exists(select from oncepaid.order_records)
        or exists(select from oncepaid.ledger) or exists(select from oncepaid.customers)
        or exists(select from oncepaid.jobs where kind <> 'user'))
    from (select (select to_jsonb(i) from oncepaid.installation i) as own) installation";

/// The users stay known, since the app adds each only once.
const EMPTY: &str = "
    alter table oncepaid.ledger disable trigger append_only;
    do $$ declare name regclass; begin
        for name in select oid from pg_class where relnamespace = 'oncepaid'::regnamespace and relkind = 'r'
                    and relname not in ('migrations', 'installation', 'users') loop
            execute format('delete from %s', name);
        end loop;
    end $$;
    alter table oncepaid.ledger enable trigger append_only;
    update oncepaid.users set balance = 0, version = version + 1, lots_made = 0, due_at = null, plan = '{}';
    update oncepaid.installation set served_test = false, plans_by = null, free_plan = null, giftable = null,
        reconciled_up_to = null, reconciled_at = null, reconciled_thoroughly_at = null;";

/// Why it cannot be lent, if it cannot.
async fn objection(connection: &mut PgConnection) -> Result<Option<&'static str>> {
    let found = sqlx::query!(
        r#"select to_regclass('oncepaid.installation') is not null as "is_migrated!",
                  exists(select from pg_stat_activity where datname = current_database()
                         and application_name in ('oncepaid-ingest', 'oncepaid-worker')) as "is_in_use!""#
    );
    let found = found.fetch_one(&mut *connection).await?;
    let has_served = found.is_migrated && sqlx::query_scalar::<_, bool>(HAS_SERVED).fetch_one(connection).await?;
    let in_use = found.is_in_use.then_some("is in use by another oncepaid");
    Ok(has_served.then_some("has served a Stripe account, or holds records of yours").or(in_use))
}

/// Migrates it, marks it, and clears away an earlier simulation.
pub async fn begin(db: &Db) -> Result<()> {
    if let Some(objection) = objection(&mut db.session().await?).await? {
        return Err(Error::Setup(format!(
            "the database at DATABASE_URL {objection}, so nothing is simulated in it. Add --private for one of its own"
        )));
    }
    installation::migrate(db, Some(DateTime::UNIX_EPOCH)).await?;
    db.transact(async |db| {
        crate::pool::set(db, &format!("{EMPTY} update oncepaid.installation set simulated = true")).await
    })
    .await
}

/// If [`begin`] stored the cutover, that goes too, so that the first real start stores its own.
pub async fn end(db: &Db) -> Result<()> {
    let unmark =
        "update oncepaid.installation set simulated = false; delete from oncepaid.installation where cutover = 'epoch'";
    db.transact(async |db| crate::pool::set(db, &format!("{EMPTY} {unmark}")).await).await
}

/// Whether workers have something to do now or in a moment. What keeps failing does not count.
pub async fn is_busy(connection: &mut PgConnection) -> Result<bool> {
    let busy = sqlx::query_scalar!(
        r#"select exists(select from oncepaid.jobs j
                         where run_at < now() + interval '5 seconds' and not oncepaid.is_failing(j)
                           and not exists(select from oncepaid.jobs f where lane = j.lane and kind = 'stream'
                                          and oncepaid.is_failing(f))) as "busy!""#
    );
    Ok(busy.fetch_one(connection).await?)
}

/// Runs the seller's own statements.
pub async fn run_script(connection: &mut PgConnection, sql: &str) -> Result<()> {
    crate::pool::set(connection, sql).await
}
