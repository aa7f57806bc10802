//! Holds the client and the simulator to the types in Stripe's own npm package, at the API version that we pin.
//!
//! Each test writes its claims as TypeScript, and the compiler judges them.

mod calls;
mod reads;
mod tour;

use std::path::{Path, PathBuf};
use std::process::Command;

fn crate_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn client_sources() -> impl Iterator<Item = String> {
    crate_file("src").read_dir().unwrap().map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap())
}

/// What the compiler says of the claims that are false. Each claim is one line.
fn false_claims(claims: &[String]) -> Vec<String> {
    let node = crate_file("../../tests/node").canonicalize().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let names = "type Answer, type Field, type Fits, type Parameter, type Stripe, type Subset, stripe";
    let import = format!("import {{ {names} }} from {:?};", node.join("stripe-checks.js"));
    std::fs::write(folder.path().join("claims.mts"), format!("{import}\n{{{}}}", claims.join("}\n{"))).unwrap();
    let project = serde_json::json!({"extends": node.join("tsconfig.json"), "files": ["claims.mts"]});
    std::fs::write(folder.path().join("tsconfig.json"), project.to_string()).unwrap();

    let tsc = Command::new(crate_file("../../node_modules/.bin/tsc")).current_dir(&folder).output();
    let tsc = tsc.expect("the TypeScript compiler, which `cargo xtask test` installs");
    let report = String::from_utf8(tsc.stdout).unwrap();
    let explain = |error: &str| {
        let (line, rest) = error.split_once(',').unwrap();
        format!("{:.140}\n    at column {rest}", claims[line.parse::<usize>().unwrap() - 2])
    };
    let errors: Vec<_> = report.split("claims.mts(").skip(1).map(explain).collect();
    assert_eq!(tsc.status.success(), errors.is_empty(), "{report}");
    errors
}

#[track_caller]
fn assert_true(claims: &[String]) {
    let errors = false_claims(claims);
    assert!(errors.is_empty(), "{}", errors.join("\n"));
}

#[test]
fn the_sdk_is_of_the_pinned_api_version_and_has_every_event_that_we_ask_for() {
    let versions = [oncepaid_stripe::API_VERSION, oncepaid_sim::API_VERSION];
    assert_true(&[
        format!("const _: Stripe.LatestApiVersion[] = {versions:?}"),
        format!("const _: Subset<Stripe.Event['type']>[] = {:?}", oncepaid_webhook::EVENT_TYPES),
    ]);
}

#[test]
fn each_kind_of_false_claim_is_caught() {
    let claims = [
        "type _ = Field<Stripe.Invoice, 'payment_intent'>",
        "type _ = Fits<Field<Stripe.Invoice, 'status'>, string>",
        "const _: Parameter<typeof stripe.invoices.list, 0> = {payment_intent: 'pi_1'}",
        "const _: Answer<typeof stripe.invoices.retrieve> = {status: 'settled'}",
        "const _: Answer<typeof stripe.invoices.list> = {data: [{lines: {data: [{proration: true}]}}]}",
        "const _: Answer<typeof stripe.invoices.retrieve> = {currency: {object: undefined}}",
    ];
    assert_eq!(false_claims(&claims.map(String::from)).len(), claims.len());
}
