//! Old history goes, and nothing that guards against a repeat goes with it.

use oncepaid_devkit::{Answer, Receiver, System, until};
use oncepaid_sim::Checkout;
use serde_json::json;

const AGE_EVERYTHING: &str = "
    update oncepaid.event_log set received_at = received_at - interval '100 days';
    update oncepaid.event_bundles set received_at = received_at - interval '100 days';
    update oncepaid.event_repeats set received_at = received_at - interval '100 days';
    update oncepaid.attempts set at = at - interval '100 days';
    update oncepaid.effects set created_at = created_at - interval '100 days',
                                delivered_at = delivered_at - interval '100 days';
    insert into oncepaid.event_log (id, type, received_at)
    select 'evt_filler' || n, 'filler', now() - interval '40 days' - n / 7 * interval '1 second'
    from generate_series(1, 2500) n;
    insert into oncepaid.event_bundles
    select received_at, array[id], '{4}', 'body' from oncepaid.event_log where type = 'filler';";

#[tokio::test]
async fn pruning_removes_old_history_and_lets_no_repeat_through() {
    let (app, down) = (Receiver::start(), Receiver::start());
    down.answer(Answer::status(500));
    let mut system = System::builder()
        .config("[[product]]\nprice = 'price_pack'\ncredits = 100")
        .config(&app.hook("app", &["order.fulfilled", "stripe:customer.updated"]))
        .config(&down.hook("down", &["order.fulfilled"]))
        .start()
        .await;
    let sale = system.buy(Checkout::of("price_pack").user("ann")).await;
    let mut events = vec![system.stripe.emit("customer.updated", json!({"id": "cus_1"})), sale.event().clone()];
    system.deliver(&events).await;
    until("both are delivered", async || system.db.count("oncepaid.effects where state = 'delivered'").await == 2)
        .await;
    system.workers[0].terminate().await;

    let unhandled = system.stripe.emit("customer.updated", json!({"id": "cus_2"}));
    system.deliver(std::slice::from_ref(&unhandled)).await;
    system.db.execute("update oncepaid.jobs set run_at = now() + interval '1 day'").await;
    system.db.execute(AGE_EVERYTHING).await;
    let recent = system.stripe.emit("customer.created", json!({"id": "cus_3"}));
    system.deliver(std::slice::from_ref(&recent)).await;
    system.db.execute("delete from oncepaid.claims where subject = 'chore:prune'").await;
    system.workers[0].restart().await;

    until("deliveries, which go last, are pruned", async || system.db.count("oncepaid.effects").await == 1).await;
    assert_eq!(system.db.column("select hook from oncepaid.effects").await, ["down"], "a pending delivery stays");
    let with_body = system.db.column("select id from oncepaid.kept_events order by received_at");
    assert_eq!(with_body.await, [&*unhandled.id, &*recent.id]);
    assert_eq!(system.db.count("oncepaid.event_repeats").await, 0);
    assert_eq!(system.db.count("oncepaid.attempts where at < now() - interval '1 day'").await, 0);

    events.push(system.stripe.emit_about("checkout.session.completed", &sale.id));
    system.deliver(&events).await;
    system.until_idle().await;
    assert_eq!((system.credit_entries(&sale.id).await, app.calls().len()), (vec![100], 2));
    assert_eq!(system.db.count("oncepaid.events").await, 2505);
    system.cli(&["show", &sale.id]).await.success();
}
