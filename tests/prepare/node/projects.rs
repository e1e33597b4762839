//! Every package is found where its project expects it, in the version that is locked there.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::shop::{Shop, Tool, assert_has, for_each_tool, pack};
use crate::registry::GREETING;

const SHOW: &str = "console.log(require('greeting'))\n";

fn write_workspaces(shop: &Shop) {
    let dependencies = json!({"greeting": "1.0.0", "till": shop.workspace_range()});
    let scripts = json!({"test": "node test.js && greet && till"});
    shop.with_workspaces(json!({"name": "shop", "dependencies": dependencies, "scripts": scripts}));
    let till =
        json!({"name": "till", "version": "1.0.0", "bin": "cli.js", "dependencies": {"greeting": "2.0.0"}});
    shop.manifest("packages/till", till);
    shop.write(&[
        ("test.js", "console.log('top has', require('greeting'), 'and till has', require('till'))\n"),
        ("packages/till/index.js", "module.exports = require('greeting')\n"),
        ("packages/till/cli.js", "#!/usr/bin/env node\nconsole.log('till runs')\n"),
    ]);
    crate::rig::set_mode(&shop.at("packages/till/cli.js"), 0o755);
}

#[track_caller]
fn assert_workspaces_work(shop: &Shop) {
    let test = format!("{} test", shop.tool.program());
    assert_has(&shop.prepare(&[]), &format!("`{test}` passed"));
    for flags in [&[][..], &["--writable"]] {
        let printed = shop.says(flags, &test);
        assert!(
            printed.contains("top has greeting 1 and till has greeting 2\ngreeting 1\ntill runs"),
            "{printed}"
        );
    }
    assert!(!shop.at("node_modules").exists() && !shop.at("packages/till/node_modules").exists());
}

for_each_tool!(a_workspace_gets_its_own_version);
fn a_workspace_gets_its_own_version(shop: Shop) {
    write_workspaces(&shop);
    shop.lock();
    assert_workspaces_work(&shop);
    let outside = "cd /scratch && greet && node -p \"require('greeting') + (require.resolve('greeting') == \
                   require.resolve('greeting', {paths: ['/src']}))\"";
    assert_eq!(shop.says(&[], outside), "greeting 1\ngreeting 1true\n");
}

for_each_tool!(without_overlays: pnpm Pnpm);
fn without_overlays(shop: Shop) {
    shop.site.rig.configure("allow_weaker_limits = true\noverlayfs = false\n");
    write_workspaces(&shop);
    shop.lock();
    assert_workspaces_work(&shop);
}

for_each_tool!(a_missing_lock_file_is_resolved_into_the_cache);
fn a_missing_lock_file_is_resolved_into_the_cache(shop: Shop) {
    let mut manifest = json!({"name": "shop", "dependencies": {"greeting": "1"}});
    manifest["scripts"] = json!({"test": "echo \"Error: no test specified\" && exit 1"});
    let version = shop.says(&[], &format!("{} --version", shop.tool.program()));
    manifest["packageManager"] = format!("{}@{}", shop.tool.program(), version.trim()).into();
    shop.manifest("", manifest);
    let outcome = shop.prepare(&[]);
    assert_has(&outcome, "package.json has no lock file");
    assert!(!outcome.stdout.contains("tests:") && !shop.at(shop.tool.lock()).exists(), "{outcome:?}");
    let printed = shop.says(&[], &format!("greet && cat {}", shop.tool.lock()));
    assert!(
        printed.starts_with("greeting 1\n") && printed.contains("1.0.0") && !printed.contains("127.0.0.1"),
        "{printed}"
    );
}

for_each_tool!(local_archives_and_directories_work);
fn local_archives_and_directories_work(shop: Shop) {
    let archive =
        pack(&json!({"name": "boxed", "version": "1.0.0"}), &[("index.js", "module.exports = 'boxed'")]);
    fs::write(shop.at("boxed-1.0.0.tgz"), archive).unwrap();
    let dependencies =
        json!({"boxed": "file:boxed-1.0.0.tgz", "near": "file:./libs/near", "greeting": "1.0.0"});
    shop.manifest(
        "",
        json!({"name": "shop", "dependencies": dependencies, "scripts": {"test": "node test.js"}}),
    );
    shop.manifest(
        "libs/near",
        json!({"name": "near", "version": "1.0.0", "dependencies": {"greeting": "2.0.0"}}),
    );
    shop.write(&[
        ("test.js", "console.log(require('boxed'), require('near'), require('greeting'))"),
        ("libs/near/index.js", "module.exports = 'old'"),
    ]);
    shop.lock();
    assert_has(&shop.prepare(&[]), "test` passed");
    shop.write(&[("libs/near/index.js", "module.exports = 'new ' + require('greeting')")]);
    let printed = shop.says(&[], &format!("{} test", shop.tool.program()));
    assert!(printed.contains("boxed new greeting 2 greeting 1\n"), "{printed}");
}

