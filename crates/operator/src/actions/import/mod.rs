//! Taking over from a previous handler: orders already served, customer links, opening balances, subscriptions
//! and licence keys.

mod cell;
mod columns;
mod key_cell;
mod sheet;

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use oncepaid_store::operator::import::{self, Part, Row};
use oncepaid_store::operator::import_keys;
use oncepaid_store::{PgConnection, jobs};
use serde::Serialize;
use strum::VariantArray;

pub use self::columns::{Column, Columns};
pub use self::sheet::Contents;
use self::sheet::Sheet;
use crate::run::{Action, Record, Run, Work};
use crate::{BATCH, Operator};

/// What an import changed. All but the last are zero when it is repeated.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Changes {
    pub orders: u64,
    pub customer_links: u64,
    pub balances: u64,
    pub credits: i64,
    pub subscriptions: u64,
    pub licenses: u64,
    /// Orders that oncepaid has itself served, and that therefore stay as they are.
    pub orders_served_here: u64,
}

pub struct Request {
    pub file: PathBuf,
    pub user_column: Option<String>,
    /// Reads the file through once more beforehand, to tell a person what it holds.
    pub survey: bool,
}

/// The whole file or nothing.
#[derive(Serialize)]
pub struct Import {
    pub columns: Columns,
    pub in_file: Contents,
    /// None until it has run.
    pub new: Option<Changes>,
    #[serde(skip)]
    sheet: Sheet,
}

impl Action for Import {
    const NAME: &str = "import";
    type Request = Request;

    async fn prepare(request: Request, _: &Operator) -> Result<Self> {
        let open = || Sheet::open(File::open(&request.file)?, request.user_column.as_deref());
        let mut in_file = Contents::default();
        if request.survey {
            let mut sheet = open()?;
            sheet.try_for_each(|row| row.map(drop))?;
            in_file = sheet.contents;
        }
        open().map(|sheet| Self { columns: sheet.columns.clone(), in_file, new: None, sheet })
    }

    fn record(&self) -> Record {
        Record { detail: serde_json::json!(self.new), ..Record::default() }
    }

    async fn execute(&mut self, run: &mut Run<'_>) -> Result<()> {
        let advance = run.advance;
        let importing = run.commit(self, async |plan, db| {
            plan.new = Some(apply(db, &mut plan.sheet, advance).await?);
            plan.in_file = plan.sheet.contents.clone();
            Ok(Work::default())
        });
        importing.await
    }

    async fn rehearse(&mut self, run: &mut Run<'_>) -> Result<()> {
        self.execute(run).await
    }
}

async fn apply(connection: &mut PgConnection, sheet: &mut Sheet, advance: impl Fn(u64)) -> Result<Changes> {
    import::begin(connection).await?;
    import::open_stage(connection).await?;
    while let rows = sheet.by_ref().take(BATCH).collect::<Result<Vec<_>>>()?
        && !rows.is_empty()
    {
        import::stage(connection, &rows).await?;
    }
    let mut changes = Changes::default();
    for &part in Part::VARIANTS {
        import::walk_staged(connection, part).await?;
        let mut previous = None;
        for batch in 1_u64.. {
            let rows = import::next_staged(connection).await?;
            if rows.is_empty() {
                break;
            }
            let mut distinct = Vec::new();
            for row in &rows {
                if !matches!(part, Part::Licenses) || is_another_key(&mut previous, row)? {
                    distinct.push(row);
                }
            }
            apply_batch(connection, part, &distinct, &mut changes).await?;
            advance(rows.len() as u64);
            if batch.is_power_of_two() && rows.len() == BATCH {
                import::refresh_statistics(connection).await?;
            }
        }
    }
    Ok(changes)
}

/// For rows in the order of their keys. A key that comes again must say the same.
fn is_another_key(previous: &mut Option<Row>, row: &Row) -> Result<bool> {
    let key = |row: &Row| row.license.as_ref().map(|license| license.key.clone());
    let Some(first) = previous.as_ref().filter(|first| key(first) == key(row)) else {
        *previous = Some(row.clone());
        return Ok(true);
    };
    let owner = |row: &Row| (row.user_id.clone(), row.email.as_deref().map(str::to_lowercase));
    let rows = format!("row {} and row {} have the same licence key", first.line, row.line);
    ensure!(owner(first) == owner(row), "{rows}, with different owners; correct or delete one");
    ensure!(first.license == row.license, "{rows}, with different terms or status; correct or delete one");
    Ok(false)
}

async fn apply_batch(connection: &mut PgConnection, part: Part, rows: &[&Row], changes: &mut Changes) -> Result<()> {
    let (mut links, mut subscriptions, mut balances) = (&[][..], &[][..], &[][..]);
    match part {
        Part::Orders => {
            let (imported, served_here) = import::mark_orders(connection, rows).await?;
            changes.orders += imported;
            changes.orders_served_here += served_here;
        }
        Part::Licenses => {
            if let Some((line, order_id)) = import_keys::first_clash(connection, rows).await? {
                bail!(
                    "row {line}: its licence key already belongs to someone else, by {order_id}; correct or delete this row"
                );
            }
            changes.licenses += import_keys::add(connection, rows).await?;
        }
        Part::Subscriptions => {
            let syncs = import::adopt_subscriptions(connection, rows).await?;
            changes.subscriptions += jobs::add(connection, &syncs).await?.len() as u64;
            subscriptions = rows;
        }
        Part::Links => {
            changes.customer_links += import::link_customers(connection, rows).await?;
            links = rows;
        }
        Part::Balances => {
            let amounts = import::open_balances(connection, rows).await?;
            changes.balances += amounts.len() as u64;
            changes.credits = amounts.into_iter().fold(changes.credits, i64::saturating_add);
            balances = rows;
        }
    }

    // Nothing above overwrites, so a row that differs from what is now stored contradicts an earlier one.
    if let Some(clash) = import::first_owner_clash(connection, links, subscriptions).await? {
        bail!(
            "row {}: {} already belongs to user {:?}, by an earlier row, import or order; correct or delete this row",
            clash.line,
            clash.id,
            clash.user_id
        );
    }
    if let Some(clash) = import::first_balance_clash(connection, balances).await? {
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
