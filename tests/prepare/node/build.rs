//! Install scripts, native addons and the project's own build run offline, and a launch never gets a stale one.

use serde_json::json;

use super::shop::{MARK, Shop, TRAP, Tool, assert_has, for_each_tool};

for_each_tool!(scripts_run_in_order_and_one_may_fail);
fn scripts_run_in_order_and_one_may_fail(mut shop: Shop) {
    let package = |name, script, dependencies| json!({"name": name, "version": "1.0.0", "scripts": {"postinstall": script}, "dependencies": dependencies});
    shop.publish(package("broken", "exit 3", json!({})), &[]);
    shop.publish(
        package("inner", "test $INIT_CWD = /src && greet >made", json!({"greeting": "2"})),
        &[("index.js", "")],
    );
    let copy = "fs.copyFileSync(require.resolve('inner').replace('index.js', 'made'), 'made')";
    shop.publish(package("front", &format!("node -e \"{copy}\""), json!({"inner": "1"})), &[]);
    shop.manifest("", json!({"name": "shop", "dependencies": {"broken": "1", "front": "1"}}));
    shop.lock();
    let outcome = shop.attempt(&[]);
    assert_has(&outcome, "missing: broken 1.0.0: its install script failed");
    assert!(outcome.code == Some(1) && outcome.stdout.matches("missing:").count() == 1, "{outcome:?}");
    assert_eq!(shop.says(&[], "cat node_modules/front/made"), "greeting 2\n");
}

for_each_tool!(an_addon_is_compiled_and_a_forbidden_script_is_not_run: pnpm Pnpm);
fn an_addon_is_compiled_and_a_forbidden_script_is_not_run(mut shop: Shop) {
    let code = "#include <node_api.h>\nNAPI_MODULE_INIT() { napi_value it; napi_create_int32(env, 42, &it); return it; }\n";
    let gyp = r#"{"targets": [{"target_name": "answer", "sources": ["answer.c"]}]}"#;
    let addon = json!({"name": "answer", "version": "1.0.0", "main": "build/Release/answer.node"});
    shop.publish(addon, &[("answer.c", code), ("binding.gyp", gyp)]);
    shop.publish(json!({"name": "eager", "version": "1.0.0", "scripts": {"install": TRAP}}), &[]);
    shop.manifest("", json!({"dependencies": {"answer": "1", "eager": "1"}}));
    shop.write(&[("pnpm-workspace.yaml", "allowBuilds:\n  answer: true\n")]);
    shop.lock();
    let outcome = shop.prepare(&[]);
    assert_has(&outcome, "the project forbids the install scripts of eager");
    assert!(!outcome.stderr.contains(MARK));
    assert_eq!(shop.says(&[], "node -p \"require('answer')\""), "42\n");
}

for_each_tool!(a_workspace_is_built_again_after_an_edit);
fn a_workspace_is_built_again_after_an_edit(shop: Shop) {
    let range = shop.workspace_range();
    let scripts = json!({"test": "node -p \"require('a')\"", "build": TRAP, "prepare": "husky"});
    shop.with_workspaces(
        json!({"name": "shop", "main": "index.js", "dependencies": {"a": range}, "scripts": scripts}),
    );
    for (name, build, dependencies) in [
        ("a", "mkdir -p dist && cp ../b/dist/index.js dist", json!({"b": range})),
        ("b", "mkdir -p dist && cp source.js dist/index.js", json!({})),
    ] {
        let mut manifest = json!({"name": name, "version": "1.0.0", "main": "dist/index.js"});
        (manifest["scripts"], manifest["dependencies"]) = (json!({"build": build}), dependencies);
        shop.manifest(&format!("packages/{name}"), manifest);
    }
    shop.write(&[("packages/b/source.js", "module.exports = 'first'")]);
    shop.lock();
    let outcome = shop.prepare(&[]);
    assert_has(&outcome, "| first");
    assert!(!outcome.stderr.contains(MARK) && !outcome.stdout.contains("note:"), "{outcome:?}");
    let show = "node -p \"require('a')\"";
    assert_eq!(shop.says(&[], show), "first\n");

    shop.write(&[("packages/b/source.js", "module.exports = 'second'")]);
    assert_eq!(shop.says(&["--writable"], show), "second\n");
    let read_only = shop.launch(&[], show);
    assert!(read_only.code != Some(0) && read_only.stderr.contains("--writable"), "{read_only:?}");
    assert!(!shop.at("packages/b/dist").exists());
}

#[test]
fn neither_the_hosts_build_nor_a_generated_package_goes_stale() {
    let Some(shop) = Shop::new(Tool::Npm) else { return };
    let scripts =
        json!({"postinstall": "cp source.js node_modules/generated.js", "build": "cp source.js lib/main.js"});
    shop.manifest("", json!({"main": "lib/main.js", "scripts": scripts, "dependencies": {"greeting": "1"}}));
    shop.write(&[
        (".gitignore", "/lib/\n"),
        ("lib/main.js", "module.exports = 'host'"),
        ("source.js", "module.exports = 'first'"),
    ]);
    shop.prepare(&[]);
    let show = "node -p \"require('generated') + ' ' + require('.')\"";
    assert_eq!(shop.says(&["--writable"], show), "first first\n");

    shop.manifest("", json!({"main": "source.js", "scripts": scripts, "dependencies": {"greeting": "1"}}));
    shop.prepare(&[]);
    shop.write(&[("source.js", "module.exports = 'second'")]);
    assert_eq!(shop.says(&["--writable"], show), "second second\n");
}
