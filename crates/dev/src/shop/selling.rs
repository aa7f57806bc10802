//! A new purchase, made as the config expects an app to make it.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use oncepaid_core::config::UserSource;
use oncepaid_sim::{Checkout, Item};
use oncepaid_store::accounts;

use super::Shop;
use crate::{Choice, Interval, Purchase, Refused, catalog};

fn address_of(user: &str) -> String {
    if user.contains('@') {
        return user.to_owned();
    }
    format!("{}@example.com", user.replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}

impl Shop {
    /// What oncepaid will know the user as.
    pub(super) fn user_id(&self, typed: &str) -> Result<String, Refused> {
        let user =
            Some(typed.trim()).filter(|user| (1..=200).contains(&user.len()) && !user.contains(char::is_control));
        let user = user.ok_or(Refused("a user is 1 to 200 characters of text".into()))?;
        let goes_by_address = self.config.user_from.first() == Some(&UserSource::Email);
        Ok(if goes_by_address { address_of(user).to_lowercase() } else { user.to_owned() })
    }

    /// Sets how the product's price bills, which cannot change once a subscription has had it.
    pub(super) fn item(&self, choice: &Choice, recurs: bool, usual_quantity: i64) -> Result<Item, Refused> {
        let offer = catalog::named(&self.config, &choice.product)?;
        let in_use = offer.fixed_interval(&self.stripe);
        let wanted = recurs.then(|| choice.interval.or(in_use).or(offer.likely_interval()).unwrap_or(Interval::Month));
        if !recurs && choice.interval.is_some() {
            return Err(Refused("--interval is for `subscribe` and `change`".into()));
        }
        if let Some(interval) = in_use.filter(|_| in_use != wanted) {
            let how = if interval == Interval::Year { "yearly" } else { "monthly" };
            return Err(Refused(format!(
                "{}'s one price has been sold as a {how} subscription. Restart `oncepaid dev` to sell it otherwise",
                choice.product
            )));
        }
        offer.stock(&self.stripe, wanted);
        Ok(offer.item(wanted, choice.quantity.map_or(usual_quantity, i64::from)))
    }

    /// Names the user in the first place that the config looks in.
    async fn check_out(&self, checkout: Checkout, user: &str, purchase: &Purchase) -> Result<String> {
        let mut hasher = DefaultHasher::new();
        user.hash(&mut hasher);
        let customer = format!("cus_{:016x}", hasher.finish());
        let metadata =
            self.config.only_metadata.iter().chain(purchase.metadata.iter().map(|(key, value)| (key, value)));
        let checkout = metadata.fold(checkout, |checkout, (key, value)| checkout.metadata(key, value));
        let mut checkout = checkout.customer(&customer).email(&address_of(user));
        match self.config.user_from.first() {
            Some(UserSource::Metadata(key)) => checkout = checkout.metadata(key, user),
            Some(UserSource::ClientReferenceId) => checkout = checkout.client_reference_id(user),
            Some(UserSource::Customer) => {
                self.db.run(async |db| accounts::add_user(db, user, Some(&customer)).await).await?
            }
            Some(UserSource::CustomerMetadata(_) | UserSource::Email) | None => {}
        }
        let sale = self.stripe.checkout(checkout);
        if let Some(UserSource::CustomerMetadata(key)) = self.config.user_from.first() {
            self.stripe.tag_customer(&customer, key, user);
        }
        Ok(sale.id)
    }

    pub(super) async fn buy(&self, user: &str, purchase: &Purchase) -> Result<String> {
        self.check_out(Checkout::new().line(self.item(&purchase.choice, false, 1)?), user, purchase).await
    }

    pub(super) async fn subscribe(&self, user: &str, purchase: &Purchase, is_trial: bool) -> Result<String> {
        let checkout = Checkout::new().line(self.item(&purchase.choice, true, 1)?).recurring();
        self.check_out(if is_trial { checkout.trial() } else { checkout }, user, purchase).await
    }
}
