//! A database that version 1's programs made opens whole. `examples/dump_release.rs` makes the dump.

mod past;

use oncepaid_devkit::{Receiver, System, until};
use oncepaid_sim::Checkout;
use past::{CATALOG, HOOK_TYPES, Past};
use serde_json::{Value, json};
use sqlx::{Connection, PgConnection};

const VIEWS: [&str; 6] = ["events", "orders", "credit_balances", "credit_entries", "entitlements", "licenses"];

/// Notes each entitlement and key that a commit leaves a user without.
const WATCH_ACCESS: &str = "
    create table public.lapses (what text);
    create table public.had as select user_id, entitlement from oncepaid.entitlements;
    create function public.note_lapses() returns trigger language plpgsql as $$ begin
        insert into public.lapses select user_id from (table public.had except table oncepaid.entitlements) lost;
        insert into public.lapses select key from oncepaid.licenses where status <> 'active' and user_id <> 'cy';
        return null;
    end $$;
    create constraint trigger watch after update or delete on oncepaid.access_grants
        initially deferred for each row execute function public.note_lapses();
    create constraint trigger watch after update on oncepaid.license_keys
        initially deferred for each row execute function public.note_lapses()";

struct Upgrade {
    system: System,
    past: Past,
    app: Receiver,
}

impl Upgrade {
    /// Version 1's database, not yet migrated.
    async fn prepare(catalog: &str) -> Self {
        let app = Receiver::start();
        let system = System::builder().config(catalog).config(&app.hook("app", &HOOK_TYPES)).unmigrated().start().await;
        // On a connection of its own, since a dump changes the session's settings.
        let mut loader = PgConnection::connect(&system.db.url).await.unwrap();
        sqlx::raw_sql(include_str!("version_1.sql")).execute(&mut loader).await.unwrap();
        system.db.execute("update oncepaid.jobs set run_at = now() where run_at is not null").await;
        let past = Past::play(&system.stripe, async |_| {}).await;
        Self { system, past, app }
    }

    async fn running(catalog: &str) -> Self {
        let mut upgrade = Self::prepare(catalog).await;
        upgrade.system.cli(&["migrate"]).await.success();
        upgrade.start().await;
        upgrade
    }

    /// Also moves time on to each subscription's first review.
    async fn start(&mut self) {
        let system = &mut self.system;
        system
            .db
            .execute("update oncepaid.subscription_records set review_at = now() where review_at is not null")
            .await;
        system.start_ingest(&[]).await;
        system.start_worker(&[]).await;
        let unread = "oncepaid.subscription_records where review_at is null or review_at < now()";
        until("each subscription is read", async || system.db.count(unread).await == 0).await;
        system.until_idle().await;
    }

    async fn views(&self) -> Vec<Vec<Value>> {
        let mut views = Vec::new();
        for view in VIEWS {
            views.push(self.system.db.rows(&format!("select * from oncepaid.{view} v order by v::text")).await);
        }
        views
    }

    async fn balances(&self) -> Value {
        self.system.db.value("select jsonb_object_agg(user_id, balance) from oncepaid.credit_balances").await
    }

    async fn deliver(&self) {
        self.system.deliver(&self.system.stripe.take_events()).await;
        self.system.until_idle().await;
        self.system.cli(&["audit"]).await.success();
    }
}

#[tokio::test]
async fn every_public_view_reads_the_same() {
    let upgrade = Upgrade::prepare(CATALOG).await;
    let before = upgrade.views().await;
    assert!(before.iter().all(|rows| rows.len() > 1));
    upgrade.system.cli(&["migrate"]).await.success();
    let mut after = upgrade.views().await;
    for (rows, old) in after.iter_mut().zip(&before) {
        // A view may gain columns.
        rows.iter_mut().for_each(|row| row.as_object_mut().unwrap().retain(|column, _| old[0].get(column).is_some()));
    }
    assert_eq!(after, before);
    upgrade.system.cli(&["audit"]).await.success();
}

#[tokio::test]
async fn a_role_that_could_spend_still_can() {
    let system = Upgrade::prepare(CATALOG).await.system;
    let allow =
        "grant usage on schema oncepaid to pg_monitor; grant execute on function oncepaid.spend_credits to pg_monitor";
    system.db.execute(allow).await;
    system.cli(&["migrate"]).await.success();
    let before = system.balance("ann").await;
    system.db.execute("begin; set local role pg_monitor; select oncepaid.spend_credits('ann', 3, 'new'); commit").await;
    assert_eq!(system.balance("ann").await, before - 3);
}

