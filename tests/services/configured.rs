//! The services of `sandbox.toml`.

use std::fs::File;

use crate::common::Outcome;
use crate::rig::{BUSYBOX_IMAGE, Rig, assert_ends, assert_refused};

under_both_engines!(
    a_service_is_awaited_and_set_up,
    the_command_runs_as_it_does_without_services,
    a_service_that_fails_shows_the_end_of_its_log,
);

const IDLE: &str = "[service.idle]\ncommand = 'sleep 600'\nready = 'true'\n";

fn configure(mut rig: Rig, toml: &str) -> Rig {
    rig.image = BUSYBOX_IMAGE;
    rig.configure(format!("allow_weaker_limits = true\n{toml}"));
    rig
}

fn a_service_is_awaited_and_set_up(rig: Rig) {
    let toml = r#"
        services = ["web"]
        [service.web]
        command = "sleep 1; busybox httpd -p 8080 -h $SERVICE_DIR"
        port = 8080
        setup = "cp README $SERVICE_DIR/index.html"
        env = ["WEB_URL=http://127.0.0.1:8080/", "MODE=table"]
    "#;
    let rig = configure(rig, toml);
    let script = r#"echo $MODE; busybox wget -qO- "$WEB_URL""#;
    assert_eq!(rig.says(&["--env", "MODE=flag", "--service", "web"], script), "flag\na small target\n");
    assert_eq!(rig.says(&["--no-services"], "echo ${WEB_URL-none}"), "none\n");
}

fn the_command_runs_as_it_does_without_services(rig: Rig) {
    let rig = configure(rig, "[service.idle]\ncommand = 'cat; sleep 600'\nready = 'cat'\n");
    let input = rig.home.write("input", "typed\n");
    let run = |flags: &[&str], words: &[&str]| {
        let outcome = Outcome::of(rig.command(flags, words).stdin(File::open(&input).unwrap()));
        let mut lines: Vec<_> = outcome.stdout.lines().map(str::to_owned).collect();
        // Some shells count themselves, and name the program that they start.
        lines.retain(|line| !line.starts_with("SHLVL=") && !line.starts_with("_="));
        lines.sort();
        (outcome.code, lines)
    };
    for (words, code) in [
        (&["sh", "-c", "cat; printf '%s\\n' \"$@\"; exit 7", "sh", "--", "", "a b"][..], 7),
        (&["sh", "-c", "kill -SEGV $$"], 139),
        (&["grep", "^SigBlk\\|^SigIgn", "/proc/self/status"], 0),
        (&["sh", "-c", "read -r children </proc/$$/task/$$/children; echo \"[$children]\""], 0),
        (&["env"], 0),
        (&["no-such-program"], 127),
    ] {
        let without = run(&[], words);
        assert_eq!((without.0, &without), (Some(code), &run(&["--service", "idle"], words)), "{words:?}");
    }
}

fn a_service_that_fails_shows_the_end_of_its_log(rig: Rig) {
    let toml = r#"
        service.exits = { command = "seq 100 200; echo bad option >&2; exit 3", port = 1 }
        service.silent = { command = "sleep 600", ready = "echo refused; false", timeout = "3s" }
        service.hangs = { command = "sleep 600", ready = "sleep 600", timeout = "1s" }
        service.unseeded = { command = "sleep 600", ready = "true", setup = "echo no schema; exit 4" }
    "#;
    let rig = configure(rig, toml);
    for (service, why, end) in [
        ("exits", "exited with status 3", "  200\n  bad option\n"),
        ("silent", "did not answer within 3 s", "  refused\n"),
        ("hangs", "did not answer within 1 s", ""),
        ("unseeded", "could not be set up (status 4)", "  no schema\n"),
    ] {
        let outcome = rig.shell(&["--service", service], "echo ran");
        assert_refused(&outcome, &format!("the service {service} {why}, so the command was not run"));
        assert!(outcome.stderr.ends_with(end) && !outcome.stderr.contains("150"), "{outcome:?}");
    }
}

#[test]
fn a_mistake_names_its_line() {
    let rig = Rig::bare();
    let refused = rig.shell(&["--service", "postgresql"], "echo ran");
    assert_refused(&refused, "unknown service \"postgresql\"; did you mean \"postgres\"?");
    for (toml, message) in [
        (&*format!("services = [\n'idel']\n{IDLE}"), ":2: unknown service \"idel\"; did you mean \"idle\"?"),
        (
            "[target.'/srv/other']\nservices = ['reddis']",
            ":2: unknown service \"reddis\"; did you mean \"redis\"?",
        ),
        ("\n[service.web]\ncommand = 'x'", ":2: a service needs either `port` or `ready`"),
        ("[service.web]\ncommand = 'x'\nport = 1\nready = 'y'", ":1: a service needs either"),
        ("[service.web]\nport = 1", ":1: missing field `command`"),
        ("[service.web]\ncommand = ' '\nport = 1", ":2: a command cannot be empty"),
        ("[service.web]\ncommand = 'x'\nport = 70000", ":3: invalid value"),
        ("[service.web]\ncommand = 'x'\nport = 1\nenv = ['TOKEN']", ":4: a service's variable needs a value"),
        ("[service.'../x']\ncommand = 'x'\nport = 1", ":1: \"../x\" cannot name a service"),
    ] {
        rig.configure(toml);
        assert_refused(&rig.shell(&[], "echo ran"), &format!("sandbox.toml{message}"));
    }
}

#[test]
fn a_targets_table_replaces_a_built_in_service_whatever_the_line_ends() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let toml = "services = ['redis']\n[target.'~/project'.service.redis]\n\
                command = '''\necho own >/scratch/ran\nsleep 600\n'''\nready = 'test -s /scratch/ran'\n";
    assert_eq!(configure(rig, &toml.replace('\n', "\r\n")).says(&[], "cat /scratch/ran"), "own\n");
}

#[test]
fn through_a_wrapper_a_service_starts_once_and_has_its_variables() {
    let Some(rig) = Rig::bubblewrap().filter(Rig::has_cgroups) else { return };
    let toml = "services = ['once']\n[service.once]\ncommand = 'true'\nready = 'true'\n\
                setup = 'echo started >>/scratch/log'\nenv = ['A=1']";
    let rig = configure(rig, toml);
    let wrapper =
        format!("unset AUDIT_IMAGE; exec {} \"$1\" timeout -k 5 60 \"${{@:2}}\"", rig.drop_in().display());
    let wrapper = rig.script("wrapper", &wrapper);
    let outcome = rig.shell(&["--wrapper", wrapper.to_str().unwrap()], "cat /scratch/log; echo $A");
    assert_ends(&outcome, 0, "");
    assert_eq!(outcome.stdout, "started\n1\n");
}
