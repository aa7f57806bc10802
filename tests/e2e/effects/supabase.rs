//! A database set up as Supabase's is, with real roles: what each can reach as installed, and under the recipe.

use oncepaid_devkit::{System, until};
use oncepaid_sim::{Checkout, Price};
use reqwest::Url;
use serde_json::{Value, json};
use sqlx::AssertSqlSafe;

use super::blocks;

const PAGE: &str = include_str!("../../../docs/recipes/nextjs-supabase.md");
const ANN: &str = "00000000-0000-4000-8000-00000000000a";
const BOB: &str = "00000000-0000-4000-8000-00000000000b";
const CY: &str = "00000000-0000-4000-8000-00000000000c";
const DENIED: &str = "42501";

/// Roles belong to the whole server, so another test may be making them too.
const ROLES: &str = "do $$ declare definition text; begin
    foreach definition in array array['anon', 'authenticated', 'service_role', 'app', 'project login password ''project'''] loop
        begin
            execute 'create role ' || definition;
        exception when duplicate_object or unique_violation then null;
        end;
    end loop;
end $$";

/// Supabase's default grants, widened to every schema, and its starter's table.
const PROJECT: &str = "
    alter default privileges grant all on schemas to anon, authenticated;
    alter default privileges grant all on tables to anon, authenticated;
    alter default privileges grant all on sequences to anon, authenticated;
    alter default privileges grant all on functions to anon, authenticated;
    create schema auth;
    create function auth.uid() returns uuid language sql stable
        as $$ select nullif(current_setting('request.jwt.claim.sub', true), '')::uuid $$;
    create table public.profiles (id uuid primary key, display_name text);
    alter table public.profiles enable row level security;
    create policy own on public.profiles using (id = auth.uid())";

/// Migrated by an owner that is no superuser, as Supabase's `postgres` is not.
async fn project() -> System {
    let mut system = System::builder().unmigrated().start().await;
    system.db.execute(ROLES).await;
    system.db.execute(&format!("alter database {} owner to project", system.db.name)).await;
    as_owner(&system, PROJECT).await;
    let mut url = Url::parse(&system.db.url).unwrap();
    url.set_username("project").and(url.set_password(Some("project"))).unwrap();
    system.set_env("DATABASE_URL", url.as_str());
    system.cli(&["migrate"]).await.success();
    system
}

async fn as_owner(system: &System, sql: &str) {
    system.db.execute(&format!("begin; set local role project; {sql}; commit")).await;
}

/// The first row as JSON, or the SQLSTATE.
async fn query(system: &System, (role, user): (&str, &str), sql: &str) -> Result<Value, String> {
    let mut transaction = system.db.pool.begin().await.unwrap();
    let sign_in = format!("set local role {role}; set local request.jwt.claim.sub = '{user}'");
    sqlx::raw_sql(AssertSqlSafe(sign_in)).execute(&mut *transaction).await.unwrap();
    let sql = format!("with result as ({sql}) select to_jsonb(result) from result");
    let row = sqlx::query_scalar::<_, Value>(AssertSqlSafe(sql)).fetch_optional(&mut *transaction).await;
    let row = row.map_err(|error| error.as_database_error().unwrap().code().unwrap().into_owned())?;
    transaction.commit().await.unwrap();
    Ok(row.unwrap_or_default())
}

#[tokio::test]
async fn as_installed_nothing_is_open_to_public_anon_or_authenticated() {
    let system = project().await;
    let open = system.db.column(
        "select role || ' ' || name from unnest(array['anon', 'authenticated', 'app']) role, lateral (
             select 'the schema' where has_schema_privilege(role, 'oncepaid', 'usage, create')
             union all select relname::text from pg_class where relnamespace = 'oncepaid'::regnamespace
                 and relkind in ('r', 'v', 'S') and has_table_privilege(role, oid, 'select, insert, update, delete')
             union all select proname::text from pg_proc where pronamespace = 'oncepaid'::regnamespace
                 and has_function_privilege(role, oid, 'execute')
         ) reachable(name)",
    );
    assert_eq!(open.await, [""; 0]);
    let tables = "pg_class where relnamespace = 'oncepaid'::regnamespace and relkind = 'r'";
    assert_eq!(system.db.count(&format!("{tables} and not relrowsecurity")).await, 0);
    assert_eq!(system.db.column("select tablename from pg_tables where schemaname = 'public'").await, ["profiles"]);

    as_owner(&system, "grant usage on schema oncepaid to anon; grant select on oncepaid.installation to anon").await;
    let secret = query(&system, ("anon", ""), "select secret from oncepaid.installation").await;
    assert_eq!(secret, Ok(Value::Null), "a stray grant on a table still shows nothing");
}

