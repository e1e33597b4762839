//! `cargo vendor`, started outside the target: Cargo and rustup find their configuration, which can name
//! programs, from the working directory. What it prints is the configuration that later launches need.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;

use super::Definition;
use super::job::{Message, Part, Step};
use super::paths::{dir_of, in_source, name, outermost_projects};
use super::recipe::{Input, Recipe, Suite, read};
use crate::base::files::OpenDirectory;
use crate::base::text;

const LOCK: &str = "Cargo.lock";
const CACHE: &str = "/scratch/target";

pub const DEFINITION: Definition = Definition {
    title: "Cargo",
    hosts: &["index.crates.io", "static.crates.io"],
    lock_names: &[LOCK],
    is_other_lock: |_| false,
    lock_extensions: &[],
    manifests: &["Cargo.toml"],
    // Deeper ones tend to belong to samples and fuzzers, and one bad file fails them all.
    default_locks: |paths| outermost_projects(paths, LOCK),
    vendor_dir: None,
    write_recipe,
    // Cargo looks in every directory above the working directory.
    mount_point: "/.cargo",
    // Incremental builds write more than they save in a directory that is thrown away.
    variables: &[("CARGO_NET_OFFLINE", "true"), ("CARGO_TARGET_DIR", CACHE), ("CARGO_INCREMENTAL", "0")],
    programs: None,
    cache: Some(CACHE),
    test_command: "cargo test --locked",
    tests_run_beside_lock: true,
};

/// Cargo trusts modification times, so it would take the target's own crates for current at an older revision.
/// This moves them to a part of their own. A package of a lock file is the target's own if it has no source.
const SET_OWN_CRATES_APART: &str = r#"set -e
mkdir -p "$CARGO_TARGET_DIR"
cp -al "$CARGO_TARGET_DIR" own
for project; do
    own=$(tr -d '\r' <"$project/Cargo.lock" | awk -F'"' '
        /^\[/ { if (name) print "-p", name; name = "" }
        /^name =/ { name = $2 }
        /^source =/ { name = "" }
        END { if (name) print "-p", name }')
    (cd "$project" && cargo clean --quiet $own)
done
(cd "$CARGO_TARGET_DIR" && find . ! -type d -print0) | (cd own && xargs -0 rm -f)
"#;

/// All that is taken from the target's configuration. The proxy still judges each registry.
#[derive(Deserialize)]
struct Configuration {
    registries: BTreeMap<String, Registry>,
}

#[derive(Deserialize)]
struct Registry {
    index: Option<String>,
}

fn write_recipe(recipe: &mut Recipe, Input { target, locks, mirror, .. }: Input) -> Result<()> {
    let mut vendor =
        Step::new("", ["cargo", "vendor", "--locked", "--versioned-dirs", "--respect-source-config"]);
    let mut set_apart = Step::new("", ["sh", "-c", SET_OWN_CRATES_APART, "sh"]);
    for (index, lock) in locks.iter().enumerate() {
        let (content, project) = (recipe.lock(target, lock)?, dir_of(lock));
        let manifest = in_source(project).join("Cargo.toml").display().to_string();
        if name(lock) == LOCK {
            recipe.has_packages |= content.contains("\nsource = ");
        } else {
            recipe.has_packages |= content.contains("dependencies") || content.contains("[workspace");
            resolve(recipe, lock, &manifest);
        }
        vendor.command.push(format!("--{}={manifest}", if index == 0 { "manifest-path" } else { "sync" }));
        for (name, index) in registries(target, project) {
            recipe
                .fetch
                .set(&format!("CARGO_REGISTRIES_{}_INDEX", name.to_uppercase().replace('-', "_")), index);
        }
        let failure = Message::Note(format!("the tests of {} do not compile", text::path(lock)));
        recipe
            .build
            .steps
            .push(Step::new(in_source(project), ["cargo", "test", "--no-run"]).or_report(failure));
        set_apart.command.push(in_source(project).display().to_string());
        recipe.suites.push(Suite::in_dir(project, ["cargo test"]));
    }
    let Recipe { fetch, build, .. } = recipe;
    if let Some(url) = mirror {
        let source =
            format!("[source]\ncrates-io.replace-with = \"mirror\"\nmirror.registry = \"sparse+{url}\"\n");
        fetch.files.push(("/scratch/.cargo/config.toml".into(), source));
    }
    // Cargo reads this path from the directory that holds `.cargo`, wherever that is mounted.
    vendor.command.push(".cargo/vendor".into());
    fetch.set("RUSTUP_AUTO_INSTALL", "0");
    fetch.steps.push(Step { output: Some(".cargo/config.toml".into()), ..vendor });
    fetch.bring_out(Part::Files, ".cargo");
    fetch.bring_out(Part::Tree, "tree");
    build.steps.push(set_apart);
    build.bring_out(Part::Cache, CACHE);
    build.bring_out(Part::ProjectCache, "own");
    Ok(())
}

/// Has Cargo write the lock file that `manifest` lacks, and keeps it to be shown in `/src`.
fn resolve(recipe: &mut Recipe, manifest: &Path, manifest_inside: &str) {
    recipe.note_unlocked(manifest);
    let kept_in = Path::new("tree").join(dir_of(manifest)).display().to_string();
    let keep = r#"mkdir -p "$2" && cp "${1%.toml}.lock" "$2""#;
    let fetch = &mut recipe.fetch;
    fetch.steps.push(Step::new("", ["cargo", "generate-lockfile", "--manifest-path", manifest_inside]));
    fetch.steps.push(Step::new("", ["sh", "-c", keep, "sh", manifest_inside, &kept_in]));
    fetch.writes_source = true;
}

/// The nearest file comes last, and so wins. One that cannot be read leaves Cargo to miss the registry.
fn registries(target: &OpenDirectory, project: &Path) -> Vec<(String, String)> {
    let dirs: Vec<_> = project.ancestors().collect();
    let paths =
        dirs.iter().rev().flat_map(|it| [".cargo/config.toml", ".cargo/config"].map(|name| it.join(name)));
    let found = paths.filter_map(|path| toml::from_str::<Configuration>(&read(target, &path).ok()??).ok());
    let is_name = |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
    let registries = found.flat_map(|it| it.registries).filter(|(name, _)| is_name(name));
    registries.filter_map(|(name, registry)| Some((name, registry.index?))).collect()
}
