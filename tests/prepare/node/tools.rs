//! A package manager that the sandbox lacks comes from the registry, and launches have it too.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::shop::{JS_TRAP, MARK, Shop, Tool, assert_has, for_each_tool};
use crate::common::Outcome;

/// Publishes the real tool under the name that its makers use, and returns its version.
fn publish_tool(shop: &mut Shop, tool: Tool) -> String {
    let (name, dir, files, script) = match tool {
        Tool::Pnpm => ("pnpm", "lib/node_modules/pnpm", "bin dist", "bin/pnpm.cjs"),
        Tool::Yarn1 => ("yarn", "", "bin/yarn.js lib/cli.js", "bin/yarn.js"),
        _ => ("@yarnpkg/cli-dist", "", "bin/yarn.js", "bin/yarn.js"),
    };
    let (work, dir) = (tempfile::tempdir().unwrap(), tool.prefix().join(dir));
    let mut ask = Command::new(tool.prefix().join("bin/node"));
    ask.arg(dir.join(script)).arg("--version").env("HOME", work.path()).current_dir(&work);
    let version = Outcome::of(&mut ask).stdout.trim().to_owned();
    let manifest = json!({"name": name, "version": version, "bin": {tool.program(): script}});
    crate::registry::write(work.path(), &[("package/package.json", &manifest.to_string())]);
    let pack = format!("tar -cC \"$0\" {files} | tar -xC package && tar -c package | gzip -1 >archive");
    assert!(Command::new("sh").args(["-c", &pack]).arg(dir).current_dir(&work).status().unwrap().success());
    shop.publish_archive(manifest, fs::read(work.path().join("archive")).unwrap());
    version
}

for_each_tool!(a_tool_is_fetched_and_never_asks_for_another: pnpm Pnpm, yarn_1 Yarn1, yarn_4 Yarn4);
fn a_tool_is_fetched_and_never_asks_for_another(mut shop: Shop) {
    let (tool, program) = (shop.tool, shop.tool.program());
    let version = publish_tool(&mut shop, tool);
    let scripts = json!({"test": format!("{program} run inner"), "inner": "greet"});
    let mut manifest = json!({"name": "shop", "dependencies": {"greeting": "1"}, "scripts": scripts});
    shop.manifest("", manifest.clone());
    shop.lock();
    // The registry lacks this release, and each setting would have the tool fetch or start another.
    manifest["packageManager"] =
        format!("{program}@{}.0.1+sha512.00", version.split('.').next().unwrap()).into();
    shop.manifest("", manifest);
    shop.write(&[
        ("trap.cjs", JS_TRAP),
        (".yarnrc", "yarn-path \"./trap.cjs\"\n"),
        (".npmrc", "//other.example/:_authToken=${NPM_TOKEN}\n"),
    ]);
    match tool {
        Tool::Pnpm => shop.write(&[("pnpm-workspace.yaml", "verifyDepsBeforeRun: install\n")]),
        Tool::Yarn4 => shop.write(&[(".yarnrc.yml", "yarnPath: trap.cjs\nnpmAuthToken: ${NPM_TOKEN}\n")]),
        _ => {}
    }
    // That installation has no pnpm, and the other major version of Yarn.
    shop.flags = Shop::new(if tool == Tool::Yarn4 { Tool::Yarn1 } else { Tool::Yarn4 }).unwrap().flags;
    let outcome = shop.prepare(&[]);
    assert_has(&outcome, &format!("`{program} test` passed"));
    assert!(outcome.stdout.contains(&version) && !outcome.stderr.contains(MARK), "{outcome:?}");
    let printed = shop.says(&[], &format!("exec 2>&1; {program} --version && {program} test"));
    assert!(printed.starts_with(&version) && printed.contains("greeting 1"), "{printed}");
}

#[test]
fn a_tool_that_cannot_be_had_is_named_and_other_tests_still_run() {
    let Some(shop) = Shop::new(Tool::Yarn4) else { return };
    shop.manifest("", json!({"packageManager": "pnpm@npm:greeting@1", "dependencies": {"greeting": "1"}}));
    let outcome = shop.attempt(&["--test", "node --version"]);
    assert_eq!(outcome.code, Some(1));
    assert_has(&outcome, "as it was: package.json: it needs pnpm 10, which the sandbox lacks");
    assert_has(&outcome, "`node --version` passed");
    assert!(!shop.site.registry.requests().concat().contains("greeting"));
}
