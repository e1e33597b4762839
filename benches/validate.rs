//! `validate --kind` and the generous load of a large run, against `jq length`, and how the time of
//! `validate` grows with a run. Exits 1 on a miss. The argument `growth` measures only the latter.
//!
//! Times are CPU time of the whole process: medians of runs that alternate with jq's.

#![allow(clippy::unwrap_used)]

#[path = "../tests/common/mod.rs"]
mod common;

use std::ffi::OsString;
use std::fs;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use common::{BINARY, Home, Outcome, fixture};
use serde_json::{Value, json};

const NEARLY_5_MIB: usize = 5_200_000;
const ROUNDS: usize = 15;
const GOAL_SPEEDUP: f64 = 4.0;
const GOAL_MEGABYTES: f64 = 40.0;
/// The most that ten times the input may multiply the time by.
const GOAL_GROWTH: f64 = 12.0;

#[derive(Clone, Copy)]
struct Cost {
    cpu: Duration,
    megabytes: f64,
}

#[derive(Clone, Copy)]
enum Style {
    Indented,
    Compact,
}

fn sample(file: &str) -> Vec<Value> {
    serde_json::from_slice(&fs::read(fixture("runs/shop/run-1").join(file)).unwrap()).unwrap()
}

fn spell(records: &[Value], style: Style) -> String {
    match style {
        Style::Indented => serde_json::to_string_pretty(records).unwrap(),
        Style::Compact => serde_json::to_string(records).unwrap(),
    }
}

/// The largest document of `make`, which grows evenly with its argument, that has at most `size` bytes.
fn grown(size: usize, make: impl Fn(usize) -> String) -> String {
    let (small, step) = (make(600).len(), (make(1200).len() - make(600).len()) as f64 / 600.0);
    let guess = 600 + ((size - small) as f64 / step) as usize;
    (0..guess).rev().step_by(guess / 200).map(make).find(|text| text.len() <= size).unwrap()
}

fn rename(unit: &mut Value, index: usize) {
    for pointer in ["/coverage_id", "/surface", "/canonical_refs/surface"] {
        let name = unit.pointer_mut(pointer).unwrap();
        *name = json!(format!("{index:05}{}", name.as_str().unwrap()));
    }
}

/// The sample's units, repeated under new names.
fn ledger(size: usize, style: Style) -> String {
    let sample = sample("coverage-ledger.json");
    let renamed = |(index, mut unit): (usize, Value)| {
        rename(&mut unit, index);
        unit
    };
    grown(size, |count| {
        spell(&Vec::from_iter(sample.iter().cloned().cycle().take(count).enumerate().map(renamed)), style)
    })
}

/// The sample's records, repeated under new names.
fn records(count: usize) -> Vec<Value> {
    let mut records: Vec<Value> = sample("findings.json").into_iter().cycle().take(count).collect();
    for (index, record) in records.iter_mut().enumerate() {
        record["fingerprint"] = json!(format!("{index:05}{}", record["fingerprint"].as_str().unwrap()));
    }
    records
}

/// Records that are given more and more evidence.
fn findings(count: usize, size: usize, style: Style) -> String {
    grown(size, |pieces| {
        let mut records = records(count);
        for piece in 0..pieces {
            let evidence = records[piece % count]["evidence"].as_array_mut().unwrap();
            evidence.push(evidence[0].clone());
            evidence.last_mut().unwrap()["line"] = json!(1000 + piece);
        }
        spell(&records, style)
    })
}

/// A thousand records that are nearly all prose, with many escapes. This is where jq is at its best.
fn prose(size: usize) -> String {
    let sentence = "The handler passes \"name\" on unchecked → it reaches `open` as it came.\n";
    let mut records = records(1000);
    let times =
        (size - spell(&records, Style::Indented).len()) / 1000 / (json!(sentence).to_string().len() - 2);
    for record in &mut records {
        record["description"] = json!(sentence.repeat(times) + record["description"].as_str().unwrap());
    }
    spell(&records, Style::Indented)
}

