//! Crates and modules depend on each other one way only, as the architecture page has it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use syn::visit::Visit;

/// Each of the product's crates, and what it must not reach, directly or through our other crates.
const MUST_NOT_KNOW: [(&str, &[&str]); 12] = [
    ("core", &["tokio", "sqlx", "reqwest", "lapin", "clap", "minijinja", "service"]),
    ("service", &["core", "sqlx", "lapin"]),
    ("webhook", &["tokio", "sqlx", "reqwest"]),
    ("stripe", &["store", "queue"]),
    ("store", &["stripe", "queue", "webhook", "service"]),
    ("queue", &["store", "stripe"]),
    ("engine", &["queue", "worker", "operator"]),
    ("worker", &["operator", "ingest"]),
    ("operator", &["worker", "ingest", "indicatif", "comfy-table"]),
    ("ingest", &["stripe", "engine"]),
    ("dev", &["worker", "ingest", "engine"]),
    ("cli", &[]),
];
const FOR_DEVELOPMENT: [&str; 3] = ["devkit", "xtask", "tests"];
/// Only `oncepaid dev` and `simulate` may reach these.
const FOR_SIMULATION: [&str; 3] = ["sim", "launch", "dev"];

type Graph = BTreeMap<String, BTreeSet<String>>;

fn reached_from<'a>(graph: &'a Graph, start: &'a str) -> BTreeSet<&'a str> {
    let (mut reached, mut next) = (BTreeSet::new(), vec![start]);
    while let Some(node) = next.pop() {
        next.extend(graph.get(node).into_iter().flatten().map(String::as_str).filter(|it| reached.insert(*it)));
    }
    reached
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

#[test]
fn no_crate_knows_what_it_must_not() {
    let output = Command::new(env!("CARGO")).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |it: &Value| it["name"].as_str().unwrap().trim_start_matches("oncepaid-").to_owned();
    let needs = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        (name(package), all.filter(|it| it["kind"].is_null()).map(name).collect())
    };
    let graph: Graph = metadata["packages"].as_array().unwrap().iter().map(needs).collect();

    let listed: BTreeSet<&str> =
        MUST_NOT_KNOW.iter().map(|(name, _)| *name).chain(FOR_DEVELOPMENT).chain(FOR_SIMULATION).collect();
    assert_eq!(listed, graph.keys().map(String::as_str).collect(), "a new crate needs its row");
    for (name, forbidden) in MUST_NOT_KNOW {
        let reached = reached_from(&graph, name);
        let simulating = FOR_SIMULATION.iter().filter(|_| !["cli", "dev"].contains(&name));
        let known: Vec<_> =
            forbidden.iter().chain(&FOR_DEVELOPMENT).chain(simulating).filter(|it| reached.contains(**it)).collect();
        assert!(known.is_empty(), "{name} depends on {known:?}");
        assert_eq!(graph[name].contains("sqlx"), name == "store", "all SQL is in store");
    }
    assert!(reached_from(&graph, "sim").is_disjoint(&MUST_NOT_KNOW.map(|(name, _)| name).into()));
}

/// The paths that a file imports, and the names that it exports again, each from the crate's root.
#[derive(Default)]
struct Imports {
    module: Vec<String>,
    used: Vec<Vec<String>>,
    exported: Vec<Vec<String>>,
}

impl Imports {
    fn leaves(&self, mut path: Vec<String>, tree: &syn::UseTree) -> Vec<Vec<String>> {
        match tree {
            syn::UseTree::Group(group) => group.items.iter().flat_map(|it| self.leaves(path.clone(), it)).collect(),
            syn::UseTree::Glob(_) => vec![path],
            syn::UseTree::Name(syn::UseName { ident }) | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                vec![[path, vec![ident.to_string()]].concat()]
            }
            syn::UseTree::Path(step) => {
                match step.ident.to_string().as_str() {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "self" => {}
                    name => path.push(name.to_owned()),
                }
                self.leaves(path, &step.tree)
            }
        }
    }
}

impl Visit<'_> for Imports {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let paths = self.leaves(self.module.clone(), &item.tree);
        if matches!(item.vis, syn::Visibility::Inherited) {
            self.used.extend(paths)
        } else {
            self.exported.extend(paths)
        }
    }

    /// Only tests are modules within a file.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}
}

fn read_modules(folder: &Path, module: &[String], found: &mut Vec<Imports>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module =
            if ["mod", "lib", "main"].contains(&&*name) { module.to_vec() } else { [module, &[name]].concat() };
        if path.is_dir() {
            read_modules(&path, &module, found);
        } else if path.extension().is_some_and(|it| it == "rs") {
            let mut imports = Imports { module, ..Imports::default() };
            imports.visit_file(&syn::parse_file(&std::fs::read_to_string(&path).unwrap()).unwrap());
            found.push(imports);
        }
    }
}

/// A module counts with all that is inside it, so its parts may use what it defines.
#[test]
fn no_module_imports_its_importer() {
    let mut cycles = Vec::new();
    for (name, _) in MUST_NOT_KNOW {
        let mut files = Vec::new();
        read_modules(&root().join("crates").join(name).join("src"), &[], &mut files);
        let aliases = files.iter().flat_map(|file| {
            file.exported.iter().map(|path| ([&file.module[..], &path[path.len() - 1..]].concat(), path.clone()))
        });
        let aliases: BTreeMap<_, _> = aliases.collect();
        let mut graph = Graph::new();
        for (file, used) in files.iter().flat_map(|file| file.used.iter().map(move |used| (file, used))) {
            let home = std::iter::successors(Some(used), |path| aliases.get(*path)).last().unwrap();
            if let Some(fork) = file.module.iter().zip(home).position(|(own, other)| own != other) {
                graph.entry(file.module[..=fork].join("::")).or_default().insert(home[..=fork].join("::"));
            }
        }
        assert!(files.len() < 6 || !graph.is_empty(), "the imports of {name} were not read");
        let circular = graph.keys().filter(|module| reached_from(&graph, module).contains(module.as_str()));
        cycles.extend(circular.map(|module| format!("{name}::{module}")));
    }
    assert!(cycles.is_empty(), "these import each other: {cycles:#?}");
}
