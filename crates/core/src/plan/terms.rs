//! What an order's items grant under the present catalog.

use super::{Inputs, credits, months, user};
use crate::config::Product;
use crate::facts::{Line, OrderFacts};
use crate::order::{Access, Deliverable, LicenseBounds, LicenseGrant, Terms};
use crate::{Code, Reason};

/// Every key is a row, and a line of each hook's payload and of the email.
const MAX_LICENSES: i64 = 10_000;

/// `slot` names the place that a line's keys derive from; lines with one slot number their units on from each other.
pub(super) fn access<'a>(
    inputs: &Inputs,
    source_id: &str,
    paid_at: i64,
    lines: &[(&'a Line, &'a Product)],
    slot: impl Fn(&'a Line, &'a str) -> &'a str,
) -> Result<Access, Reason> {
    let mut access = Access::default();
    let mut units = std::collections::HashMap::<&str, i64>::new();
    for &(line, product) in lines.iter().filter(|(line, _)| line.quantity > 0) {
        access.include(product);
        let Some(license) = &product.license else { continue };
        if line.quantity > MAX_LICENSES - access.licenses.len() as i64 {
            return Err(Code::TooManyLicenses.reason());
        }
        let slot = slot(line, &license.prefix);
        let next = units.entry(slot).or_default();
        let updates_until = license.updates_for.map(|time| paid_at + time.as_secs() as i64);
        access.licenses.extend((*next..*next + line.quantity).map(|unit| LicenseGrant {
            key: inputs.rules.keys.license(&license.prefix, source_id, slot, unit),
            entitlements: product.entitlements.clone(),
            bounds: LicenseBounds { activations: license.activations, updates_until, expires_at: None },
        }));
        *next += line.quantity;
    }
    Ok(access)
}

pub(super) fn work_out(inputs: &Inputs, order: &OrderFacts, id: &str, paid_at: i64) -> Result<Terms, Reason> {
    // The buyer chose a session's items, but the seller adds an invoice's, such as a charge for overage.
    let needs_product = |line: &Line| !line.is_metered() && (line.recurring || order.session.is_some());
    let matched = inputs.match_all(order.items.iter().filter(|line| !line.is_credit()), needs_product)?;
    let one_time: Vec<_> = matched.iter().copied().filter(|(line, _)| !line.recurring).collect();
    let mut terms = Terms { access: access(inputs, id, paid_at, &one_time, |line, _| &line.id)?, ..Terms::default() };
    for &(line, product) in &one_time {
        if product.every.is_some() {
            return Err(months::too_long(product));
        }
        terms.give(inputs.credits(line, product)?, product.expiry(paid_at));
    }
    if let Some(invoice) = &order.invoice {
        credits::add_recurring(inputs, invoice, paid_at, &mut terms)?;
    }
    terms.customer_credit += one_time.iter().map(|(line, product)| line.times(product.customer_credit)).sum::<i64>();
    for (line, product) in &matched {
        let Product { download_url, message, .. } = product;
        let deliverable = Deliverable {
            description: line.description.clone(),
            download_url: download_url.clone(),
            message: message.clone(),
        };
        if (download_url.is_some() || message.is_some()) && !terms.deliverables.contains(&deliverable) {
            terms.deliverables.push(deliverable);
        }
    }
    let entitles = matched.iter().any(|(_, product)| !product.entitlements.is_empty() || !product.limits.is_empty());
    if inputs.user.is_none() && (terms.credits != 0 || terms.gross_credits() > 0 || entitles) {
        return Err(user::missing(inputs, id));
    }
    Ok(terms)
}

impl Line {
    /// Bounded, so that no sum over an order's lines can overflow.
    pub(super) fn times(&self, each: u32) -> i64 {
        self.quantity.max(0).saturating_mul(each.into()).min(1 << 53)
    }
}
