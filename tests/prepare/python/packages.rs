//! Requirements, wheels and source packages.

use std::fs;

use super::{site, site_under};
use crate::registry::tarball;
use crate::rig::{Rig, assert_ends};
use crate::{Site, assert_says};

impl Site {
    /// Serves a source package whose `setup.py` calls the registry if it can, and whose text has no dependencies.
    fn source_package(&self, name: &str, setup: &str) -> Vec<u8> {
        let script = format!(
            "import urllib.request, setuptools\ntry: urllib.request.urlopen({:?})\nexcept OSError: pass\n\
             setuptools.setup(name={name:?}, version='1.0', py_modules=[{name:?}], {setup})",
            self.registry.url("/code-ran")
        );
        let at = |file: &str| format!("{name}-1.0/{file}");
        let about = format!("Metadata-Version: 1.0\nName: {name}\nVersion: 1.0\n");
        let archive = tarball(&[
            (&at("setup.py"), &script),
            (&at("PKG-INFO"), &about),
            (&at(&format!("{name}.py")), ""),
        ]);
        self.registry.python_file(name, &format!("{name}-1.0.tar.gz"), archive.clone());
        archive
    }
}

fn only_packages_are_taken_from_the_requirements(rig: Option<Rig>) {
    let Some(site) = rig.and_then(Site::python) else { return };
    let elsewhere = crate::Registry::start();
    fs::rename(site.rig.target.join("requirements.txt"), site.rig.target.join("base.in")).unwrap();
    let requirements = format!("\u{feff}-i {}\r\n--no-binary :all:\r\n-r base.in\r\n", elsewhere.url("/"));
    site.write(&[("requirements.txt", &requirements), ("pip.py", "raise SystemExit('trap')")]);
    site.rig.hand_over_home();
    let outcome = site.prepare(&["--allow-weaker-limits"]);
    assert_says(&outcome, "requirements.txt:2: --no-binary,");
    assert_says(&outcome, "`python -m unittest` passed");
    assert_eq!(elsewhere.requests(), [""; 0]);
    site.greets(&["--allow-weaker-limits"], "/usr/bin/python3 -m unittest && greeting");
}

#[test]
fn under_bubblewrap() {
    only_packages_are_taken_from_the_requirements(Rig::bubblewrap());
}

#[test]
fn under_docker() {
    only_packages_are_taken_from_the_requirements(Rig::docker());
}

#[test]
fn as_an_ordinary_user() {
    only_packages_are_taken_from_the_requirements(Rig::ordinary_user());
}

#[test]
fn source_packages_run_only_offline_and_a_broken_one_spares_the_rest() {
    let Some(site) = site_under(Rig::bubblewrap()) else { return };
    site.registry.wheel("helper", "1.0", "");
    site.registry.wheel("mailer", "1.0", "Requires-Dist: oldlib\n");
    site.source_package("oldlib", "install_requires=['greeting'], setup_requires=['helper']");
    site.source_package("broken", "x=1/0");
    site.write(&[("requirements.txt", "absent==1\nmailer==1.0\nbroken==1.0\n")]);
    let outcome = site.attempt(&[]);
    assert_ends(&outcome, 1, "the build also needs: build helper");
    assert_says(&outcome, "missing: absent==1 could not be fetched");
    assert_says(&outcome, "missing: broken-1.0.tar.gz could not be built: ZeroDivisionError");
    assert!(!site.registry.requests().concat().contains("code-ran"));
    site.greets(&[], "python -c 'import mailer, oldlib' && greeting");
    assert!(!site.has_module("helper"));
    assert_says(&crate::common::Outcome::of(&mut site.command(&[])), "fetch again");
}

#[test]
fn with_no_backend_in_the_index_pythons_own_builds_a_source_package() {
    let Some(site) = Rig::bubblewrap().and_then(|rig| Site::under(rig, "lib/python3/dist-packages/wheel"))
    else {
        return;
    };
    site.source_package("oldlib", "");
    site.write(&[("requirements.txt", "oldlib")]);
    assert!(!site.prepare(&[]).stderr.contains("also needs"));
    assert!(site.has_module("oldlib"));
}

#[test]
fn a_source_package_that_a_wheel_names_by_its_url_is_not_run_to_resolve_it() {
    let Some(site) = site() else { return };
    site.source_package("raw", "");
    site.registry.wheel(
        "front",
        "1.0",
        &format!("Requires-Dist: raw @ {}\n", site.registry.url("/files/raw-1.0.tar.gz")),
    );
    site.write(&[("requirements.txt", "front==1.0")]);
    assert_ends(&site.attempt(&[]), 1, "cannot be resolved without running its code");
    assert!(!site.registry.requests().concat().contains("code-ran"));
}

#[test]
fn hashes_hold_beside_requirements_that_have_none() {
    use sha2::{Digest, Sha256};
    let Some(site) = site() else { return };
    let good = site.registry.wheel("greeting", "1.5", "");
    site.registry.wheel("greeting", "2.0", "");
    site.registry.wheel("forged", "1.0", "");
    site.registry.wheel("checker", "1.0", "Requires-Dist: greeting\nRequires-Dist: forged\n");
    let source = crate::registry::hex(&Sha256::digest(site.source_package("oldlib", "")));
    let hashed = [("greeting==1.5", &good), ("oldlib==1.0", &source), ("forged==1.0", &good)];
    let hashed = hashed.map(|(pin, hash)| format!("{pin} --hash=sha256:{hash}\n")).concat();
    site.write(&[("requirements.txt", &hashed), ("requirements-dev.txt", "checker")]);
    let outcome = site.attempt(&[]);
    assert_ends(&outcome, 1, "");
    assert_says(
        &outcome,
        "missing: forged==1.0 could not be fetched: THESE PACKAGES DO NOT MATCH THE HASHES",
    );
    assert_eq!(site.version("python -c 'import checker, oldlib' && greeting"), "1.5");
    assert!(!site.has_module("forged"));
}

#[test]
fn a_requirements_file_may_lie_outside_the_target_but_no_symlink_leads_there() {
    let Some(site) = site() else { return };
    let outside = site.rig.home.write("exported.txt", "greeting==1.0\n");
    std::os::unix::fs::symlink(&outside, site.rig.target.join("pins.txt")).unwrap();
    assert_ends(&site.attempt(&["--lock=pins.txt"]), 2, "leads out of the target");
    site.prepare(&["--lock", outside.to_str().unwrap()]);
    assert!(!site.greets(&[], "greeting").stderr.contains("exported.txt"));
    fs::write(&outside, "greeting==2.0\n").unwrap();
    assert!(site.greets(&[], "greeting").stderr.contains("exported.txt"));
}
