//! The proof passes where the controls hold, and fails for each one that is weakened.

use std::fs;

use crate::common::Outcome;
use crate::rig::{BUSYBOX_IMAGE, Rig, assert_refused};

under_both_engines!(all_thirteen_controls_pass, a_terminal_is_part_of_its_proof);

fn all_thirteen_controls_pass(rig: Rig) {
    if !rig.has_cgroups() {
        return;
    }
    let temporary = rig.programs.path.join("temporary");
    fs::create_dir(&temporary).unwrap();
    let outcome = Outcome::of(rig.sandbox("check", &["--json"]).env("TMPDIR", &temporary));
    let proof = crate::rig::Proof { json: outcome.json(), code: outcome.code };
    proof.assert_passes();
    assert_eq!((&proof.json["schema"], &proof.json["backend"]), (&1.into(), &rig.backend.into()));
    assert_eq!(proof.json["toolchain"]["source"], if rig.backend == "docker" { "image" } else { "host" });
    assert_eq!(
        proof.with_result("pass").join(" "),
        "network environment target_readonly toolchain_readonly scratch_only host_hidden privileges \
         cpu memory processes file_size disk wall_clock"
    );
    assert_eq!(fs::read_dir(&rig.target).unwrap().count(), 1, "a probe left something in the target");
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0, "the check left a temporary file");
}

fn a_terminal_is_part_of_its_proof(rig: Rig) {
    let proof = rig.check(&["--tty"]);
    assert_eq!(proof.json["attachment"], "terminal");
    assert_eq!(proof.evidence("environment"), "exactly HOME, LANG, PATH, TERM, TMPDIR");
    assert!(proof.evidence("host_hidden").ends_with("its controlling terminal is its own PTY"), "{proof:?}");
}

#[test]
fn the_probes_need_only_busybox() {
    let Some(mut rig) = Rig::docker() else { return };
    rig.image = BUSYBOX_IMAGE;
    let proof = rig.check(&[]);
    proof.assert_passes();
    assert!(proof.evidence("network").contains("nc could not reach"), "{proof:?}");
}

#[test]
fn another_runtime_is_passed_to_the_engine() {
    let Some(rig) = Rig::docker() else { return };
    rig.check(&["--runtime", "runc"]).assert_passes();
    assert_refused(&rig.shell(&["--runtime", "absent-runtime"], "echo ran"), "absent-runtime");
}

#[test]
fn a_check_needs_no_target() {
    let Some(rig) = Rig::bubblewrap().filter(Rig::has_cgroups) else { return };
    let outcome = rig.home.run(&["sandbox", "check"]);
    assert!(outcome.code == Some(0) && outcome.stdout.ends_with("All 13 controls pass.\n"), "{outcome:?}");
}

/// With the engine's arguments edited by `case`, exactly the `failing` controls fail.
#[track_caller]
fn assert_weakened(rig: Option<Rig>, case: &str, failing: &[&str]) {
    let Some(rig) = rig else { return };
    let case = case.replace("HOME", rig.home.path.to_str().unwrap());
    rig.weaken(if rig.backend == "docker" { "docker" } else { "bwrap" }, &case);
    let proof = rig.check(&[]);
    assert_eq!((proof.code, proof.with_result("fail").as_slice()), (Some(1), failing), "{:#}", proof.json);
}

macro_rules! weakenings {
    ($($test:ident: $rig:ident, $case:literal => $failing:expr;)*) => {$(
        #[test]
        fn $test() {
            assert_weakened(Rig::$rig(), $case, &$failing);
        }
    )*};
}

// `wall_clock` is kept by auditdeck itself, so it is weakened in `wrapper.rs`.
weakenings! {
    weakened_network: docker, "--network=none) a=--network=host" => ["network"];
    weakened_environment: docker, "-i) continue" => ["environment"];
    weakened_target: docker, "*destination=/src*) a=${a%,ro}" => ["target_readonly"];
    weakened_toolchain: docker, "--read-only) continue" => ["toolchain_readonly"];
    weakened_scratch: docker, "*:/dev/shm:*) continue" => ["scratch_only"];
    weakened_hiding: docker, "--workdir=/) a=--volume=HOME:/mnt:ro" => ["host_hidden"];
    weakened_new_privileges: docker, "*=no-new-privileges) continue" => ["privileges"];
    weakened_capabilities: docker, "--cap-drop=ALL) continue" => ["privileges"];
    weakened_cpu: docker, "--cpus=*) continue" => ["cpu"];
    weakened_memory: docker, "--memory*) a=${a%=*}=3g" => ["memory"];
    weakened_processes: docker, "--pids-limit=*) a=--pids-limit=257" => ["processes"];
    weakened_file_size: docker, "--ulimit=fsize*) continue" => ["file_size"];
    weakened_disk: docker, "--opt=o=size=*) a=${a/536870912/600m}" => ["disk"];
    weakened_bubblewrap_network: bubblewrap, "--unshare-net) continue" => ["network"];
    weakened_bubblewrap_toolchain: bubblewrap, "/) a=/.sandbox/dev" => ["toolchain_readonly", "scratch_only"];
    weakened_bubblewrap_scratch: bubblewrap, "--proc) set -- \"$@\" --tmpfs /cache" => ["scratch_only"];
    weakened_bubblewrap_disk: bubblewrap, "536870912) a=600000000" => ["disk"];
}

