//! Checks that the promises hold in the data.

use anyhow::Result;
use oncepaid_store::operator::audit::{self, Breach};
use oncepaid_store::operator::overview;

use super::finding::some_of;
use super::{Finding, Operator};

/// Far beyond a lease or a restart, and beyond the backlog of a large sale.
const STUCK_AFTER_MINUTES: i32 = 15;

const CHANGED_BY_HAND: &str =
    "Rows were changed outside oncepaid, or this is a bug. `oncepaid show ID` has the history";

struct Invariant {
    check: &'static str,
    holds: &'static str,
    broken: &'static str,
    fix: &'static str,
}

const ONE_GRANT: Invariant = Invariant {
    check: "one_grant",
    holds: "No payment was granted twice",
    broken: "Granted twice",
    fix: "Take the surplus back with `oncepaid adjust`, and report this as a bug",
};
const ORDER_CREDITS: Invariant = Invariant {
    check: "order_credits",
    holds: "Each order's ledger entries match its terms and status",
    broken: "The ledger does not match the order",
    fix: CHANGED_BY_HAND,
};
const BALANCES: Invariant = Invariant {
    check: "balances",
    holds: "Each balance equals its ledger",
    broken: "The balance is not the sum of the ledger",
    fix: "The ledger is the truth: set oncepaid.users.balance to the sum of the user's oncepaid.credit_entries",
};
const LOTS: Invariant = Invariant {
    check: "lots",
    holds: "Each balance equals what is left in its lots",
    broken: "The balance is not what is left in the lots",
    fix: CHANGED_BY_HAND,
};
const UNENDING: Invariant = Invariant {
    check: "unending",
    holds: "Each subscription's access has an end, and no test grant outlives going live",
    broken: "Access that nothing will end",
    fix: "Run `oncepaid replay ID`",
};
const ENTITLEMENTS: Invariant = Invariant {
    check: "entitlements",
    holds: "Access is exactly what live orders and subscriptions give",
    broken: "Entitlements are missing or left over",
    fix: CHANGED_BY_HAND,
};
const LICENSES: Invariant = Invariant {
    check: "licenses",
    holds: "Each licence key has its order's status",
    broken: "Licence keys are missing or have the wrong status",
    fix: CHANGED_BY_HAND,
};
const PLANS: Invariant = Invariant {
    check: "limits",
    holds: "Each user's limits and free plan follow from their live grants",
    broken: "Limits or the free plan are wrong",
    fix: CHANGED_BY_HAND,
};
const RETURNS: Invariant = Invariant {
    check: "returns",
    holds: "Each settled spend returned what it did not cost, once",
    broken: "The returns do not match the settled spends",
    fix: CHANGED_BY_HAND,
};
const TIMED: Invariant = Invariant {
    check: "timed",
    holds: "Each expiry, month and hold is due at its time",
    broken: "Not due at its time",
    fix: CHANGED_BY_HAND,
};
const STRANDED: Invariant = Invariant {
    check: "stranded",
    holds: "Each unpaid order and unsent delivery has a job",
    broken: "Waiting, with no job",
    fix: "Run `oncepaid replay ID` for an unpaid order, or `oncepaid redeliver ID` for a delivery",
};
const STUCK: Invariant = Invariant {
    check: "stuck",
    holds: "No job is long overdue",
    broken: "Long overdue",
    fix: "Start or add workers; `oncepaid status` shows them and each lane's backlog",
};

impl Invariant {
    fn judge(&self, breaches: &[Breach]) -> Finding {
        let Some(first) = breaches.first() else { return Finding::ok(self.check, self.holds) };
        let ids: Vec<&str> = breaches.iter().map(|breach| breach.id.as_str()).collect();
        Finding::problem(self.check, format_args!("{}: {}", self.broken, some_of(&ids, first.total as usize)), self.fix)
    }
}

impl Operator {
    /// Reads every order and ledger entry, and locks none. `progress` gets the number of checks done.
    pub async fn audit(&self, progress: impl Fn(u64)) -> Result<Vec<Finding>> {
        self.db
            .run(async |db| {
                let mut findings = Vec::new();
                let mut add = |finding| {
                    findings.push(finding);
                    progress(findings.len() as u64);
                };
                add(ONE_GRANT.judge(&audit::double_grants(db).await?));
                add(ORDER_CREDITS.judge(&audit::wrong_credits(db).await?));
                add(BALANCES.judge(&audit::wrong_balances(db).await?));
                add(LOTS.judge(&audit::wrong_lots(db).await?));
                add(ENTITLEMENTS.judge(&audit::wrong_access(db).await?));
                add(LICENSES.judge(&audit::wrong_licenses(db).await?));
                add(UNENDING.judge(&audit::unending(db).await?));
                add(PLANS.judge(&audit::wrong_plans(db).await?));
                add(RETURNS.judge(&audit::wrong_returns(db).await?));
                add(TIMED.judge(&audit::untimed(db).await?));
                add(STRANDED.judge(&audit::stranded(db).await?));
                add(STUCK.judge(&audit::overdue(db, STUCK_AFTER_MINUTES).await?));
                // Visible and with a reason, so no promise is broken; but a buyer may be waiting.
                add(match overview::troubles(db).await?.iter().map(|trouble| trouble.count).sum() {
                    0 => Finding::ok("attention", "No order, subscription, job or delivery is held or failing"),
                    count => Finding::warning(
                        "attention",
                        format_args!("Held, rejected or failing: {count}"),
                        "Run `oncepaid status`",
                    ),
                });
                Ok(findings)
            })
            .await
    }
}
