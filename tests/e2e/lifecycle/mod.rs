//! After the sale: refunds, disputes and subscriptions keep the grants true.

mod allowances;
mod credit_notes;
mod histories;
mod paid_time;
mod prorations;
mod reversals;
mod subscriptions;

use oncepaid_devkit::{Builder, System, quote};
use oncepaid_sim::{Change, Checkout, Delivery, Format, Price, Sale, Sim};
use serde_json::Value;

const CATALOG: &str = r#"
[[product]]
price = "price_pack"
credits = 100

[[product]]
price = "price_lifetime"
credits = 10
entitlements = ["pro"]
license = { prefix = "LIFE" }

[[product]]
price = "price_basic"
credits = 100
trial_credits = 7
entitlements = ["basic"]

[[product]]
price = "price_pro"
credits = 300
entitlements = ["basic", "pro"]
license = { prefix = "SEAT" }

[[product]]
price = "price_yearly"
credits = 1200
entitlements = ["basic"]

[[product]]
price = "price_small"
credits = 50
trial_credits = 3
rollover = false
entitlements = ["api"]

[[product]]
price = "price_large"
credits = 200
rollover = false
entitlements = ["api"]
"#;

const HOOK: &str = r#"
[[hook]]
name = "journal"
on = ["order.fulfilled", "order.partially_refunded", "order.suspended", "order.restored", "order.revoked", "user.changed"]
sql = "public.journal"
"#;

/// Keeps every notice, and a plan for each user as the Supabase recipe does.
const JOURNAL: &str = "
create table notices (position bigint generated always as identity, notice jsonb not null);
create table profiles (id text primary key, entitlements jsonb not null);
create function public.journal(notice jsonb) returns void language sql as $$
    insert into public.notices (notice) values (notice);
    insert into public.profiles select notice #>> '{data,id}', notice #> '{data,entitlements}'
    where notice ->> 'type' = 'user.changed'
    on conflict (id) do update set entitlements = excluded.entitlements;
$$";

fn stock(stripe: &Sim) {
    stripe.price(Price::one_time("price_pack", 1000));
    stripe.price(Price::one_time("price_lifetime", 5000));
    stripe.price(Price::yearly("price_yearly", 12_000));
    for (price, amount) in [("price_basic", 1000), ("price_pro", 3000), ("price_small", 500), ("price_large", 2000)] {
        stripe.price(Price::monthly(price, amount));
    }
}

/// A system that sells [`CATALOG`]. Its actions return once their events have been worked off.
struct Shop {
    system: System,
    stripe: Sim,
    format: Format,
}

impl Shop {
    async fn open() -> Self {
        Self::open_with(System::builder()).await
    }

    async fn open_with(builder: Builder) -> Self {
        let system = builder.config(CATALOG).config(HOOK).sql(JOURNAL).start().await;
        stock(&system.stripe);
        Self { stripe: system.stripe.clone(), system, format: Format::Snapshot }
    }

    /// Delivers all events that Stripe has not sent yet.
    async fn catch_up(&self) {
        self.deliver(Delivery::in_format(self.format)).await;
        self.system.until_idle().await;
    }

    async fn deliver(&self, delivery: Delivery) {
        let report = self.stripe.deliver_with(&self.system.endpoint(), &self.stripe.take_events(), delivery).await;
        assert_eq!(report.failed, [""; 0]);
    }

    async fn buy(&self, checkout: Checkout) -> Sale {
        let sale = self.stripe.checkout(checkout);
        self.catch_up().await;
        sale
    }

    /// Gives the ID of what the action made.
    async fn after(&self, action: impl FnOnce(&Sim) -> Change) -> String {
        let change = action(&self.stripe);
        self.catch_up().await;
        change.id
    }

    async fn spend(&self, user: &str, amount: i64) {
        let spend =
            format!("select spent from oncepaid.spend_credits({}, {amount}, gen_random_uuid()::text)", quote(user));
        assert_eq!(self.system.db.value(&spend).await, true);
    }

    async fn status(&self, order: &str) -> Value {
        self.system.order(order).await["status"].take()
    }

    /// The user's credits, entitlements and licences that are not revoked: `110 [pro] [active]`.
    async fn holdings(&self, user: &str) -> String {
        let statuses = format!(
            "select status from oncepaid.licenses where user_id = {} and status <> 'revoked' order by 1",
            quote(user)
        );
        let (entitlements, licenses) = (self.system.entitlements(user).await, self.texts(&statuses).await);
        format!("{} [{}] [{}]", self.system.balance(user).await, entitlements.join(" "), licenses.join(" "))
    }

    async fn active_keys(&self, user: &str) -> Vec<String> {
        let query = format!(
            "select key from oncepaid.licenses where user_id = {} and status = 'active' order by 1",
            quote(user)
        );
        self.texts(&query).await
    }

    /// The types of the order's notices, without `order.`, oldest first.
    async fn notices(&self, order: &str) -> Vec<String> {
        let about = format!("notice #>> '{{data,id}}' = {}", quote(order));
        self.texts(&format!("select substr(notice ->> 'type', 7) from notices where {about} order by position")).await
    }

    async fn texts(&self, query: &str) -> Vec<String> {
        serde_json::from_value(self.system.db.column(query).await.into()).expect("a column of text")
    }

    /// Each `user.changed` has a higher version and other entitlements than the one before it.
    async fn assert_user_notices_are_in_order(&self) {
        let out_of_order = "
            select data::text from (
                select notice -> 'data' as data,
                       lag(notice -> 'data') over (partition by notice #> '{data,id}' order by position) as before
                from notices where notice ->> 'type' = 'user.changed'
            ) pairs
            where data -> 'version' <= before -> 'version' or data -> 'entitlements' = before -> 'entitlements'";
        assert_eq!(self.texts(out_of_order).await, [""; 0]);
    }

    async fn assert_nothing_needs_attention(&self) {
        self.system.cli(&["audit"]).await.success();
        assert_eq!(self.texts("select reason from oncepaid.jobs where run_at is null").await, [""; 0]);
        assert_eq!(self.texts("select reason from oncepaid.orders where status = 'held'").await, [""; 0]);
        assert_eq!(
            self.texts("select reason from oncepaid.subscription_records where reason is not null").await,
            [""; 0]
        );
    }
}

#[test]
fn the_manual_lists_exactly_the_events_to_subscribe_to() {
    let listed = format!("```text\n{}\n```", oncepaid_webhook::EVENT_TYPES.join("\n"));
    assert!(include_str!("../../../docs/lifecycle.md").contains(&listed), "docs/lifecycle.md should have:\n{listed}");
}
