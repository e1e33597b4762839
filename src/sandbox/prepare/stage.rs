//! One job in the sandbox, seen from outside: a fetch, which has the proxy, or a build, which has no network.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::thread;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;

use super::dir_stream::{self, Contents};
use super::inside::{self, Report, Request};
use super::progress::{Progress, for_each_line};
use super::store::Store;
use crate::base::log::LogError;
use crate::base::text;
use crate::sandbox::ecosystem::{Ecosystem, Job, Message, Part};
use crate::sandbox::host::{ipc, process};
use crate::sandbox::launch::{Launch, Outcome};
use crate::sandbox::network::proxy::{Failure, Proxy};
use crate::sandbox::network::routes::{Refusal, Rules};
use crate::sandbox::proof::{Freshness, prove};
use crate::sandbox::settings::Settings;
use crate::sandbox::types::{Attachment, Control, PROXY_DIR, Size, Streams};

const MAX_MESSAGES: usize = 200;

/// Cargo's output that is not shown: a second line for each crate, and advice that auditdeck already follows.
const NOISE: [&str; 2] = ["Vendoring ", "To use vendored sources"];

/// Where a job's parts are kept until all of them have arrived.
const ARRIVING: &str = "arriving";

pub struct Stage<'a> {
    pub ecosystem: Ecosystem,
    pub settings: &'a Settings,
    /// What the proxy lets through. `None` for no proxy.
    pub rules: Option<Rules>,
    pub store: &'a Store,
    pub on_progress: fn(Progress),
}

/// What a job brought.
#[derive(Default)]
pub struct Results {
    pub parts: Vec<(Part, Contents)>,
    pub messages: Vec<Message>,
}

impl Stage<'_> {
    /// Puts the job's parts into `draft`, all or none. Any downloads there are given to the job, and then deleted.
    pub fn run(self, job: &Job, draft: &Path) -> Result<Results> {
        let Self { ecosystem, settings, rules, store, on_progress } = self;
        let sandbox = prove(settings, Attachment::Pipes, Freshness::CachedWithoutWarnings)?.accept()?;
        let private = tempfile::tempdir_in(draft).context("cannot write in the cache")?;
        let (job_dir, arriving) = (private.path().join("job"), private.path().join(ARRIVING));
        let request = Request { job: job.clone(), private: rules.as_ref().map(|it| it.private.clone()) };
        make_job_dir(&job_dir, &request, draft).context("cannot write in the cache")?;
        let _proxy = match rules {
            Some(rules) => {
                let listener = listen_in(&job_dir).context("cannot set up the proxy")?;
                Some(Proxy::start(listener, rules, reporter(ecosystem, store, on_progress)?)?)
            }
            None => None,
        };

        let (streams, pipes) = Streams::pipes()?;
        let command = vec![Path::new(PROXY_DIR).join(inside::PROGRAM).into(), inside::STAGE.into()];
        let running =
            sandbox.launch_with_proxy(Launch { command, ..Launch::default() }, &job_dir, streams)?;
        let show = move |line: &str| {
            if !NOISE.iter().any(|start| line.trim_start().starts_with(start)) {
                on_progress(Progress::Output(line));
            }
        };
        let stderr_reader = thread::spawn(move || pipes.stderr.map(|stderr| for_each_line(stderr, show)));
        let mut source = BufReader::with_capacity(1 << 16, pipes.stdout);
        let report = ipc::receive(&mut source).ok();
        let received = matches!(report, Some(Report::Done(_)))
            .then(|| receive(&mut source, job, &arriving, settings.limits.disk));
        drop(source);
        let outcome = running.wait()?;
        let _ = stderr_reader.join();
        let (parts, mut messages) = match (received, report) {
            (Some(Ok(parts)), Some(Report::Done(messages))) => (parts, messages),
            (Some(Err(error)), _) if outcome.ended_by.is_none() => bail!("cannot store the result: {error}"),
            (_, report) => return Err(explain(report, &outcome)),
        };
        for (part, _) in &parts {
            let (new, place) = (arriving.join(part.name()), draft.join(part.name()));
            let replaced = private.path().join(part.name());
            let made_room = if place.exists() { fs::rename(&place, replaced) } else { Ok(()) };
            made_room.and_then(|()| fs::rename(new, place)).context("cannot write in the cache")?;
        }
        messages.truncate(MAX_MESSAGES);
        // A step that ran into a limit may only have reported its own failure.
        messages.extend(outcome.limits_reached.iter().map(|limit| Message::Note(reached(*limit))));
        Ok(Results { parts, messages })
    }
}

fn receive(
    source: &mut impl Read,
    job: &Job,
    dir: &Path,
    mut room: Size,
) -> io::Result<Vec<(Part, Contents)>> {
    fs::create_dir(dir)?;
    let mut one = |part: &Part| {
        let contents = dir_stream::receive(source, &dir.join(part.name()), room)?;
        room.0 -= contents.bytes;
        Ok((part.clone(), contents))
    };
    job.results.iter().map(|(part, _)| one(part)).collect()
}

fn make_job_dir(job_dir: &Path, request: &Request, draft: &Path) -> io::Result<()> {
    dir_stream::make_readable_dir(job_dir)?;
    fs::copy(process::own_binary()?, job_dir.join(inside::PROGRAM))?;
    fs::write(job_dir.join(inside::JOB), serde_json::to_vec(request)?)?;
    for (name, mode) in [(inside::PROGRAM, 0o755), (inside::JOB, 0o644)] {
        fs::set_permissions(job_dir.join(name), Permissions::from_mode(mode))?;
    }
    let downloads = Part::Downloads.name();
    match fs::rename(draft.join(&downloads), job_dir.join(&downloads)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        moved => moved,
    }
}

/// The directory lies in one that only we can enter, so only the sandbox can reach the socket.
fn listen_in(job_dir: &Path) -> io::Result<UnixListener> {
    // A socket's path may have only about a hundred bytes.
    let dir = File::open(job_dir)?;
    let listener = UnixListener::bind(format!("/proc/self/fd/{}/{}", dir.as_raw_fd(), inside::SOCKET))?;
    fs::set_permissions(job_dir.join(inside::SOCKET), Permissions::from_mode(0o666))?;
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
            on_progress(Progress::Notice(&message));
        }
    })
}

fn reached(limit: Control) -> String {
    let advice = match limit {
        Control::Disk => "; raise it with --disk, and --memory with it",
        Control::Memory => "; raise it with --memory",
        Control::WallClock => "; raise it with --wall-clock",
        _ => "",
    };
    format!("it reached the {limit} limit{advice}")
}

fn explain(report: Option<Report>, outcome: &Outcome) -> anyhow::Error {
    match (report, outcome.ended_by.or(outcome.limits_reached.first().copied())) {
        (Some(Report::MissingProgram(program)), _) => anyhow!(
            "the sandbox has no {}; install it under /usr, or give its directory with --toolchain and --env PATH=...",
            text::one_line(&program)
        ),
        (_, Some(limit)) => anyhow!(reached(limit)),
        (Some(Report::Failed(cause)), _) => anyhow!("{}", text::one_line(&text::shorten(&cause, 600))),
        _ => anyhow!(
            "auditdeck's own binary ended with status {} in the sandbox; an image needs a glibc as new as this \
             machine's",
            outcome.status.code()
        ),
    }
}
