//! The cache's life: consent, replacement, staleness, and what launches make of it.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use crate::Site;
use crate::common::{Outcome, wait_until};
use crate::registry::GREETING;
use crate::rig::{Rig, assert_ends, is_root, need};

const STALE: &str = "fetched the dependencies: /src/requirements.txt";

fn site() -> Option<Site> {
    Site::python(Rig::bubblewrap()?)
}

#[test]
fn it_asks_first_replaces_only_with_a_whole_set_and_can_be_run_twice() {
    let Some(site) = site() else { return };
    let unasked = Outcome::of(&mut site.command(&[]));
    assert_ends(&unasked, 2, "--yes");
    assert!(unasked.stdout.contains("fetch for requirements.txt") && site.registry.requests().is_empty());
    site.prepare(&[]);
    let asked = site.registry.requests().len();
    let again = Outcome::of(&mut site.command(&[]));
    assert!(again.code == Some(0) && again.stdout.contains("up to date"), "{again:?}");
    assert_eq!(site.registry.requests().len(), asked);

    let requirements = site.rig.target.join("requirements.txt");
    fs::write(&requirements, fs::read_to_string(&requirements).unwrap().replace('\n', "\r\n")).unwrap();
    assert!(!site.greets(&[], "greeting").stderr.contains(STALE));
    site.write(&[("requirements.txt", "greeting==2.0")]);
    assert_ends(&site.attempt(&[]), 1, "pip stays as it was");
    let old = site.greets(&[], "greeting");
    assert!(old.stdout.ends_with("1.0\n") && old.stderr.contains(STALE), "{old:?}");

    site.registry.wheel("greeting", "2.0", "");
    let shelf = site.cache().join("pip");
    let first = shelf.join("current").canonicalize().unwrap();
    fs::create_dir(shelf.join("set-left-by-a-kill")).unwrap();
    site.prepare(&[]);
    let new = site.greets(&[], "greeting");
    assert!(new.stdout.ends_with("2.0\n") && !new.stderr.contains(STALE), "{new:?}");
    assert_eq!(
        (shelf.join("previous").canonicalize().unwrap(), shelf.read_dir().unwrap().count()),
        (first, 4)
    );

    fs::remove_file(requirements).unwrap();
    assert!(site.prepare(&[]).stdout.contains("no longer mounted"));
    assert_eq!(site.rig.shell(&[], "greeting").code, Some(127));
    site.prepare(&["--remove"]);
    assert!(!shelf.exists() && site.prepare(&["--remove"]).stdout.contains("Nothing is prepared"));
}

#[test]
fn a_killed_fetch_changes_nothing_and_a_second_one_is_refused_meanwhile() {
    let Some(site) = site() else { return };
    site.prepare(&[]);
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mirror = format!("--mirror=pip=http://{}", silent.local_addr().unwrap());
    let mut slow = site.command(&["--yes", "--refresh"]);
    let mut slow = slow.arg(mirror).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    silent.set_nonblocking(true).unwrap();
    let mut connection = None;
    wait_until("the fetch to call", || connection.insert(silent.accept()).is_ok());
    assert_ends(&site.attempt(&["--refresh"]), 2, "another `sandbox prepare`");
    slow.kill().unwrap();
    slow.wait().unwrap();
    site.greets(&[], "greeting");
}

#[test]
fn a_named_lock_file_is_remembered() {
    let Some(site) = site() else { return };
    site.write(&[("requirements.txt", "absent==1"), ("ci/pins.txt", "greeting==1.0")]);
    site.prepare(&["--lock", "ci/pins.txt"]);
    assert!(site.prepare(&[]).stdout.contains("up to date"));
}

#[test]
fn the_proof_holds_and_tells_of_the_mount() {
    let Some(site) = site().filter(|site| site.rig.has_cgroups()) else { return };
    site.rig.check(&[]).assert_passes();
    site.prepare(&[]);
    let proof = site.rig.check(&[]);
    proof.assert_passes();
    assert_eq!(
        proof.evidence("environment"),
        "exactly HOME, LANG, PATH, PIP_NO_INDEX, PYTHONUSERBASE, TMPDIR"
    );
    assert_eq!(proof.json["dependencies"][0]["locks"][0]["path"], "requirements.txt");
    assert_eq!(site.rig.says(&[], "touch /deps/pip/x 2>&1 | grep -c Read-only; ls /.sandbox"), "1\ndev\n");

    let plain = site.rig.check(&["--no-dependencies"]);
    assert_eq!(plain.evidence("environment"), "exactly HOME, LANG, PATH, TMPDIR");
    let mut drop_in = site.rig.program(site.rig.drop_in());
    let outcome = Outcome::of(drop_in.env_remove("AUDIT_IMAGE").arg(&site.rig.target).arg("greeting"));
    assert!(outcome.stdout.contains(GREETING), "{outcome:?}");
}

#[test]
fn a_set_of_format_1_is_mounted_and_a_damaged_cache_is_not() {
    let Some(site) = site() else { return };
    site.prepare(&[]);
    // Format 1 was what `pip install --user` left.
    let (current, stored) = (site.cache().join("pip/current"), include_str!("record-format-1.json"));
    fs::remove_dir_all(current.join("files")).unwrap();
    let mut pip = site.rig.home.program("/usr/bin/python3");
    pip.args(["-m", "pip", "install", "--user", "greeting", "--index-url", &site.registry.url("/simple")]);
    pip.env("PYTHONUSERBASE", current.join("files")).env("PIP_BREAK_SYSTEM_PACKAGES", "1");
    assert_eq!(Outcome::of(&mut pip).code, Some(0));
    Outcome::of(Command::new("chmod").args(["-R", "a+rX"]).arg(current.join("files")));
    site.write(&[("requirements.txt", "greeting==1.0\n")]);
    fs::write(current.join("record.json"), stored).unwrap();
    site.greets(&[], "python3 -m unittest");
    assert!(!site.greets(&[], "greeting").stderr.contains(STALE));

    let assert_unmounted = |cause| {
        let outcome = site.rig.shell(&[], "greeting");
        assert_ends(&outcome, 127, "prepared dependencies are not mounted");
        assert_ends(&outcome, 127, cause);
    };
    fs::write(current.join("record.json"), stored.replace("\"format\": 1", "\"format\": 3")).unwrap();
    assert_unmounted("its format is 3");
    fs::write(current.join("record.json"), stored).unwrap();
    fs::rename(current.join("files"), site.rig.home.path.join("moved")).unwrap();
    symlink(site.rig.home.path.join("moved"), current.join("files")).unwrap();
    assert_unmounted("behind a symlink");
    site.prepare(&[]);
    site.greets(&[], "greeting");
}

#[test]
fn a_system_policy_must_allow_it() {
    let Some(site) = need(is_root(), "root, to lay a policy over /etc").and_then(|()| site()) else { return };
    site.prepare(&[]);
    let launch = site.rig.command(&[], &["greeting"]);
    site.rig.home.write("etc/auditdeck/sandbox.toml", "");
    assert_ends(&site.rig.under_policy(&site.command(&["--yes"])), 2, "`dependencies = true`");
    assert_ends(&site.rig.under_policy(&launch), 127, "`dependencies = true`");
    site.rig.home.write("etc/auditdeck/sandbox.toml", "dependencies = true");
    assert_eq!(site.rig.under_policy(&site.command(&["--yes", "--refresh"])).code, Some(0));
    assert!(site.rig.under_policy(&launch).stdout.contains(GREETING));
}
