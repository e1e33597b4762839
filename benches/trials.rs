//! What a trial of a proof of concept adds to its commands' own time under bubblewrap, and whether a batch uses
//! every core. Run `.ci/sandbox-setup` first.

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

const ROUNDS: usize = 5;
const GOAL: Duration = Duration::from_millis(100);

/// Of the speed that the cores together could give.
const GOAL_FOR_BATCH: f64 = 0.75;

/// The difference between the two leaves out what a run does only once. An attempt is two trials.
const ATTEMPTS: [u32; 2] = [5, 25];

fn main() -> Result<ExitCode> {
    let home = tempfile::tempdir()?;
    let home = home.path();
    fs::create_dir(home.join("project"))?;
    for number in 0..1000 {
        fs::write(home.join(format!("project/file-{number}")), "")?;
    }
    let serve = "serve = 'test -e file-0 && exec busybox httpd -f -p 8000'\nport = 8000";
    let mut is_met = true;
    for (name, target, step) in [
        ("a trial with no server", "", "test -e file-0"),
        ("a trial with a server", serve, "busybox wget -qO- $POC_URL/file-0"),
    ] {
        let mut times = Vec::new();
        for round in 0..=ROUNDS {
            let [few, many] = ATTEMPTS.map(|attempts| {
                write_poc(&home.join("one"), attempts, target, step).and_then(|()| run(home, "one", true))
            });
            // The first round makes the proofs.
            times.extend(
                Some(many?.saturating_sub(few?) / (2 * (ATTEMPTS[1] - ATTEMPTS[0]))).filter(|_| round > 0),
            );
        }
        times.sort();
        let (median, least, most) = (times[ROUNDS / 2], times[0], times[ROUNDS - 1]);
        println!(
            "{name:<24} median {median:.1?} with its commands   range {least:.1?} to {most:.1?}   goal {GOAL:?}"
        );
        is_met &= median < GOAL;
    }

    let cores = std::thread::available_parallelism()?.get();
    for number in 0..2 * cores {
        let count = "test -e file-0 && for n in $(seq 300000); do :; done";
        write_poc(&home.join(format!("batch/{number}")), 3, "", count)?;
    }
    let ratio = run(home, "batch", true)?.div_duration_f64(run(home, "batch", false)?);
    let goal = GOAL_FOR_BATCH * cores as f64;
    println!("a batch is {ratio:.2} times as fast on {cores} cores as on one; the goal is {goal:.2}");
    Ok(if is_met && ratio >= goal { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn write_poc(dir: &Path, attempts: u32, target: &str, step: &str) -> Result<()> {
    fs::create_dir_all(dir)?;
    let steps = format!("[attack]\nrun = '{step}; true'\n[control]\nrun = '{step}'");
    let toml = format!(
        "format = 1\nclaim = 'a'\nattempts = {attempts}\n[target]\n{target}\n{steps}\n[oracle]\nkind = 'crash'\n"
    );
    Ok(fs::write(dir.join("poc.toml"), toml)?)
}

/// On one core, trials run one after another.
fn run(home: &Path, poc: &str, on_one_core: bool) -> Result<Duration> {
    let mut command = Command::new("env");
    if on_one_core {
        command.args(["taskset", "--cpu-list", "0"]);
    }
    command.args([
        env!("CARGO_BIN_EXE_auditdeck"),
        "poc",
        "run",
        "--backend",
        "bubblewrap",
        "--target",
        "project",
        poc,
    ]);
    command
        .current_dir(home)
        .env_clear()
        .env("HOME", home)
        .env("PATH", std::env::var_os("PATH").unwrap_or_default());
    let (start, output) = (Instant::now(), command.output()?);
    ensure!(output.status.success(), "{output:?}");
    Ok(start.elapsed())
}
