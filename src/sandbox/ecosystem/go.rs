//! `go mod download`. Go reads no configuration from a project, but its `go.mod` can ask for another
//! toolchain to be fetched and run, and a module can be fetched by running git.

use anyhow::Result;

use super::Definition;
use super::job::{Message, Part, Step, WORK};
use super::paths::{dir_of, in_source, outermost};
use super::recipe::{Input, Recipe, Suite, read};
use crate::base::text;

const CACHE: &str = "/scratch/.cache/go-build";

pub const DEFINITION: Definition = Definition {
    title: "Go",
    // The module proxy redirects to the second host for large modules.
    hosts: &["proxy.golang.org", "storage.googleapis.com"],
    lock_names: &["go.mod"],
    is_other_lock: |_| false,
    lock_extensions: &[],
    manifests: &[],
    default_locks: |locks| locks,
    vendor_dir: Some("vendor"),
    write_recipe,
    mount_point: "/deps/go",
    variables: &[("GOMODCACHE", "/deps/go"), ("GOPROXY", "off"), ("GOTOOLCHAIN", "local")],
    programs: None,
    cache: Some(CACHE),
    test_command: "go test ./...",
    tests_run_beside_lock: true,
};

fn write_recipe(recipe: &mut Recipe, Input { target, locks, mirror, .. }: Input) -> Result<()> {
    let main_modules = outermost(locks.iter().map(AsRef::as_ref).collect());
    for lock in locks {
        recipe.has_packages |= recipe.lock(target, lock)?.lines().any(|line| line.starts_with("require"));
        let workspaces = dir_of(lock).ancestors().map(|dir| dir.join("go.work"));
        for companion in [lock.with_file_name("go.sum")].into_iter().chain(workspaces) {
            if read(target, &companion)?.is_some() {
                recipe.lock(target, &companion)?;
            }
        }
        let (dir, name) = (in_source(dir_of(lock)), text::path(lock));
        let download = Step::new(&dir, ["go", "mod", "download"]);
        if !main_modules.contains(&lock.as_path()) {
            let failure = Message::Note(format!("the modules of {name} could not be fetched"));
            recipe.fetch.steps.push(download.or_report(failure));
            continue;
        }
        recipe.fetch.steps.push(download);
        // `-exec true` links each test and runs none, so that no result enters the cache.
        let compile = Step::new(dir, ["go", "test", "-count=1", "-exec", "true", "./..."]);
        recipe
            .build
            .steps
            .push(compile.or_report(Message::Note(format!("the tests of {name} do not compile"))));
        recipe.suites.push(Suite::in_dir(dir_of(lock), [DEFINITION.test_command]));
    }
    let Recipe { fetch, build, .. } = recipe;
    fetch.bring_out(Part::Files, "modules");
    fetch.set("GOMODCACHE", format!("{WORK}/modules"));
    fetch.set("GOPROXY", mirror.unwrap_or("https://proxy.golang.org"));
    fetch.set("GOTOOLCHAIN", "local");
    fetch.set("GOVCS", "*:off");
    // `go.sum` is the check. The public database would learn the names of private modules.
    fetch.set("GOSUMDB", "off");
    // Go's cache goes by content, so it suits every revision. Go renews the time of each old file that it uses,
    // which would copy that file out of an overlay.
    let keep_young = format!("mkdir -p {CACHE} && find {CACHE} -type f -exec touch -t 209901010000 {{}} +");
    build.steps.push(Step::shell("", &keep_young));
    build.bring_out(Part::Cache, CACHE);
    Ok(())
}
