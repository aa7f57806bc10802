//! `expand[]`: swaps IDs for their objects, and adds the lists that Stripe only includes on request.

use serde_json::Value;

use super::{ApiError, Params};
use crate::records::Kind;
use crate::render::{checkout, embedded};
use crate::world::{Scope, Tenant, World};

/// Stripe's limit on the segments of a path, `data` included.
const MAX_DEPTH: usize = 4;

pub(super) fn apply(world: &World, tenant: Tenant, answer: &mut Value, params: &Params) -> Result<(), ApiError> {
    for path in params.values("expand") {
        let segments: Vec<_> = path.split('.').collect();
        if segments.len() > MAX_DEPTH {
            let message = format!("You cannot expand more than {MAX_DEPTH} levels of a property. Property: {path}");
            return Err(ApiError::invalid("expand", Some("property_expansion_max_depth"), &message));
        }
        descend(world, tenant, answer, &segments)
            .ok_or_else(|| ApiError::invalid("expand", None, &format!("This property cannot be expanded ({path}).")))?;
    }
    Ok(())
}

fn descend(world: &World, tenant: Tenant, value: &mut Value, path: &[&str]) -> Option<()> {
    if let Value::String(id) = value {
        *value = world.render_id(tenant, id)?;
    }
    match (value, path) {
        (Value::Null, _) | (Value::Object(_), []) => Some(()),
        (Value::Array(entries), _) => entries.iter_mut().try_for_each(|entry| descend(world, tenant, entry, path)),
        (Value::Object(fields), [field, rest @ ..]) => {
            if !fields.contains_key(*field) {
                let list = includable(world, fields.get("id")?.as_str()?, field)?;
                fields.insert((*field).into(), list);
            }
            descend(world, tenant, &mut fields[*field], rest)
        }
        _ => None,
    }
}

fn includable(world: &World, id: &str, field: &str) -> Option<Value> {
    let kind = Kind::of(id)?;
    let index = world.find(kind, id)?.index;
    let related = |url: String, kind, scope| {
        let newest_first = world.all_listed(kind, scope).rev();
        embedded(&url, newest_first.map(|index| world.render(kind, index)))
    };
    Some(match (kind, field) {
        (Kind::Session, "line_items") => embedded(
            &format!("/v1/checkout/sessions/{id}/line_items"),
            checkout::line_items(world, &world.sessions[index]),
        ),
        (Kind::Invoice, "payments") => {
            related(format!("/v1/invoice_payments?invoice={id}"), Kind::InvoicePayment, Scope::Invoice(index))
        }
        (Kind::Charge, "refunds") => related(format!("/v1/charges/{id}/refunds"), Kind::Refund, Scope::Payment(index)),
        _ => return None,
    })
}
