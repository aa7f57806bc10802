//! What the buyer's pages read and write.

use chrono::{DateTime, Utc};
use oncepaid_core::effect::{EMAIL_HOOK, RECOVERY, RecoveredKey, Recovery};
use oncepaid_core::order::Deliverable;
use oncepaid_core::{NewJob, OrderId};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;

use crate::{Result, jobs};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Shop {
    pub name: Option<String>,
    pub sends_email: bool,
}

pub async fn shop(connection: &mut PgConnection) -> Result<Shop> {
    Ok(rows!(connection, "select shop_name as name, sends_email from oncepaid.installation where only_row")?
        .pop()
        .unwrap_or_default())
}

#[derive(Debug, Deserialize)]
pub struct Purchase {
    pub deliverables: Vec<Deliverable>,
    pub paid_at: Option<DateTime<Utc>>,
    pub fulfilled_at: Option<DateTime<Utc>>,
    pub now: DateTime<Utc>,
}

pub async fn purchase(connection: &mut PgConnection, order_id: &str) -> Result<Option<Purchase>> {
    Ok(rows!(
        connection,
        "select coalesce(terms -> 'deliverables', '[]') as deliverables, paid_at, fulfilled_at, (select now from oncepaid.clock)
         from oncepaid.order_records where id = $1",
        order_id,
    )?
    .pop())
}

#[derive(Deserialize)]
struct Buyer {
    /// The first, under which the messages are kept.
    order_id: OrderId,
    email: String,
    keys: Vec<RecoveredKey>,
}

/// Stages a message with the live keys that the address has bought, unless it has none, or has had such a message in
/// the last 15 minutes, or three in a day. Gives the job that sends it.
pub async fn stage_recovery(transaction: &mut PgConnection, address: &str) -> Result<Option<i64>> {
    execute!(
        &mut *transaction,
        "select from pg_advisory_xact_lock(hashtext('oncepaid.recovery'), hashtext(lower($1)))",
        address
    )?;
    let found: Vec<Buyer> = rows!(
        &mut *transaction,
        r#"with bought as (select * from oncepaid.order_records where lower(email) collate "C" = lower($1) and email is not null)
           select id as order_id, email, array(
                      select json_build_object('key', key, 'description', case jsonb_array_length(items) when 1 then items #>> '{0,description}' end)
                      from bought join oncepaid.licenses on order_id = bought.id
                      where licenses.status = 'active' order by bought.created_at desc, key limit 10000) as keys
           from bought
           where (select count(*) < 3 and coalesce(max(created_at) < now() - interval '15 minutes', true) from oncepaid.effects
                  where order_id = any(array(select id from bought)) and type = $2 and created_at > now() - interval '1 day')
           order by created_at, id limit 1"#,
        address,
        RECOVERY,
    )?;
    let Some(Buyer { order_id, email, keys }) = found.into_iter().find(|it| !it.keys.is_empty()) else {
        return Ok(None);
    };
    // Not the receipt's stream, which may be held.
    let stream = format!("{EMAIL_HOOK}/keys:{order_id}");
    execute!(
        &mut *transaction,
        "insert into oncepaid.effects (hook, stream, transport, key, type, order_id, payload)
         values ($1, $2, 'email', 'msg_' || replace(gen_random_uuid()::text, '-', ''), $3, $4, $5)",
        EMAIL_HOOK,
        stream,
        RECOVERY,
        &*order_id,
        crate::rows::json(&Recovery { to: Some(email), keys }),
    )?;
    Ok(jobs::add(transaction, &[NewJob::deliver(EMAIL_HOOK, &stream)]).await?.pop())
}
