//! The part of a fetch or a build that runs in the sandbox. It runs a job's steps, and writes the job's
//! directories to standard output.

mod snapshot;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use self::snapshot::Snapshot;
use super::dir_stream;
use crate::sandbox::ecosystem::paths::in_source;
use crate::sandbox::ecosystem::{Job, MESSAGES, Message, Part, Step, WORK};
use crate::sandbox::host::ipc;
use crate::sandbox::network::relay;
use crate::sandbox::network::routes::Endpoint;
use crate::sandbox::types::{PROXY_DIR, TARGET};

pub const STAGE: &str = "__prepare-job";

/// The files in [`PROXY_DIR`].
pub const PROGRAM: &str = "auditdeck";
pub const JOB: &str = "job.json";
pub const SOCKET: &str = "proxy";

/// The content of [`JOB`].
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub job: Job,
    /// The endpoints that the user allowed to be private. `None` if there is no proxy.
    pub private: Option<Vec<Endpoint>>,
}

/// The first message on standard output. A stream for each of the job's results follows `Done`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Done(Vec<Message>),
    MissingProgram(String),
    Failed(String),
}

#[derive(Debug, thiserror::Error)]
#[error("there is no {0}")]
struct MissingProgram(String);

pub fn main() -> ExitCode {
    let answer = || -> Result<()> {
        let request: Request = serde_json::from_slice(&fs::read(Path::new(PROXY_DIR).join(JOB))?)?;
        let report = match perform(&request).map_err(anyhow::Error::downcast) {
            Ok(messages) => Report::Done(messages),
            Err(Ok(MissingProgram(program))) => Report::MissingProgram(program),
            Err(Err(error)) => Report::Failed(cause_of(&error)),
        };
        let mut sink =
            BufWriter::with_capacity(1 << 16, File::from(io::stdout().as_fd().try_clone_to_owned()?));
        ipc::send(&mut sink, &report)?;
        if matches!(report, Report::Done(_)) {
            for (_, dir) in &request.job.results {
                dir_stream::send(&Path::new(WORK).join(dir), &mut sink)?;
            }
        }
        Ok(sink.flush()?)
    };
    answer().map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error:#}");
        ExitCode::FAILURE
    })
}

fn perform(Request { job, private }: &Request) -> Result<Vec<Message>> {
    let work = Path::new(WORK);
    fs::create_dir_all(work)?;
    for (path, content) in &job.files {
        fs::write(with_parents(path)?, content)?;
    }
    for path in &job.links {
        std::os::unix::fs::symlink(in_source(path), with_parents(path)?)?;
    }
    let mut variables = Vec::new();
    if let Some(private) = private {
        let socket = Path::new(PROXY_DIR).join(SOCKET);
        relay::start_tunnels(private, &socket);
        let url =
            format!("http://127.0.0.1:{}", relay::start(0, &socket).context("cannot listen on loopback")?);
        let names = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
        variables.extend(names.map(|name| (name.to_owned(), url.clone())));
    }
    variables.extend(job.env.iter().cloned());

    let mut messages = Vec::new();
    let mut run_all = |steps: &[Step]| {
        steps.iter().try_for_each(|step| run(step, &variables).map(|failure| messages.extend(failure)))
    };
    run_all(&job.steps)?;
    if !job.project_steps.is_empty() {
        let packages = job.results.iter().filter_map(|(part, _)| match part {
            Part::Packages(at) => Some(at.clone()),
            _ => None,
        });
        let before = Snapshot::take(TARGET.as_ref(), packages.collect()).context("cannot list /src")?;
        run_all(&job.project_steps)?;
        if let Some((_, dir)) = job.results.iter().find(|(part, _)| *part == Part::Project) {
            before.copy_changes(&work.join(dir)).context("cannot copy what the project built")?;
        }
    }
    for (_, dir) in &job.results {
        fs::create_dir_all(work.join(dir))?;
    }
    messages.extend(written_messages());
    Ok(messages)
}

fn written_messages() -> Vec<Message> {
    let written = fs::read(Path::new(WORK).join(MESSAGES)).unwrap_or_default();
    String::from_utf8_lossy(&written).lines().filter_map(Message::parse).collect()
}

/// What a failed step reported as missing says more than its status.
fn cause_of(error: &anyhow::Error) -> String {
    let missing = written_messages().into_iter().filter_map(|message| match message {
        Message::Missing(text) => Some(text),
        _ => None,
    });
    missing.reduce(|all, next| format!("{all}; {next}")).unwrap_or_else(|| format!("{error:#}"))
}

/// A job's path, once the directory that it lies in exists.
fn with_parents(path: &Path) -> io::Result<PathBuf> {
    let path = Path::new(WORK).join(path);
    fs::create_dir_all(path.parent().unwrap_or(WORK.as_ref())).map(|()| path)
}

/// Returns the step's own message if it failed and has one.
fn run(step: &Step, variables: &[(String, String)]) -> Result<Option<Message>> {
    let (program, arguments) = step.command.split_first().context("a step has no command")?;
    let output = match &step.output {
        Some(path) => Stdio::from(File::create(with_parents(path)?)?),
        None => io::stderr().into(),
    };
    let mut command = Command::new(program);
    command.args(arguments).current_dir(Path::new(WORK).join(&step.dir)).stdin(Stdio::null()).stdout(output);
    let status = match command.envs(variables.iter().cloned()).status() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!(MissingProgram(program.clone())),
        status => status.with_context(|| format!("cannot run {program}"))?,
    };
    match &step.on_failure {
        _ if status.success() => Ok(None),
        Some(message) => Ok(Some(message.clone())),
        None => bail!("{program} failed ({status})"),
    }
}
