//! Each oracle, and each way to a verdict.

use serde_json::{Value, json};

use crate::lab::{Lab, TRAVERSAL};
use crate::rig::Rig;

fn a_served_leak_is_reproduced_in_isolation(rig: Rig) {
    let lab = Lab::under(rig);
    lab.poc("a", &TRAVERSAL.replace("attempts = 1", "attempts = 2"));
    let result = lab.result(1, &["run", "pocs/a"]);
    let fields = ["path", "fingerprint", "verdict", "strength", "reason"].map(|name| result[name].clone());
    let reason = "the secret came back in 2 of 2 attacks and 0 of 2 controls";
    assert_eq!(json!(fields), json!(["pocs/a", null, "reproduced", "isolated", reason]));
    assert_eq!(lab.shop.temporary().read_dir().unwrap().count(), 0);
}

under_both_engines!(a_served_leak_is_reproduced_in_isolation);

/// Runs every case as one batch. A case is a `poc.toml`, and how "VERDICT STRENGTH: REASON" has to start.
#[track_caller]
fn assert_cases(lab: &Lab, cases: &[(String, &str)]) {
    for (index, (toml, _)) in cases.iter().enumerate() {
        lab.poc(&format!("{index:02}"), toml);
    }
    let results = lab.run(&["run", "--json", "pocs"]).json();
    let results = results["pocs"].as_array().unwrap();
    assert_eq!(results.len(), cases.len());
    for ((toml, expected), result) in cases.iter().zip(results) {
        let [verdict, strength, reason] =
            ["verdict", "strength", "reason"].map(|it| Value::as_str(&result[it]).unwrap_or("-"));
        assert!(format!("{verdict} {strength}: {reason}").starts_with(expected), "{toml}\n{result:#}");
    }
}

#[test]
fn a_poc_that_shows_nothing_is_never_taken_for_a_result() {
    let Some(lab) = Lab::new() else { return };
    let with = |old: &str, new: &str| TRAVERSAL.replacen(old, new, 1);
    assert_cases(
        &lab,
        &[
            (
                with("/../private", "/index"),
                "not_reproduced isolated: the secret came back in 0 of 1 attack ",
            ),
            (
                with("/index | grep hello", "/../private"),
                "invalid isolated: the secret came back for the control too",
            ),
            (with("get.py /../private", "absent.py"), "inconclusive isolated: the attack exited 2"),
            (with("grep hello", "grep goodbye"), "inconclusive isolated: the control exited 1"),
            (with("grep hello", "cat"), "inconclusive isolated: the control passes on a blank target"),
            (
                with("private?password=right", "index"),
                "inconclusive isolated: the witness exited 0 and did not fire",
            ),
            (with("mkdir", "echo no room; exit 4;"), "inconclusive isolated: setup exited 4 (no room)"),
            (
                with("python3 files.py", "python3 -c 'import pillow'"),
                "inconclusive isolated: port 8000 never opened: serve exited 1 (ModuleNotFoundError",
            ),
            (
                with("port = 8000", "port = 8000\nobserve = 'false'"),
                "inconclusive isolated: observe exited 1",
            ),
            (
                with("port = 8000", "port = 8000\nbuild = 'exit 2'"),
                "inconclusive isolated: the build exited 2",
            ),
        ],
    );
}

/// A PoC with no server, whose control works only on the real target.
fn in_process(target: &str, attack: &str, oracle: &str) -> String {
    format!(
        "attempts = 1\n[target]\n{target}\n[attack]\nrun = '''{attack}'''\n[control]\nrun = 'test -f files.py'\n[oracle]\n{oracle}"
    )
}

#[test]
fn each_oracle_fires_on_its_own_sign_alone() {
    let Some(lab) = Lab::new() else { return };
    let real = |script: &str| format!("test -f files.py || exit 1; {script}");
    let leak = |attack: &str| in_process("setup = 'echo $POC_SECRET >/scratch/s'", attack, "kind = 'leak'");
    let write = |attack: &str| {
        in_process("observe = 'cat /scratch/w; echo $POC_TOKEN'", &real(attack), "kind = 'write'")
    };
    let plain = |attack: &str, oracle: &str| in_process("", &real(attack), oracle);
    let pattern = "kind = 'match'\npattern = '^VULNERABLE$'";
    let memory = "kind = 'memory'\nmegabytes = 60";
    assert_cases(
        &lab,
        &[
            (leak(&real("cut -c 8-17 /scratch/s")), "reproduced in_process"),
            (leak(&real("cut -c 8-16 /scratch/s; env")), "not_reproduced in_process"),
            (
                leak("cat /scratch/s"),
                "invalid in_process: the secret came back for the attack on a blank target",
            ),
            (write("echo $POC_TOKEN >/scratch/w"), "reproduced in_process: the token was written"),
            (write("echo $POC_TOKEN"), "not_reproduced"),
            (plain("kill -SEGV $$", "kind = 'crash'"), "reproduced in_process: the program crashed"),
            (plain("kill -TERM $$", "kind = 'crash'"), "inconclusive in_process: the attack exited 143"),
            (
                plain("sleep 600", "kind = 'hang'\nseconds = 5"),
                "reproduced in_process: the step outlasted 5 s",
            ),
            (plain("true", "kind = 'hang'\nseconds = 50"), "not_reproduced"),
            (
                plain("python3 -c 'import time; a = b\"x\" * 150_000_000; time.sleep(30)'", memory),
                "reproduced in_process: the program passed 60 MiB",
            ),
            (plain("python3 -c 'a = b\"x\" * 1_000_000'", memory), "not_reproduced"),
            (plain(r"printf 'a\r\nVULNERABLE\r\n'; exit 1", pattern), "reproduced self_reported"),
            (plain("echo '  raise VULNERABLE'", pattern), "not_reproduced self_reported"),
            (
                in_process("observe = 'cat /scratch/w; true'", &real("echo VULNERABLE >/scratch/w"), pattern),
                "reproduced in_process",
            ),
            (in_process("observe = 'true'", &real("echo VULNERABLE"), pattern), "not_reproduced in_process"),
            (
                plain("head -c 20000000 /dev/zero; echo; echo VULNERABLE", pattern),
                "inconclusive self_reported: the output was too long",
            ),
        ],
    );
}

#[test]
fn trials_start_from_the_build_and_the_overlay_and_share_nothing() {
    let Some(lab) = Lab::new() else { return };
    let attack = "test -f built && test ! -f used && touch used && sh tests/new.sh";
    let toml = in_process(
        "build = 'test -f tests/new.sh && touch built'",
        attack,
        "kind = 'match'\npattern = 'found'",
    );
    let folder = lab.poc("a", &toml.replace("attempts = 1", "attempts = 3"));
    lab.shop.rig.home.write(folder.join("overlay/tests/new.sh"), "echo found");
    assert_eq!(lab.result(1, &["run", "pocs/a"])["verdict"], "reproduced");
    assert_eq!(lab.shop.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_limit_that_is_not_the_oracles_settles_nothing() {
    let Some(lab) = Lab::new() else { return };
    lab.poc("a", &in_process("", "test -f files.py && sleep 600", "kind = 'hang'\nseconds = 500"));
    let result = lab.result(125, &["run", "--wall-clock=3", "pocs/a"]);
    assert!(result["reason"].as_str().unwrap().starts_with("the wall_clock limit was reached"), "{result}");
}
