//! `erase`.

use oncepaid_devkit::{Receiver, System};
use oncepaid_sim::Checkout;

use super::Shop;

impl Shop {
    /// Every row of every table, and every stored event's body, in lower case.
    async fn everything(&self) -> String {
        let mut text = String::new();
        for table in self.db.column("select tablename from pg_tables where schemaname = 'oncepaid'").await {
            text += &format!("{:?}", self.db.rows(&format!("table oncepaid.{}", table.as_str().unwrap())).await);
        }
        let mut connection = self.db.pool.acquire().await.unwrap();
        for id in self.db.column("select id from oncepaid.events").await {
            let body = oncepaid_store::events::body(&mut connection, id.as_str().unwrap()).await.unwrap();
            text += str::from_utf8(&body.unwrap()).unwrap();
        }
        text.to_lowercase()
    }
}

#[tokio::test]
async fn a_buyer_is_gone_from_everything_and_nothing_brings_them_back() {
    let app = Receiver::start();
    let types = [
        "order.fulfilled",
        "order.revoked",
        "user.changed",
        "subscription.changed",
        "stripe:checkout.session.completed",
    ];
    let config = format!("user_from = ['email']\n{}", app.hook("app", &types));
    let shop = Shop::open_with(System::builder().config(&config).cutover("2020-01-01")).await;
    let zoes = |checkout: Checkout| checkout.email("Zoe@Example.com").metadata("street", "zoe lane").customer("cus_1");
    let pack = shop.sell(zoes(Checkout::of("price_pack").item("price_app", 1))).await;
    let plan = shop.sell(zoes(Checkout::subscription("price_pro").subscription_metadata("nickname", "zoey"))).await;
    let held = shop.sell(zoes(Checkout::of("price_unknown"))).await;
    shop.sell(Checkout::of("price_pack").email("amy@example.com").metadata("street", "amy road")).await;
    shop.operate(&["adjust", "zoe@example.com", "5", "--note", "Zoe wrote in"]).await;
    shop.db.execute("select oncepaid.spend_credits('zoe@example.com', 1, 'zoe@example.com/1', hold => '1 hour')").await;
    shop.stripe.cancel(plan.subscription_id());
    shop.sync().await;
    // Its webhook is lost.
    shop.stripe.checkout(zoes(Checkout::of("price_pack")));
    shop.stripe.take_events();

    let report = shop.operate(&["erase", "ZOE@example.com", "--json"]).await.json();
    let user = report["new_user_id"].as_str().unwrap();
    assert_eq!(shop.has(user).await, "105 [app]");
    shop.operate(&["replay", &pack.id, &plan.id, &held.id]).await;
    shop.operate(&["reconcile"]).await;
    shop.stripe.refund(&pack.id);
    shop.sync().await;
    shop.audit().await;

    let everything = shop.everything().await;
    let traces = ["zoe@", "zoe lane", "zoey", "zoe wrote"]
        .map(|trace| everything.find(trace).map(|at| &everything[at.saturating_sub(300)..at + 20]));
    assert_eq!(traces, [None; 4]);
    assert!(everything.matches("amy road").count() >= 4, "another buyer's order, deliveries and event stay");
    assert_eq!(shop.has(user).await, "105 []");
}
