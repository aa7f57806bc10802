//! The database, its clock, the workers, and who can call the SQL hooks.

use anyhow::{Result, anyhow};
use chrono::{DateTime, Utc};
use oncepaid_core::Config;
use oncepaid_core::config::Target;
use oncepaid_store::operator::{diagnosis, overview};
use oncepaid_store::{Db, PgConnection};

use crate::Finding;

/// Signatures allow 300 s; this leaves time to notice a drift.
const MAX_SKEW_SECS: i64 = 30;

/// They take any user's ID, so a browser must never reach them.
const CREDIT_FUNCTIONS: [&str; 5] = [
    "oncepaid.spend_credits(text, bigint, text, text, interval)",
    "oncepaid.settle_spend(text, text, bigint)",
    "oncepaid.adjust_credits(text, bigint, text, text)",
    "oncepaid.add_user(text, text)",
    "oncepaid.give(text, text, text, timestamptz)",
];

pub async fn examine(db: &Result<Db>, config: Option<&Config>, key_is_live: Option<bool>) -> Vec<Finding> {
    let examining = async {
        let db = db.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        let served = db.check().await?.served;
        let mut findings = db.run(async |db| inspect(db, config).await).await?;
        let wrong_mode = key_is_live.and_then(|is_live| served.admit(is_live).err());
        findings
            .extend(wrong_mode.map(|wrong| Finding::problem("mode", wrong, "A worker with this key will not start")));
        Ok::<_, anyhow::Error>(findings)
    };
    examining.await.unwrap_or_else(|error| {
        let fix = "Check DATABASE_URL and that Postgres is running, then run `oncepaid migrate`";
        vec![Finding::problem("database", format_args!("{error:#}"), fix)]
    })
}

async fn inspect(db: &mut PgConnection, config: Option<&Config>) -> Result<Vec<Finding>> {
    let server = diagnosis::server(db).await?;
    let mut findings = vec![Finding::ok("database", format_args!("Postgres {}, migrated", server.version))];
    if !server.fsync {
        let detail = "fsync is off, so a power cut can lose events that Stripe was told are stored";
        findings.push(Finding::warning("durability", detail, "Set fsync = on in postgresql.conf"));
    }
    findings.push(compare_clocks("database_clock", "Postgres", server.clock));
    findings.push(match overview::live_workers(db).await?.len() {
        0 => Finding::warning("workers", "No worker is running", "Start oncepaid-worker"),
        running => Finding::ok("workers", format_args!("{running} running")),
    });

    let hooks = config.iter().flat_map(|config| &config.hooks).filter_map(|hook| match &hook.target {
        Target::Sql { function } => {
            Some(("sql_hooks", format!("{}(jsonb)", function.trim().trim_end_matches("(jsonb)"))))
        }
        Target::Http { .. } => None,
    });
    let mut faults = Vec::new();
    for (check, signature) in hooks.chain(CREDIT_FUNCTIONS.map(|name| ("credit_functions", name.to_owned()))) {
        faults.extend(function_fault(db, check, &signature).await?);
    }
    if faults.is_empty() {
        findings.push(Finding::ok("sql_hooks", "No hook is missing, or open to anon or authenticated"));
    }
    findings.extend(faults);
    Ok(findings)
}

async fn function_fault(db: &mut PgConnection, check: &'static str, signature: &str) -> Result<Option<Finding>> {
    let found = match diagnosis::function(db, signature).await {
        // Postgres refuses a name that it cannot parse.
        Err(error) if error.refusal().is_some() => None,
        found => found?,
    };
    let Some(diagnosis::Function { signature, open_to }) = found else {
        let fix = "Create it, or correct the hook's `sql`; give the name with its schema";
        return Ok(Some(Finding::problem(check, format_args!("There is no function {signature}"), fix)));
    };
    let roles = open_to.join(", ");
    Ok((!open_to.is_empty()).then(|| {
        let detail = format!("Any browser can call {signature}, as {roles}");
        Finding::problem(check, detail, format_args!("revoke execute on function {signature} from public, {roles};"))
    }))
}

pub fn compare_clocks(check: &'static str, whose: &str, theirs: DateTime<Utc>) -> Finding {
    let skew = (Utc::now() - theirs).num_seconds().abs();
    if skew <= MAX_SKEW_SECS {
        return Finding::ok(check, format_args!("This machine's clock agrees with {whose}"));
    }
    let fix = "Turn on NTP on each machine: ingest refuses a signature that is 300 s off";
    Finding::problem(check, format_args!("This machine's clock is {skew} s from that of {whose}"), fix)
}
