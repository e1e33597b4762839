//! Standings, the suggested order and suggested matches, on a run with an earlier one, decisions and PoCs.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::common::{Home, fixture};
use crate::latency::{KEY_GOAL, median, timed};
use crate::runs::{LARGE, Sample, Size, TENFOLD, fingerprint, records};
use crate::{open, percentile, report};

const COMMANDS: [&[&str]; 3] =
    [&["status", "--json"], &["leads", "--sort", "suggested", "--json"], &["triage", "matches", "--json"]];

const POC: &str =
    "format = 1\n[attack]\nrun = 'true'\n[control]\nrun = 'true'\n[oracle]\nkind = 'match'\npattern = 'x'\n";

/// Of every ten records, one had another fingerprint in the earlier run, three are decided, one has a PoC, and
/// one has a receipt that reproduces it.
pub fn triaged(size: Size) -> Sample {
    let sample = Sample::of(size);
    let (home, every_tenth) = (&sample.home, |first| (first..size.records).step_by(10));
    let mut earlier: Vec<Value> = serde_json::from_str(&records(size, "")).unwrap();
    every_tenth(0).for_each(|index| earlier[index]["fingerprint"] = json!(format!("former-{index:05}")));
    home.write(home.runs("app/run-0/findings.json"), json!(earlier).to_string());
    fs::copy(home.runs("app/run-1/run-metadata.json"), home.runs("app/run-0/run-metadata.json")).unwrap();

    // The sample's leads repeat, so one real decision on each gives the lines for all of its repetitions.
    let distinct = earlier.iter().skip(1).position(|it| it["title"] == earlier[0]["title"]).unwrap() + 1;
    (distinct..2 * distinct)
        .for_each(|index| drop(home.ok(&["triage", "set", &fingerprint(index), "ask-owner"])));
    let exported = home.ok(&["triage", "export"]).stdout;
    let models: Vec<Value> = exported.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = |(index, state): (usize, &str)| {
        let mut line = models[index % distinct].clone();
        (line["fingerprint"], line["id"], line["state"]) =
            (json!(fingerprint(index)), json!(index.to_string()), json!(state));
        format!("{line}\n")
    };
    let states = [(1, "ask-owner"), (2, "reproduced"), (3, "refuted")];
    let decided = states.into_iter().flat_map(|(first, state)| every_tenth(first).map(move |it| (it, state)));
    home.write("decisions.jsonl", decided.map(line).collect::<String>());
    home.ok(&["triage", "import", "decisions.jsonl"]);

    for index in every_tenth(4) {
        home.write(
            format!("pocs/{index}/poc.toml"),
            format!("fingerprint = '{}'\n{POC}", fingerprint(index)),
        );
    }
    let added = home.ok(&["poc", "add", "pocs"]).stdout;
    let folder = std::path::Path::new(added.lines().next().unwrap().split_once(": ").unwrap().1);
    let old: Value =
        serde_json::from_slice(&fs::read(fixture("../repro/format-1/receipt.json")).unwrap()).unwrap();
    for index in every_tenth(5) {
        let receipt = json!({
            "format": 1, "id": format!("{index:08x}"), "fingerprint": fingerprint(index), "claim": "", "path": "",
            "digest": "", "target": "", "revision": {"at": "worktree"}, "purpose": {"kind": "run"}, "notes": [],
            "oracle": "match", "verdict": "reproduced", "strength": "isolated", "reason": "", "trials": [],
            "proof": old["proof"], "started_at": old["started_at"], "ended_at": old["started_at"],
        });
        home.write(folder.join(format!("../../poc-receipts/{index:08x}/receipt.json")), receipt.to_string());
    }
    let real = &home.ok(&["status", "--json"]).json()["standings"]["by_standing"]["real"];
    assert_eq!(*real, size.records / 5);
    sample
}

fn times(home: &Home) -> Vec<(String, Duration)> {
    let commands = COMMANDS.map(|command| (command.join(" "), median(|| timed(|| home.ok(command)))));
    let after_key = |keys: &str, text: &str| {
        median(|| {
            let mut deck = open(home);
            deck.wait_for("Since last");
            timed(|| {
                deck.send(keys);
                deck.wait_for(text);
            })
        })
    };
    let first_frame = median(|| timed(|| open(home)));
    let with_earlier_run = median(|| {
        timed(|| {
            let deck = open(home);
            deck.wait_for("Since last");
            deck
        })
    });
    let deck = [
        ("the first frame", first_frame),
        ("the Overview with the earlier run", with_earlier_run),
        ("Leads in the suggested order, the first time", after_key("4", "suggested order")),
        ("Findings by standing", after_key("3", "by standing")),
    ];
    commands.into_iter().chain(deck.map(|(name, time)| (name.to_owned(), time))).collect()
}

pub fn growth() {
    let (large, tenfold) = (triaged(LARGE), triaged(TENFOLD));
    for ((name, large), (_, tenfold)) in times(&large.home).into_iter().zip(times(&tenfold.home)) {
        let growth = tenfold.div_duration_f64(large);
        report(
            format!("{name}: {large:.1?}; ten times the records {tenfold:.1?}, {growth:.1} times"),
            Some(growth <= 12.0),
        );
    }
    let mut deck = open(&large.home);
    deck.wait_for("Since last");
    for (view, sign, key) in [("1", "Since last", "v"), ("4", "suggested order", "j")] {
        deck.send(view);
        deck.wait_for(sign);
        let press = |_| {
            sleep(Duration::from_millis(20));
            timed(|| deck.frame_after(|deck| deck.send(key)))
        };
        let p99 = percentile(&mut Vec::from_iter((0..600).map(press)), 99);
        report(format!("large, key to frame in view {view}: p99 {p99:.1?}"), Some(p99 < KEY_GOAL));
    }
}
