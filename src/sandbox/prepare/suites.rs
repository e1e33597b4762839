//! Runs a target's tests as a later launch would, to find a command that works.

use std::path::Path;

use anyhow::Result;

use super::progress::{Progress, for_each_line};
use crate::base::files::OpenDirectory;
use crate::base::text;
use crate::sandbox::dependencies::TestRun;
use crate::sandbox::ecosystem::{Inventory, Suite, read};
use crate::sandbox::launch::{Launch, Sandbox};
use crate::sandbox::types::Streams;

/// Some runners print one of these and succeed.
const NO_TESTS: &[&str] = &["Ran 0 tests ", "No tests were found", "# tests 0", "\u{2139} tests 0"];

/// A server's port, as it stands in a refused connection's message, and the service that would answer.
const SERVICE_PORTS: &[(&str, &str)] = &[("5432", "postgres"), ("6379", "redis")];

pub struct SuiteResult {
    /// The command that passed, or else the first that was tried.
    pub run: TestRun,
    /// How it ended, with any advice.
    pub summary: String,
}

/// The tests of a project that only has a build system.
pub(super) fn of_build_system(target: &OpenDirectory, inventory: &Inventory) -> Option<Suite> {
    let content = |name: &str| read(target, Path::new(name)).ok().flatten();
    let makefile = ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(content).unwrap_or_default();
    let has_rule = |name: &&str| {
        makefile.lines().any(|line| line.split_once(':').is_some_and(|it| it.0.trim_end() == *name))
    };
    let mut commands: Vec<_> =
        ["test", "check"].into_iter().filter(has_rule).map(|rule| format!("make {rule}")).collect();
    if inventory.paths().any(|path| path == Path::new("CMakeLists.txt")) {
        commands.push(
            "cmake -B /scratch/build && cmake --build /scratch/build && ctest --test-dir /scratch/build"
                .into(),
        );
    }
    (!commands.is_empty()).then_some(Suite(commands))
}

/// Tries the suite's commands in turn. `None` if it has none.
pub fn run_suite(sandbox: &Sandbox, suite: &Suite, on_progress: fn(Progress)) -> Result<Option<SuiteResult>> {
    let mut first = None;
    for command in &suite.0 {
        on_progress(Progress::Notice(&format!("testing with {}", text::one_line(command))));
        let result = run(sandbox, command, on_progress)?;
        if result.run.passed {
            return Ok(Some(result));
        }
        first.get_or_insert(result);
    }
    Ok(first)
}

fn run(sandbox: &Sandbox, command: &str, on_progress: fn(Progress)) -> Result<SuiteResult> {
    let (streams, pipes) = Streams::merged_pipes()?;
    let launch = Launch { command: ["sh", "-c", command].map(Into::into).into(), ..Launch::default() };
    let running = sandbox.launch(launch, streams)?;
    drop(pipes.stdin);
    let (mut found_none, mut service) = (false, None);
    for_each_line(pipes.stdout, |line| {
        found_none |= NO_TESTS.iter().any(|start| line.starts_with(start));
        if line.to_ascii_lowercase().contains("refused") {
            service = service.or(SERVICE_PORTS.iter().find(|(port, _)| line.contains(port)).map(|it| it.1));
        }
        on_progress(Progress::Output(line));
    });
    let outcome = running.wait()?;
    let (status, seconds) = (outcome.exit_code(), outcome.elapsed.as_secs_f64());
    let summary = match (status, outcome.ended_by, service) {
        _ if found_none => "found no tests".to_owned(),
        (0, ..) => format!("passed in {seconds:.1} s"),
        (_, Some(limit), _) => format!("reached the {limit} limit, which sandbox.toml can raise"),
        (_, None, Some(service)) => format!("failed with status {status}; it may need --service {service}"),
        (_, None, None) => format!("failed with status {status}"),
    };
    Ok(SuiteResult { run: TestRun { command: command.into(), passed: status == 0 && !found_none }, summary })
}