/// Runs the command, and prints its microseconds and its peak in bytes. A child starts out with its
/// parent's peak, so this is a small process of its own.
fn meter(command: &[OsString]) {
    assert!(Command::new(&command[0]).args(&command[1..]).stdout(Stdio::null()).status().unwrap().success());
    // SAFETY: all zeros are a valid `rusage`, which the call only fills in.
    #[expect(unsafe_code, reason = "rustix has no getrusage")]
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let micros =
        [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as u64 * 1_000_000 + time.tv_usec as u64);
    println!(
        "{} {}",
        micros[0] + micros[1],
        usage.ru_maxrss * if cfg!(target_os = "macos") { 1 } else { 1024 }
    );
}

fn measure(home: &Home, program: &[&str], arguments: &[&str]) -> Cost {
    let outcome = Outcome::of(
        home.program(std::env::current_exe().unwrap()).arg("meter").args(program).args(arguments),
    );
    let (micros, bytes) = outcome.stdout.trim().split_once(' ').unwrap_or_else(|| panic!("{outcome:?}"));
    Cost {
        cpu: Duration::from_micros(micros.parse().unwrap()),
        megabytes: bytes.parse::<f64>().unwrap() / 1e6,
    }
}

/// What there is more of in a larger run.
#[derive(Clone, Copy, Debug)]
enum Growth {
    /// Each with a unit, an agent and an artifact. The reports give their titles, which are alike, and no fingerprints.
    Records,
    FingerprintsOfOneUnit,
    MissingArtifactsOfOneUnit,
    CitationsOfOneRecord,
}

/// Writes a run that the skill's validators accept, and gives its directory.
fn growing_run(home: &Home, growth: Growth, size: usize) -> String {
    let folder = format!("{growth:?}-{size}/run-1");
    let write = |name: &str, content: String| drop(home.write(format!("{folder}/{name}"), content));
    let sample = sample("coverage-ledger.json");
    let candidate =
        sample.iter().find(|unit| unit["status"] == "candidate" && unit["attempts"] == json!([])).unwrap();
    let unit = |index: usize, records: &[Value], artifacts: usize| {
        let (mut unit, agent) = (candidate.clone(), format!("hunter-{index}"));
        rename(&mut unit, index);
        let check = |number| {
            let artifact = format!("agents/{agent}/artifacts/{number}");
            json!({"agent_id": agent, "reviewed_paths": ["a"], "invariant": "i", "method": "local", "result": "r", "artifact": artifact})
        };
        write(&format!("agents/{agent}/artifacts/0"), "output".into());
        unit["local_checks"] = (0..artifacts).map(check).collect();
        unit["result_fingerprints"] = records.iter().map(|record| record["fingerprint"].clone()).collect();
        unit["reviewed_paths"] = json!(["a"]);
        unit["agent_id"] = json!(agent);
        unit
    };
    let mut records =
        records(if matches!(growth, Growth::Records | Growth::FingerprintsOfOneUnit) { size } else { 1 });
    for (index, record) in records.iter_mut().enumerate() {
        record["title"] = json!(format!("{} in module{index}", record["title"].as_str().unwrap()));
    }
    let units = match growth {
        Growth::Records => {
            records.chunks(1).enumerate().map(|(index, record)| unit(index, record, 1)).collect()
        }
        Growth::MissingArtifactsOfOneUnit => vec![unit(0, &records, size)],
        _ => vec![unit(0, &records, 1)],
    };
    if let Growth::CitationsOfOneRecord = growth {
        let citation = |index| json!({"file": format!("gone/{index}.py"), "line": 1, "description": "d"});
        records[0]["evidence"] = (0..size).map(citation).collect();
    }
    let report =
        String::from_iter(records.iter().map(|it| format!("## {}\n{}\n", it["title"], it["description"])));
    ["REPORT.md", "FINDINGS-DETAIL.md", "NEEDS-VALIDATION.md"]
        .into_iter()
        .for_each(|name| write(name, report.clone()));
    home.write("target/app.py", "");
    write("findings.json", spell(&records, Style::Compact));
    write("coverage-ledger.json", spell(&units, Style::Compact));
    write(
        "run-metadata.json",
        json!({"run_status": "complete", "target": home.path.join("target")}).to_string(),
    );
    folder
}

