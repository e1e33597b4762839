//! A first read of 200 MB of one run's transcripts against `jq`, and what following them costs. Exits 1 on a miss.
//!
//! Arguments choose among the names in [`MIXES`]. Linux only.

#![allow(clippy::unwrap_used)]

#[path = "../../tests/common/mod.rs"]
mod common;
mod generate;

use std::fs;
use std::io::{Read, Write};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use common::pty::Pty;
use common::{Home, wait_until};
use generate::{Mix, Writer};

const BYTES: u64 = 200_000_000;
const ROUNDS: usize = 3;
const APPENDS: u32 = 10;
const IDLE: Duration = Duration::from_secs(10);
const SPEED_GOAL: f64 = 5.0;
const MEGABYTES_GOAL: f64 = 100.0;
const IDLE_PERCENT_GOAL: f64 = 0.3;
/// The least that jq must do to add up tokens.
const JQ_FILTER: &str = "(.message.usage // .payload.usage).output_tokens // empty";

/// The last has a response in every 2 kB, which is the most that a reader could be asked to remember.
const MIXES: [(&str, Mix); 3] = [
    ("claude", Mix { is_codex: false, result_lines: 100 }),
    ("codex", Mix { is_codex: true, result_lines: 100 }),
    ("dense", Mix { is_codex: false, result_lines: 1 }),
];

struct Cost {
    processor: Duration,
    megabytes: f64,
    output: String,
}

fn main() -> ExitCode {
    let (flags, chosen): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|it| it.starts_with('-'));
    // `cargo test --all-targets` also runs this, unoptimized.
    let is_chosen = |name: &str| {
        flags.iter().any(|it| it == "--bench") && (chosen.is_empty() || chosen.iter().any(|it| it == name))
    };
    let missed = MIXES
        .into_iter()
        .filter(|(name, _)| is_chosen(name))
        .filter(|(name, mix)| !measure(name, *mix))
        .count();
    ExitCode::from(u8::from(missed > 0))
}

fn measure(name: &str, mix: Mix) -> bool {
    let (home, mut writer) = (Home::with(&["shop"]), Writer::new(mix));
    writer.write(&home.path, BYTES);
    // Otherwise the kernel writes the files out while they are being read.
    rustix::fs::sync();
    // A child's peak memory starts at its parent's.
    fs::write("/proc/self/clear_refs", "5").unwrap();
    let truth = &writer.truth;
    println!(
        "{name}: {} MB, {} lines, {} subagents, {} shell calls",
        truth.bytes / 1_000_000,
        truth.lines,
        truth.subagents,
        truth.shell
    );

    let (mut ours, mut jq) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        jq.push(cost(home.program("jq").arg(JQ_FILTER).args(&truth.files)));
        ours.push(cost(&mut home.auditdeck(&["usage", "--json", "shop/run-1"])));
    }
    let found: serde_json::Value = serde_json::from_str(&ours[0].output).unwrap();
    let counts = ["/subagents", "/tokens/output", "/shell/total", "/lines_not_understood"]
        .map(|it| found.pointer(it).unwrap().as_u64());
    assert_eq!(counts, [truth.subagents, truth.output, truth.shell, 0].map(Some));

    let megabytes = ours.iter().map(|cost| cost.megabytes).fold(0.0, f64::max);
    let [ours, jq] = [ours, jq].map(|mut costs| {
        costs.sort_by_key(|cost| cost.processor);
        costs[ROUNDS / 2].processor
    });
    let speed = jq.div_duration_f64(ours);
    let is_met = speed >= SPEED_GOAL && megabytes < MEGABYTES_GOAL;
    let verdict = verdict(is_met);
    println!(
        "  first read: {ours:.2?} of CPU against jq's {jq:.2?}, {speed:.1} times as fast, in {megabytes:.1} MB: {verdict}"
    );
    follow(&home, &mut writer) && is_met
}

fn cost(command: &mut Command) -> Cost {
    let (mut child, mut output) = (command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
    child.stdout.take().unwrap().read_to_string(&mut output).unwrap();
    let mut status = 0;
    // SAFETY: all zeros are a valid `rusage`, and both pointers outlive the call.
    #[expect(unsafe_code, reason = "rustix has no getrusage")]
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    assert_eq!(status, 0);
    let time = |it: libc::timeval| Duration::new(it.tv_sec as u64, it.tv_usec as u32 * 1000);
    Cost {
        processor: time(usage.ru_utime) + time(usage.ru_stime),
        megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
        output,
    }
}

/// Appends to the conversation under an open deck, which has to read each addition and little more.
fn follow(home: &Home, writer: &mut Writer) -> bool {
    let deck = Pty::start(&home.auditdeck(&["shop/run-1"]), 200, 50);
    let process = format!("/proc/{}", deck.pid().as_raw_nonzero());
    let bytes_read = || {
        fs::read_to_string(format!("{process}/io"))
            .unwrap()
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .unwrap()
    };
    let processor = || -> Duration {
        let threads = fs::read_dir(format!("{process}/task")).unwrap().flatten();
        let counts = threads.filter_map(|thread| fs::read_to_string(thread.path().join("schedstat")).ok());
        counts.map(|counts| Duration::from_nanos(counts.split(' ').next().unwrap().parse().unwrap())).sum()
    };
    wait_until("the first read", || bytes_read() >= writer.truth.bytes);
    std::thread::sleep(Duration::from_secs(5));

    let before = processor();
    std::thread::sleep(IDLE);
    let idle = (processor() - before).div_duration_f64(IDLE) * 100.0;
    println!("  idle deck: {idle:.3}% of a core: {}", verdict(idle < IDLE_PERCENT_GOAL));

    let mut file = fs::File::options().append(true).open(writer.truth.files.last().unwrap()).unwrap();
    let (mut appended, before) = (0, (bytes_read(), processor()));
    for _ in 0..APPENDS {
        let lines = writer.more();
        file.write_all(lines.as_bytes()).unwrap();
        appended += lines.len() as u64;
        wait_until("the addition to be read", || bytes_read() >= before.0 + appended);
        std::thread::sleep(Duration::from_millis(500));
    }
    let (read, time) = ((bytes_read() - before.0) / u64::from(APPENDS), (processor() - before.1) / APPENDS);
    let (each, is_met) = (appended / u64::from(APPENDS), read < appended / u64::from(APPENDS) + 4096);
    let verdict = verdict(is_met);
    println!(
        "  an appended response of {each} bytes: {read} bytes read, {time:.1?} of CPU with the new totals: {verdict}"
    );
    is_met && idle < IDLE_PERCENT_GOAL
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