#[test]
fn a_failed_control_refuses_the_launch_whatever_the_consent() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.weaken("bwrap", "--unshare-net) continue");
    assert_refused(&rig.shell(&["--allow-weaker-limits"], "echo ran"), "network: it reached a listener");
}

#[test]
fn without_cgroups_three_limits_are_weaker_and_need_consent() {
    let Some(rig) = Rig::ordinary_user() else { return };
    let proof = rig.check(&[]);
    assert_eq!((proof.code, proof.with_result("pass").len()), (Some(1), 10), "{:#}", proof.json);
    assert_eq!(proof.with_result("unevaluated"), ["cpu", "memory", "processes"]);
    assert_eq!(proof.json["controls"][8]["weaker"], true);
    assert!(proof.evidence("privileges").starts_with("user 65534 (54321 on the host)"), "{proof:?}");
    assert_refused(&rig.shell(&[], "echo ran"), "--allow-weaker-limits");

    let consented = rig.shell(&["--allow-weaker-limits"], "true");
    crate::rig::assert_ends(&consented, 0, "weaker or unevaluated limits: cpu, memory, processes");

    let flags = ["--allow-weaker-limits", "--keep", "limits", "--artifacts", "kept"];
    rig.says(&flags, "grep -E 'data size|processes' /proc/self/limits | tr -s ' ' >/scratch/limits");
    let limits = fs::read_to_string(rig.home.path.join("kept/limits")).unwrap();
    assert_eq!(limits, "Max data size unlimited unlimited bytes \nMax processes 256 256 processes \n");
}

#[test]
fn a_proof_is_cached_only_while_nothing_changes() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let log = rig.programs.write("log", "");
    crate::rig::set_mode(&log, 0o666);
    let counting = format!("--unshare-net) echo >>{}", log.display());
    let was_probed = |flags: &[&str]| {
        fs::write(&log, "").unwrap();
        rig.says(flags, "true");
        fs::read(&log).unwrap().len() > 1
    };
    rig.weaken("bwrap", &counting);
    assert!(was_probed(&[]));
    assert!(!was_probed(&[]));
    assert!(was_probed(&["--memory", "1g"]), "another policy");
    rig.weaken("bwrap", &format!("{counting}; true"));
    assert!(was_probed(&[]), "another bubblewrap");
    for entry in fs::read_dir(rig.home.path.join(".cache/auditdeck/proofs")).unwrap() {
        fs::write(entry.unwrap().path(), r#"{"checked_at":"2026-01-01T00:00:00Z","controls":[]}"#).unwrap();
    }
    assert!(was_probed(&[]), "a damaged cache");
}

#[test]
fn another_image_is_proven_anew() {
    let Some(mut rig) = Rig::docker() else { return };
    let records = |rig: &Rig| {
        rig.says(&[], "true");
        let entries = fs::read_dir(rig.home.path.join(".cache/auditdeck/proofs")).unwrap();
        entries.filter(|entry| entry.as_ref().unwrap().path().extension().is_none()).count()
    };
    assert_eq!(records(&rig), 1);
    rig.image = BUSYBOX_IMAGE;
    assert_eq!(records(&rig), 2);
}

#[track_caller]
fn assert_obstacle(rig: &Rig, variable: (&str, &str), advice: &str) {
    let outcome = Outcome::of(rig.sandbox("check", &["--json"]).env(variable.0, variable.1));
    let proof = crate::rig::Proof { json: outcome.json(), code: outcome.code };
    assert_eq!((proof.code, proof.with_result("unevaluated").len()), (Some(1), 13), "{proof:?}");
    assert!(proof.json["obstacle"].as_str().unwrap().contains(advice), "{proof:?}");
    assert_refused(&Outcome::of(rig.command(&[], &["echo", "ran"]).env(variable.0, variable.1)), advice);
}

#[test]
fn a_missing_or_failing_bubblewrap_is_explained() {
    let rig = Rig::bare();
    let path = ("PATH", rig.programs.path.to_str().unwrap());
    assert_obstacle(&rig, path, "apt-get install bubblewrap");
    rig.script("bwrap", "echo 'bwrap: No permissions to create new namespace' >&2; exit 1");
    assert_obstacle(&rig, path, "user namespaces");
}

#[test]
fn a_missing_daemon_or_image_is_explained() {
    let Some(rig) = Rig::docker() else { return };
    let nowhere = format!("unix://{}/absent.sock", rig.home.path.display());
    assert_obstacle(&rig, ("DOCKER_HOST", &nowhere), "daemon is not running");
    assert_obstacle(&rig, ("AUDIT_IMAGE", "auditdeck-test:absent"), "docker pull auditdeck-test:absent");
}
