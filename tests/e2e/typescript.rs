//! The client, the recipes' code and the Next.js example, each against `oncepaid dev`.

use std::path::{Path, PathBuf};
use std::process::Command;

use oncepaid_devkit::{Output, free_port, is_listening, output_of, until};
use serde_json::json;

use crate::console::browser::Browser;
use crate::effects::blocks;
use crate::trying::Folder;

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

async fn npm(folder: &Path, arguments: &[&str]) -> String {
    let mut npm = Command::new("npm");
    npm.args(arguments).current_dir(folder).env("NEXT_TELEMETRY_DISABLED", "1");
    output_of(npm).await.unwrap()
}

/// Runs one of the files in `tests/node`.
async fn node_test(folder: &Folder, options: &[&str], file: &str) {
    let file = in_checkout("tests/node").join(file);
    let arguments = [&["dev"], options, &["--", "node", "--test", file.to_str().unwrap()]].concat();
    Output::of(folder.command(&arguments), "").await.success();
}

#[tokio::test]
async fn the_client_spends_once_whatever_is_lost() {
    node_test(&Folder::with(include_str!("../node/oncepaid.toml")).await, &[], "client.test.js").await;
}

#[tokio::test]
async fn the_recipes_code_runs() {
    let page = include_str!("../../docs/recipes/own-database.md");
    let desktop = blocks(include_str!("../../docs/recipes/payment-links.md"), "toml")[0];
    let desktop = desktop.split("\n\n").find(|table| table.starts_with("[[product]]")).unwrap();
    let (folder, port) = (Folder::with(&format!("{}\n{desktop}", blocks(page, "toml")[0])).await, free_port());
    folder.write("app.sql", blocks(page, "sql")[0]);
    folder.write(".env", &format!("DATABASE_URL={0}\nAPP_DATABASE_URL={0}\nPORT={port}", folder.db.url));
    node_test(&folder, &["--sql", "app.sql", "--hooks-to", &format!("http://127.0.0.1:{port}")], "recipes.test.js")
        .await;
}

#[tokio::test]
async fn the_packed_client_installs_and_has_types_outside_the_checkout() {
    let app = tempfile::tempdir().unwrap();
    // The build is not run again, since other tests are reading it.
    let pack = ["pack", "--ignore-scripts", "--pack-destination", app.path().to_str().unwrap()];
    let tarball = npm(&in_checkout("client"), &pack).await;
    std::fs::write(app.path().join("package.json"), r#"{"type": "module"}"#).unwrap();
    npm(app.path(), &["install", "--no-audit", "--no-fund", "--prefer-offline", tarball.lines().last().unwrap()]).await;
    let source = "import { type Hook, Oncepaid } from 'oncepaid';
        import { checkLicense } from 'oncepaid/license';
        const credits = (hook: Hook): number => hook.type === 'order.fulfilled' ? hook.data.credits_granted : 0;
        // @ts-expect-error: a user's notice has no such field.
        const wrong = (hook: Hook) => hook.type === 'user.changed' && hook.data.credits_granted;
        console.log(typeof new Oncepaid({ url: '', token: '' }).withCredits, typeof checkLicense);";
    std::fs::write(app.path().join("app.ts"), source).unwrap();

    let mut tsc = Command::new(in_checkout("node_modules/.bin/tsc"));
    tsc.args(["--strict", "--module", "nodenext", "app.ts"]).current_dir(&app);
    Output::of(tsc, "").await.success();
    let mut node = Command::new("node");
    node.arg("app.js").current_dir(&app);
    assert_eq!(Output::of(node, "").await.success().stdout, "function function\n");
}

#[tokio::test]
async fn a_buyer_uses_the_nextjs_example_from_the_free_plan_to_a_cancellation() {
    let (example, port) = (in_checkout("examples/nextjs"), free_port().to_string());
    npm(&example, &["run", "build"]).await;
    let folder = Folder::with(include_str!("../../examples/nextjs/oncepaid.toml")).await;
    let next = in_checkout("node_modules/.bin/next");
    let app = [next.to_str().unwrap(), "start", example.to_str().unwrap(), "-H", "127.0.0.1", "-p", &port];
    let _dev = folder.start(&[&["--", "env", "NEXT_TELEMETRY_DISABLED=1"][..], &app].concat()).await;
    until("the app listens", async || is_listening(port.parse().unwrap()).await).await;

    let (browser, site) = (Browser::start().await, format!("http://127.0.0.1:{port}"));
    let shows = async |heading| {
        browser.go(&format!("{site}/account")).await;
        browser.wait_for_text("h1", heading).await;
    };
    browser.go(&site).await;
    browser.photograph("example-pricing").await;
    browser.click("#free button").await;
    browser.wait_for_text("h1", "Free plan, 10 credits").await;
    for answer in ["One <b>thing</b>.", "Not enough credits: a job reserves 10, and you have 7."] {
        browser.type_in("textarea", "One <b>thing</b>. Two things. Three things.").await;
        browser.click("form button").await;
        browser.wait_for_text("[role=status]", answer).await;
        browser.wait_for_text("h1", "7 credits").await;
    }
    browser.photograph("example-account").await;

    for (plan, thanks) in [("pack", "100 credits were added"), ("pro", "500 credits were added")] {
        browser.go(&site).await;
        browser.click(&format!("#{plan} button")).await;
        browser.find("#pay").await;
        browser.photograph("example-checkout").await;
        browser.click("#pay").await;
        browser.wait_for_text("main", thanks).await;
    }
    shows("Pro plan, 607 credits").await;

    let user = browser.run("return document.querySelector('code').innerText").await;
    for (act, product, heading) in
        [("renew", "pro", "Pro plan, 1107"), ("refund", "pack", "Pro plan, 1007"), ("cancel", "pro", "Free plan")]
    {
        folder.simulate(&format!("{act} {} {product} --repeat --shuffle", user.as_str().unwrap())).await;
        shows(heading).await;
    }
    assert_eq!(browser.complaints().await, json!([]));
}

#[test]
fn the_manual_quotes_only_code_that_is_run() {
    let mut listing = Command::new("find");
    listing.args([in_checkout("examples")]).args(["-name", ".next", "-prune", "-o", "-name", "node_modules", "-prune"]);
    let files = listing.args(["-o", "-type", "f", "-name", "*.ts*", "-print"]).output().unwrap().stdout;
    let unindented = |text: &str| Vec::from_iter(text.lines().map(str::trim)).join("\n");
    let code =
        String::from_iter(str::from_utf8(&files).unwrap().lines().map(|it| std::fs::read_to_string(it).unwrap()));
    let code = unindented(&code);
    let mut quotes = 0;
    for page in ["typescript", "recipes/nextjs-supabase", "recipes/own-database", "recipes/payment-links"] {
        let text = std::fs::read_to_string(in_checkout(&format!("docs/{page}.md"))).unwrap();
        for quote in ["ts", "tsx", "js"].into_iter().flat_map(|language| blocks(&text, language)) {
            assert!(code.contains(&unindented(quote)), "{page} has code that examples/ has not:\n{quote}");
            quotes += 1;
        }
    }
    assert!(quotes > 0);
}
