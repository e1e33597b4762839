//! The project's tests, with which `prepare` ends.

use crate::common::Outcome;
use crate::rig::{Rig, assert_ends};
use crate::{Site, assert_says};

/// The request's section about the sandbox.
fn request(site: &Site) -> String {
    let outcome =
        Outcome::of(site.rig.auditdeck().env_remove("AUDIT_IMAGE").arg("request").arg(&site.rig.target));
    outcome.stdout.split_once("## The sandbox").unwrap_or_else(|| panic!("{outcome:?}")).1.to_owned()
}

#[test]
fn the_command_that_passes_goes_into_the_request() {
    let Some(site) = Site::with("bin/make") else { return };
    site.write(&[("Makefile", "test:\n\tfalse\ncheck:\n\ttouch built\n")]);
    assert_eq!(Outcome::of(&mut site.command(&[])).code, Some(0));
    assert!(!request(&site).contains("make check"));
    assert_says(&site.prepare(&[]), "`make check` passed");
    assert!(request(&site).contains("--writable") && request(&site).contains("sh -c 'make check'"));
    assert!(!site.prepare(&[]).stderr.contains("testing"));

    assert_says(&site.prepare(&["--test", "exit 3"]), "`exit 3` failed with status 3");
    assert!(!request(&site).contains("make check") && !request(&site).contains("exit 3"));
    assert_says(&site.prepare(&[]), "`exit 3` failed");
    site.prepare(&["--remove"]);
    assert_says(&site.prepare(&[]), "`make check` passed");
}

#[test]
fn a_run_of_no_tests_is_no_pass() {
    let Some(site) = Rig::bubblewrap().and_then(Site::python) else { return };
    site.write(&[("test_shop.py", "import unittest")]);
    assert_says(&site.prepare(&[]), "found no tests");
    assert!(!request(&site).contains("unittest"));
}

#[test]
fn tests_get_the_services_that_are_named() {
    let Some(site) = Site::with("bin/redis-server") else { return };
    let test = "--test=redis-cli ping";
    assert_says(&site.prepare(&[test]), "it may need --service redis");
    assert_ends(&site.attempt(&["--service=redsi"]), 2, "redis");
    assert_says(&site.prepare(&["--service=redis"]), "`redis-cli ping` passed");
    assert!(request(&site).contains("--writable --service redis"));
}