#[tokio::test]
async fn unfinished_work_goes_on_and_nobody_loses_access_for_a_moment() {
    let mut upgrade = Upgrade::prepare(&format!("{CATALOG}[[product]]\nprice = 'price_new'\ncredits = 7")).await;
    let (db, keys) = (&upgrade.system.db, "select key from oncepaid.licenses order by 1");
    let keys_before = db.column(keys).await;
    let owed = db.value("select e from oncepaid.effects e where state = 'pending'").await;
    db.execute(WATCH_ACCESS).await;
    upgrade.system.cli(&["migrate"]).await.success();
    upgrade.start().await;

    let Upgrade { system, past, app } = &upgrade;
    let balances =
        json!({"ann": 160, "bob": 20, "cy": 0, "di": 7, "ed": 10, "fay": 0, "gus": -50, "hal": 100, "ivy": 100});
    assert_eq!(upgrade.balances().await, balances);
    assert_eq!(system.db.column("table public.lapses").await, [""; 0]);
    assert_eq!(system.db.count("public.had").await, 5);
    assert_eq!(system.db.column(keys).await, keys_before);

    let mut told: Vec<_> = app.accepted().iter().map(|call| call.json()["data"]["id"].clone()).collect();
    let mut news = [&past.refunded.id, &past.held.id, &past.queued[0], &past.queued[1]];
    told.sort_by_key(Value::to_string);
    news.sort();
    assert_eq!(told, news.map(String::as_str));
    let is_the_owed_one = |call: &oncepaid_devkit::Call| {
        owed["key"] == call.key() && owed["payload"] == *str::from_utf8(&call.body).unwrap()
    };
    assert!(app.accepted().iter().any(is_the_owed_one));
    system.cli(&["status", "--check"]).await.success();
    system.cli(&["audit"]).await.success();
}

#[tokio::test]
async fn old_orders_keep_their_terms_under_a_new_catalog() {
    let upgrade = Upgrade::running(&CATALOG.replace("100", "900").replace("['lifetime']", "['other']")).await;
    let Upgrade { system, past, .. } = &upgrade;
    let cys_key = "select jsonb_build_array(key, status) from oncepaid.licenses where user_id = 'cy'";
    let suspended = system.db.value(cys_key).await;

    system.stripe.refund(&past.anns_pack.id);
    system.stripe.set_dispute_status(&past.dispute, "won");
    upgrade.deliver().await;
    assert_eq!(system.credit_entries(&past.anns_pack.id).await, [100, -100]);
    assert_eq!(system.entitlements("cy").await, ["lifetime"]);
    assert_eq!(system.db.value(cys_key).await, json!([suspended[0], "active"]));
}

#[tokio::test]
async fn allowances_become_lots_that_expire_without_touching_anything_else() {
    let upgrade = Upgrade::running(CATALOG).await;
    let Upgrade { system, past, .. } = &upgrade;
    system.stripe.checkout(Checkout::of("price_pack").user("bob"));
    upgrade.deliver().await;
    system.db.execute("select oncepaid.spend_credits('ann', 10, 'after')").await;

    system.stripe.renew(past.anns_plan.subscription_id());
    system.stripe.cancel(past.bobs_plan.subscription_id());
    upgrade.deliver().await;
    assert_eq!((system.balance("ann").await, system.balance("bob").await), (200, 100));
}

#[tokio::test]
async fn nothing_that_was_granted_is_granted_again() {
    let upgrade = Upgrade::running(CATALOG).await;
    let (system, before) = (&upgrade.system, upgrade.balances().await);
    let orders = system.db.column("select id from oncepaid.orders where status <> 'held'").await;
    let orders: Vec<_> = orders.iter().filter_map(Value::as_str).collect();
    system.cli(&[&["replay", "--yes"], &orders[..]].concat()).await.success();
    system.stripe.cancel(upgrade.past.trial.subscription_id());
    upgrade.deliver().await;
    system.stripe.checkout(Checkout::subscription("price_plan").user("ed").trial());
    upgrade.deliver().await;

    let mut expected = before;
    expected["ed"] = json!(0);
    assert_eq!(upgrade.balances().await, expected);
}
