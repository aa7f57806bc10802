//! The invariants, checked by queries that share nothing with the code that upholds them.
//!
//! Each is one statement, and so sees one moment, however busy the workers are.

use serde::Deserialize;
use sqlx::PgConnection;

use crate::Result;

/// One breach of an invariant. Each query gives the first five.
#[derive(Clone, Debug, Deserialize)]
pub struct Breach {
    pub id: String,
    /// How many there are in all.
    pub total: i64,
}

/// Orders with two grants, and payments with two granted orders.
pub async fn double_grants(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        "select id, count(*) over () as total from (
             select order_id as id from oncepaid.ledger where kind = 'grant' and order_id is not null and key is null
             group by 1 having count(*) > 1
             union all
             select payment_intent_id from oncepaid.order_records
             where payment_intent_id is not null and fulfilled_at is not null group by 1 having count(*) > 1
         ) breaches order by id limit 5",
    )
}

/// An order has given its user its credits, less what is withheld, has expired or is still to come. A subscription's
/// orders are counted together, since unused time on one comes out of another's. Test orders were written off when the
/// shop went live.
pub async fn wrong_credits(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        "select id, count(*) over () as total from (
             select coalesce(o.subscription_id, order_id) as id from (
                 select order_id, user_id, amount from oncepaid.ledger where order_id is not null
                 union all
                 select order_id, user_id, expired + pending from oncepaid.lots where order_id is not null and expired + pending <> 0
                 union all
                 select id, user_id, coalesce(credits_withheld, 0) - (terms ->> 'credits')::bigint
                 from oncepaid.order_records where credits_withheld is not null or fulfilled_at is not null
             ) movements left join oncepaid.order_records o on o.id = order_id
             where o.livemode is not false or (select served_test from oncepaid.installation)
             group by 1 having sum(amount) <> 0 or min(movements.user_id) <> max(movements.user_id) and not bool_or(transferred)
             union
             -- Only the part of an invoice that no charge paid for can outlast its payment.
             select id from oncepaid.order_records
             where standing <> 'active' and subscription_id is null and kind <> 'gift' and reason_code is distinct from 'test_mode'
               and fulfilled_at is not null and coalesce(credits_withheld, 0) <> (terms ->> 'credits')::bigint
         ) breaches order by id limit 5",
    )
}

/// Users whose balance is not the sum of their ledger entries.
pub async fn wrong_balances(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        "select id, count(*) over () as total from (
             select id from (select user_id as id, amount from oncepaid.ledger
                             union all select id, -balance from oncepaid.users) movements
             group by id having sum(amount) <> 0
         ) breaches order by id limit 5",
    )
}

/// Users whose lots do not hold exactly what they can spend.
pub async fn wrong_lots(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        "select id, count(*) over () as total from (
             select id from (select user_id as id, remaining from oncepaid.lots
                             union all select id, -greatest(balance, 0) from oncepaid.users) parts
             group by id having sum(remaining) <> 0
         ) breaches order by id limit 5",
    )
}

/// Subscriptions and gifts with access that nothing will ever look at again, and test grants that outlive `go-live`.
pub async fn unending(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        "select id, count(*) over () as total from (
             select id from oncepaid.subscription_records, oncepaid.installation
             where standing = 'active' and case when livemode is false and served_live then not served_test
                                                else review_at is null end
             union all
             select id from oncepaid.order_records, oncepaid.installation
             where standing = 'active' and not livemode and served_live and not served_test
             union all
             select id from oncepaid.gifts join oncepaid.order_records using (id)
             where standing = 'active' and until is not null and due_at is null
         ) live where not exists (select from oncepaid.jobs where subject = live.id)
         order by id limit 5",
    )
}

/// Orders and subscriptions whose entitlements are missing, or outlive them.
pub async fn wrong_access(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        r#"with sources as (
             select id, user_id, terms -> 'access' as access from oncepaid.order_records where standing = 'active'
             union all select id, user_id, access from oncepaid.subscription_records where standing = 'active'
             union all select 'free', id, plan -> 'free' from oncepaid.users where plan ? 'free'
         ), owed as (
             select id as source_id, user_id, jsonb_array_elements_text(access -> 'entitlements') collate "C" as entitlement
             from sources where user_id is not null and access is not null
         )
         select source_id as id, count(*) over () as total
         from owed full join oncepaid.access_grants live using (source_id, user_id, entitlement)
         where owed.source_id is null or live.source_id is null group by source_id order by 1 limit 5"#,
    )
}

