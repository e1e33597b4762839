//! How long the user waits: for the first frame, after a key, and after a write.

use std::fs;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::common::pty::Pty;
use crate::runs::{self, LARGE, Sample, TENFOLD, USUAL};
use crate::{flood_a_pane, open, percentile, report};

const ROUNDS: usize = 15;
const KEYS: usize = 900;
pub const KEY_GOAL: Duration = Duration::from_millis(8);
const KEY_GOAL_UNDER_STRAIN: Duration = Duration::from_millis(16);

pub fn timed<T>(act: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let _kept = act();
    start.elapsed()
}

pub fn median(mut act: impl FnMut() -> Duration) -> Duration {
    percentile(&mut Vec::from_iter((0..ROUNDS).map(|_| act())), 50)
}

pub fn first_frame() {
    let mut medians = Vec::new();
    for size in [USUAL, LARGE, TENFOLD] {
        let Sample { home, ledger, findings, .. } = Sample::of(size);
        let mut jq = home.program("jq");
        jq.arg("length").args([&ledger, &findings]).stdout(Stdio::null());
        let (ours, theirs) =
            (median(|| timed(|| open(&home))), median(|| timed(|| assert!(jq.status().unwrap().success()))));
        let megabytes =
            [ledger, findings].map(|file| fs::metadata(file).unwrap().len() as f64 / f64::from(1 << 20));
        report(
            format!("{}, {megabytes:.2?} MiB: {ours:.1?}; jq {theirs:.1?}", size.name),
            (size.name == LARGE.name).then_some(ours < theirs),
        );
        medians.push(ours);
    }
    let growth = medians[2].div_duration_f64(medians[1]);
    report(format!("ten times the input takes {growth:.1} times as long"), Some(growth <= 12.0));

    let home = runs::root_of_500();
    let listed = || {
        let mut deck = open(&home);
        timed(|| {
            deck.send("7");
            deck.wait_for("Runs 500");
        })
    };
    report(
        format!(
            "500 runs: {:.1?}; all listed {:.1?} after the key",
            median(|| timed(|| open(&home))),
            median(listed)
        ),
        None,
    );
}

/// Walks down Findings at the pace of a held key.
fn walk(deck: &mut Pty, label: &str, goal: Option<Duration>) {
    deck.send("3gg");
    deck.wait_for(&runs::fingerprint(0));
    let step = |index| {
        sleep(Duration::from_millis(20));
        let title = runs::fingerprint(index);
        timed(|| {
            deck.send("j");
            deck.wait(&title, |it| {
                it.is_between_frames() && it.terminal.screen().contents_between(3, 0, 4, 0).contains(&title)
            });
        })
    };
    let mut times: Vec<_> = (1..=KEYS).map(step).collect();
    let [p50, p99] = [50, 99].map(|percent| percentile(&mut times, percent));
    report(format!("{label}: p50 {p50:.1?}, p99 {p99:.1?}"), goal.map(|goal| p99 < goal));
}

pub fn key_to_frame() {
    let sample = Sample::of(LARGE);
    let mut deck = open(&sample.home);
    walk(&mut deck, "large", Some(KEY_GOAL));
    flood_a_pane(&mut deck);
    deck.send("\x1c");
    let (is_over, records) =
        (AtomicBool::new(false), ["", " Revised."].map(|remark| runs::records(LARGE, remark)));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let start = Instant::now();
            for round in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                fs::write(&sample.ledger, &sample.ledgers[round % 2]).unwrap();
                fs::write(&sample.findings, &records[round % 2]).unwrap();
                sleep((Duration::from_millis(50) * (round as u32 + 1)).saturating_sub(start.elapsed()));
            }
        });
        walk(
            &mut deck,
            "large, rewritten 20 times a second, with a flooding pane",
            Some(KEY_GOAL_UNDER_STRAIN),
        );
        is_over.store(true, Ordering::Relaxed);
    });
    deck.send("q");
    deck.wait_for("still running");
    deck.send("y");
    deck.exit_code();
    walk(&mut open(&Sample::of(TENFOLD).home), TENFOLD.name, None);
}

pub fn write_to_screen() {
    for (size, writes, goal) in [(USUAL, 200, Some(50)), (LARGE, 200, Some(100)), (TENFOLD, 20, None)] {
        let sample = Sample::of(size);
        let deck = open(&sample.home);
        let write = |round: usize| {
            sleep(Duration::from_millis(size.units as u64 / 40 + 30));
            timed(|| {
                fs::write(&sample.ledger, &sample.ledgers[round % 2]).unwrap();
                deck.wait_for(Sample::SIGNS[round % 2]);
            })
        };
        let mut times: Vec<_> = (1..=writes).map(write).collect();
        let [p50, p95] = [50, 95].map(|percent| percentile(&mut times, percent));
        report(
            format!("{}: p50 {p50:.1?}, p95 {p95:.1?}", size.name),
            goal.map(|goal| p95 <= Duration::from_millis(goal)),
        );
    }
}
