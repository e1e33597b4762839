//! Whatever ends, the state says what happened, nothing is left running, the money stays counted, and `resume` works.

use std::fs;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::json;

use crate::common::pty::Pty;
use crate::common::ssh::Server;
use crate::common::{Outcome, skip, wait_until};
use crate::rig::{
    Agent, CARRY_ON, KEY, REQUEST, Rig, User, assert_has, command_line, completion, process_tree, shell,
    signal, wait_until_gone, write_status,
};

with_both_agents!(the_supervisor_is_killed, the_agent_is_killed, the_operator_stops_it);

/// Starts an audit whose agent is in the middle of a command, and returns its processes.
fn busy_audit(rig: &Rig) -> Vec<u32> {
    let busy = shell(r#"setsid sleep 301 & touch "$AUDITDECK_RUN/busy"; sleep 302"#, 100);
    rig.play(&json!({REQUEST: [busy, rig.gated(json!({"text": "Never."}))], CARRY_ON: completion()}));
    rig.audit(&["--max-cost", "5"], 0);
    wait_until("the command to start", || rig.run_directory(1).join("busy").exists());
    wait_until("the reply to be metered", || rig.status()["tokens"]["input"] == 100);
    process_tree(rig.supervisor())
}

#[track_caller]
fn assert_recovers(rig: &Rig, processes: &[u32], state: &str, reason: &str) {
    wait_until_gone(processes);
    assert!(rig.assert_state(state, reason)["tokens"]["input"].as_u64() >= Some(100));
    let status = rig.resume_to_the_end(&[]);
    // A request that was under way when the fault came is estimated.
    assert!(status["tokens"] == rig.served() || status["cost_is_exact"] == false, "{status:#}");
    assert!(status["tokens"]["input"].as_u64() >= rig.served()["input"].as_u64());
    assert_eq!(rig.markers(), [REQUEST, CARRY_ON]);
}

fn the_supervisor_is_killed(rig: Rig) {
    let processes = busy_audit(&rig);
    signal(processes[0], Signal::KILL);
    assert_recovers(&rig, &processes, "failed", "its supervisor was killed");
}

fn the_agent_is_killed(rig: Rig) {
    let processes = busy_audit(&rig);
    let agent = processes.iter().find(|it| command_line(**it).starts_with("/.sandbox/agent/")).unwrap();
    signal(*agent, Signal::KILL);
    assert_recovers(&rig, &processes, "failed", "killed by signal 9");
}

fn the_operator_stops_it(rig: Rig) {
    let processes = busy_audit(&rig);
    assert_has(&rig.run(&["audit", "stop", "my shop"]).stdout, &["stopped", "auditdeck audit resume"]);
    assert_recovers(&rig, &processes, "stopped", "the operator");
}

/// No process gets to clean up, and the sockets and the state stay as they were.
#[test]
fn the_machine_is_restarted() {
    let Some(rig) = Rig::new(Agent::Claude, User::Ordinary) else { return };
    let processes = busy_audit(&rig);
    for kind in [Signal::STOP, Signal::KILL] {
        processes.iter().for_each(|process| signal(*process, kind));
    }
    assert_recovers(&rig, &processes, "failed", "the machine was restarted");
}

/// It says that it has started, and completes the run once that has a file named `go`.
fn waiting_agent() -> Option<Rig> {
    let wait = r#"cd "$AUDITDECK_RUN"; echo '{"run_status": "in_progress"}' > run-metadata.json; echo Waiting.
        until [ -e go ]; do sleep 0.1; done"#;
    Rig::scripted(User::Root, &format!("{wait}\n{}", write_status("complete")))
}

#[track_caller]
fn assert_goes_on(rig: &Rig) {
    rig.assert_state("running", "");
    fs::write(rig.run_directory(1).join("go"), "").unwrap();
    rig.wait_for_end("complete", "");
}

#[test]
fn the_deck_is_closed() {
    let Some(rig) = waiting_agent() else { return };
    let mut deck = Pty::start(&rig.audit_command(&["--yes", "--max-cost", "5"]), 100, 30);
    deck.wait_for("in progress");
    deck.send("q");
    assert_eq!(deck.exit_code(), 0);
    assert_has(&deck.screen(), &["running", "auditdeck audit stop"]);
    assert_goes_on(&rig);
}

#[test]
fn ssh_is_dropped() {
    for (flag, shown) in
        [("--max-cost=5", "in progress"), ("--wait", "Waiting."), ("--interactive", "Waiting.")]
    {
        let Some(rig) = waiting_agent() else { return };
        if !Server::can_start() {
            return skip("it needs sshd");
        }
        let (server, command) = (Server::start(&rig.home), rig.audit_command(&["--yes", flag]));
        let words =
            [command.get_program()].into_iter().chain(command.get_args()).map(|it| it.to_str().unwrap());
        let session = server.connect(&format!(
            "echo $PPID > '{}/session'; ANTHROPIC_API_KEY={KEY} {}",
            rig.home.path.display(),
            shell_words::join(words)
        ));
        session.wait_for(shown);
        signal(session.pid().as_raw_pid() as u32, Signal::KILL);
        wait_until_gone(&[fs::read_to_string(rig.home.path.join("session"))
            .unwrap()
            .trim()
            .parse()
            .unwrap()]);
        assert_goes_on(&rig);
    }
}

#[test]
fn ctrl_c_stops_an_audit_in_the_foreground() {
    let Some(rig) = waiting_agent() else { return };
    let mut terminal = Pty::start(&rig.audit_command(&["--yes", "--wait", "--max-cost", "5"]), 80, 24);
    terminal.wait_for("$0.00 of $5.00 | running | Waiting.");
    let processes = process_tree(rig.supervisor());
    terminal.send("\x03");
    assert_eq!(terminal.exit_code(), 1);
    wait_until_gone(&processes);
    rig.assert_state("stopped", "the operator");
}

#[test]
fn two_audits_run_at_once() {
    let Some(rig) = waiting_agent() else { return };
    let start = || rig.audit_command(&["--yes"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    assert!([start(), start()].into_iter().all(|mut audit| audit.wait().unwrap().success()));
    let status = |number| {
        Outcome::of(rig.auditdeck(&["audit", "status", "--json"]).arg(rig.run_directory(number))).json()
    };
    let states = || [1, 2].map(|number| status(number)["state"].clone());
    assert_eq!(states(), ["running", "running"]);

    let supervisor = status(1)["pid"].clone();
    assert_eq!(rig.run(&["audit", "resume", "my shop/run-1"]).code, Some(0));
    assert_eq!(status(1)["pid"], supervisor, "a running audit got a second supervisor");
    rig.run(&["audit", "stop", "my shop/run-2"]);
    assert_eq!(states(), ["running", "stopped"]);
    fs::write(rig.run_directory(1).join("go"), "").unwrap();
    wait_until("the first to end", || states() == ["complete", "stopped"]);
}

#[test]
fn the_disk_is_full() {
    // The runs' disk, and the disk of the meter, the state and the transcripts.
    for place in ["security-audit-skill", ".local/share"] {
        let Some(rig) = Rig::new(Agent::Claude, User::Root) else { return };
        let disk = rig.home.path.join(place);
        fs::create_dir_all(&disk).unwrap();
        let mount = Command::new("mount")
            .args(["-t", "tmpfs", "-o", "size=8m,mode=755", "tmpfs"])
            .arg(&disk)
            .status();
        assert!(mount.unwrap().success());
        let processes = busy_audit(&rig);
        fs::write(disk.join("filler"), vec![0; 9 << 20]).unwrap_err();
        wait_until_gone(&processes);
        let status = rig.assert_state("failed", "is full");
        assert_eq!(status["tokens"], rig.served());
        assert_ne!(rig.run(&["audit", "resume", "--wait"]).code, Some(0));

        fs::remove_file(disk.join("filler")).unwrap();
        assert_recovers(&rig, &[], "failed", "is full");
        assert!(Command::new("umount").arg("--lazy").arg(&disk).status().unwrap().success());
    }
}
