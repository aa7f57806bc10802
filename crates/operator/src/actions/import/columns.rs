//! Which column holds what, and what a row therefore says.

use anyhow::{Context, Result, anyhow, ensure};
use csv::ByteRecord;
use oncepaid_store::operator::import::{ForeignKey, Row};
use serde::Serialize;

use super::{cell, key_cell};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Field {
    Order,
    Customer,
    Subscription,
    User,
    Credits,
    Email,
    Account,
    Status,
    LicenseKey,
    Entitlements,
    ExpiresAt,
    Activations,
    /// Refunded or disabled.
    Revoked,
    /// The first column of every Dashboard export, whose prefix says what the row is.
    Id,
}

/// Headings as [`simplify`] leaves them. Where several give one field, the first with a value wins.
/// `balance` is absent on purpose: in Stripe's export of customers it is money.
const HEADINGS: [(Field, &[&str]); 9] = [
    (Field::Order, &["orderid", "checkoutsessionid", "checkoutsession", "sessionid", "invoiceid", "invoice"]),
    (Field::Customer, &["customerid", "customer"]),
    (Field::Subscription, &["subscriptionid", "subscription"]),
    (Field::User, &["userid", "useridmetadata", "metadatauserid", "user", "clientreferenceid"]),
    (Field::Credits, &["credits", "openingbalance"]),
    (Field::Email, &["email", "customeremail"]),
    (Field::Account, &["connectaccount"]),
    (Field::Status, &["status"]),
    (Field::Id, &["id"]),
];

/// These count only beside a column of keys, which then makes IDs that are not Stripe's no mistake.
const KEY_HEADINGS: [(Field, &[&str]); 6] = [
    (Field::LicenseKey, &["licensekey", "licencekey"]),
    (Field::Email, &["purchaseemail", "buyeremail", "useremail", "emailaddress"]),
    (Field::Entitlements, &["entitlements", "entitlement"]),
    (Field::ExpiresAt, &["expiresat", "expires", "expiry", "expirydate", "expirationdate"]),
    (Field::Activations, &["activationlimit", "activations"]),
    (Field::Revoked, &["revoked", "disabled", "refunded", "fullyrefunded", "chargedback"]),
];
/// A key with one of these statuses is imported as revoked.
const DEAD: [&str; 7] = ["revoked", "disabled", "refunded", "suspended", "banned", "chargeback", "expired"];

/// Exports list these payments too. Nobody served them, and some may yet be paid.
const UNPAID: [&str; 16] = [
    "failed",
    "blocked",
    "canceled",
    "cancelled",
    "expired",
    "incomplete",
    "pending",
    "processing",
    "uncaptured",
    "unpaid",
    "open",
    "draft",
    "void",
    "uncollectible",
    "requirespaymentmethod",
    "requiresaction",
];
/// A subscription never leaves these.
const ENDED: [&str; 3] = ["canceled", "cancelled", "incompleteexpired"];

#[derive(Clone, Debug, Serialize)]
pub struct Column {
    pub heading: String,
    pub field: Field,
    #[serde(skip)]
    index: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Columns {
    pub read: Vec<Column>,
    pub ignored: Vec<String>,
}

/// `Stripe Customer ID`, `customer_id` and `customerId` are one heading.
fn simplify(heading: &str) -> String {
    let letters: String = heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    letters.trim_prefix("stripe").to_owned()
}

impl Columns {
    /// Reads a row as a header. `user_column` replaces the usual headings for the user.
    pub(super) fn new(header: &ByteRecord, user_column: Option<&str>) -> Self {
        let headings: Vec<_> = header.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect();
        let chosen = user_column.map(simplify);
        let has_keys = headings.iter().any(|heading| KEY_HEADINGS[0].1.contains(&&*simplify(heading)));
        let usual = HEADINGS
            .iter()
            .chain(KEY_HEADINGS.iter().filter(|_| has_keys))
            .filter(|(field, _)| chosen.is_none() || *field != Field::User);
        let known = usual.flat_map(|(field, names)| names.iter().map(|name| (*field, *name)));
        let mut read = Vec::new();
        for (field, name) in known.chain(chosen.as_deref().map(|name| (Field::User, name))) {
            let matches = headings.iter().enumerate().filter(|(_, heading)| simplify(heading) == name);
            read.extend(matches.map(|(index, heading)| Column { heading: heading.clone(), field, index }));
        }
        let is_ignored = |heading: &String| !heading.is_empty() && read.iter().all(|read| read.heading != *heading);
        Self { ignored: headings.into_iter().filter(is_ignored).collect(), read }
    }

    pub(super) fn has(&self, field: Field) -> bool {
        self.read.iter().any(|column| column.field == field)
    }

