//! `go mod download`. Go reads no configuration from a project, but its `go.mod` can ask for another
//! toolchain to be fetched and run, and a module can be fetched by running git.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Definition;
use super::paths::{depth, dir_of, shallowest};
use super::recipe::{Recipe, WORK, read};
use crate::base::files::OpenDirectory;
use crate::sandbox::types::TARGET;

pub const DEFINITION: Definition = Definition {
    title: "Go",
    // The module proxy redirects to the second host for large modules.
    hosts: &["proxy.golang.org", "storage.googleapis.com"],
    lock_names: &["go.mod"],
    is_other_lock: |_| false,
    lock_extensions: &[],
    default_locks: |locks| shallowest(locks, depth),
    manifests: None,
    vendor_dir: Some("vendor"),
    write_recipe,
    mount_point: "/deps/go",
    variables: &[("GOMODCACHE", "/deps/go"), ("GOPROXY", "off"), ("GOTOOLCHAIN", "local")],
    programs: None,
    test_command: "go test ./...",
    tests_run_beside_lock: true,
};

fn write_recipe(
    recipe: &mut Recipe,
    target: &OpenDirectory,
    locks: &[PathBuf],
    mirror: Option<&str>,
) -> Result<()> {
    for lock in locks {
        recipe.has_packages |= recipe.lock(target, lock)?.lines().any(|line| line.starts_with("require"));
        let workspaces = dir_of(lock).ancestors().map(|dir| dir.join("go.work"));
        for companion in [lock.with_file_name("go.sum")].into_iter().chain(workspaces) {
            if read(target, &companion)?.is_some() {
                recipe.lock(target, &companion)?;
            }
        }
        recipe.run(&Path::new(TARGET).join(dir_of(lock)), ["go", "mod", "download"]);
    }
    recipe.job.result = "modules".into();
    recipe.set("GOMODCACHE", format!("{WORK}/modules"));
    recipe.set("GOPROXY", mirror.unwrap_or("https://proxy.golang.org"));
    recipe.set("GOTOOLCHAIN", "local");
    recipe.set("GOVCS", "*:off");
    // `go.sum` is the check. The public database would learn the names of private modules.
    recipe.set("GOSUMDB", "off");
    Ok(())
}
