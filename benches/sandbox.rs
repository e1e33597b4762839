//! How long `true` takes in the bubblewrap sandbox, with its proof cached, and in the operators' Docker wrapper.
//!
//! Run `.ci/sandbox-setup` first. The launches alternate, so that a busy moment slows all of them.

use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

const ROUNDS: usize = 30;
const GOAL: f64 = 10.0;

fn main() -> anyhow::Result<ExitCode> {
    let home = tempfile::tempdir()?;
    let target = home.path().join("project");
    std::fs::create_dir(&target)?;
    for number in 0..1000 {
        std::fs::write(target.join(format!("file-{number}")), "")?;
    }
    let auditdeck = |backend| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_auditdeck"));
        command.args(["sandbox", "run", "--backend", backend]).arg(&target).arg("--");
        command
    };
    let mut wrapper =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sandbox/operators-wrapper.sh"));
    wrapper.arg(&target);
    let mut launches = [
        ("sandbox run, bubblewrap", auditdeck("bubblewrap"), Vec::new()),
        ("the Docker wrapper", wrapper, Vec::new()),
        ("sandbox run, docker", auditdeck("docker"), Vec::new()),
    ];

    for (name, command, _) in &mut launches {
        command
            .arg("true")
            .stdin(Stdio::null())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", home.path()).env("AUDIT_IMAGE", "auditdeck-test:debian");
        // This first launch makes the proof.
        time(command).context(*name)?;
    }
    for _ in 0..ROUNDS {
        for (name, command, times) in &mut launches {
            times.push(time(command).context(*name)?);
        }
    }

    let [bubblewrap, wrapper, _] = launches.map(|(name, _, mut times)| {
        times.sort();
        let median = times[ROUNDS / 2];
        println!("{name:<24} median {median:>8.1?}   range {:.1?} to {:.1?}", times[0], times[ROUNDS - 1]);
        median
    });
    let ratio = wrapper.div_duration_f64(bubblewrap);
    println!(
        "bubblewrap is {ratio:.1} times as fast as the wrapper over {ROUNDS} rounds; the goal is {GOAL}"
    );
    Ok(if ratio >= GOAL { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn time(command: &mut Command) -> anyhow::Result<Duration> {
    let start = Instant::now();
    let status = command.status()?;
    ensure!(status.success(), "the launch failed: {status}");
    Ok(start.elapsed())
}