    pub(super) fn refuse_twins(&self) -> Result<()> {
        for (one, next) in self.read.iter().zip(self.read.iter().skip(1)) {
            let are_twins = one.index != next.index && simplify(&one.heading) == simplify(&next.heading);
            ensure!(!are_twins, "two columns are headed {:?}; rename or delete one", next.heading);
        }
        Ok(())
    }

    /// What the row gives to import, if anything.
    pub(super) fn row(&self, line: u64, record: &ByteRecord) -> Result<Option<Row>> {
        let mut draft = Draft::default();
        for column in &self.read {
            let Some(cell) = record.get(column.index) else { continue };
            let filled = cell::text(cell).and_then(|text| text.map_or(Ok(()), |text| draft.fill(column.field, text)));
            if matches!(column.field, Field::Order | Field::Customer | Field::Subscription)
                && self.has(Field::LicenseKey)
            {
                continue;
            }
            filled.map_err(|problem| anyhow!("{:?} {problem}", column.heading))?;
        }
        // Any text can be a key, so a footer would become one that anyone can guess.
        let is_note = record.len() == 1 && self.read.len() + self.ignored.len() > 1 && !draft.license.key.is_empty();
        ensure!(!is_note, "it has one cell, as a note does. Delete it or, if it is a key, add the separators after it");
        draft.finish(line)
    }
}

#[derive(Default)]
struct Draft {
    row: Row,
    license: ForeignKey,
    status: String,
}

impl Draft {
    fn fill(&mut self, field: Field, text: &str) -> Result<()> {
        let (row, license) = (&mut self.row, &mut self.license);
        let (slot, value) = match field {
            Field::Order | Field::Id if text.starts_with("in_") => {
                (&mut row.invoice_id, cell::stripe_id(text, &["in_"])?)
            }
            Field::Order => (&mut row.session_id, cell::stripe_id(text, &["cs_", "in_"])?),
            Field::Customer => (&mut row.customer_id, cell::stripe_id(text, &["cus_", "gcus_"])?),
            Field::Subscription => (&mut row.subscription_id, cell::stripe_id(text, &["sub_"])?),
            Field::Account => (&mut row.account, cell::stripe_id(text, &["acct_"])?),
            Field::User if row.user_id.is_some() => return Ok(()),
            Field::User => (&mut row.user_id, cell::user_id(text)?),
            Field::Email => (&mut row.email, text),
            Field::Credits => {
                row.credits.get_or_insert(cell::credits(text)?);
                return Ok(());
            }
            Field::Status => {
                self.status = simplify(text);
                return Ok(());
            }
            Field::LicenseKey => return key_cell::key(text).map(|key| license.key = key.to_owned()),
            Field::ExpiresAt => {
                return key_cell::expiry(text).map(|at| license.bounds.expires_at = license.bounds.expires_at.or(at));
            }
            Field::Activations => {
                return key_cell::activations(text)
                    .map(|most| license.bounds.activations = license.bounds.activations.or(most));
            }
            Field::Revoked => return key_cell::is_yes(text).map(|is_revoked| license.is_revoked |= is_revoked),
            Field::Entitlements => {
                license.entitlements = key_cell::entitlements(text);
                return Ok(());
            }
            Field::Id => match text.split_once('_').map(|(prefix, _)| prefix) {
                Some("cs") => return self.fill(Field::Order, text),
                Some("cus") => return self.fill(Field::Customer, text),
                Some("sub") => return self.fill(Field::Subscription, text),
                Some("ch" | "py") => (&mut row.charge_id, text),
                Some("pi") => (&mut row.payment_intent_id, text),
                _ => return Ok(()),
            },
        };
        slot.get_or_insert_with(|| value.to_owned());
        Ok(())
    }

    fn finish(self, line: u64) -> Result<Option<Row>> {
        let Self { mut row, mut license, status } = self;
        row.line = line;
        license.is_revoked |= DEAD.contains(&status.as_str());
        row.license = Some(license).filter(|license| !license.key.is_empty());
        if row.credits.is_some() {
            row.user_id.as_ref().context("there are credits but no user; fill in user_id, or use --user-column")?;
        }
        // The Dashboard groups guests under IDs that the API never gives.
        row.customer_id.take_if(|id| id.starts_with("gcus_"));
        if row.is_order() && UNPAID.contains(&status.as_str()) {
            (row.session_id, row.invoice_id) = (None, None);
        } else if !row.is_order() && ENDED.contains(&status.as_str()) {
            row.subscription_id = None;
        }
        Ok(Some(row).filter(|row| {
            row.is_order()
                || row.is_link()
                || row.subscription_id.is_some()
                || row.credits.is_some()
                || row.license.is_some()
        }))
    }
}
