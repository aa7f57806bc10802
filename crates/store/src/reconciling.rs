//! What is recorded about a page of Stripe's objects, and when the scheduled reconcile last ran.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use oncepaid_core::order::Status;
use oncepaid_core::{AccountId, Code, NewJob, Source};
use serde::Deserialize;
use sqlx::PgConnection;
use sqlx::types::Json;

use crate::Result;

/// The Connect accounts that orders or subscriptions have named. It takes one index look-up for each.
pub async fn accounts(connection: &mut PgConnection) -> Result<Vec<AccountId>> {
    let known = sqlx::query_scalar!(
        r#"with recursive known(account) as (
               select ''::text
               union all
               select least((select min(o.account) from oncepaid.order_records o where o.account > known.account),
                            (select min(s.account) from oncepaid.subscription_records s where s.account > known.account))
               from known where account is not null
           )
           select account as "account!" from known where account <> ''"#
    );
    Ok(known.fetch_all(connection).await?.into_iter().map(AccountId::from).collect())
}

/// Whether the endpoint sends any of these types as thin events, judging by the latest that it sent.
pub async fn receives_thin_events(connection: &mut PgConnection, types: &[&str]) -> Result<bool> {
    let latest = sqlx::query_scalar!(
        "select bool_or(type like 'v1.%' and substr(type, 4) = any($1))
         from (select type from oncepaid.kept_events order by received_at desc limit 1000) latest",
        types as _,
    );
    Ok(latest.fetch_one(connection).await?.unwrap_or(false))
}

pub async fn recorded_events(connection: &mut PgConnection, ids: &[&str]) -> Result<Vec<String>> {
    let recorded = sqlx::query_scalar!("select id from oncepaid.event_log where id = any($1)", ids as _);
    Ok(recorded.fetch_all(connection).await?)
}

#[derive(Debug, Deserialize)]
pub struct OrderState {
    pub status: Status,
    pub reason_code: Option<Code>,
    pub amount_refunded: i64,
    pub amount_credited: i64,
}

/// The orders that these sessions, invoices, PaymentIntents or charges belong to, by the ID given.
pub async fn orders(connection: &mut PgConnection, ids: &[&str]) -> Result<HashMap<String, OrderState>> {
    // `offset 0` keeps this a look-up for each ID, where a join might walk all the orders.
    let found = sqlx::query!(
        r#"select given as "given!", to_jsonb(found) as "state!: Json<OrderState>"
           from unnest($1::text[]) as given, lateral (
               select status, reason_code, amount_refunded, amount_credited from oncepaid.order_records where id = (
                   select id from oncepaid.order_records where id = given
                   union all select id from oncepaid.order_records where session_alias = given
                   union all select id from oncepaid.order_records where invoice_id = given
                   union all select id from oncepaid.order_records where payment_intent_id = given
                   union all select id from oncepaid.order_records where charge_id = given
                   limit 1)
               offset 0) found"#,
        ids as _,
    );
    Ok(found.fetch_all(connection).await?.into_iter().map(|row| (row.given, row.state.0)).collect())
}

/// Something that is missing here or out of date, and the job that would mend it.
pub struct Finding {
    pub job: NewJob,
    /// For what may rightly leave no record, such as another app's refund: a sync after this Unix time accounts for it.
    pub unless_synced_after: Option<i64>,
}

/// The jobs of those findings that no job is seeing to already. A slow recheck does not count, nor does a job held
/// for some other cause.
pub async fn unattended(connection: &mut PgConnection, findings: Vec<Finding>) -> Result<Vec<NewJob>> {
    let subjects: Vec<_> = findings.iter().map(|finding| finding.job.subject.id.as_str()).collect();
    let sources: Vec<&str> = findings.iter().map(|finding| finding.job.source.into()).collect();
    let times: Vec<_> = findings.iter().map(|finding| finding.unless_synced_after).collect();
    let wanted = sqlx::query_scalar!(
        r#"select min(position) as "position!"
           from unnest($1::text[], $2::text[], $3::bigint[]) with ordinality as found(subject, source, after, position)
           where (select true from oncepaid.jobs j
                  where j.subject = found.subject
                    and case when j.run_at is null then j.source = found.source
                             else j.source <> $4 or j.run_at <= now() end
                  limit 1) is null
             and (select true from oncepaid.attempts a
                  where a.subject = found.subject and a.outcome in ('done', 'dismissed')
                    and extract(epoch from a.at) > found.after
                  limit 1) is null
           group by subject"#,
        subjects as _,
        sources as _,
        times as _,
        <&str>::from(Source::FollowUp),
    );
    let wanted = wanted.fetch_all(connection).await?;
    Ok((1..).zip(findings).filter(|(position, _)| wanted.contains(position)).map(|(_, found)| found.job).collect())
}

/// Where the scheduled reconcile stands, by the database's clock.
#[derive(Debug)]
pub struct Schedule {
    pub now: DateTime<Utc>,
    /// The end of the last run, or else the first `migrate`.
    pub last_at: DateTime<Utc>,
    pub last_reads: i64,
    /// The watermark, or else the cutover.
    pub up_to: DateTime<Utc>,
    pub cutover: DateTime<Utc>,
    pub last_thorough_at: Option<DateTime<Utc>>,
}

pub async fn schedule(connection: &mut PgConnection) -> Result<Schedule> {
    Ok(sqlx::query_as!(
        Schedule,
        r#"select now() as "now!", coalesce(reconciled_at, installed_at) as "last_at!", reconcile_reads as last_reads,
                  greatest(reconciled_up_to, cutover) as "up_to!", cutover,
                  reconciled_thoroughly_at as last_thorough_at
           from oncepaid.installation"#
    )
    .fetch_one(connection)
    .await?)
}

/// How many orders were paid in the last 30 days, counting no further than `at_most`.
pub async fn recent_payments(connection: &mut PgConnection, at_most: i64) -> Result<i64> {
    let counted = sqlx::query_scalar!(
        r#"select count(*) filter (where paid_at > now() - interval '30 days' and amount_total > 0) as "count!"
           from (select paid_at, amount_total from oncepaid.order_records order by created_at desc limit $1) latest"#,
        at_most,
    );
    Ok(counted.fetch_one(connection).await?)
}

/// The watermark moves to `up_to`, if that is given and later.
pub async fn record_run(
    connection: &mut PgConnection,
    up_to: Option<DateTime<Utc>>,
    reads: i64,
    thorough: bool,
) -> Result<()> {
    execute!(
        connection,
        "update oncepaid.installation
         set reconciled_up_to = greatest(reconciled_up_to, $1), reconciled_at = now(), reconcile_reads = $2,
             reconciled_thoroughly_at = case when $3 then now() else reconciled_thoroughly_at end",
        up_to,
        reads,
        thorough,
    )
}
