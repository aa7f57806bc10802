//! The manual's references stay in step with the code.

use std::collections::BTreeSet;
use std::path::Path;

use oncepaid_core::Config;
use oncepaid_devkit::{Binaries, CLI, INGEST, Output, WORKER};

const REFERENCE: &str = include_str!("../../docs/configuration.md");

/// The first cell of each table row under a heading.
fn documented(heading: &str) -> BTreeSet<String> {
    let (_, section) = REFERENCE.split_once(&format!("{heading}\n")).expect(heading);
    let rows = section.lines().take_while(|line| !line.starts_with('#')).filter_map(|line| line.strip_prefix("| `"));
    rows.map(|row| row.split('`').next().unwrap().to_owned()).collect()
}

async fn help(program: &str, subcommand: Option<&str>) -> String {
    let mut command = Binaries::beside_this_program().command(program);
    command.args(subcommand).arg("--help");
    Output::of(command, "").await.success().stdout
}

#[tokio::test]
async fn every_variable_is_documented_and_no_other() {
    let mut helps = help(INGEST, None).await + &help(WORKER, None).await;
    let overview = help(CLI, None).await;
    let commands = overview.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
    for command in commands.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()) {
        if !["", "help"].contains(&command) {
            helps += &help(CLI, Some(command)).await;
        }
    }
    let name = |rest: &str| rest.trim_start().split([']', '=']).next().unwrap().to_owned();
    assert_eq!(helps.split("[env:").skip(1).map(name).collect::<BTreeSet<_>>(), documented("## Settings"));
}

#[test]
fn every_config_key_is_documented_and_no_other() {
    let tables = ["[[product]]", "[free]", "[[hook]]", "[email]", "[alerts]", "[reconcile]", "[retention]"];
    // The error for an unknown key lists the known ones.
    let known = |table: &str| -> BTreeSet<String> {
        let error = Config::parse(&format!("{table}\nunheard_of = 1")).unwrap_err().message;
        error.split('`').skip(3).step_by(2).map(str::to_owned).collect()
    };
    for table in tables {
        assert_eq!(known(table), documented(&format!("### `{table}`")), "{table}");
    }
    let mut top_level = documented("### Top level");
    top_level.extend(tables.map(|table| table.trim_matches(['[', ']']).to_owned()));
    assert_eq!(known(""), top_level);
}

#[test]
fn every_example_config_is_valid_and_every_link_leads_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let pages = ["docs", "docs/recipes"].into_iter().flat_map(|folder| root.join(folder).read_dir().unwrap());
    let pages = pages.map(|entry| entry.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "md"));
    for page in pages.chain([root.join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        for example in text.split("```toml\n").skip(1) {
            let parsed = Config::parse(example.split("```").next().unwrap());
            assert!(parsed.is_ok(), "{}: {}", page.display(), parsed.unwrap_err());
        }
        let targets = text.split("](").skip(1).map(|rest| rest.split([')', '#']).next().unwrap());
        for target in targets.filter(|target| !target.is_empty() && !target.contains("://")) {
            assert!(page.with_file_name(target).exists(), "{} links to {target}", page.display());
        }
    }
}
