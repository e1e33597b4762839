//! `cat` of coloured text through the pane and through tmux; then the pane under hostile output.
//!
//! One reader acts as the real terminal for both, and only drains it. A time runs from the key that starts
//! `cat` until the marker printed after it arrives, so it includes the last frame.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use portable_pty::{CommandBuilder, PtySize};

const TEXT_BYTES: usize = 30_000_000;
const HOSTILE_BYTES: usize = 10_000_000;
const ROUNDS: usize = 5;
const SIZES: [(u16, u16); 2] = [(80, 24), (200, 50)];
const MAX_SHARE_OF_TMUX: f64 = 0.6;

/// The markers are ¤ and §, whose last bytes occur in no input. CAN ends a string that was left open.
const SCRIPT: &str = r"printf '\302\244'; read -r go; cat input; printf '\030\r\n\302\247'; read -r stop";
const READY: u8 = 0xa4;
const DONE: u8 = 0xa7;

const PANE: &[&str] = &[env!("CARGO_BIN_EXE_auditdeck"), "shell", "--"];
const TMUX: &[&str] = &["tmux", "-u", "-S", "tmux.socket", "-f", "/dev/null", "new-session"];

struct Measurement {
    time: Duration,
    /// The peak resident size of the outermost process, where the system tells.
    peak_kib: Option<u64>,
}

fn main() -> Result<ExitCode> {
    // `cargo test --all-targets` also runs this, unoptimized.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let dir = tempfile::tempdir()?;
    let met = compare_with_tmux(dir.path())?;
    measure_hostile_output(dir.path())?;
    Ok(if met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Returns whether the pane met its goal at every size.
fn compare_with_tmux(dir: &Path) -> Result<bool> {
    fs::write(dir.join("input"), text())?;
    println!(
        "cat of {} MB of coloured text: median (fastest to slowest) of {ROUNDS} interleaved rounds, in seconds",
        TEXT_BYTES / 1_000_000
    );
    let mut met = true;
    for size in SIZES {
        let mut times = [const { Vec::new() }; 2];
        for _ in 0..ROUNDS {
            for (wrapper, times) in [PANE, TMUX].into_iter().zip(&mut times) {
                times.push(measure(wrapper, dir, size)?.time.as_secs_f64());
            }
        }
        for (name, times) in ["pane", "tmux"].into_iter().zip(&mut times) {
            times.sort_by(f64::total_cmp);
            let (median, fastest, slowest) = (times[ROUNDS / 2], times[0], times[ROUNDS - 1]);
            println!("  {}x{}  {name:8} {median:6.2} ({fastest:.2} to {slowest:.2})", size.0, size.1);
        }
        let [pane, tmux] = times.map(|times| times[ROUNDS / 2]);
        let is_met = pane <= MAX_SHARE_OF_TMUX * tmux;
        let verdict = if is_met { "met" } else { "MISSED" };
        println!("  {:.2} of tmux's time, at most {MAX_SHARE_OF_TMUX}: goal {verdict}", pane / tmux);
        met &= is_met;
    }
    Ok(met)
}

fn measure_hostile_output(dir: &Path) -> Result<()> {
    println!("10 MB of hostile output through the pane at 200x50: seconds, and peak memory");
    let title_pushes = format!("\x1b]2;{}\x07{}", "t".repeat(65_536), "\x1b[22t".repeat(4096));
    for (name, opening, repeated) in [
        ("plain lines", "", "plain text\n"),
        ("endless title", "\x1b]0;", "x"),
        ("endless write", "\x1b]52;c;", "A"),
        ("clipboard writes", "", "\x1b]52;c;aGk=\x07"),
        ("title pushes", "", &title_pushes),
        ("repeats", "x", "\x1b[65535b"),
        ("repeated marks", "", "e\u{301}\x1b[65535b"),
        ("marks on one cell", "e", "\u{301}"),
        ("marks on every cell", "", "e\u{301}\u{302}\u{303}\u{304}"),
        ("endless update", "\x1b[?2026h", "x"),
    ] {
        fs::write(dir.join("input"), opening.to_owned() + &repeated.repeat(HOSTILE_BYTES / repeated.len()))?;
        let Measurement { time, peak_kib } = measure(PANE, dir, SIZES[1])?;
        let peak = peak_kib.map_or("unknown".to_owned(), |kib| format!("{} MiB", kib / 1024));
        println!("  {name:20} {:6.2}  {peak:>8}", time.as_secs_f64());
    }
    Ok(())
}

/// Lines of 0 to 24 words, of which one in four is coloured, from a fixed seed.
fn text() -> Vec<u8> {
    let words: Vec<_> =
        "audit the of sandbox request a finding 0x7f3a handler tenant_id is 200 ok".split(' ').collect();
    let mut seed = 52u64;
    let mut below = |limit: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % limit
    };
    let mut text = Vec::with_capacity(TEXT_BYTES + 256);
    while text.len() < TEXT_BYTES {
        let length = below(25);
        let word = |_| match (words[below(words.len())], below(4)) {
            (word, 0) => format!("\x1b[{}m{word}\x1b[0m", 31 + below(6)),
            (word, _) => word.to_owned(),
        };
        let line: Vec<_> = (0..length).map(word).collect();
        text.extend(line.join(" ").bytes().chain(*b"\n"));
    }
    text
}

fn measure(wrapper: &[&str], dir: &Path, (cols, rows): (u16, u16)) -> Result<Measurement> {
    let arguments = [wrapper, &["sh", "-c", SCRIPT]].concat();
    let mut command = CommandBuilder::from_argv(arguments.iter().map(Into::into).collect());
    command.env_clear();
    command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.env("TERM", "xterm-256color");
    command.env("LANG", "C.UTF-8");
    command.env("HOME", dir);
    command.cwd(dir);
    // A server of the round before may still be on its way out.
    let _ = fs::remove_file(dir.join("tmux.socket"));

    let pair = portable_pty::native_pty_system().openpty(PtySize { rows, cols, ..PtySize::default() })?;
    let mut child =
        pair.slave.spawn_command(command).with_context(|| format!("cannot run {}", arguments[0]))?;
    drop(pair.slave);
    let (mut screen, mut keyboard) = (pair.master.try_clone_reader()?, pair.master.take_writer()?);

    drain_until(READY, &mut screen)?;
    let start = Instant::now();
    keyboard.write_all(b"\r")?;
    drain_until(DONE, &mut screen)?;
    let measurement = Measurement { time: start.elapsed(), peak_kib: child.process_id().and_then(peak_kib) };

    keyboard.write_all(b"\r")?;
    let _ = std::io::copy(&mut screen, &mut std::io::sink());
    child.wait()?;
    Ok(measurement)
}

fn drain_until(marker: u8, screen: &mut impl Read) -> Result<()> {
    let mut chunk = vec![0; 1 << 16];
    loop {
        let length = screen.read(&mut chunk)?;
        ensure!(length > 0, "the terminal closed before the marker arrived");
        if memchr::memchr(marker, &chunk[..length]).is_some() {
            return Ok(());
        }
    }
}

fn peak_kib(process: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?.parse().ok()
}
