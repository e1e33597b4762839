//! One ecosystem's fetch, seen from outside the sandbox.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::Timestamp;

use super::dir_stream::{self, Contents};
use super::inside::{self, Report, Request};
use super::proxy::{Failure, Proxy};
use super::store::Store;
use crate::base::log::LogError;
use crate::base::text;
use crate::sandbox::dependencies::{Dependencies, FILES, FORMAT, Record};
use crate::sandbox::ecosystem::{Ecosystem, Recipe};
use crate::sandbox::host::{ipc, process};
use crate::sandbox::launch::{Launch, Outcome, Sandbox};
use crate::sandbox::network::routes::{Refusal, Routes};
use crate::sandbox::proof::Proof;
use crate::sandbox::types::{Control, PROXY_DIR, Streams};

const MAX_LINE_BYTES: u64 = 4096;

/// Cargo's output that is not shown: a second line for each crate, and advice that auditdeck already follows.
const NOISE: [&str; 2] = ["Vendoring ", "To use vendored sources"];

pub enum Progress<'a> {
    /// A line from the package manager, and so untrusted.
    Output(&'a str),
    /// A request that did not go through. It is reported once, however often it is made.
    Blocked(&'a str),
}

/// Fetches for one target, in a sandbox that was proven for it.
pub struct Fetcher<'a> {
    pub target: &'a Path,
    pub sandbox: &'a Sandbox,
    pub proof: &'a Proof,
    pub routes: &'a Routes,
    pub store: &'a Store,
    pub on_progress: fn(Progress),
}

impl Fetcher<'_> {
    /// Replaces the ecosystem's current dependencies, but only if everything arrived.
    pub fn fetch(&self, ecosystem: Ecosystem, recipe: &Recipe, named: &[PathBuf]) -> Result<Contents> {
        let Self { target, sandbox, proof, routes, store, on_progress } = *self;
        ensure!(cfg!(target_os = "linux"), "a fetch runs auditdeck itself in the sandbox, so it needs Linux");
        let draft = store.draft(ecosystem).context("cannot write in the cache")?;
        let (proxy_dir, rules) = (draft.path().join("proxy"), routes.rules(ecosystem));
        let request = Request { job: recipe.job.clone(), private: rules.private.clone() };
        let listener = make_proxy_dir(&proxy_dir, &request).context("cannot set up the proxy")?;
        let _proxy = Proxy::start(listener, rules, reporter(ecosystem, store, on_progress)?)?;

        let (streams, pipes) = Streams::pipes()?;
        let command = vec![Path::new(PROXY_DIR).join(inside::PROGRAM).into(), inside::STAGE.into()];
        let running =
            sandbox.launch_with_proxy(Launch { command, ..Launch::default() }, &proxy_dir, streams)?;
        let stderr_reader = thread::spawn(move || pipes.stderr.map(|stderr| pass_on(stderr, on_progress)));
        let mut source = BufReader::with_capacity(1 << 16, pipes.stdout);
        let report = ipc::receive(&mut source).ok();
        let received = matches!(report, Some(Report::Fetched))
            .then(|| dir_stream::receive(&mut source, &draft.path().join(FILES), proof.limits.disk));
        drop(source);
        let outcome = running.wait()?;
        let _ = stderr_reader.join();
        let contents = match received {
            Some(Ok(contents)) => contents,
            Some(Err(error)) if outcome.ended_by.is_none() => bail!("cannot store what was fetched: {error}"),
            _ => return Err(explain(report, &outcome)),
        };

        let dependencies =
            Dependencies { ecosystem, prepared_at: Timestamp::now(), locks: recipe.locks.clone() };
        let record = Record {
            format: FORMAT,
            target: target.into(),
            toolchain: proof.toolchain.clone(),
            named: named.to_vec(),
            dependencies,
        };
        fs::remove_dir_all(proxy_dir)
            .and_then(|()| store.commit(draft, &record))
            .context("cannot write in the cache")?;
        Ok(contents)
    }
}