#[tokio::test]
async fn the_recipe_keeps_the_plan_and_lets_each_role_reach_only_its_share() {
    let mut system = project().await;
    as_owner(&system, &format!("insert into profiles values ('{ANN}'), ('{BOB}'); {}", blocks(PAGE, "sql").concat()))
        .await;
    system.write_config(blocks(PAGE, "toml")[0]);
    system.start_ingest(&[]).await;
    system.start_worker(&[]).await;
    let (ann, bob, anon, app) = (("authenticated", ANN), ("authenticated", BOB), ("anon", ""), ("app", ""));
    let ask = async |who, sql: &str| query(&system, who, sql).await;
    as_owner(&system, &format!("insert into profiles values ('{CY}')")).await;
    until("all three have the free plan", async || system.db.count("oncepaid.limits").await == 3).await;

    // The success page comes before any webhook.
    system.stripe.price(Price::yearly("price_pro", 20_000).lookup_key("pro_yearly"));
    system.stripe.price(Price::one_time("price_pack", 500).lookup_key("credits_100"));
    let plan = system.stripe.checkout(Checkout::subscription("price_pro").user(ANN));
    let (status, order) = system.post(&format!("/v1/checkout-sessions/{}/fulfill", plan.id), &json!({})).await;
    assert_eq!((status, &order["user_id"], &order["credits_granted"]), (200, &json!(ANN), &json!(500)));
    assert_eq!(ask(ann, "select plan from profiles").await, Ok(json!({"plan": "pro"})));
    let pack = system.buy(Checkout::of("price_pack").user(BOB)).await;
    system.wait_for_status(&pack.id, "fulfilled").await;

    let account = "select credits, entitlements, limits, renews_at > now() + '360 days' as renews from my_account()";
    let anns = json!({"credits": 510, "entitlements": ["pro"], "limits": {"projects": 50}, "renews": true});
    assert_eq!(ask(ann, account).await, Ok(anns));
    let bobs = json!({"credits": 110, "entitlements": [], "limits": {"projects": 3}, "renews": null});
    assert_eq!(ask(bob, account).await, Ok(bobs));

    let (cy, start) = (("authenticated", CY), "select * from start_render()");
    let render = ask(cy, start).await.unwrap();
    assert_eq!(ask(cy, start).await, Err("PT402".into()));
    assert_eq!(system.db.count("renders").await, 1);
    let finish = format!("select finish_render('{}', 4) as balance", render["id"].as_str().unwrap());
    assert_eq!(ask(("service_role", ""), &finish).await, Ok(json!({"balance": 6})));
    assert!(ask(("authenticated", ""), start).await.is_err());
    assert_eq!(ask(bob, "update profiles set display_name = 'Bob' returning plan").await, Ok(json!({"plan": "free"})));

    let spend_anns = format!("select * from oncepaid.spend_credits('{ANN}', 50, 'job_1')");
    assert_eq!(ask(app, &spend_anns).await, Ok(json!({"spent": true, "balance": 460})));
    let joined = "select balance, entitlement from oncepaid.credit_balances join oncepaid.entitlements using (user_id)";
    assert_eq!(ask(app, joined).await, Ok(json!({"balance": 460, "entitlement": "pro"})));

    for (who, sql) in [
        (anon, account),
        (anon, start),
        (cy, &finish),
        (bob, joined),
        (bob, &spend_anns),
        (bob, "update profiles set plan = 'pro' returning plan"),
        (app, "select * from oncepaid.orders"),
        (app, "select oncepaid.adjust_credits('u', 5, 'gift', 'why not')"),
        (app, "update oncepaid.users set balance = 1000 returning balance"),
    ] {
        assert_eq!(ask(who, sql).await, Err(DENIED.into()), "{who:?}: {sql}");
    }

    system.move_clock_to(system.stripe.now() + 32 * 86_400).await;
    system.until_caught_up().await;
    assert_eq!((system.balance(ANN).await, system.balance(CY).await), (960, 10));

    system.deliver(&system.stripe.cancel(plan.subscription_id()).events).await;
    until("the plan ends", async || system.db.count("profiles where plan = 'pro'").await == 0).await;
}
