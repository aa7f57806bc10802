//! What stops a worker from starting, and what it logs.

use oncepaid_devkit::{System, WORKER, assert_mentions, until};
use serde_json::Value;

use super::{PACK, expect, pack};

const HTTP_HOOK: &str =
    "[[hook]]\nname = 'app'\non = ['user.changed']\nurl = 'http://127.0.0.1/'\nsecret_env = 'APP_SECRET'";
const SQL_HOOK: &str = "[[hook]]\nname = 'sync'\non = ['user.changed']\nsql = ";
const EMAIL: &str = "[email]\nfrom = 'shop@example.com'\n";
const SMTP: (&str, &str) = ("SMTP_URL", "smtp://shop:hunter2@127.0.0.1");

#[tokio::test]
async fn a_wrong_setting_stops_start_up_with_its_place_and_its_fix() {
    let wrong_argument = "create function takes_text(text) returns void language sql as ''";
    let system = System::builder().idle().sql(wrong_argument).start().await;
    let refused = async |config: &str, env: &[(&str, &str)], mentions: &[&str]| {
        system.write_config(config);
        let output = system.run(WORKER, &[], env, "").await;
        assert!(matches!(output.code, Some(1 | 2)) && !output.text().contains("hunter2"), "{output:?}");
        assert_mentions(&output.text(), mentions);
    };

    for key in ["pk_test_hunter2", "whsec_hunter2", ""] {
        refused("", &[("STRIPE_SECRET_KEY", key)], &["STRIPE_SECRET_KEY"]).await;
    }
    refused("", &[("ONCEPAID_STRIPE_RPS", "0")], &["rps"]).await;
    refused("", &[("ONCEPAID_CONFIG", "missing.toml")], &["missing.toml", "oncepaid init"]).await;
    refused(&format!("{PACK}credit = 5"), &[], &["oncepaid.toml", "line 4", "`credit`", "`credits`"]).await;
    refused(&format!("{PACK}unmatched = 'skip'"), &[], &["unmatched", "top-level"]).await;
    for function in ["private.missing", "public.takes_text", "not a name; --"] {
        refused(&format!("{SQL_HOOK}'{function}'"), &[], &["sync", function, "jsonb"]).await;
    }
    refused(HTTP_HOOK, &[], &["app", "APP_SECRET", "not set", "openssl rand"]).await;
    refused(HTTP_HOOK, &[("APP_SECRET", "whsec_hunter2")], &["APP_SECRET", "base64"]).await;
    refused(EMAIL, &[], &["SMTP_URL", "smtps://"]).await;
    refused(EMAIL, &[("SMTP_URL", "shop:hunter2@127.0.0.1")], &["SMTP_URL", "smtps://"]).await;
    refused("[email]\nfrom = 'Shop'", &[SMTP], &["[email] from"]).await;
    refused(&format!("{EMAIL}html_template = 'gone.html'"), &[SMTP], &["html_template", "gone.html"]).await;
    for mistake in ["{{ order.id", "{{ order.number }}", "{{ order.id | shout }}"] {
        refused(&format!("{EMAIL}subject = '{mistake}'"), &[SMTP], &["[email]", "subject"]).await;
    }

    system.db.execute("drop schema oncepaid cascade").await;
    refused("", &[], &["DATABASE_URL", "oncepaid migrate"]).await;
}

#[tokio::test]
async fn a_pasted_key_in_dot_env_works_and_json_logs_carry_the_event_and_the_order() {
    let mut system = System::builder().config(PACK).workers(0).start().await;
    let key = system.stripe.key().replace("sk_", "rk_");
    system.write_file(".env", &format!("STRIPE_SECRET_KEY=\" {key} \"\nONCEPAID_LOG_FORMAT=json\n"));
    system.start_worker(&[("STRIPE_SECRET_KEY", "")]).await;
    let sale = system.buy(pack("ann").email("ann@example.com")).await;
    expect(&system, &sale.id, "fulfilled").await;

    let names_both = |line: &str| line.contains(&sale.id) && line.contains(&sale.event().id);
    until("the order is logged", async || system.workers[0].log().lines().any(names_both)).await;
    assert!(system.workers[0].terminate().await.success());
    let log = system.workers[0].log();
    assert!(log.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{log}");
    assert!(!log.contains(&key) && !log.contains("ann@example.com"), "{log}");
}
