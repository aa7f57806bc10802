//! Whose an order is: finding the user, other ways to pay, taking over an account, and mending mistakes.

mod cutover;
mod erasing;
mod finding;
mod mending;
mod paying;

use oncepaid_devkit::{Builder, Output, System};
use oncepaid_sim::{Checkout, Sale};

const CATALOG: &str = r#"
[[product]]
price = "price_pack"
credits = 100

[[product]]
price = "price_app"
entitlements = ["app"]
license = { prefix = "APP" }

[[product]]
price = "price_pro"
credits = 300
rollover = false
entitlements = ["pro"]
limits = { projects = 50 }
license = { prefix = "SEAT" }

[[product]]
price = "price_yearly"
credits = 500
every = "month"
entitlements = ["pro"]
"#;

#[derive(derive_more::Deref, derive_more::DerefMut)]
struct Shop(System);

impl Shop {
    async fn open(config: &str) -> Self {
        Self::open_with(System::builder().config(config)).await
    }

    async fn open_with(builder: Builder) -> Self {
        Self(builder.config(CATALOG).start().await)
    }

    async fn sync(&self) {
        self.deliver(&self.stripe.take_events()).await;
        self.until_caught_up().await;
    }

    async fn sell(&self, checkout: Checkout) -> Sale {
        let sale = self.stripe.checkout(checkout);
        self.sync().await;
        sale
    }

    /// Runs a command that must succeed and leave the books right.
    async fn operate(&self, arguments: &[&str]) -> Output {
        let output = self.cli(&[arguments, &["--yes"]].concat()).await.success();
        self.audit().await;
        output
    }

    async fn audit(&self) {
        self.until_caught_up().await;
        self.cli(&["audit"]).await.success();
    }

    /// `300 [pro]`.
    async fn has(&self, user: &str) -> String {
        format!("{} [{}]", self.balance(user).await, self.entitlements(user).await.join(" "))
    }
}
