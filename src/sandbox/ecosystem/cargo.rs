//! `cargo vendor`, started outside the target: Cargo and rustup find their configuration, which can name
//! programs, from the working directory. What it prints is the configuration that later launches need.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::Definition;
use super::paths::{depth, dir_of, shallowest};
use super::recipe::{Recipe, Step, read};
use crate::base::files::OpenDirectory;
use crate::sandbox::types::TARGET;

pub const DEFINITION: Definition = Definition {
    title: "Cargo",
    hosts: &["index.crates.io", "static.crates.io"],
    lock_names: &["Cargo.lock"],
    is_other_lock: |_| false,
    lock_extensions: &[],
    default_locks: |locks| shallowest(locks, depth),
    manifests: Some((&["Cargo.toml"], "there is no Cargo.lock")),
    vendor_dir: None,
    write_recipe,
    // Cargo looks in every directory above the working directory.
    mount_point: "/.cargo",
    variables: &[("CARGO_NET_OFFLINE", "true"), ("CARGO_TARGET_DIR", "/scratch/target")],
    programs: None,
    test_command: "cargo test --locked",
    tests_run_beside_lock: true,
};

/// All that is taken from the target's configuration. The proxy still judges each registry.
#[derive(Deserialize)]
struct Configuration {
    registries: BTreeMap<String, Registry>,
}

#[derive(Deserialize)]
struct Registry {
    index: Option<String>,
}

fn write_recipe(
    recipe: &mut Recipe,
    target: &OpenDirectory,
    locks: &[PathBuf],
    mirror: Option<&str>,
) -> Result<()> {
    let mut command: Vec<String> =
        ["cargo", "vendor", "--locked", "--versioned-dirs", "--respect-source-config"].map(Into::into).into();
    for (index, lock) in locks.iter().enumerate() {
        recipe.has_packages |= recipe.lock(target, lock)?.contains("\nsource = ");
        let manifest = Path::new(TARGET).join(lock.with_file_name("Cargo.toml"));
        command.push(format!(
            "--{}={}",
            if index == 0 { "manifest-path" } else { "sync" },
            manifest.display()
        ));
        for (name, index) in registries(target, dir_of(lock)) {
            recipe.set(&format!("CARGO_REGISTRIES_{}_INDEX", name.to_uppercase().replace('-', "_")), index);
        }
    }
    if let Some(url) = mirror {
        let source =
            format!("[source]\ncrates-io.replace-with = \"mirror\"\nmirror.registry = \"sparse+{url}\"\n");
        recipe.job.files.push(("/scratch/.cargo/config.toml".into(), source));
    }
    // Cargo reads this path from the directory that holds `.cargo`, wherever that is mounted.
    command.push(".cargo/vendor".into());
    recipe.set("RUSTUP_AUTO_INSTALL", "0");
    recipe.job.steps.push(Step { command, output: Some(".cargo/config.toml".into()), ..Step::default() });
    recipe.job.result = ".cargo".into();
    Ok(())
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
