//! How a phase ends: a crash, a hang, too much memory, a limit. Each is bounded by what the test itself asks for.

use crate::rig::Rig;
use crate::{ASK, Poc, SERVE, assert_has};

under_both_engines!(a_server_that_passes_its_memory_is_ended, a_step_that_outlasts_its_time_is_ended);

fn against_server(rig: &Rig, app: &str, oracle: &str, verdict: &str) -> serde_json::Value {
    rig.home.write("project/app.py", app);
    let poc =
        Poc { target: SERVE, attack: &format!("{ASK} attack"), control: &format!("{ASK} hello"), oracle };
    poc.expect(rig, &[], verdict)
}

fn a_server_that_passes_its_memory_is_ended(rig: Rig) {
    let app = "import mmap, time
reserved = mmap.mmap(-1, 500 << 20)
def answer(peer):
    if peer.recv(99) == b'attack':
        held = b'x' * (150 << 20)
        time.sleep(60)
";
    against_server(&rig, app, "kind = 'memory'\nmegabytes = 100", "reproduced");
}

#[test]
fn a_steps_memory_is_measured_without_a_cgroup_and_with_its_children() {
    let Some(rig) = Rig::ordinary_user_with_consent() else { return };
    let hold = |megabytes, seconds| {
        let one =
            format!("python3 -c \"import time; held = b'x' * ({megabytes} << 20); time.sleep({seconds})\"");
        format!("test -e README || exit; {one} & {one}; wait")
    };
    let oracle = "kind = 'memory'\nmegabytes = 100";
    Poc { target: "", attack: &hold(60, 60.0), control: &hold(20, 0.2), oracle }.expect(
        &rig,
        &[],
        "reproduced",
    );
}

fn a_step_that_outlasts_its_time_is_ended(rig: Rig) {
    let (attack, control) = ("test -e README && echo waiting && sleep 300", "test -e README");
    let result = Poc { target: "", attack, control, oracle: "kind = 'hang'\nseconds = 5" }.expect(
        &rig,
        &[],
        "reproduced",
    );
    assert_has(&result, "output", "waiting");
}

/// The step has ended, with status 0, before the server dies.
#[test]
fn a_crash_just_after_the_step_is_seen() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let app = "import os, signal
def answer(peer):
    is_attack = peer.recv(99) == b'attack'
    peer.sendall(b'answered')
    peer.close()
    if is_attack: os.kill(os.getpid(), signal.SIGSEGV)
";
    assert_has(&against_server(&rig, app, "kind = 'crash'", "reproduced"), "sign", "SIGSEGV");
}

#[test]
fn a_report_that_has_begun_is_waited_for() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let app = "import os, time
def answer(peer):
    if peer.recv(99) == b'attack':
        os.write(2, b'==7==ERROR: AddressSanitizer: heap-buffer-overflow\\n')
        peer.close()
        time.sleep(1)
        os.write(2, b'SUMMARY: AddressSanitizer: heap-buffer-overflow in parse\\n')
        os._exit(1)
";
    assert_has(&against_server(&rig, app, "kind = 'crash'", "reproduced"), "output", "overflow in parse");
}

#[test]
fn what_keeps_a_trial_from_its_step_is_named() {
    let Some(rig) = Rig::bubblewrap() else { return };
    rig.configure(
        "allow_weaker_limits = true\n[service.queue]\ncommand = 'echo no room; exit 3'\nport = 7000\n",
    );
    for (target, flags, field, text) in [
        ("services = ['queue']", &[][..], "reason", "the service queue exited with status 3"),
        ("serve = 'echo no module; exit 1'\nport = 8000", &[], "output", "no module"),
        ("serve = 'test -e README && sleep 300'\nport = 8000", &["--wall-clock", "8"], "reason", "port"),
        ("setup = 'test -e README && sleep 300'", &["--wall-clock", "2"], "reason", "wall_clock"),
        ("setup = 'head -c 2000000 /dev/zero >large; true'", &["--disk", "1m"], "reason", "disk"),
    ] {
        let poc = Poc { target, attack: "true", control: "test -e README", oracle: "kind = 'crash'" };
        assert_has(&poc.expect(&rig, flags, "inconclusive"), field, text);
    }
}

#[test]
fn a_flood_of_output_holds_nothing_up() {
    let Some(rig) = Rig::bubblewrap() else { return };
    let (target, attack) = (
        "setup = 'test -e README && echo $POC_SECRET >~/secret'",
        "cat ~/secret && head -c 40000000 /dev/zero",
    );
    Poc { target, attack, control: "test -e README", oracle: "kind = 'leak'" }.expect(
        &rig,
        &[],
        "reproduced",
    );
}
