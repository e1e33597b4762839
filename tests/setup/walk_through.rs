//! The steps of docs/getting-started/setup.md, in order.

use std::path::Path;
use std::process::Command;

use crate::common::{BINARY, Home, Outcome};
use crate::hook::{ask, event};
use crate::registry::{GREETING, Registry};
use crate::request::commands;
use crate::rig::{Rig, assert_refused, is_root, need};
use crate::upstream::Upstream;
use crate::{assert_has, read};

const TESTS: &str = "python3 -m unittest";

#[track_caller]
fn assert_doctor_says(home: &Home, result: &str, checks: &[&str]) {
    // The doctor asks a running tmux server for its options, and is to find none.
    let report =
        Outcome::of(home.auditdeck(&["doctor", "--json", "project"]).env("TMUX_TMPDIR", &home.path)).json();
    for name in checks {
        let mut named = report["checks"].as_array().unwrap().iter().filter(|check| check["name"] == *name);
        assert!(named.any(|check| check["result"] == result), "{name} is not {result}: {report:#}");
    }
}

#[test]
fn from_an_empty_home_to_the_targets_tests_offline() {
    let Some(Rig { home, target, .. }) = Rig::bubblewrap() else { return };
    let has_pip = Path::new("/usr/lib/python3/dist-packages/pip").exists();
    let Some(()) = need(has_pip, "the system's pip; see .ci/sandbox-setup") else { return };
    let (upstream, registry) = (Upstream::new(), Registry::start());
    registry.pip_project(&target);
    assert_doctor_says(&home, "fail", &["skill", "dependencies"]);

    assert_eq!(upstream.install(&home, &upstream.commit(), &["--yes"]).code, Some(0));
    home.ok(&["hook", "install", "--yes", "project"]);
    let unprepared = home.run(&["sandbox", "run", "project", "--", "sh", "-c", TESTS]);
    assert_has(&unprepared.stderr, &["No module named 'greeting'"]);

    let prepared = Outcome::of(
        home.auditdeck(&["sandbox", "prepare", "--yes", "project"]).args(registry.mirror_flags()),
    );
    assert_eq!(prepared.code, Some(0), "{prepared:?}");
    assert_doctor_says(&home, "pass", &["skill", "hook", "toolchain", "dependencies"]);
    let fetched = registry.requests();

    let request = home.ok(&["request", "--link", "--yes", "--profile", "quick", "project"]).stdout;
    assert_has(&request, &["- network: pass", "pip at /deps/pip"]);
    let wrapped = commands(&request)[0].replace("CMD...", TESTS);
    assert_has(&wrapped, &["/.local/bin/audit-sandbox "]);
    let hook = || home.auditdeck(&["hook", "--target", "project"]);
    assert!(ask(&home, &mut hook(), &event(&target, TESTS)).is_some());
    assert_eq!(ask(&home, &mut hook(), &event(&target, &wrapped)), None);

    let tests = Outcome::of(home.program("sh").args(["-c", &wrapped]));
    assert_eq!((tests.code, tests.stdout.trim()), (Some(0), GREETING), "{tests:?}");
    assert_has(&tests.stderr, &["Ran 1 test"]);
    assert_eq!(registry.requests(), fetched);
}

#[test]
fn a_rust_target_works_under_the_manuals_policy() {
    let Some(rig) = need(is_root(), "root, to mount").and_then(|()| Rig::bubblewrap()) else { return };
    let home = rig.home.path.to_str().unwrap();
    let manual = read(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/getting-started/setup.md"));
    let recipe =
        manual.split("```").find_map(|it| it.strip_prefix("sh\n").filter(|it| it.contains("backends")));
    let recipe = recipe.unwrap().replace("/home/auditor", home).replace(" /etc/", " etc/");
    let registry = Registry::start();
    registry.cargo_project(&rig.target);
    rig.home.write("project/rust-toolchain.toml", "[toolchain]\nchannel = 'stable'\n");

    // The policy goes by resolved paths, so a symlink to the real toolchain would not do.
    let sysroot = Outcome::of(Command::new("rustc").args(["--print", "sysroot"])).stdout;
    let mount = r#"at=.rustup/toolchains/stable-host; mkdir -p $at && mount --bind "$0" $at && exec "$@""#;
    let run = |program: &Path, arguments: &[&str]| {
        let mut command = rig.program("sh");
        command.args(["-c", mount, sysroot.trim()]).arg(program).args(arguments).env("AUDIT_IMAGE", "");
        rig.under_policy(command.env("TMUX_TMPDIR", home))
    };
    let mirror = format!("--mirror=cargo={}", registry.url("/index"));
    let prepare = || run(BINARY.as_ref(), &["sandbox", "prepare", "--yes", &mirror, "project"]);
    let wrapped = || run(&rig.drop_in(), &["project", "cargo", "test", "--", "--nocapture"]);

    let without_toolchains = || rig.home.write("etc/auditdeck/sandbox.toml", "dependencies = true\n");
    without_toolchains();
    let line = format!("`toolchain = [\"{home}/.rustup/toolchains/stable-host\"]`");
    let Outcome { stdout, stderr, .. } = prepare();
    assert_has(&(stdout + &stderr).split_whitespace().collect::<Vec<_>>().join(" "), &[&line]);

    assert_eq!(Outcome::of(rig.home.program("sh").args(["-ec", &recipe])).code, Some(0));
    let prepared = prepare();
    assert!(prepared.code == Some(0) && prepared.stdout.contains("from rustup"), "{prepared:?}");
    let tests = wrapped();
    assert!(tests.code == Some(0) && tests.stdout.contains(GREETING), "{tests:?}");
    let report = run(BINARY.as_ref(), &["doctor", "project"]).stdout;
    assert_has(&report, &["toolchain     pass", "dependencies  pass"]);

    without_toolchains();
    assert_refused(&wrapped(), &line);
}

#[test]
fn the_doctor_objects_to_an_apparmor_profile_that_confines_nothing() {
    let Some(rig) = need(is_root(), "root, to mount").and_then(|()| Rig::bubblewrap()) else { return };
    let objects_to = |profile: &str| {
        rig.home.write("etc/apparmor.d/bwrap", profile);
        let mut doctor = rig.auditdeck();
        doctor
            .args(["doctor", "--json", "project"])
            .env("AUDIT_IMAGE", "")
            .env("TMUX_TMPDIR", &rig.home.path);
        rig.under_policy(&doctor).stdout.contains("sudo rm /etc/apparmor.d/bwrap")
    };
    assert!(objects_to("profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }"));
    assert!(!objects_to("profile bwrap /usr/bin/bwrap flags=(attach_disconnected) { userns, }"));
}