/// Users whose limits are not the highest of their live grants', or who have the free plan beside a subscription.
pub async fn wrong_plans(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        "with sources as (
             select user_id, terms -> 'access' as access from oncepaid.order_records where standing = 'active'
             union all select user_id, access from oncepaid.subscription_records where standing = 'active'
             union all select id, plan -> 'free' from oncepaid.users
         ), owed as (
             select user_id, key as name, max(value::bigint) as value from sources, jsonb_each(access -> 'limits')
             where user_id is not null and access ? 'limits' group by 1, 2
         )
         select id, count(*) over () as total from (
             select user_id as id from owed full join oncepaid.limits live using (user_id, name, value)
             where owed.name is null or live.name is null
             union
             select u.id from oncepaid.users u join oncepaid.subscription_records s on s.user_id = u.id
             where plan ? 'free' and standing = 'active'
         ) breaches order by id limit 5",
    )
}

/// Users who got back other than what their settled spends did not cost.
pub async fn wrong_returns(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        "select user_id as id, count(*) over () as total from (
             select user_id from (
                 select user_id, key, amount from oncepaid.ledger where kind = 'return'
                 union all
                 select user_id, key, cost + amount from oncepaid.settlements join oncepaid.ledger using (user_id, key)
                 where kind = 'spend' and cost is not null
             ) parts group by user_id, key having sum(amount) <> 0
         ) breaches group by user_id order by 1 limit 5",
    )
}

/// Users with an expiry, a gift's month or a hold for which no worker would come in time, and subscriptions with a
/// month that none would give.
pub async fn untimed(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        "select id, count(*) over () as total from (
             select id from (
                 select user_id as id, to_timestamp(coalesce(starts_at, expires_at, period_end)) as at from oncepaid.lots
                 where not ended and case when starts_at is not null then subscription_id is null
                                          else remaining > 0 and (expires_at is not null or order_id is null) end
                 union all select user_id, held_until from oncepaid.holds
             ) timed join oncepaid.users using (id) where coalesce(due_at, 'infinity') > at
             union
             select s.id from oncepaid.lots join oncepaid.subscription_records s on s.id = subscription_id
             where not ended and standing = 'active' and review_at > to_timestamp(starts_at)
         ) breaches order by id limit 5",
    )
}

/// Orders and subscriptions with a licence key that is missing, or whose status is not theirs.
pub async fn wrong_licenses(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        r#"with sources as (
             select id, standing, terms -> 'access' as access from oncepaid.order_records
             union all select id, standing, access from oncepaid.subscription_records
         ), owed as (
             select id as source_id, (license ->> 'key') collate "C" as key,
                    case when access -> 'withdrawn' ? (license ->> 'key') then 'revoked' else standing end as standing
             from sources, jsonb_array_elements(access -> 'licenses') license where standing is not null
         )
         select source_id as id, count(*) over () as total
         from owed full join oncepaid.license_keys issued using (source_id, key)
         where issued.status is distinct from coalesce(owed.standing, 'revoked') group by source_id order by 1 limit 5"#,
    )
}

/// Unpaid orders and unsent deliveries that no job will come back to.
pub async fn stranded(connection: &mut PgConnection) -> Result<Vec<Breach>> {
    rows!(
        connection,
        "select id, count(*) over () as total from (
             select id, array[id, session_alias, invoice_id] as subjects
             from oncepaid.order_records where status = 'awaiting_payment'
             union select coalesce(order_id, stream), array[stream] from oncepaid.effects where state = 'pending'
         ) waiting where not exists (select from oncepaid.jobs where subject = any(subjects))
         order by id limit 5",
    )
}

/// The subjects of jobs that have been due for longer than `minutes`.
pub async fn overdue(connection: &mut PgConnection, minutes: i32) -> Result<Vec<Breach>> {
    rows!(
        connection,
        "select subject as id, count(*) over () as total from oncepaid.jobs j
         where run_at < now() - make_interval(mins => $1)
           and not exists (select from oncepaid.claims c where c.subject = j.subject and expires_at > now())
           -- A large replay or reconcile is behind by design, and is stuck only if nothing moves.
           and (lane <> 'backfill'
                or not exists (select from oncepaid.attempts where at > now() - make_interval(mins => $1)))
         order by run_at limit 5",
        minutes,
    )
}
