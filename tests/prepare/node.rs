//! npm, pnpm and Yarn fetch, run nothing meanwhile, and later work offline.

use serde_json::json;

use crate::Site;

/// A script that leaves a mark in the output, and fails.
const TRAP: &str = "echo trap $((6 * 7)) >&2; exit 1";

#[test]
fn npm_runs_no_script_and_its_workspaces_lead_into_the_target() {
    let Some(site) = Site::with("bin/npm") else { return };
    let scripts = json!({"preinstall": TRAP, "prepare": TRAP, "test": "node test.mjs && greet"});
    let top = json!({"name": "shop", "workspaces": ["parts/*"], "scripts": scripts});
    let part =
        json!({"name": "till", "version": "1.0.0", "dependencies": {"greeting": "1"}, "scripts": scripts});
    let mut package = site.registry.npm_package(TRAP);
    package["hasInstallScript"] = true.into();
    let packages = json!({"": top, "parts/till": part, "node_modules/greeting": package,
                          "node_modules/till": {"resolved": "parts/till", "link": true}});
    let elsewhere = crate::Registry::start();
    let settings = format!(
        "registry={}\nignore-scripts=false\n//127.0.0.1:{}/:_authToken=secret\n",
        elsewhere.url("/"),
        site.registry.port
    );
    site.write(&[
        ("package.json", &top.to_string()),
        ("package-lock.json", &json!({"lockfileVersion": 3, "packages": packages}).to_string()),
        (".npmrc", &settings),
        ("parts/till/package.json", &part.to_string()),
        ("parts/till/index.js", "require('greeting')"),
        ("test.mjs", "import 'till'"),
    ]);
    let outcome = site.prepare(&[]);
    assert!(outcome.stdout.contains("the install scripts of greeting"), "{outcome:?}");
    assert!(!outcome.stderr.contains("trap 42") && !outcome.stderr.contains("refused"), "{outcome:?}");
    assert!(elsewhere.requests().is_empty() && !site.registry.requests().concat().contains("secret"));
    site.greets(&[], "npm test");
}

#[test]
fn npm_is_not_started_for_a_dependency_from_git() {
    let Some(site) = Site::with("bin/npm") else { return };
    let source = format!("git+{}", site.registry.url("/a.git"));
    for lock in [
        json!({"packages": {"node_modules/a": {"resolved": source}}}),
        json!({"dependencies": {"b": {"dependencies": {"a": {"version": source}}}}}),
    ] {
        site.write(&[("package.json", "{}"), ("package-lock.json", &lock.to_string())]);
        let outcome = site.attempt(&[]);
        assert!(outcome.code == Some(1) && outcome.stdout.contains("a comes from git"), "{outcome:?}");
    }
    assert_eq!(site.registry.requests(), [""; 0]);
}
