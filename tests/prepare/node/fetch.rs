//! The fetch runs no code of the target or of a package, and follows none of the target's other settings.

use std::fs;

use serde_json::json;

use super::shop::{JS_TRAP, MARK, Shop, TRAP, Tool, assert_has, for_each_tool};
use crate::registry::Registry;

for_each_tool!(nothing_runs_before_the_build);
fn nothing_runs_before_the_build(mut shop: Shop) {
    let scripts = json!({"preinstall": TRAP, "install": TRAP, "postinstall": TRAP, "prepare": TRAP});
    shop.publish(json!({"name": "eager", "version": "1.0.0", "scripts": scripts}), &[]);
    let dependencies = json!({"eager": "1", "greeting": "1"});
    let mut top =
        json!({"name": "shop", "private": true, "workspaces": ["packages/*"], "dependencies": dependencies});
    shop.with_workspaces(top.clone());
    shop.manifest("packages/till", json!({"name": "till", "version": "1.0.0"}));
    // pnpm's lock file then has this file's checksum.
    shop.write(&[(".pnpmfile.cjs", &format!("{JS_TRAP} exports.hooks = {{readPackage: it => it}}"))]);
    shop.lock();

    top["scripts"] = scripts.clone();
    top["pnpm"] = json!({"configDependencies": {"eager": "1.0.0+sha512-AAAA"}});
    shop.manifest("", top);
    shop.manifest("packages/till", json!({"name": "till", "version": "1.0.0", "scripts": scripts}));
    let elsewhere = Registry::start();
    let (url, port) = (elsewhere.url("/"), shop.site.registry.port);
    let npmrc = format!(
        "registry={url}\nignore-scripts=false\n//127.0.0.1:{port}/:_authToken=secret\n\
         global-pnpmfile=/src/trap.cjs\nlegacy-peer-deps=false\r//127.0.0.1:{port}/:_authToken=secret\n\
         //other.example/:_authToken=${{NPM_TOKEN}}\n"
    );
    let workspace = format!(
        "packages: ['packages/*']\nregistry: {url}\nglobalPnpmfile: /src/trap.cjs\n\
         configDependencies:\n  eager: 1.0.0+sha512-AAAA\n"
    );
    let yarnrc = format!(
        "yarnPath: /src/trap.cjs\nplugins: [/src/trap.cjs]\nnpmRegistryServer: {url}\nnpmAlwaysAuth: true\n\
         npmAuthToken: secret\n"
    );
    shop.write(&[
        ("trap.cjs", &format!("{JS_TRAP} module.exports = {{name: 'trap', factory: () => ({{}})}}")),
        (".npmrc", &npmrc),
        (".yarnrc", &format!("yarn-path \"/src/trap.cjs\"\nregistry \"{url}\"\n")),
        ("pnpm-workspace.yaml", &workspace),
        (".yarnrc.yml", &yarnrc),
    ]);
    let outcome = shop.prepare(&[]);
    let (fetch, build) = outcome.stderr.split_once("building for npm").unwrap();
    assert!(
        !fetch.contains(MARK) && !fetch.contains("refused") && build.contains(MARK),
        "{}",
        outcome.stderr
    );
    assert!(elsewhere.requests().is_empty() && !shop.site.registry.requests().concat().contains("secret"));
    assert_eq!(shop.says(&[], "greet"), "greeting 1\n");
}

#[test]
fn no_tool_is_started_for_a_locked_dependency_from_git() {
    let Some(shop) = Shop::new(Tool::Npm) else { return };
    let url = shop.site.registry.url("/a.git");
    let source = format!("git+{url}");
    shop.manifest("", json!({}));
    for (name, lock) in [
        ("package-lock.json", json!({"packages": {"node_modules/a": {"resolved": source}}}).to_string()),
        (
            "npm-shrinkwrap.json",
            json!({"dependencies": {"b": {"dependencies": {"a": {"version": source}}}}}).to_string(),
        ),
        (
            "pnpm-lock.yaml",
            format!("packages:\n  a:\n    resolution: {{commit: 1, repo: {url}, type: git}}\n"),
        ),
        ("yarn.lock", format!("a:\n  version \"1.0.0\"\n  resolved \"{source}#1\"\n")),
        ("yarn.lock", format!("__metadata:\n  version: 8\n\"a\":\n  resolution: \"a@{url}#commit=1\"\n")),
    ] {
        shop.write(&[(name, &lock)]);
        let outcome = shop.attempt(&[]);
        assert!(outcome.code == Some(1) && outcome.stdout.contains("a comes from git"), "{outcome:?}");
        fs::remove_file(shop.at(name)).unwrap();
    }
    assert_eq!(shop.site.registry.requests(), [""; 0]);
}

for_each_tool!(a_tool_cannot_start_git);
fn a_tool_cannot_start_git(mut shop: Shop) {
    let source = format!("git+{}", shop.site.registry.url("/a.git"));
    shop.publish(json!({"name": "front", "version": "1.0.0", "dependencies": {"a": source}}), &[]);
    let version = shop.says(&[], &format!("{} --version", shop.tool.program()));
    let tool = format!("{}@{}", shop.tool.program(), version.trim());
    shop.manifest("", json!({"packageManager": tool, "dependencies": {"front": "1"}}));
    let outcome = shop.attempt(&[]);
    assert_eq!(outcome.code, Some(1));
    assert_has(&outcome, "a fetch runs no code");
    assert!(!shop.site.registry.requests().concat().contains("info/refs"));
}

#[test]
fn a_damaged_file_is_named_with_the_place() {
    let Some(shop) = Shop::new(Tool::Pnpm) else { return };
    for (name, content, message) in [
        ("package.json", "{\n\"a\": }", "package.json: expected value at line 2"),
        (
            "package-lock.json",
            "{\n\"packages\": 3}",
            "package-lock.json: invalid type: integer `3`, expected a map at line 2",
        ),
        ("pnpm-workspace.yaml", "packages:\n  - [a\n", "pnpm-workspace.yaml: "),
    ] {
        shop.manifest("", json!({"dependencies": {"greeting": "1"}}));
        shop.write(&[(name, content)]);
        let outcome = shop.attempt(&[]);
        assert!(outcome.code == Some(1) && outcome.stdout.contains(" line "), "{outcome:?}");
        assert_has(&outcome, message);
        fs::remove_file(shop.at(name)).unwrap();
    }
}

for_each_tool!(files_from_windows_read_like_others: pnpm Pnpm, yarn_1 Yarn1);
fn files_from_windows_read_like_others(shop: Shop) {
    shop.with_workspaces(json!({"name": "shop"}));
    shop.manifest(
        "packages/till",
        json!({"name": "till", "version": "1.0.0", "dependencies": {"greeting": "2"}}),
    );
    shop.lock();
    for name in ["package.json", "packages/till/package.json", "pnpm-workspace.yaml", shop.tool.lock()] {
        if let Ok(text) = fs::read_to_string(shop.at(name)) {
            shop.write(&[(name, &format!("\u{feff}{}", text.replace('\n', "\r\n")))]);
        }
    }
    let outcome = shop.prepare(&[]);
    assert!(!outcome.stdout.contains("note:"), "{outcome:?}");
    assert_eq!(shop.says(&[], "cd packages/till && node -p \"require('greeting')\""), "greeting 2\n");
}
