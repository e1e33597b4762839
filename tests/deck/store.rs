use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::LEAD;
use crate::common::{BINARY, Home, Outcome, skip};

fn database(home: &Home) -> PathBuf {
    home.path.join(".local/share/auditdeck/auditdeck.db")
}

fn set(home: &Home, note: &str) -> std::process::Command {
    let mut command = home.auditdeck(&["triage", "set", LEAD, "refuted", "--note", note, "shop/run-1"]);
    command.stdout(Stdio::null());
    command
}

fn notes(home: &Home) -> BTreeSet<String> {
    let listed = home.ok(&["triage", "list", "--json", "shop/run-1"]).json();
    listed["decisions"][0]["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["note"].as_str().unwrap().into())
        .collect()
}

#[test]
fn no_acknowledged_decision_is_lost_over_100_kills_among_four_writers() {
    let home = Home::with(&["shop"]);
    let write = |writer: u32| {
        let (mut acknowledged, mut kills, mut usual) = (Vec::new(), 0, Duration::ZERO);
        for round in 0u32..5000 {
            let (note, start) = (format!("{writer}/{round}"), Instant::now());
            let mut child = set(&home, &note).spawn().unwrap();
            // Every other write runs to its end and is timed, so that the kills spread over a whole write.
            if round % 2 == 1 {
                std::thread::sleep(usual * (round * 7 % 20) / 20);
                child.kill().unwrap();
            }
            match child.wait().unwrap().code() {
                Some(0) => acknowledged.push(note),
                Some(code) => panic!("a writer failed with {code}"),
                None => kills += 1,
            }
            usual = if round % 2 == 0 { start.elapsed() } else { usual };
            if kills == 25 {
                break;
            }
        }
        assert_eq!(kills, 25);
        acknowledged
    };
    let acknowledged: BTreeSet<String> = std::thread::scope(|scope| {
        [0, 1, 2, 3]
            .map(|writer| scope.spawn(move || write(writer)))
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .collect()
    });
    assert!(acknowledged.len() >= 100);
    assert_eq!(acknowledged.difference(&notes(&home)).next(), None);
    assert_eq!(database(&home).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_damaged_foreign_or_newer_database_is_left_alone_and_viewing_goes_on() {
    type Spoil = fn(&mut Vec<u8>);
    let spoilers: [(Spoil, &str); 5] = [
        (|bytes| *bytes = b"this is no database, though it is long enough to be one".repeat(20), "damaged"),
        (|bytes| bytes.truncate(1), "damaged"),
        (|bytes| bytes[4096..].fill(0xAA), "damaged"),
        // The application id and the user version, in SQLite's header.
        (|bytes| bytes[68] = 0, "not an auditdeck database"),
        (|bytes| bytes[63] = 3, "format 3, from a newer auditdeck"),
    ];
    for (spoil, message) in spoilers {
        let home = Home::with(&["shop"]);
        assert!(set(&home, "first").status().unwrap().success());
        let mut bytes = fs::read(database(&home)).unwrap();
        spoil(&mut bytes);
        fs::write(database(&home), &bytes).unwrap();
        let refused = Outcome::of(&mut set(&home, "second"));
        assert!(
            refused.code == Some(2)
                && refused.stderr.contains(message)
                && refused.stderr.contains("auditdeck.db"),
            "{refused:?}"
        );
        assert_eq!(home.ok(&["leads", "--json", "shop/run-1"]).json()["leads"][0]["decision"], json!(null));
        assert_eq!(fs::read(database(&home)).unwrap(), bytes);
    }
}

#[test]
fn a_full_or_read_only_disk_gives_a_clear_error_and_loses_nothing() {
    let home = Home::with(&["shop"]);
    let in_a_namespace =
        |script: &str| Outcome::of(home.program("unshare").args(["-Urm", "sh", "-c", script, BINARY]));
    if !home.program("unshare").args(["-Urm", "true"]).status().is_ok_and(|status| status.success()) {
        return skip("no user namespace to mount a small disk in");
    }
    let outcome = in_a_namespace(&format!(
        r#"mkdir disk; mount -t tmpfs -o size=128k disk disk; export XDG_DATA_HOME=$PWD/disk
           decide() {{ "$0" triage set {LEAD} "$1" shop/run-1 >/dev/null; echo "$1 $?"; }}
           decide refuted
           head -c 131072 /dev/zero >disk/filler 2>/dev/null; decide fixed
           rm disk/filler; mount -o remount,bind,ro disk; decide accepted
           "$0" triage list shop/run-1"#
    ));
    assert!(
        outcome.stdout.starts_with("refuted 0\nfixed 2\naccepted 2\n")
            && outcome.stdout.contains("  refuted\n"),
        "{outcome:?}"
    );
    assert!(
        outcome.stderr.contains("the disk is full") && outcome.stderr.contains("read-only"),
        "{outcome:?}"
    );
}

#[test]
fn importing_merges_is_idempotent_and_keeps_both_histories() {
    let (ours, theirs) = (Home::with(&["shop", "sloppy"]), Home::with(&["shop"]));
    for (home, note) in [(&ours, "ours"), (&theirs, "theirs")] {
        assert!(set(home, note).status().unwrap().success());
    }
    let export = |home: &Home| home.ok(&["triage", "export", "shop"]).stdout;
    ours.write("team.jsonl", format!("\u{feff}{}\r\n", export(&theirs).replace('\n', "\r\n")));
    theirs.write("team.jsonl", export(&ours));
    assert!(ours.ok(&["triage", "import", "team.jsonl", "shop"]).stdout.contains("1 new"));
    assert!(ours.ok(&["triage", "import", "team.jsonl", "shop"]).stdout.contains("0 new"));
    theirs.ok(&["triage", "import", "team.jsonl", "shop"]);
    assert_eq!((export(&ours), notes(&ours).len()), (export(&theirs), 2));

    let before = export(&ours);
    let fresh = before.lines().next().unwrap().replace("\"id\":\"", "\"id\":\"x");
    for (content, run, message) in [
        (before.clone(), "sloppy", "team.jsonl:1: it is of the repository \"shop\""),
        (format!("{fresh}\n<<<<<<< HEAD\n"), "shop", "team.jsonl:2: a merge conflict marker"),
        (format!("{fresh}\n{}", before.replace("ours", "forged")), "shop", "a different entry with the id"),
        (before.replace("\"format\":1", "\"format\":3"), "shop", "format 3"),
    ] {
        ours.write("team.jsonl", content);
        let refused = ours.run(&["triage", "import", "team.jsonl", run]);
        assert!(refused.code == Some(2) && refused.stderr.contains(message), "{refused:?}");
        assert_eq!(export(&ours), before);
    }
}