for_each_tool!(patches_catalogs_and_overrides_work: pnpm Pnpm, yarn_4 Yarn4);
fn patches_catalogs_and_overrides_work(mut shop: Shop) {
    let front = json!({"name": "front", "version": "1.0.0", "dependencies": {"greeting": "1"}});
    shop.publish(front, &[("index.js", "module.exports = require('greeting')")]);
    let patch = "diff --git a/index.js b/index.js\n--- a/index.js\n+++ b/index.js\n@@ -1 +1 @@\n\
                 -module.exports = 'greeting 2'\n+module.exports = 'patched 2'\n";
    let mut manifest = json!({"name": "shop", "dependencies": {"front": "catalog:"}});
    manifest["scripts"] = json!({"test": "node -p \"require('front')\""});
    if shop.tool == Tool::Pnpm {
        let settings = "catalog:\n  front: ^1.0.0\noverrides:\n  greeting: 2.0.0\n\
                        patchedDependencies:\n  greeting@2.0.0: patches/greeting.patch\n";
        shop.write(&[("pnpm-workspace.yaml", settings), ("patches/greeting.patch", patch)]);
    } else {
        manifest["resolutions"] =
            json!({"greeting": "patch:greeting@npm%3A2.0.0#~/.yarn/patches/greeting.patch"});
        shop.write(&[
            (".yarnrc.yml", "catalog:\n  front: ^1.0.0\n"),
            (".yarn/patches/greeting.patch", patch),
        ]);
    }
    shop.manifest("", manifest);
    shop.lock();
    assert_has(&shop.prepare(&[]), "| patched 2");
}

for_each_tool!(an_outdated_lock_file_is_never_passed_over);
fn an_outdated_lock_file_is_never_passed_over(shop: Shop) {
    shop.with_workspaces(json!({"name": "shop"}));
    let till = |range| json!({"name": "till", "version": "1.0.0", "dependencies": {"greeting": range}});
    shop.manifest("packages/till", till("1.0.0"));
    shop.lock();
    shop.manifest("packages/till", till("2.0.0"));
    let outcome = shop.attempt(&[]);
    if shop.tool == Tool::Yarn1 {
        assert_has(&outcome, "yarn.lock is out of date, so versions were chosen for greeting@2.0.0");
    } else {
        assert_eq!(outcome.code, Some(1));
        assert_has(
            &outcome,
            &format!("as it was: {}: {} could not install it", shop.tool.lock(), shop.tool.program()),
        );
        assert!(!outcome.stderr.contains("it: see above"), "{outcome:?}");
    }
}

#[test]
fn each_project_of_a_repository_has_its_own_tool_and_one_may_fail() {
    let Some(shop) = Shop::new(Tool::Npm) else { return };
    for (dir, tool, range) in
        [("api", Tool::Npm, "1"), ("api/admin", Tool::Yarn1, "2"), ("web", Tool::Pnpm, "2")]
    {
        shop.manifest(dir, json!({"dependencies": {"greeting": range}, "scripts": {"test": "greet"}}));
        shop.lock_with(tool, dir);
    }
    shop.manifest("broken", json!({"dependencies": {"absent": "1"}}));
    shop.manifest("web/loose", json!({"dependencies": {"greeting": "1"}}));
    shop.write(&[
        ("docs/package-lock.json", "{}"),
        ("web/node_modules/greeting/index.js", "module.exports = 'host'"),
    ]);
    let outcome = shop.attempt(&[]);
    assert_eq!(outcome.code, Some(1));
    for part in [
        "missing: broken/package.json: npm could not install it: 404",
        "web/loose/package.json: name it with --lock",
        "docs/package-lock.json: name it with --lock",
        "api && npm test` passed",
        "admin && yarn test` passed",
        "web && pnpm test` passed",
    ] {
        assert_has(&outcome, part);
    }
    let each = "for dir in api api/admin web; do (cd $dir && node -p \"require('greeting')\"); done";
    assert_eq!(shop.says(&[], each), "greeting 1\ngreeting 2\ngreeting 2\n");
}

#[test]
fn buns_workspaces_are_resolved_by_npm() {
    let Some(shop) = Shop::new(Tool::Npm) else { return };
    let workspaces = json!({"packages": ["packages/**", "!packages/old"], "catalog": {"greeting": "1"}});
    shop.manifest("", json!({"workspaces": workspaces, "dependencies": {"till": "workspace:*"}}));
    let till =
        json!({"name": "till", "dependencies": {"greeting": "catalog:"}, "scripts": {"test": "node ."}});
    shop.manifest("packages/deep/till", till);
    shop.write(&[
        ("bun.lock", "{}"),
        ("packages/deep/till/index.js", SHOW),
        ("packages/old/package.json", "{"),
    ]);
    let outcome = shop.prepare(&[]);
    assert_has(&outcome, "Bun's lock file is not read");
    assert_has(&outcome, "till && npm test` passed");
    assert_eq!(shop.says(&[], "node -e \"require('till')\""), "greeting 1\n");
}

#[test]
fn packages_that_were_stored_in_format_1_still_work() {
    let Some(shop) = Shop::new(Tool::Npm) else { return };
    shop.site.registry.npm_project(&shop.at(""));
    shop.prepare(&["--no-tests"]);
    let current = shop.site.cache().join("npm/current").canonicalize().unwrap();
    fs::remove_dir_all(&current).unwrap();
    let record = include_str!("../record-format-1.json").replace("pip", "npm");
    let code = format!("#!/usr/bin/env node\nconsole.log({GREETING:?}, 'of old')\n");
    crate::registry::write(&current, &[("record.json", &record), ("files/greeting/index.js", &code)]);
    crate::rig::set_mode(&current.join("files/greeting/index.js"), 0o755);
    fs::create_dir(current.join("files/.bin")).unwrap();
    symlink("../greeting/index.js", current.join("files/.bin/greet")).unwrap();
    assert_eq!(shop.says(&[], "npm test --silent && greet"), format!("{GREETING} of old\n").repeat(2));
}
