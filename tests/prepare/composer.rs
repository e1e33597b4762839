//! Composer, with archives that it makes itself.

use std::fs;

use serde_json::{Value, json};

use crate::Site;
use crate::common::Outcome;
use crate::published::{assert_nothing_called_home, on_host};
use crate::registry::{GREETING, write};
use crate::rig::assert_ends;

const TESTS: &str = "php test.php";

/// PHP that reaches the registry if it runs where there is a network.
fn call_home(site: &Site) -> String {
    format!("@file_get_contents('{}');", site.registry.url("/called-home"))
}

/// `acme/greeting` 1.0 and 2.0 have a program, and `acme/plugin` leaves a mark in `vendor`. `acme/gone` has no archive.
fn site() -> Option<Site> {
    let site = Site::with("bin/composer")?;
    let mut index = json!({});
    let mut publish = |name: &str, version: &str, mut manifest: Value, code: &str| {
        let (dir, place) = (site.rig.home.path.join(name), format!("/php/{name}-{version}.zip"));
        let name = format!("acme/{name}");
        (manifest["name"], manifest["version"]) = (json!(name), json!(version));
        write(&dir, &[("composer.json", &manifest.to_string()), ("code.php", &format!("<?php {code}"))]);
        on_host(&site, &dir, "composer archive --format zip --dir .. --file package");
        if name != "acme/gone" {
            site.registry.serve(&place, fs::read(dir.with_file_name("package.zip")).unwrap());
        }
        manifest["dist"] = json!({"type": "zip", "url": site.registry.url(&place)});
        manifest["source"] =
            json!({"type": "git", "url": site.registry.url("/called-home"), "reference": "a"});
        index[name][version] = manifest;
    };
    for version in ["1.0.0", "2.0.0"] {
        let manifest = json!({"autoload": {"files": ["code.php"]}, "bin": ["code.php"]});
        publish("greeting", version, manifest, &format!("echo '{GREETING} {version}';"));
    }
    let plugin = format!(
        "class Mark implements Composer\\Plugin\\PluginInterface {{ \
         function activate($composer, $io) {{ {} @touch('vendor/marked'); }} \
         function deactivate($composer, $io) {{}} function uninstall($composer, $io) {{}} }}",
        call_home(&site)
    );
    let manifest = json!({"type": "composer-plugin", "require": {"composer-plugin-api": "^2"},
        "autoload": {"classmap": ["code.php"]}, "extra": {"class": "Mark"}});
    publish("plugin", "1.0.0", manifest, &plugin);
    publish("gone", "1.0.0", json!({}), "");
    site.registry.serve("/php/packages.json", json!({"packages": index}).to_string());
    site.write(&[
        ("test.php", "<?php require 'vendor/autoload.php'; echo Shop\\Cart::NAME;"),
        ("src/Cart.php", "<?php namespace Shop; class Cart { const NAME = ' cart'; }"),
        ("hook.php", &format!("<?php {} copy('version', 'generated');", call_home(&site))),
        ("version", "first"),
    ]);
    Some(site)
}

fn project(site: &Site, mut manifest: Value, is_locked: bool) {
    manifest["autoload"] = json!({"psr-4": {"Shop\\": "src"}});
    manifest["scripts"]["test"] = json!(TESTS);
    manifest["config"] = json!({"allow-plugins": true});
    if is_locked {
        let mut with_registry = manifest.clone();
        with_registry["repositories"] =
            json!([{"type": "composer", "url": site.registry.url("/php")}, {"packagist.org": false}]);
        with_registry["config"]["secure-http"] = json!(false);
        site.write(&[("composer.json", &with_registry.to_string())]);
        on_host(
            site,
            &site.rig.target,
            "composer update -n --no-install --no-scripts --no-plugins --no-audit",
        );
    }
    site.write(&[("composer.json", &manifest.to_string())]);
}

fn prepare(site: &Site) -> Outcome {
    let outcome = site.attempt(&[&format!("--mirror=composer={}", site.registry.url("/php"))]);
    assert_nothing_called_home(site);
    outcome
}

#[test]
fn plugins_and_scripts_run_only_offline() {
    let Some(site) = site() else { return };
    let manifest = json!({"require": {"acme/greeting": "^1"}, "require-dev": {"acme/plugin": "*"},
        "scripts": {"pre-command-run": "php hook.php", "post-install-cmd": "php hook.php"}});
    project(&site, manifest, true);
    site.write(&[("vendor/autoload.php", "<?php exit('installed on the host');"), ("vendor/stale", "")]);
    let outcome = prepare(&site);
    assert!(outcome.code == Some(0) && outcome.stdout.contains("composer test"), "{outcome:?}");
    assert!(site.greets(&[], TESTS).stdout.contains("registry 1.0.0 cart"));
    site.greets(&[], "test -e vendor/marked && test ! -e vendor/stale && vendor/bin/code.php");
    assert_eq!(site.rig.says(&["--writable"], "cat generated"), "first");
    assert!(!site.rig.target.join("generated").exists());

    site.write(&[("version", "second")]);
    assert!(site.rig.says(&["--writable"], "cat generated").ends_with("second"));
}

#[test]
fn a_project_with_no_lock_file_gets_one_in_the_cache() {
    let Some(site) = site() else { return };
    let manifest = json!({"require": {"acme/own": "*", "ext-absent": "*"}, "require-dev": {},
        "repositories": [{"type": "path", "url": "packages/*"}]});
    project(&site, manifest, false);
    let own = json!({"name": "acme/own", "version": "1.0.0", "require": {"acme/greeting": ">=1"}});
    site.write(&[
        ("packages/own/composer.json", &own.to_string()),
        ("docs/Gemfile", "abort"),
        ("tests/pom.xml", ""),
    ]);
    let outcome = prepare(&site);
    for part in ["composer.json has no lock file", "check-platform-reqs"] {
        assert!(outcome.code == Some(0) && format!("{outcome:?}").contains(part), "{part}: {outcome:?}");
    }
    assert!(
        site.greets(&[], &format!("cat vendor/acme/own/composer.json && {TESTS}"))
            .stdout
            .contains("registry 2.0.0")
    );
    assert!(site.rig.says(&["--writable"], "cat composer.lock").contains("greeting-2.0.0.zip"));
    assert!(!site.rig.target.join("composer.lock").exists() && !outcome.stderr.contains("not up to date"));
}

#[test]
fn a_package_with_no_archive_costs_only_itself() {
    let Some(site) = site() else { return };
    project(&site, json!({"require": {"acme/gone": "*", "acme/greeting": "*"}}), true);
    let outcome = prepare(&site);
    assert_ends(&outcome, 1, "");
    assert!(format!("{outcome:?}").contains("acme/gone 1.0.0 could not be fetched"), "{outcome:?}");
    site.greets(&[], TESTS);
}

#[test]
fn a_damaged_file_is_named() {
    let Some(site) = Site::with("bin/composer") else { return };
    for (manifest, lock, cause) in [
        ("{\n\"require\": 3}", "{}", "composer.json: an object"),
        ("{}", "{\n<<<<<<< HEAD", "composer.lock: key must be a string at line 2"),
        (r#"{"config": {"vendor-dir": "../out"}}"#, "{}", "composer.json: its vendor-dir"),
    ] {
        site.write(&[("composer.json", manifest), ("composer.lock", lock)]);
        let outcome = prepare(&site);
        assert!(outcome.code != Some(0) && format!("{outcome:?}").contains(cause), "{cause}: {outcome:?}");
    }
}
