//! What the deck takes from the machine: memory, and the processor while nothing happens.

use std::fs;
use std::time::Duration;

use crate::common::pty::Pty;
use crate::runs::{self, LARGE, Sample, TENFOLD, USUAL};
use crate::{open, report};

const IDLE: Duration = Duration::from_secs(40);
/// Growth below this, after the first tenth of the reloads, is the allocator's noise.
const FLAT_MEGABYTES: f64 = 2.0;

fn megabytes(deck: &Pty, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", deck.pid().as_raw_nonzero())).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    value.split_whitespace().next().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

fn processor_time(deck: &Pty) -> Duration {
    let threads = fs::read_dir(format!("/proc/{}/task", deck.pid().as_raw_nonzero())).unwrap().flatten();
    let counts = threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
    counts.map(|counts| Duration::from_nanos(counts.split(' ').next().unwrap().parse().unwrap())).sum()
}

pub fn memory() {
    let mut peaks = Vec::new();
    for (size, reloads, goal) in [(USUAL, 10_000, Some(30.0)), (LARGE, 1000, Some(80.0)), (TENFOLD, 20, None)]
    {
        let sample = Sample::of(size);
        let mut deck = open(&sample.home);
        for (keys, text) in [
            ("2", "Coverage map"),
            ("m", "Units"),
            ("4", "Blocked by"),
            ("t", "answer = 42"),
            ("5", "the whole run"),
            ("6", "Documents "),
            ("7", "(open)"),
            ("1", "reviewed"),
        ] {
            deck.send(keys);
            deck.wait_for(text);
        }
        let mut early = 0.0;
        for round in 1..=reloads {
            fs::write(&sample.ledger, &sample.ledgers[round % 2]).unwrap();
            deck.wait_for(Sample::SIGNS[round % 2]);
            if round == reloads / 10 {
                early = megabytes(&deck, "VmHWM:");
            }
        }
        let peak = megabytes(&deck, "VmHWM:");
        let figure = format!(
            "{}: peak {early:.1} MB after {} reloads, {peak:.1} MB after {reloads}",
            size.name,
            reloads / 10
        );
        report(figure, goal.map(|goal| peak < goal && (reloads < 10_000 || peak - early < FLAT_MEGABYTES)));
        peaks.push(peak);
    }
    let growth = peaks[2] / peaks[1];
    report(format!("ten times the input takes {growth:.1} times the memory"), Some(growth <= 12.0));
    let home = runs::root_of_500();
    let mut deck = open(&home);
    deck.send("7");
    deck.wait_for("Runs 500");
    report(format!("500 runs listed: peak {:.1} MB", megabytes(&deck, "VmHWM:")), None);
}

/// The runs are less than a minute old, so the header's clock changes every second.
pub fn idle() {
    let homes = [
        (TENFOLD.name, Sample::of(TENFOLD).home),
        ("500 runs listed", runs::root_of_500()),
        (LARGE.name, Sample::of(LARGE).home),
        (USUAL.name, Sample::of(USUAL).home),
    ];
    let mut decks = homes.each_ref().map(|(_, home)| open(home));
    decks[1].send("7");
    decks[1].wait_for("Runs 500");
    std::thread::sleep(Duration::from_secs(6));
    let look = |deck: &Pty| (processor_time(deck), deck.look(|it| it.bytes.len()));
    let before = decks.each_ref().map(look);
    std::thread::sleep(IDLE);
    for (((name, _), deck), (time, bytes)) in homes.iter().zip(&decks).zip(before) {
        let (percent, bytes) = ((look(deck).0 - time).div_duration_f64(IDLE) * 100.0, look(deck).1 - bytes);
        let figure =
            format!("{name}: {percent:.3}% of a core, {} bytes a second", bytes as u64 / IDLE.as_secs());
        report(figure, (*name != TENFOLD.name).then_some(percent < 0.3));
    }
}
