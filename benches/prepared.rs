//! How long a prepared Rust or Go project's tests take in the sandbox, against their warm time on the host, at one CPU.
//!
//! The projects are generated. Their tests do almost nothing, so the time is that of the build tool and of starting
//! each test program, which is where the sandbox could lose.

#[path = "../tests/prepare/registry.rs"]
mod registry;

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use self::registry::{Registry, write};

const BINARY: &str = env!("CARGO_BIN_EXE_auditdeck");
const ROUNDS: usize = 11;
const GOAL: f64 = 1.3;

/// Test programs in each project.
const PARTS: usize = 10;

fn main() -> Result<ExitCode> {
    let (home, registry) = (tempfile::tempdir()?, Registry::start());
    let (rust, go) = (home.path().join("rust"), home.path().join("go-project"));
    registry.cargo_project(&rust);
    registry.go_project(&go);
    let manifest = std::fs::read_to_string(rust.join("Cargo.toml"))?.replace("doctest = false", "");
    let examples =
        (0..PARTS).map(|it| format!("/// ```\n/// shop::part_{it}();\n/// ```\npub fn part_{it}() {{}}\n"));
    write(&rust, &[("Cargo.toml", &manifest), ("src/lib.rs", &examples.collect::<String>())]);
    for part in 0..PARTS {
        write(
            &rust,
            &[(
                &format!("tests/part_{part}.rs"),
                "#[test]\nfn greets() { assert!(!greeting::TEXT.is_empty()) }",
            )],
        );
        write(
            &go,
            &[(&format!("part{part}/shop_test.go"), &std::fs::read_to_string(go.join("shop_test.go"))?)],
        );
    }
    let sysroot = String::from_utf8(Command::new("rustc").args(["--print", "sysroot"]).output()?.stdout)?;
    let path = format!("{}/bin:/usr/bin:/bin", sysroot.trim());
    let source = format!(
        "[source]\ncrates-io.replace-with = 'own'\nown.registry = 'sparse+{}'",
        registry.url("/index/")
    );
    write(home.path(), &[(".cargo/config.toml", &source)]);

    let mut is_met = true;
    for (project, tests) in [(&rust, "cargo test"), (&go, "go test -count=1 ./...")] {
        let command = |program: &str| {
            let mut command = Command::new(program);
            command.env_clear().env("HOME", home.path()).env("PATH", &path).current_dir(project);
            command.env("GOPROXY", registry.url("/go")).env("GOFLAGS", "-modcacherw");
            command
        };
        let sandbox = |verb: &str| {
            let mut command = command(BINARY);
            command.args(["sandbox", verb, "--toolchain", sysroot.trim(), "--env=PATH"]).arg(project);
            command
        };
        let (mut host, mut inside) = (command("taskset"), sandbox("run"));
        host.args(["-c", "0"]).args(tests.split(' '));
        inside.args(["--writable", "--"]).args(tests.split(' '));
        time(sandbox("prepare").args(["--yes", "--no-tests"]).args(registry.mirror_flags()))?;
        is_met &= compare(project, tests, [&mut host, &mut inside])?;
    }
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn compare(project: &Path, tests: &str, mut commands: [&mut Command; 2]) -> Result<bool> {
    let mut times = [Vec::new(), Vec::new()];
    // The first round warms the host's build, and makes the proof.
    for round in 0..=ROUNDS {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            let time = time(command)?;
            times.extend((round > 0).then_some(time));
        }
    }
    let [host, inside] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
    let (name, ratio) = (project.file_name().unwrap_or_default().display(), inside.div_duration_f64(host));
    println!(
        "{name}: `{tests}` takes {host:.2?} on the host and {inside:.2?} in the sandbox, {ratio:.2} times; the goal is {GOAL}"
    );
    Ok(ratio <= GOAL)
}

fn time(command: &mut Command) -> Result<Duration> {
    let start = Instant::now();
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(start.elapsed())
}
