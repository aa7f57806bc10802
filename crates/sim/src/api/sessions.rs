//! An app's request for a Checkout Session. Parameters that have no bearing on a grant are ignored.

use super::{ApiError, Params};
use crate::records::Index;
use crate::spec::{Checkout, Item, Mode, Price};
use crate::world::{Tenant, World};

const MOST_ITEMS: usize = 100;
const MOST_UNITS: i64 = 999_999;
const MOST_CENTS: i64 = 99_999_999;

pub(super) struct NewSession {
    spec: Checkout,
    /// Those that its `price_data` describe.
    prices: Vec<Price>,
}

fn within(params: &Params, name: &str, default: i64, range: std::ops::RangeInclusive<i64>) -> Result<i64, ApiError> {
    let number = Some(params.integer(name)?.unwrap_or(default)).filter(|number| range.contains(number));
    number.ok_or_else(|| ApiError::invalid(name, None, &format!("{name} must be within {range:?}.")))
}

fn inline_price(params: &Params, line: &str, id: &str) -> Result<Price, ApiError> {
    let field = |name: &str| format!("{line}[price_data]{name}");
    let amount = within(params, &field("[unit_amount]"), 0, 0..=MOST_CENTS)?;
    let mut price = match params.get(&field("[recurring][interval]")) {
        None => Price::one_time(id, amount),
        Some("year") => Price::yearly(id, amount),
        Some(_) => Price::monthly(id, amount),
    };
    price.product = params.get(&field("[product]")).map_or(price.product, Into::into);
    price.name = params.get(&field("[product_data][name]")).map_or(price.name, Into::into);
    Ok(price.currency(params.require(&field("[currency]"))?))
}

impl NewSession {
    pub fn read(world: &World, tenant: Tenant, params: &Params) -> Result<Self, ApiError> {
        let text = |name| params.get(name).map(String::from);
        let mode = match params.require("mode")? {
            "payment" => Mode::Payment,
            "subscription" => Mode::Subscription,
            _ => return Err(ApiError::invalid("mode", None, "The simulator has the modes payment and subscription.")),
        };
        let (mut items, mut prices) = (Vec::new(), Vec::new());
        let lines = (0..MOST_ITEMS).map(|place| format!("line_items[{place}]"));
        for line in lines.take_while(|line| params.nested(line).next().is_some()) {
            let inline = format!("price_inline{}x{}", world.sessions.len(), items.len());
            let price = params.get(&format!("{line}[price]")).unwrap_or(&inline);
            if price == inline {
                prices.push(inline_price(params, &line, price)?);
            }
            let quantity = within(params, &format!("{line}[quantity]"), 1, 1..=MOST_UNITS)?;
            items.push(Item { metadata: params.metadata(&format!("{line}[metadata]")), ..Item::new(price, quantity) });
        }
        if items.is_empty() {
            return Err(ApiError::invalid("line_items", None, "Give at least one of line_items."));
        }
        let customer =
            params.get("customer").map(|id| world.find_customer(tenant, id).ok_or(ApiError::missing(400, id)));
        let customer = customer.transpose()?.map(|index| &world.customers[index]);
        let spec = Checkout {
            mode,
            items,
            metadata: params.metadata("metadata"),
            subscription_metadata: params.metadata("subscription_data[metadata]"),
            payment_metadata: params.metadata("payment_intent_data[metadata]"),
            client_reference_id: text("client_reference_id"),
            customer: text("customer"),
            email: text("customer_email").or_else(|| customer?.email.clone()).or(Some("buyer@example.com".into())),
            success_url: text("success_url"),
            cancel_url: text("cancel_url"),
            trial: mode == Mode::Subscription && params.get("subscription_data[trial_period_days]").is_some(),
            invoiced: params.get("invoice_creation[enabled]") == Some("true"),
            ..Checkout::new()
        };
        Ok(Self { spec, prices })
    }

    pub fn open(self, world: &mut World, tenant: Tenant) -> Index {
        let Self { spec, prices } = self;
        world.prices.extend(prices.into_iter().map(|price| (price.id.clone(), price)));
        let is_subscription = spec.mode == Mode::Subscription;
        world.stock(&spec.items, is_subscription);
        // A catalog does not say which prices recur, so the app's use of one settles that.
        if is_subscription && spec.items.iter().all(|item| world.prices[&item.price].months.is_none()) {
            world.prices.entry(spec.items[0].price.clone()).and_modify(|price| price.months = Some(1));
        }
        world.open_session(tenant, spec, world.now())
    }
}
