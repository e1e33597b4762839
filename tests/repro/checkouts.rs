//! The cache of checkouts.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

use crate::common::Outcome;
use crate::rig::{Rig, assert_ends, assert_refused};
use crate::shop::Shop;

const CACHE: &str = ".cache/auditdeck/checkouts";

fn cached(shop: &Shop) -> Vec<PathBuf> {
    fs::read_dir(shop.rig.home.path.join(CACHE)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn readme(shop: &Shop) -> String {
    let outcome = shop.repro(&["--at", "commit", "--writable"], "cat README; echo overwritten >README");
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    outcome.stdout
}

#[test]
fn a_checkout_is_written_once_and_only_serves_its_own_commit() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let (first, blob) = (shop.git(&["rev-parse", "HEAD"]), shop.git(&["rev-parse", "HEAD:README"]));
    assert_eq!(readme(&shop), "a small target\n");
    shop.write("README", "second\n");
    shop.audit(&shop.commit());
    assert_eq!(readme(&shop), "second\n");

    // Without this object, git could not write the first commit again.
    fs::remove_file(shop.rig.target.join(".git/objects").join(&blob[..2]).join(&blob[2..])).unwrap();
    shop.audit(&first);
    assert_eq!((readme(&shop).as_str(), cached(&shop).len()), ("a small target\n", 2));
    fs::remove_dir_all(shop.rig.home.path.join(CACHE)).unwrap();
    assert_refused(&shop.repro(&["--at", "commit"], "echo ran"), "git cannot read README");
    assert_eq!(cached(&shop), Vec::<PathBuf>::new());
}

#[test]
fn remove_frees_a_checkout_unless_it_is_in_use() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let remove = || Outcome::of(&mut shop.rig.sandbox("prepare", &["--remove", "--yes"]));
    let mut command = shop.repro_command(&[], "echo started; read -r _; cat README");
    let mut running =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(running.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "started");
    assert_ends(&remove(), 0, "stays, because a reproduction is using it");
    assert!(running.wait().unwrap().success());
    assert_eq!(lines.next().unwrap(), "a small target");

    let checkout = cached(&shop).remove(0);
    assert!(remove().stdout.contains(&format!("delete {}", checkout.display())));
    assert_eq!(cached(&shop), Vec::<PathBuf>::new());
}

#[test]
fn without_a_cache_the_checkout_is_temporary() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    shop.rig.home.write(CACHE, "a file in the way");
    assert_eq!(readme(&shop), "a small target\n");
    assert_eq!(fs::read_dir(shop.temporary()).unwrap().count(), 0);
}

#[test]
fn nothing_else_of_the_cache_may_be_mounted() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    readme(&shop);
    let (checkout, cache) = (cached(&shop).remove(0), shop.rig.home.path.join(".cache/auditdeck"));
    fs::create_dir_all(cache.join("proofs/a/src")).unwrap();
    for dir in [cache.join("checkouts"), checkout, cache.join("proofs/a/src"), cache] {
        let outcome = shop.run(&["sandbox", "run", dir.to_str().unwrap(), "--", "echo", "ran"]);
        assert_refused(&outcome, "auditdeck's own data");
    }
}
