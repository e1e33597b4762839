//! Write to screen on a 200-unit run, and what an idle deck sends. Exits 1 on a miss.

#![allow(clippy::unwrap_used)]

#[path = "../tests/common/mod.rs"]
mod common;

use std::fs;
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use common::pty::Pty;
use common::{Home, fixture};
use serde_json::{Value, json};

const UNITS: usize = 200;
const WRITES: usize = 190;
const GOAL: Duration = Duration::from_millis(50);
const IDLE: Duration = Duration::from_secs(10);

/// The sample's units, repeated under new ids, with the first `blocked` of them blocked.
fn ledger(blocked: usize) -> String {
    let sample: Vec<Value> =
        serde_json::from_slice(&fs::read(fixture("runs/shop/run-1/coverage-ledger.json")).unwrap()).unwrap();
    let units = sample.into_iter().cycle().take(UNITS).enumerate().map(|(index, mut unit)| {
        unit["coverage_id"] = json!(format!("{index:03}{}", unit["coverage_id"].as_str().unwrap()));
        unit["status"] = json!(if index < blocked { "blocked" } else { "covered" });
        unit
    });
    serde_json::to_string_pretty(&units.collect::<Vec<_>>()).unwrap()
}

fn write_to_screen(columns: u16, rows: u16) -> bool {
    let home = Home::with(&["shop"]);
    let path = home.write(home.runs("shop/run-1/coverage-ledger.json"), ledger(0));
    let deck = Pty::start(&home.auditdeck(&["shop/run-1"]), columns, rows);
    deck.wait_for("200 covered");
    let measure = |blocked| {
        let content = ledger(blocked);
        std::thread::sleep(Duration::from_millis(30));
        let start = Instant::now();
        fs::write(&path, content).unwrap();
        deck.wait_for(&format!("✗ {blocked} blocked"));
        start.elapsed()
    };
    let mut times: Vec<Duration> = (1..=WRITES).map(measure).collect();
    times.sort();
    let [p50, p95, max] = [50, 95, 100].map(|percent| times[(WRITES * percent).div_ceil(100) - 1]);
    println!(
        "{columns}x{rows}, {} kB ledger: p50 {p50:.1?}, p95 {p95:.1?}, max {max:.1?}",
        ledger(0).len() / 1000
    );
    p95 <= GOAL
}

/// Idles on a run of this age. Nothing below the header's first line may change.
fn idle(age: Duration) -> (usize, bool) {
    let home = Home::with(&["quick-incomplete"]);
    let stamp = jiff::Timestamp::try_from(SystemTime::now() - age).unwrap().as_second();
    let touch = ["-exec", "touch", "-d", &format!("@{stamp}"), "{}", "+"];
    assert!(home.program("find").arg(home.runs("")).args(touch).status().unwrap().success());
    let deck = Pty::start(&home.auditdeck(&[]), 200, 50);
    deck.wait_for("Overview");
    std::thread::sleep(Duration::from_secs(1));
    let before = deck.bytes().len();
    std::thread::sleep(IDLE);
    let sent = String::from_utf8_lossy(&deck.bytes()[before..]).into_owned();
    let rows = sent.split("\x1b[").filter_map(|sequence| sequence.split_once('H')?.0.split_once(';'));
    println!("idle for {IDLE:?} on a run changed {age:?} ago: {} bytes", sent.len());
    (sent.len(), rows.into_iter().all(|(row, _)| row == "1"))
}

fn main() -> ExitCode {
    let is_prompt = write_to_screen(80, 24) & write_to_screen(200, 50);
    let ((_, only_the_clock), (bytes_at_rest, _)) = (idle(Duration::ZERO), idle(Duration::from_hours(50)));
    let met = is_prompt && only_the_clock && bytes_at_rest == 0;
    println!("{}", if met { "goals met" } else { "MISS" });
    ExitCode::from(u8::from(!met))
}
