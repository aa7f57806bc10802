//! Each thing that can be simulated, and what the user has afterwards.

use oncepaid_devkit::{Output, assert_mentions};
use serde_json::{Value, json};

use super::{Folder, PACK};

const PLANS: &str = "
[[product]]
name = 'basic'
lookup_key = 'basic_monthly'
credits = 100
entitlements = ['basic']

[[product]]
name = 'pro'
product = 'prod_pro'
credits = 300
entitlements = ['pro']
";

fn has(report: &Value) -> Value {
    json!([report["user"]["credits"], report["user"]["entitlements"]])
}

#[tokio::test]
async fn a_pack_is_granted_once_and_follows_its_refunds_and_disputes() {
    let folder = Folder::with(PACK).await;
    let _dev = folder.start(&[]).await;
    let bought = folder.simulate("buy ann pack --quantity 2 --repeat --shuffle").await;
    assert_eq!((&bought["status"], &bought["user"]["credits"]), (&json!("fulfilled"), &json!(200)));
    assert_eq!(bought["deliveries"], 5 * bought["events"].as_array().unwrap().len());

    for (words, status, credits) in [
        ("dispute ann", "suspended", 0),
        ("dispute ann --outcome won", "fulfilled", 200),
        ("refund ann pack --repeat=3", "revoked", 0),
    ] {
        let report = folder.simulate(words).await;
        assert_eq!((&report["status"], &report["user"]["credits"]), (&json!(status), &json!(credits)), "{words}");
    }
    let text = folder.run("simulate buy bob pack").await.success().stdout;
    assert_mentions(&text, &["checkout.session.completed", "is fulfilled", "bob now has", "100"]);
}

#[tokio::test]
async fn a_subscription_changes_plan_is_declined_recovers_and_ends() {
    let folder = Folder::with(PLANS).await;
    let _dev = folder.start(&[]).await;
    for (words, expected) in [
        ("subscribe ann basic", json!([100, ["basic"]])),
        ("change ann pro --after 50", json!([200, ["pro"]])),
        ("renew ann --repeat --shuffle", json!([500, ["pro"]])),
        ("decline ann", json!([500, ["pro"]])),
        ("renew ann", json!([800, ["pro"]])),
        ("cancel ann --at-period-end", json!([800, ["pro"]])),
        ("renew ann", json!([800, []])),
        ("subscribe bob pro --trial", json!([0, ["pro"]])),
        ("renew bob", json!([300, ["pro"]])),
        ("cancel bob", json!([300, []])),
        ("subscribe cy basic --quantity 2", json!([200, ["basic"]])),
        ("change cy pro", json!([600, ["pro"]])),
        ("subscribe di pro --interval year", json!([300, ["pro"]])),
        ("refund di pro", json!([0, ["pro"]])),
    ] {
        assert_eq!(has(&folder.simulate(words).await), expected, "{words}");
    }
}

#[tokio::test]
async fn the_buyer_is_named_wherever_the_config_looks() {
    for source in ["client_reference_id", "metadata.account", "customer", "customer.metadata.uid", "email"] {
        let folder = Folder::with(&format!("user_from = ['{source}']\n{PACK}")).await;
        let run = folder.run("dev -- oncepaid simulate buy ann pack").await.success();
        assert_mentions(&run.stdout, &["is fulfilled", "Credits  100"]);
    }
}

#[tokio::test]
async fn what_makes_no_sense_is_refused_with_its_cause() {
    let folder = Folder::with(PLANS).await;
    assert_mentions(&folder.run("simulate renew ann").await.expect_code(1).stderr, &["oncepaid dev"]);
    let _dev = folder.start(&[]).await;
    folder.simulate("subscribe ann basic").await;
    for (words, cause) in [
        ("buy ann gold", "It has: basic, pro"),
        ("buy bob basic", "sold as a monthly subscription"),
        ("renew bob", "bob has no running subscription"),
        ("refund ann pro", "no payment that stands for pro"),
        ("buy ann pro --quantity 0", "--quantity"),
    ] {
        assert_mentions(&folder.run(&format!("simulate {words}")).await.expect_code(2).stderr, &[cause]);
    }
}

#[tokio::test]
async fn an_apps_ci_runs_its_sql_hook_on_a_private_postgres_and_gets_the_outcome() {
    let folder =
        Folder::with(&format!("{PACK}[[hook]]\nname = 'stock'\non = ['order.fulfilled']\nsql = 'public.take'")).await;
    let hook = "create function public.take(notice jsonb) returns void language plpgsql as $$ begin
        if notice -> 'data' ->> 'user_id' = 'late' then raise exception 'sold out' using errcode = 'OPREJ'; end if; end $$";
    folder.write("hook.sql", hook);
    let script = "oncepaid simulate buy ann pack && oncepaid simulate buy late pack";
    let ran =
        Output::of(folder.command(&["dev", "--private", "--sql", "hook.sql", "--", "sh", "-c", script]), "").await;
    let ran = ran.expect_code(1);
    assert_mentions(&ran.text(), &["is fulfilled", "is rejected", "sold out", "Needs attention", "exit status: 3"]);
    assert_eq!(folder.db.count("pg_namespace where nspname = 'oncepaid'").await, 0);
}

#[tokio::test]
async fn a_config_with_only_hooks_sells_any_price() {
    let folder = Folder::with("[[hook]]\nname = 'note'\non = ['order.fulfilled']\nsql = 'public.note'").await;
    let hook = "create table sold (price text); create function note(notice jsonb) returns void language sql
        as $$ insert into public.sold values (notice #>> '{data,items,0,price_id}') $$";
    folder.db.execute(hook).await;
    let _dev = folder.start(&[]).await;
    folder.simulate("buy ann price_mug").await;
    folder.simulate("subscribe ann price_club").await;
    folder.simulate("renew ann price_club").await;
    assert_eq!(folder.db.column("select price from sold order by 1").await, ["price_club", "price_club", "price_mug"]);
    assert_mentions(&folder.run("simulate buy ann a/b").await.expect_code(2).stderr, &["name a price by an ID"]);
}

#[tokio::test]
async fn a_hidden_product_is_named_and_doctor_says_that_stripe_was_not_checked() {
    let folder = Folder::with(&format!("{PACK}[[product]]\nname = 'big'\nprice = 'price_pack'")).await;
    let ran = folder.run("dev -- oncepaid doctor").await.success();
    assert_mentions(&ran.text(), &[r#"buys "big" gets "pack""#, "were not checked"]);
    assert!(!ran.stdout.contains("STRIPE_WEBHOOK_SECRET"), "{}", ran.stdout);
}
