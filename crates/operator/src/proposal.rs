//! A first config, from what a Stripe account sells and from where its payments keep their user. It only reads.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use oncepaid_core::config::{UserSource, quoted};
use oncepaid_core::facts::Buyer;
use oncepaid_core::money;
use oncepaid_core::time::Interval;
use oncepaid_stripe::Client;
use oncepaid_stripe::survey::Offer;
use serde::Serialize;

#[derive(Serialize)]
pub struct Proposal {
    pub prices: usize,
    /// How many payments were looked at.
    pub payments: usize,
    /// The sources that were chosen, each with the number of those payments that it fits.
    pub user_from: Vec<Fit>,
    #[serde(skip)]
    pub config: String,
}

#[derive(Serialize)]
pub struct Fit {
    pub source: String,
    pub fits: usize,
}

/// For each source, its value in each payment that has one, by the payment's place.
type Values<'a> = BTreeMap<UserSource, BTreeMap<usize, &'a str>>;

impl Proposal {
    pub async fn read(stripe: &Client) -> Result<Self> {
        Ok(Self::of(&stripe.offers().await?, &stripe.latest_buyers().await?))
    }

    fn of(offers: &[Offer], buyers: &[Buyer]) -> Self {
        let mut values = Values::new();
        for (place, it) in buyers.iter().enumerate() {
            for (source, value) in
                UserSource::found_in(&it.metadata, it.client_reference_id.as_deref(), it.customer_metadata.as_ref())
            {
                values.entry(source).or_default().insert(place, value);
            }
        }
        let chosen = choose(&values, buyers);
        let tally = |source: &UserSource| {
            format!("#   {}: {} of the last {}\n", plain(&source.to_string()), values[source].len(), buyers.len())
        };
        let mut config = "# Written from your Stripe account. Workers read this file when they start.\n\n".to_owned();
        if chosen.is_empty() {
            config += "# No recent payment names its user. If your app keeps each user's Stripe customer in a table of its own,\n\
                       # load that with `oncepaid import FILE`, and call oncepaid.add_user for each new customer.\n";
        } else {
            config +=
                "# Where recent payments keep their user. Check that this is the ID by which your app knows them.\n";
            config.extend(chosen.iter().map(|source| tally(source)));
            config += &format!("{}\n", UserSource::line(chosen.iter().copied().chain([&UserSource::Customer])));
        }
        let others: String = values.keys().filter(|source| !chosen.contains(source)).map(tally).collect();
        if !others.is_empty() {
            config += &format!("# They also have:\n{others}");
        }
        config +=
            "\n# Uncomment each product that you sell, and say what it grants. Until then, its orders are held.\n";
        config.extend(offers.iter().map(product));
        let user_from =
            chosen.iter().map(|source| Fit { source: source.to_string(), fits: values[source].len() }).collect();
        Self { prices: offers.len(), payments: buyers.len(), user_from, config }
    }
}

/// Those that sound and behave like a user's ID, the widest first, as long as each adds payments and contradicts none.
fn choose<'a>(values: &'a Values, buyers: &[Buyer]) -> Vec<&'a UserSource> {
    let mut candidates: Vec<_> =
        values.iter().filter(|(source, own)| source.likeness().is_some() && is_steady(own, buyers)).collect();
    candidates.sort_by_key(|(source, own)| (std::cmp::Reverse(own.len()), source.likeness()));
    let mut users = BTreeMap::new();
    candidates.retain(|(_, own)| {
        let fits = own.keys().any(|place| !users.contains_key(place))
            && own.iter().all(|(place, value)| users.get(place).is_none_or(|user| user == value));
        users.extend(own.iter().filter(|_| fits).map(|(place, value)| (*place, *value)));
        fits
    });
    candidates.into_iter().map(|(source, _)| source).collect()
}

/// A cart's ID differs between one customer's payments, and a constant is the same for everyone.
fn is_steady(own: &BTreeMap<usize, &str>, buyers: &[Buyer]) -> bool {
    let mut by_customer = HashMap::<_, BTreeSet<&str>>::new();
    for (place, value) in own {
        buyers[*place].customer_id.iter().for_each(|id| _ = by_customer.entry(id).or_default().insert(*value));
    }
    let is_constant = by_customer.len() > 2 && BTreeSet::from_iter(own.values()).len() == 1;
    !is_constant && by_customer.values().filter(|values| values.len() > 1).count() * 10 <= by_customer.len()
}

/// For a comment, which a line break would end.
fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn product(Offer { price, name, currency }: &Offer) -> String {
    let amount = price
        .unit_amount
        .zip(currency.as_deref())
        .map_or("a varying amount".into(), |(amount, currency)| money::format(amount, currency));
    let how_often = match price.interval {
        _ if price.metered => "for each unit used".to_owned(),
        None => "once".to_owned(),
        Some(Interval::Months(1)) => "a month".to_owned(),
        Some(Interval::Months(12)) => "a year".to_owned(),
        Some(Interval::Months(months)) => format!("every {months} months"),
        Some(Interval::Days(days)) => format!("every {days} days"),
    };
    let name = name.as_deref().or(price.lookup_key.as_deref()).unwrap_or("Unnamed");
    let heading = plain(&format!("{name}: {amount} {how_often}"));
    format!("\n# {heading}\n#[[product]]\n#price = {}\n#credits =\n#entitlements =\n", quoted(&price.id))
}
