//! Taking over from a previous handler: orders already served, customer links, opening balances and subscriptions.

mod cell;
mod columns;
mod sheet;

use anyhow::{Result, bail};
use oncepaid_core::{Kind, Lane, NewJob, Source, Subject};
use oncepaid_store::operator::import::{self, Row};
use oncepaid_store::{PgConnection, jobs};
use serde::Serialize;

pub use self::columns::{Column, Columns};
pub use self::sheet::{Contents, Sheet};
use super::{BATCH, Operator};

/// What an import changed. All but the last are zero when it is repeated.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Changes {
    pub orders: u64,
    pub customer_links: u64,
    pub balances: u64,
    pub credits: i64,
    pub subscriptions: u64,
    /// Orders that oncepaid has itself served, and that therefore stay as they are.
    pub orders_served_here: u64,
}

impl Operator {
    /// Imports the whole sheet or nothing. A dry run does the same work, and rolls it back.
    pub async fn import(&self, sheet: &mut Sheet, dry_run: bool, advance: impl Fn(u64)) -> Result<Changes> {
        let work = async |connection: &mut PgConnection| {
            let changes = apply(connection, sheet, advance).await?;
            self.record(connection, "import", &[], None, &changes).await?;
            Ok(changes)
        };
        if dry_run { self.db.rehearse(work).await } else { self.db.transact(work).await }
    }
}

async fn apply(connection: &mut PgConnection, sheet: &mut Sheet, advance: impl Fn(u64)) -> Result<Changes> {
    import::begin(connection).await?;
    let mut changes = Changes::default();
    for batch in 1_u64.. {
        let rows = sheet.by_ref().take(BATCH).collect::<Result<Vec<_>>>()?;
        if rows.is_empty() {
            break;
        }
        apply_batch(connection, &rows, &mut changes).await?;
        advance(rows.len() as u64);
        if batch.is_power_of_two() && rows.len() == BATCH {
            import::refresh_statistics(connection).await?;
        }
    }
    Ok(changes)
}

async fn apply_batch(connection: &mut PgConnection, rows: &[Row], changes: &mut Changes) -> Result<()> {
    let having = |wanted: fn(&Row) -> bool| rows.iter().filter(|row| wanted(row)).collect::<Vec<_>>();
    let (links, balances) = (having(Row::is_link), having(|row| row.credits.is_some()));
    let subscriptions = having(|row| row.subscription_id.is_some());

    // In the order in which workers take their locks.
    let (imported, served_here) = import::mark_orders(connection, &having(Row::is_order)).await?;
    changes.orders += imported;
    changes.orders_served_here += served_here;
    let syncs: Vec<_> = (import::adopt_subscriptions(connection, &subscriptions).await?.into_iter())
        .map(|(id, account)| NewJob {
            account,
            ..NewJob::new(Lane::Backfill, Subject::new(Kind::Subscription, id), Source::FollowUp)
        })
        .collect();
    changes.subscriptions += jobs::add(connection, &syncs).await?.len() as u64;
    changes.customer_links += import::link_customers(connection, &links).await?;
    for amount in import::open_balances(connection, &balances).await? {
        changes.balances += 1;
        changes.credits = changes.credits.saturating_add(amount);
    }

    // Nothing above overwrites, so a row that differs from what is now stored contradicts an earlier one.
    if let Some(clash) = import::first_owner_clash(connection, &links, &subscriptions).await? {
        bail!(
            "row {}: {} already belongs to user {:?}, by an earlier row, import or order; correct or delete this row",
            clash.line,
            clash.id,
            clash.user_id
        );
    }
    if let Some(clash) = import::first_balance_clash(connection, &balances).await? {
        bail!(
            "row {}: user {:?} already has an opening balance of {}, from an earlier row or import. \
             Give each user one balance, and correct an imported one with oncepaid.adjust_credits",
            clash.line,
            clash.user_id,
            clash.amount
        );
    }
    Ok(())
}
