//! The container's proof passes where the controls hold, and each weakened control refuses the start.

use serde_json::Value;

use crate::common::Outcome;
use crate::rig::{Rig, User, assert_has};

const MARKS_ITS_START: &str = r#"touch "$AUDITDECK_RUN/started""#;

fn with_result<'a>(proof: &'a Value, result: &str) -> Vec<&'a str> {
    let controls = proof["controls"].as_array().unwrap().iter();
    controls.filter(|it| it["result"] == result).map(|it| it["name"].as_str().unwrap()).collect()
}

#[test]
fn every_control_passes_with_no_agent_key_or_target() {
    let Some(rig) = Rig::scripted(User::Root, "") else { return };
    let outcome = Outcome::of(rig.auditdeck(&["audit", "check", "--json"]).env_remove(rig.key_variable()));
    assert_eq!(
        with_result(&outcome.json(), "pass"),
        ["files", "network", "credential", "target_code", "target_settings", "privileges", "limits"],
        "{:#}",
        outcome.json()
    );
    assert_eq!(outcome.code, Some(0));
}

/// Passes each argument `$a` of the container's bubblewrap through `case`. The sandbox's stays as it is.
#[track_caller]
fn assert_weakened(case: &str, failing: &str) {
    let Some(rig) = Rig::scripted(User::Root, MARKS_ITS_START) else { return };
    let shell = rig.script("leaky-sh", "export ANTHROPIC_API_KEY=real\nexec bash --posix \"$@\"");
    let case = case.replace("LEAKY_SH", shell.to_str().unwrap());
    let edit = format!("for a; do shift; case $a in {case};; esac; set -- \"$@\" \"$a\"; done");
    rig.script("bwrap", &format!("[[ $* != */.sandbox/home* ]] || {edit}\nexec /usr/bin/bwrap \"$@\""));
    let outcome = rig.run(&["audit", "check", "--json", "my shop"]);
    let proof = outcome.json();
    assert_eq!((outcome.code, with_result(&proof, "fail")), (Some(1), vec![failing]), "{proof:#}");

    let refusal = rig.audit(&["--wait", "--allow-weaker-limits"], 2).stderr;
    assert_has(&refusal, &["the agent was not started", &format!("  {failing}: ")]);
    assert!(!rig.run_directory(1).exists());
}

macro_rules! weakenings {
    ($($test:ident: $case:literal => $failing:literal;)*) => {$(
        #[test]
        fn $test() {
            assert_weakened($case, $failing);
        }
    )*};
}

weakenings! {
    weakened_target: "*/my\\ shop) [ \"${@: -2:1}\" != --ro-bind ] || set -- \"${@:1:$#-2}\" --bind \"${@: -1}\"" => "files";
    weakened_hiding: "--proc) set -- \"$@\" --ro-bind /usr/share /mnt" => "files";
    weakened_network: "--unshare-net) continue" => "network";
    weakened_credential: "--chdir) set -- \"$@\" --ro-bind LEAKY_SH \"$(realpath /bin/sh)\"" => "credential";
    weakened_broker: "--chdir) set -- \"$@\" --ro-bind /dev/null /.sandbox/gate/broker.sock" => "target_code";
    weakened_settings: "--chdir) set -- \"$@\" --ro-bind /etc/passwd /etc/claude-code/managed-settings.json" => "target_settings";
    weakened_privileges: "65534) a=0" => "privileges";
}

#[test]
fn weakened_limits_need_consent() {
    let Some(rig) = Rig::scripted(User::Ordinary, MARKS_ITS_START) else { return };
    rig.home.write(".config/auditdeck/sandbox.toml", "");
    let outcome = rig.run(&["audit", "check", "--json", "my shop"]);
    let proof = outcome.json();
    assert_eq!((outcome.code, with_result(&proof, "pass").len()), (Some(1), 6), "{proof:#}");
    assert_eq!(
        (with_result(&proof, "unevaluated"), &proof["controls"][6]["weaker"]),
        (vec!["limits"], &true.into())
    );

    assert_has(&rig.audit(&["--wait"], 2).stderr, &["--allow-weaker-limits"]);
    assert!(!rig.run_directory(1).exists());
    rig.audit(&["--wait", "--allow-weaker-limits"], 1);
    assert!(rig.run_directory(1).join("started").exists());
}

#[test]
fn a_resume_is_proven_anew() {
    let Some(rig) = Rig::scripted(User::Root, r#"echo >> "$AUDITDECK_RUN/starts""#) else { return };
    rig.audit(&["--wait"], 1);
    rig.script("bwrap", r#"exec /usr/bin/bwrap "${@/#--unshare-net/--unshare-ipc}""#);
    let outcome = rig.run(&["audit", "resume"]);
    assert_has(&outcome.stderr, &["the agent was not started", "  network: "]);
    assert_eq!((outcome.code, rig.read("starts").as_str()), (Some(2), "\n"));
    rig.assert_state("failed", "did not pass its check");
}

#[test]
fn the_time_limit_ends_the_agent() {
    let Some(rig) = Rig::scripted(User::Root, "sleep 100") else { return };
    rig.audit(&["--wait", "--wall-clock", "1s"], 1);
    rig.assert_state("failed", "wall_clock limit");
}
