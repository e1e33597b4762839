//! Imports point down the layers, and never round in a circle.

#![allow(clippy::unwrap_used)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

/// From the bottom up. The layers of one level do not use each other.
const LEVELS: [&[&str]; 6] =
    [&["base"], &["audit"], &["sandbox", "terminal"], &["agent", "review"], &["deck"], &["cli"]];

/// What else may stand in `src/`: the entry points, and what only tests and fuzzers use.
const OUTSIDE: [&str; 4] = ["lib.rs", "main.rs", "fuzzing", "testing.rs"];

type ModulePath = Vec<String>;

/// For each module, the paths that its code names. Tests are left out, since they may use any layer.
type Uses = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

fn read_uses(path: &Path, module: ModulePath, uses: &mut Uses) {
    if module.last().is_some_and(|name| name == "tests") {
        return;
    }
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()) {
            let name = entry.file_stem().unwrap().to_str().unwrap().to_owned();
            let child = module.iter().cloned().chain((name != "mod").then_some(name)).collect();
            read_uses(&entry, child, uses);
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        uses.entry(module.clone()).or_default().extend(named_in(&fs::read_to_string(path).unwrap(), &module));
    }
}

/// Every path that starts with `crate` or `super`, in an import or anywhere else, made absolute.
fn named_in(source: &str, module: &[String]) -> BTreeSet<ModulePath> {
    fn scan(tokens: TokenStream, module: &[String], found: &mut BTreeSet<ModulePath>) {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let mut rest = &tokens[..];
        while let Some(token) = rest.first() {
            rest = match token {
                TokenTree::Ident(word) if word == "crate" || word == "super" => {
                    follow(rest, module.to_vec(), found)
                }
                TokenTree::Ident(word) if word == "mod" && rest[1].to_string() == "tests" => &rest[3..],
                // Not the `(super)` of a visibility.
                TokenTree::Group(group) if group.stream().into_iter().count() > 1 => {
                    scan(group.stream(), module, found);
                    &rest[1..]
                }
                _ => &rest[1..],
            };
        }
    }
    let mut found = BTreeSet::new();
    scan(source.parse().unwrap(), module, &mut found);
    found
}

/// Reads one path, or a tree of them in braces, and returns the tokens after it.
fn follow<'a>(
    tokens: &'a [TokenTree],
    mut path: ModulePath,
    found: &mut BTreeSet<ModulePath>,
) -> &'a [TokenTree] {
    let is = |token: &TokenTree, sign| matches!(token, TokenTree::Punct(it) if it.as_char() == sign);
    match tokens.first() {
        Some(TokenTree::Group(group)) => {
            let inner: Vec<TokenTree> = group.stream().into_iter().collect();
            for branch in inner.split(|token| is(token, ',')).filter(|branch| !branch.is_empty()) {
                follow(branch, path.clone(), found);
            }
            return &tokens[1..];
        }
        Some(TokenTree::Ident(word)) => match word.to_string().as_str() {
            "crate" => path.clear(),
            "super" => drop(path.pop()),
            "self" => {}
            name => path.push(name.into()),
        },
        _ => {}
    }
    match tokens {
        [_, first, second, rest @ ..] if is(first, ':') && is(second, ':') => follow(rest, path, found),
        _ => {
            found.insert(path);
            tokens.get(1..).unwrap_or_default()
        }
    }
}

fn upward_imports(uses: &Uses) -> Vec<String> {
    let level = |path: &ModulePath| {
        LEVELS.iter().position(|it| path.first().is_some_and(|name| it.contains(&&**name)))
    };
    let mut faults = Vec::new();
    for (module, used) in uses.iter().flat_map(|(module, used)| used.iter().map(move |used| (module, used))) {
        if module.first() != used.first() && level(used).is_none_or(|theirs| Some(theirs) >= level(module)) {
            faults.push(format!("{} uses {}", module.join("::"), used.join("::")));
        }
    }
    faults
}

/// The imports that form circles among the modules directly inside a layer.
fn circular_imports(uses: &Uses) -> Vec<String> {
    let is_module = |path: &[String]| uses.contains_key(path);
    let pairs =
        uses.iter().flat_map(|(module, used)| used.iter().filter_map(|it| module.get(..2).zip(it.get(..2))));
    let mut edges: BTreeSet<_> = pairs.filter(|(from, to)| from != to && is_module(to)).collect();
    // An import can be part of a circle only if its target imports something and its source is imported.
    loop {
        let (sources, targets): (BTreeSet<_>, BTreeSet<_>) = edges.iter().copied().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| sources.contains(to) && targets.contains(from));
        if edges.len() == before {
            return edges
                .iter()
                .map(|(from, to)| format!("{} uses {}", from.join("::"), to.join("::")))
                .collect();
        }
    }
}

#[test]
fn imports_point_down_and_form_no_circle() {
    let (source, mut uses) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Uses::new());
    for name in fs::read_dir(&source).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap())
    {
        if !OUTSIDE.contains(&&*name) {
            assert!(LEVELS.concat().contains(&&*name), "src/{name} is in no layer");
            read_uses(&source.join(&name), vec![name], &mut uses);
        }
    }
    let faults = [upward_imports(&uses), circular_imports(&uses)].concat();
    assert!(faults.is_empty(), "see docs/reference/architecture.md:\n{}", faults.join("\n"));
}

#[test]
fn both_kinds_of_fault_are_found() {
    let uses = |files: &[(&str, &str)]| -> Uses {
        let read = |(name, source): &(&str, &str)| {
            let module: ModulePath = name.split("::").map(String::from).collect();
            (module.clone(), named_in(source, &module))
        };
        files.iter().map(read).collect()
    };
    let upward = uses(&[
        ("audit::run", "use crate::{base::text, deck::{app::App}}; mod tests { use crate::cli; }"),
        ("agent::hook", "pub(super) fn f() { println!(\"{}\", crate::review::g()) } // crate::cli"),
    ]);
    assert_eq!(upward_imports(&upward), ["agent::hook uses review::g", "audit::run uses deck::app::App"]);
    let circle = uses(&[
        ("base::a", "use super::b::B;"),
        ("base::b", "use crate::base::a;"),
        ("base::c", "use super::a;"),
    ]);
    assert_eq!(circular_imports(&circle), ["base::a uses base::b", "base::b uses base::a"]);
}
