//! The user's `sandbox.toml`, and the system policy above it.

use crate::common::Outcome;
use crate::rig::{Rig, assert_refused, is_root, need, set_mode};

/// The limits that a check reports. With no bubblewrap to find, it probes nothing.
fn limits(rig: &Rig, flags: &[&str]) -> [u64; 3] {
    let proof =
        Outcome::of(rig.sandbox("check", &[&["--json"], flags].concat()).env("PATH", &rig.programs.path))
            .json();
    ["memory", "processes", "wall_clock"].map(|limit| proof["limits"][limit].as_u64().unwrap())
}

#[test]
fn flags_beat_a_targets_section_which_beats_the_general_one() {
    let rig = Rig::bare();
    std::os::unix::fs::symlink(&rig.target, rig.home.path.join("link")).unwrap();
    let toml = "backend = 'BUBBLEWRAP'\n[limits]\nmemory = '1g'\nprocesses = 64\n\n[target.'~/link'.limits]\nprocesses = 99\nwall_clock = '2m'\n\n\
                [target.'~/other'.limits]\nmemory = '9g'\n";
    for saved in [toml.to_owned(), format!("\u{feff}{}", toml.replace('\n', "\r\n"))] {
        rig.configure(saved);
        assert_eq!(limits(&rig, &[]), [1 << 30, 99, 120]);
    }
    assert_eq!(limits(&rig, &["--processes", "50"]), [1 << 30, 50, 120]);
}

#[test]
fn variables_and_toolchains_come_from_the_configuration_and_never_from_the_target() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let tool = rig.home.write("tools/version", "1.2\n");
    rig.configure("allow_weaker_limits = true\nenv = ['A=1']\n[target.'~/project']\nenv = ['B=2']\ntoolchain = ['~/tools']");
    for planted in ["project/sandbox.toml", "project/.config/auditdeck/sandbox.toml"] {
        rig.home.write(planted, "env = ['C=3']");
    }
    assert_eq!(rig.says(&[], &format!("echo $A$B$C; cat {}", tool.display())), "12\n1.2\n");
}

#[test]
fn a_mistake_stops_the_launch_and_names_its_line() {
    let rig = Rig::bare();
    for (toml, message) in [
        (&b"\n[limits]\nmemroy = '1g'"[..], "sandbox.toml:3: unknown field `memroy`"),
        (b"[limits]\nmemory = 'lots'", "sandbox.toml:2: \"lots\" is not a size"),
        (b"[limits]\nwall_clock = 0", "sandbox.toml:2: \"0\" is not a time"),
        (b"backend = 'host'", "sandbox.toml:1: unknown backend \"host\""),
        (b"\nenv = ['A B']", "sandbox.toml:2: \"A B\" is not a variable"),
        (b"\n[target.project]", "sandbox.toml:2: \"project\" must start with /"),
        (b"\n[target.'/a'.target.'/b']", "sandbox.toml:2: a target's section cannot hold"),
        (b"\n\n[limits", "sandbox.toml:3: "),
        (b"\n# \xff", "sandbox.toml:2: this is not UTF-8"),
    ] {
        rig.configure(toml);
        assert_refused(&rig.shell(&[], "echo ran"), message);
    }
}

#[test]
fn the_system_policy_caps_configuration_flags_and_environment() {
    let Some(rig) = need(is_root(), "root, to own the policy").and_then(|()| Rig::bubblewrap()) else {
        return;
    };
    let toml =
        format!("env = ['CI']\ntargets = [{:?}]\n[limits]\nmemory = '4g'\nfile_size = '1m'", rig.target);
    let policy = rig.home.write("etc/auditdeck/sandbox.toml", toml);
    let run = |flags: &[&str]| rig.under_policy(&rig.command(flags, &["sh", "-c", "ulimit -f"]));

    // It would fail the check, if PATH still had a say.
    rig.weaken("bwrap", "--unshare-net) continue");
    let allowed = run(&["--memory", "3g", "--env", "CI=1"]);
    assert_eq!(allowed.stdout, "2048\n", "{allowed:?}");

    rig.home.write("tools/file", "");
    let wrapper = rig.script("wrapper", "shift; exec \"$@\"");
    for (flags, forbidden) in [
        (&["--memory", "5g"][..], "a memory limit of 5 GiB (its cap is 4 GiB)"),
        (&["--timeout", "601"], "a wall_clock limit of 601 s"),
        (&["--env", "TOKEN"], "the variable TOKEN"),
        (&["--toolchain", "tools"], "the toolchain directory"),
        (&["--allow-weaker-limits"], "weaker limits"),
        (&["--wrapper", wrapper.to_str().unwrap()], "the image"),
    ] {
        assert_refused(&run(flags), &format!("/etc/auditdeck/sandbox.toml does not allow {forbidden}"));
    }
    let drop_in = |target: &str, image: &str| {
        rig.under_policy(rig.program(rig.drop_in()).args([target, "echo", "ran"]).env("AUDIT_IMAGE", image))
    };
    assert_refused(&drop_in("project", "anything"), "does not allow the image anything");
    assert_refused(&drop_in("tools", ""), "does not allow the target");
    rig.configure(format!("wrapper = {wrapper:?}"));
    assert_refused(&drop_in("project", ""), "does not allow the wrapper");
    rig.configure("[limits]\nprocesses = 999");
    assert_refused(&drop_in("project", ""), "does not allow a processes limit of 999");

    set_mode(&policy, 0o666);
    assert_refused(&run(&[]), "must belong to root");
}