/// How many times as long `validate` takes on ten times the input.
fn slowdown(home: &Home, growth: Growth, size: usize) -> f64 {
    let folders = [size, size * 10].map(|size| growing_run(home, growth, size));
    // The two sizes alternate, so that a change in the machine's load meets both.
    let round = |_| folders.each_ref().map(|folder| measure(home, &[BINARY], &["validate", folder]).cpu);
    let rounds = Vec::from_iter((0..ROUNDS).map(round));
    let [small, large] = [0, 1].map(|side| {
        let mut times = Vec::from_iter(rounds.iter().map(|round| round[side]));
        times.sort();
        times[ROUNDS / 2]
    });
    let slowdown = large.div_duration_f64(small);
    println!(
        "validate, {growth:?} from {size} to {}: {small:.1?} to {large:.1?}; {slowdown:.1} times as long",
        size * 10
    );
    slowdown
}

fn race(home: &Home, name: &str, ours: &[&str], files: &[&str]) -> (Cost, f64) {
    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| [measure(home, &[BINARY], ours), measure(home, &["jq", "length"], files)])
        .collect();
    let [ours, jq] = [0, 1].map(|side| {
        let mut costs: Vec<Cost> = rounds.iter().map(|round| round[side]).collect();
        costs.sort_by_key(|cost| cost.cpu);
        Cost { megabytes: costs.iter().map(|cost| cost.megabytes).fold(0.0, f64::max), ..costs[ROUNDS / 2] }
    });
    let size: u64 = files.iter().map(|file| home.path.join(file).metadata().unwrap().len()).sum();
    let speedup = jq.cpu.div_duration_f64(ours.cpu);
    println!(
        "{name}, {:.1} MB: {:.1?} and {:.0} MB; jq {:.1?} and {:.0} MB; {speedup:.1} times faster",
        size as f64 / 1e6,
        ours.cpu,
        ours.megabytes,
        jq.cpu,
        jq.megabytes
    );
    (ours, speedup)
}

fn grows_linearly() -> bool {
    let (home, mut met) = (Home::new(), true);
    // The sizes keep within the skill's limits, and within the size of record in which places are looked up.
    for (growth, size) in [
        (Growth::Records, 100),
        (Growth::FingerprintsOfOneUnit, 100),
        (Growth::MissingArtifactsOfOneUnit, 80),
        (Growth::CitationsOfOneRecord, 100),
    ] {
        met &= slowdown(&home, growth, size) <= GOAL_GROWTH;
    }
    met
}

fn outruns_jq() -> bool {
    let (home, mut met) = (Home::new(), true);
    for (kind, what, content) in [
        ("findings", "indented", findings(1000, NEARLY_5_MIB, Style::Indented)),
        ("findings", "compact", findings(1000, NEARLY_5_MIB, Style::Compact)),
        ("findings", "mostly prose", prose(NEARLY_5_MIB)),
        ("ledger", "indented", ledger(NEARLY_5_MIB, Style::Indented)),
        ("ledger", "compact", ledger(NEARLY_5_MIB, Style::Compact)),
    ] {
        home.write("file.json", content);
        let name = format!("validate {kind}, {what}");
        let (cost, speedup) = race(&home, &name, &["validate", "--kind", kind, "file.json"], &["file.json"]);
        met &= speedup >= GOAL_SPEEDUP && cost.megabytes < GOAL_MEGABYTES;
    }
    let [(usual, speedup), (tenfold, _)] = [1, 10].map(|scale| {
        let files = ["run-1/coverage-ledger.json", "run-1/findings.json"];
        home.write(files[0], ledger(scale * NEARLY_5_MIB, Style::Indented));
        home.write(files[1], findings(scale * 1000, scale * 3_000_000, Style::Indented));
        race(
            &home,
            &format!("load of a ledger and {scale},000 findings"),
            &["status", "--json", "run-1"],
            &files,
        )
    });
    met &= speedup >= 2.0 && tenfold.cpu <= usual.cpu * 15;
    met
}

fn main() -> ExitCode {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == "meter") {
        meter(&arguments[2..]);
        return ExitCode::SUCCESS;
    }
    let only_growth = arguments.iter().any(|argument| argument == "growth");
    let met = grows_linearly() & (only_growth || outruns_jq());
    println!("{}", if met { "goals met" } else { "MISS" });
    ExitCode::from(u8::from(!met))
}
