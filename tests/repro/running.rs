use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::common::pty::Pty;
use crate::rig::{Rig, assert_ends, assert_refused};
use crate::shop::{FINDING, Shop, id_in};

under_both_engines!(
    a_receipt_holds_the_evidence,
    a_fix_is_tried_by_rerunning,
    a_targets_settings_follow_its_commit
);

fn a_receipt_holds_the_evidence(rig: Rig) {
    let shop = Shop::new(rig);
    let harness = shop.rig.home.write("probe.py", "import shop.orders\nprint(shop.orders.__file__)\n");
    let script = "PYTHONPATH=/src python3 -B /scratch/probe.py; cp /scratch/payload-1 /scratch/out; \
                  printf '\\033]52;c;eA==\\007late\\n' >&2; exit 3";
    let outcome =
        shop.repro(&["--harness", harness.to_str().unwrap(), "--keep", "out", "--keep", "absent"], script);
    assert_ends(&outcome, 3, &format!("auditdeck triage set {FINDING} STATE --receipt"));
    assert_ends(&outcome, 3, "against the audited commit");
    assert_eq!(outcome.stdout, "/src/shop/orders.py\n");

    let (shown, payload) = (shop.shown(&outcome), r#"{"tenant": "south"}"#);
    let receipt = &shown["receipt"];
    let sha256: String = Sha256::digest(payload).iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(shown["output"], "/src/shop/orders.py\nlate\n");
    assert_eq!(shown["harness"], fs::read_to_string(harness).unwrap());
    assert_eq!(receipt["command"], json!(["sh", "-c", script]));
    assert_eq!(receipt["revision"], json!({"at": "commit", "commit": shop.git(&["rev-parse", "HEAD"])}));
    assert_eq!(receipt["files"], json!([{"name": "out", "size": 19, "sha256": sha256}]));
    assert_eq!(receipt["refused"], json!([{"name": "absent", "reason": "missing"}]));
    assert_eq!((&receipt["exit_code"], &receipt["clipboard"]), (&json!(3), &json!(null)));
    let source = if shop.rig.backend == "docker" { "image" } else { "host" };
    assert_eq!(receipt["proof"]["toolchain"]["source"], source);
    let files = Path::new(shown["files_folder"].as_str().unwrap());
    assert_eq!(fs::read_to_string(files.join("out")).unwrap(), payload);
    assert!(files.ancestors().skip(1).take(5).all(|it| it.metadata().unwrap().mode() & 0o077 == 0));
    assert_eq!(fs::read_dir(shop.temporary()).unwrap().count(), 0);
    assert_eq!(shop.git(&["status", "--porcelain"]), "");
}

fn a_fix_is_tried_by_rerunning(rig: Rig) {
    let shop = Shop::new(rig);
    shop.write("README", "fixed\n");
    let harness = shop.rig.home.write("check.sh", "echo same; cat README; grep -q fixed README");
    let before =
        shop.repro(&["--harness", harness.to_str().unwrap(), "--timeout", "77"], "sh /scratch/check.sh");
    assert_eq!((before.code, before.stdout.as_str()), (Some(1), "same\na small target\n"), "{before:?}");
    fs::remove_file(harness).unwrap();

    assert_ends(&shop.run(&["receipts", "rerun", id_in(&before)]), 2, "pass --yes");
    let after = shop.run(&["receipts", "rerun", "--yes", "--at", "worktree", id_in(&before)]);
    assert_ends(&after, 0, "Command: sh -c 'sh /scratch/check.sh'");
    let comparison = shop.run(&["receipts", "compare", "--json", id_in(&before), id_in(&after)]).json();
    let fields: Vec<_> =
        comparison["differences"].as_array().unwrap().iter().map(|it| &it["field"]).collect();
    assert_eq!(fields, ["revision", "status"]);
    assert_eq!(comparison["output_diff"], json!(["  same", "- a small target", "+ fixed"]));
    assert_eq!(comparison["new"]["revision"]["dirty"], true);
    let ids: Vec<_> = shop.listed().iter().map(|it| it["id"].clone()).collect();
    assert_eq!(ids, [id_in(&after), id_in(&before)]);
}

fn a_targets_settings_follow_its_commit(rig: Rig) {
    let shop = Shop::new(rig);
    let section = format!("[target.{:?}]", shop.rig.target);
    shop.rig.configure(format!(
        "env = ['A=general', 'B=general', 'C=general']\n{section}\nbackend = '{}'\nallow_weaker_limits = true\n\
         env = ['B=target', 'C=target']\nlimits = {{ wall_clock = 77 }}\n",
        shop.rig.backend
    ));
    let outcome = shop.run(&["repro", FINDING, "--env", "C=flag", "--", "sh", "-c", "echo $A $B $C"]);
    assert_eq!(outcome.stdout, "general target flag\n", "{outcome:?}");
    let receipt = &shop.shown(&outcome)["receipt"];
    assert_eq!(receipt["revision"]["at"], "commit");
    assert_eq!(receipt["proof"]["backend"], shop.rig.backend);
    assert_eq!(receipt["proof"]["limits"]["wall_clock"], 77);
}

#[test]
fn a_timeout_and_a_flood_leave_a_bounded_receipt() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let outcome = shop.repro(&["--timeout", "3"], "seq 300000; sleep 50");
    assert_eq!((outcome.code, outcome.stdout.lines().count()), (Some(124), 300_000));
    let shown = shop.shown(&outcome);
    let output = shown["output"].as_str().unwrap();
    assert!(output.starts_with("1\n2\n") && output.ends_with("\n300000\n") && output.len() < 257 << 10);
    assert_eq!(
        (&shown["receipt"]["output"]["cut"], &shown["receipt"]["ended_by"]),
        (&json!(true), &json!("wall_clock"))
    );
}

