//! How long `true` takes in the sandbox, with its proof cached: against the operators' Docker wrapper, and on a
//! large checkout against a small one.
//!
//! Run `.ci/sandbox-setup` first. The launches alternate, so that a busy moment slows all of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const BINARY: &str = env!("CARGO_BIN_EXE_auditdeck");
const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

const ROUNDS: usize = 30;
const GOAL_AGAINST_WRAPPER: f64 = 10.0;
const GOAL_FOR_LARGE: f64 = 2.0;

const SMALL: usize = 1_000;
const LARGE: usize = 200_000;
const FILES_PER_DIRECTORY: usize = 20;

/// A finding of the sample run.
const FINDING: &str = "orders/search/tenant-id-from-body";

/// auditdeck reads a directory at every launch for as long as its last change is this recent.
const SETTLING: Duration = Duration::from_secs(4);

fn main() -> Result<ExitCode> {
    let parts: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|it| it == part);
    let home = tempfile::tempdir()?;
    let small = Checkout::make(home.path(), SMALL)?;
    let mut is_met = !is_wanted("wrapper") || against_the_wrapper(&small)?;
    if is_wanted("writable") || is_wanted("repro") {
        let checkouts = [small, Checkout::make(home.path(), LARGE)?];
        if is_wanted("writable") {
            is_met &=
                large_against_small("sandbox run --writable", &checkouts, |it| it.launch(&["--writable"]))?;
        }
        if is_wanted("repro") {
            is_met &= large_against_small("repro --at commit", &checkouts, Checkout::repro)?;
        }
    }
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn against_the_wrapper(checkout: &Checkout) -> Result<bool> {
    let mut wrapper = checkout.command(&format!("{REPOSITORY}/tests/sandbox/operators-wrapper.sh"));
    wrapper.arg(&checkout.target).arg("true");
    let mut docker = checkout.command(BINARY);
    docker.args(["sandbox", "run", "--backend", "docker"]).arg(&checkout.target).args(["--", "true"]);
    let [bubblewrap, wrapper, _] = medians([
        ("sandbox run, bubblewrap".into(), checkout.launch(&[])),
        ("the Docker wrapper".into(), wrapper),
        ("sandbox run, docker".into(), docker),
    ])?;
    let ratio = wrapper.div_duration_f64(bubblewrap);
    println!("bubblewrap is {ratio:.1} times as fast as the wrapper; the goal is {GOAL_AGAINST_WRAPPER}\n");
    Ok(ratio >= GOAL_AGAINST_WRAPPER)
}

fn large_against_small(
    name: &str,
    checkouts: &[Checkout; 2],
    command: fn(&Checkout) -> Command,
) -> Result<bool> {
    let [small, large] =
        medians(checkouts.each_ref().map(|it| (format!("{name}, {} files", it.files), command(it))))?;
    let ratio = large.div_duration_f64(small);
    println!("the large checkout takes {ratio:.2} times as long; the goal is at most {GOAL_FOR_LARGE}\n");
    Ok(ratio <= GOAL_FOR_LARGE)
}

fn medians<const N: usize>(mut launches: [(String, Command); N]) -> Result<[Duration; N]> {
    let mut round = || -> Result<Vec<_>> {
        launches.iter_mut().map(|(name, command)| time(command).context(name.clone())).collect()
    };
    // The first round makes the proof and the copy of the commit, and the second caches their scans.
    let first = round()?;
    std::thread::sleep(SETTLING);
    round()?;
    let rounds = (0..ROUNDS).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        times.sort();
        let (name, median, first) = (&launches[index].0, times[ROUNDS / 2], first[index]);
        let (least, most) = (times[0], times[ROUNDS - 1]);
        println!("{name:<38} median {median:>8.1?}   range {least:.1?} to {most:.1?}   first {first:.1?}");
        median
    }))
}

fn time(command: &mut Command) -> Result<Duration> {
    let start = Instant::now();
    let output = command.output()?;
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(start.elapsed())
}

/// A git repository with one commit, and a run that audited it.
struct Checkout {
    files: usize,
    home: PathBuf,
    target: PathBuf,
    run: PathBuf,
}

impl Checkout {
    fn make(home: &Path, files: usize) -> Result<Self> {
        let (target, run) =
            (home.join(format!("project-{files}")), home.join(format!("audit-{files}/run-1")));
        for number in 0..files / FILES_PER_DIRECTORY {
            let dir = target.join(format!(
                "part-{}/package-{}/module-{}",
                number / 500,
                number / 20 % 25,
                number % 20
            ));
            fs::create_dir_all(&dir)?;
            for file in 0..FILES_PER_DIRECTORY {
                fs::write(dir.join(format!("file-{file}.txt")), format!("{number} {file}\n"))?;
            }
        }
        let checkout = Self { files, home: home.to_owned(), target, run };
        checkout.git(&["init", "-q"])?;
        // With this, git writes one pack, as a clone has, and not a file for each object.
        checkout.git(&["-c", "core.bigFileThreshold=1", "add", "-A"])?;
        checkout.git(&[
            "-c",
            "user.name=a",
            "-c",
            "user.email=a@example.test",
            "-c",
            "gc.auto=0",
            "commit",
            "-qm",
            "a",
        ])?;
        let commit = checkout.git(&["rev-parse", "HEAD"])?;
        let metadata = serde_json::json!({
            "repo": format!("project-{files}"), "target": checkout.target, "source_ref": {"commit": commit.trim()},
        });
        fs::create_dir_all(&checkout.run)?;
        fs::write(checkout.run.join("run-metadata.json"), metadata.to_string())?;
        let findings = format!("{REPOSITORY}/tests/fixtures/runs/shop/run-1/findings.json");
        fs::copy(findings, checkout.run.join("findings.json"))?;
        Ok(checkout)
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        let output = self.command("git").current_dir(&self.target).args(arguments).output()?;
        ensure!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.stdin(Stdio::null()).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", &self.home).env("AUDIT_IMAGE", "auditdeck-test:debian");
        command
    }

    fn launch(&self, flags: &[&str]) -> Command {
        let mut command = self.command(BINARY);
        command
            .args(["sandbox", "run", "--backend", "bubblewrap"])
            .args(flags)
            .arg(&self.target)
            .args(["--", "true"]);
        command
    }

    fn repro(&self) -> Command {
        let mut command = self.command(BINARY);
        command
            .args(["repro", "--backend", "bubblewrap", "--at", "commit", FINDING])
            .arg(&self.run)
            .args(["--", "true"]);
        command
    }
}
