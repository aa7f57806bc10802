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

/// Large enough that round trips don't matter, and only a few megabytes.
const BATCH_ROWS: usize = 5000;

/// What an import changed. All but the last are zero when it is repeated.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Changes {
    pub orders: u64,
    pub customer_links: u64,
    pub balances: u64,
    pub credits: i128,
    pub subscriptions: u64,
    /// Orders that oncepaid has itself served, and that therefore stay as they are.
    pub orders_served_here: u64,
}

/// Writes the sheet. The caller's transaction makes it all or nothing.
pub async fn apply(connection: &mut PgConnection, sheet: &mut Sheet, advance: impl Fn(u64)) -> Result<Changes> {
    import::begin(connection).await?;
    let mut changes = Changes::default();
    loop {
        let rows = sheet.by_ref().take(BATCH_ROWS).collect::<Result<Vec<_>>>()?;
        if rows.is_empty() {
            return Ok(changes);
        }
        apply_batch(connection, &rows, &mut changes).await?;
        advance(rows.len() as u64);
    }
}

async fn apply_batch(connection: &mut PgConnection, rows: &[Row], changes: &mut Changes) -> Result<()> {
    let having = |wanted: fn(&Row) -> bool| rows.iter().filter(|row| wanted(row)).collect::<Vec<_>>();
    let (links, balances) = (having(Row::is_link), having(|row| row.credits.is_some()));
    let subscriptions = having(|row| row.subscription_id.is_some());

    let (imported, served_here) = import::mark_orders(connection, &having(Row::is_order)).await?;
    changes.orders += imported;
    changes.orders_served_here += served_here;
    changes.customer_links += import::link_customers(connection, &links).await?;
    for amount in import::open_balances(connection, &balances).await? {
        changes.balances += 1;
        changes.credits += i128::from(amount);
    }
    let syncs: Vec<_> = (import::adopt_subscriptions(connection, &subscriptions).await?.into_iter())
        .map(|(id, account)| NewJob {
            account,
            ..NewJob::new(Lane::Backfill, Subject::new(Kind::Subscription, id), Source::FollowUp)
        })
        .collect();
    changes.subscriptions += jobs::add(connection, &syncs).await?.len() as u64;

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