#[test]
fn an_interrupted_command_gets_its_receipt() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let mut command = shop.repro_command(&[], "echo started; sleep 50");
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(shop.listed()[0]["ending"].as_str().unwrap().ends_with("(stopped)"));
    assert_eq!(fs::read_dir(shop.temporary()).unwrap().count(), 0);
}

#[test]
fn a_rerun_runs_only_after_a_yes() {
    let Some(shop) = Rig::bubblewrap().map(Shop::new) else { return };
    let first = shop.repro(&["--tty", "--at", "worktree"], "test -t 1 && echo on a terminal");
    assert_eq!(shop.shown(&first)["output"], "on a terminal\n");
    for (answer, code, receipts) in [("\r", 2, 1), ("y\r", 0, 2)] {
        let mut terminal = Pty::start(&shop.command(&["receipts", "rerun", id_in(&first)]), 100, 24);
        terminal.wait_for("run it? [y/N]");
        assert!(terminal.screen().contains("Command: sh -c 'test -t 1"));
        terminal.send(answer);
        assert_eq!((terminal.exit_code(), shop.listed().len()), (code, receipts));
    }
}

#[test]
fn what_cannot_start_leaves_no_receipt() {
    let shop = Shop::new(Rig::bare());
    assert_ends(&shop.run(&["repro", "orders/search/tenant-id-form-body", "--", "true"]), 2, "did you mean");
    assert_ends(&shop.repro(&["--harness", "absent.py"], "true"), 2, "cannot read absent.py");
    shop.rig.script("bwrap", "echo 'not today' >&2; exit 1");
    assert_refused(&shop.repro(&[], "echo ran"), "not today");
    assert_eq!((shop.listed().len(), fs::read_dir(shop.temporary()).unwrap().count()), (0, 0));
}

#[test]
fn full_screen_programs_start_in_the_image() {
    let Some(shop) = Rig::docker().map(Shop::new) else { return };
    let script = "export TERM=xterm-256color; vim +q && less -F README && top -n 1";
    let outcome = shop.repro(&["--tty", "--at", "worktree", "--timeout", "30"], script);
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    assert!(
        ["\x1b[?1049h", "a small target", "PID"].iter().all(|it| outcome.stdout.contains(it)),
        "{outcome:?}"
    );
    assert!(!outcome.stdout.contains("E1187") && !outcome.stdout.contains("not fully functional"));
}