/// It lies in a directory that only we can enter, so only the sandbox can reach its socket.
fn make_proxy_dir(proxy_dir: &Path, request: &Request) -> io::Result<UnixListener> {
    dir_stream::make_readable_dir(proxy_dir)?;
    fs::copy(process::own_binary()?, proxy_dir.join(inside::PROGRAM))?;
    fs::write(proxy_dir.join(inside::JOB), serde_json::to_vec(request)?)?;
    // A socket's path may have only about a hundred bytes.
    let dir = File::open(proxy_dir)?;
    let listener = UnixListener::bind(format!("/proc/self/fd/{}/{}", dir.as_raw_fd(), inside::SOCKET))?;
    for (name, mode) in [(inside::PROGRAM, 0o755), (inside::JOB, 0o644), (inside::SOCKET, 0o666)] {
        fs::set_permissions(proxy_dir.join(name), Permissions::from_mode(mode))?;
    }
    Ok(listener)
}

/// Appends every refusal to the refusal log, and reports each distinct failure once.
fn reporter(
    ecosystem: Ecosystem,
    store: &Store,
    on_progress: fn(Progress),
) -> Result<impl Fn(Failure) + use<>> {
    let path = store.refusal_log();
    let log = File::options().append(true).create(true).open(&path).with_context(|| text::path(&path))?;
    let reported = Mutex::new(HashSet::new());
    Ok(move |failure: Failure| {
        let message = match failure {
            Failure::Unreachable(endpoint, cause) => format!("cannot reach {endpoint}: {cause}"),
            Failure::NotAccepted(cause) => {
                format!("the proxy cannot accept a connection, and will retry: {cause}")
            }
            Failure::Refused(endpoint, refusal) => {
                let what = endpoint.map_or("a request".to_owned(), |endpoint| endpoint.to_string());
                let line =
                    format!("refused {what}: {}", text::one_line(&text::shorten(&refusal.to_string(), 300)));
                let entry = format!("{:.0} {ecosystem} {line}\n", Timestamp::now());
                (&log).write_all(entry.as_bytes()).or_log("record a refused request");
                match refusal {
                    Refusal::Unlisted => format!("{line}; if you trust it, add --allow {what}"),
                    _ => line,
                }
            }
        };
        if reported.lock().unwrap_or_else(PoisonError::into_inner).insert(message.clone()) {
            on_progress(Progress::Blocked(&message));
        }
    })
}

fn pass_on(stream: impl Read, on_progress: fn(Progress)) {
    let (mut stream, mut line) = (BufReader::new(stream), Vec::new());
    while stream.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        let output = String::from_utf8_lossy(&line);
        if !output.trim().is_empty() && !NOISE.iter().any(|start| output.trim_start().starts_with(start)) {
            on_progress(Progress::Output(output.trim_end()));
        }
        line.clear();
    }
}

fn explain(report: Option<Report>, outcome: &Outcome) -> anyhow::Error {
    let flag = |limit| match limit {
        Control::Disk => "; raise it with --disk, and --memory with it",
        Control::Memory => "; raise it with --memory",
        Control::WallClock => "; raise it with --wall-clock",
        _ => "",
    };
    match (report, outcome.ended_by.or(outcome.limits_reached.first().copied())) {
        (Some(Report::MissingProgram(program)), _) => anyhow!(
            "the sandbox has no {}; install it under /usr, or give its directory with --toolchain and --env PATH=...",
            text::one_line(&program)
        ),
        (_, Some(limit)) => anyhow!("the fetch reached the {limit} limit{}", flag(limit)),
        (Some(Report::Failed(cause)), _) => anyhow!("{}", text::one_line(&text::shorten(&cause, 600))),
        _ => anyhow!(
            "auditdeck's own binary ended with status {} in the sandbox; an image needs a glibc as new as this \
             machine's",
            outcome.status.code()
        ),
    }
}
