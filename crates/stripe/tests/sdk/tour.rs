//! An account in which everything has happened, and a client that makes each of its calls there.

use oncepaid_core::{Kind, Subject};
use oncepaid_devkit::Subscriber;
use oncepaid_sim::{Checkout, Price, Repayment, Sim};
use oncepaid_stripe::{Client, Stamp};

const ALWAYS: std::ops::Range<i64> = 1..i64::MAX - 1;

pub async fn take() -> Sim {
    let sim = Sim::start().unwrap();
    let client = Client::new(sim.key().into(), sim.url().parse().unwrap()).unwrap();
    sell(&sim);
    reverse(&sim, &client).await;
    read_each(&sim, &client).await;
    list_all(&client).await;
    sim
}

fn sell(sim: &Sim) {
    Subscriber::stock(sim);
    for seed in 0..6 {
        let mut subscriber = Subscriber::begin(seed, sim);
        (0..10).for_each(|_| subscriber.step());
    }
    // More items than an object embeds.
    for (start, price) in [(Checkout::of("price_pack"), "one_time"), (Checkout::subscription("price_solo"), "monthly")]
    {
        let prices = (0..12).map(|n| format!("price_{price}_{n}"));
        prices.clone().filter(|_| price == "monthly").for_each(|id| sim.price(Price::monthly(&id, 100)));
        sim.checkout(prices.fold(start, |checkout, id| checkout.item(&id, 1)));
    }
    let pack = || Checkout::of("price_pack").user("ann").email("ann@example.com");
    for checkout in [pack().free(), pack().invoiced(), Checkout::setup(), Checkout::subscription("price_solo").sent()] {
        sim.checkout(checkout);
    }
    sim.expire(&sim.checkout(pack().open()).id);
    sim.fail(&sim.checkout(pack().unpaid()).id);
    sim.capture(&sim.checkout(pack().manual_capture()).id, 1);
    sim.resolve_dispute(&sim.checkout(pack()).id);
    sim.fail_refund(&sim.refund(&sim.checkout(pack()).id).id);
    sim.cancel_at_period_end(sim.subscribe(Checkout::subscription("price_solo").trial()).subscription_id());
    sim.register_endpoint("https://shop.example/webhooks/stripe", &["invoice.paid"], "enabled");
}

async fn reverse(sim: &Sim, client: &Client) {
    let sale = sim.checkout(Checkout::subscription("price_solo"));
    let (customer, invoice) = (sale.customer.unwrap(), sale.invoice.unwrap());
    sim.manual_invoice(Checkout::of("price_other").customer(&customer));
    sim.void_credit_note(&sim.credit_note(&invoice, 100, Repayment::OutOfBand).id);
    let charge = sim.list(&format!("/v1/charges?customer={customer}")).pop().unwrap();
    let stamp = |key| Stamp { key, generation: 0, order_id: &sale.id };
    client.refund(charge["id"].as_str().unwrap(), stamp("refund")).await.unwrap();
    client.credit(&customer, 100, "usd", stamp("credit")).await.unwrap();
    client.refunds_of(charge["id"].as_str().unwrap()).await.unwrap();
    client.balance_changes_of(&customer).await.unwrap();
    client.is_subscribing_in_checkout(&customer).await.unwrap();
    client.latest_sessions(&[("customer", &customer)]).await.unwrap();
    client.latest_invoices(&[("customer", &customer)], 1).await.unwrap();
    client.latest_sessions(&[("customer_details[email]", "ann@example.com")]).await.unwrap();
}

async fn read_each(sim: &Sim, client: &Client) {
    let ids = |list| sim.list(list).into_iter().map(|object| object["id"].as_str().unwrap().to_owned());
    for id in ids("/v1/checkout/sessions") {
        let session = client.session(&id).await.unwrap();
        client.subscribing_session(&id, session.invoice_id.as_ref()).await.unwrap();
    }
    for id in ids("/v1/invoices") {
        let facts = client.subscribed_invoice(&id).await.unwrap();
        client.session_invoicing(&facts.order.unwrap()).await.unwrap();
    }
    client.intent(&ids("/v1/payment_intents").next().unwrap()).await.unwrap();
    client.customer(&ids("/v1/customers").next().unwrap()).await.unwrap();
    let traceable = [
        (Kind::PaymentIntent, "/v1/payment_intents"),
        (Kind::Charge, "/v1/charges"),
        (Kind::Refund, "/v1/refunds"),
        (Kind::Dispute, "/v1/disputes"),
        (Kind::CreditNote, "/v1/credit_notes"),
    ];
    for (kind, list) in traceable {
        let subject = Subject::new(kind, &ids(list).next().unwrap());
        client.trace(&subject).await.unwrap();
        client.glance(&subject).await.unwrap();
    }
}

async fn list_all(client: &Client) {
    client.rehearse().await.into_iter().for_each(|(name, tried)| assert!(tried.unwrap(), "{name}"));
    client.active_prices().await.unwrap();
    client.offers().await.unwrap();
    client.latest_buyers().await.unwrap();
    client.list_intents(ALWAYS).next().await.unwrap();
    client.list_customers().next().await.unwrap();
    client.list_subscribers(ALWAYS).next().await.unwrap();
    for kind in [Kind::Session, Kind::Invoice, Kind::Subscription] {
        client.window(kind, 1, 1).await.unwrap().page(ALWAYS.end, None).await.unwrap();
    }
    client.webhook_endpoints().await.unwrap();
    client.list_events(ALWAYS, &["invoice.paid"]).next().await.unwrap();
    client.list_completed_sessions(ALWAYS).next().await.unwrap();
    client.list_paid_invoices(ALWAYS).next().await.unwrap();
    client.list_refunds(ALWAYS).next().await.unwrap();
    client.list_disputes(ALWAYS).next().await.unwrap();
    client.list_credit_notes(ALWAYS).next().await.unwrap();
    for mut pages in client.list_subscriptions(ALWAYS) {
        pages.next().await.unwrap();
    }
}
