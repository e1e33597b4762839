//! The part of a fetch that runs in the sandbox. It runs the package manager, relays its connections to the
//! proxy's socket, and writes what was fetched to standard output.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::thread;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{dir_stream, proxy};
use crate::sandbox::ecosystem::paths::normalise;
use crate::sandbox::ecosystem::{Job, WORK};
use crate::sandbox::host::ipc;
use crate::sandbox::network::routes::Endpoint;
use crate::sandbox::types::{PROXY_DIR, TARGET};

pub const STAGE: &str = "__prepare-fetch";

/// The files in [`PROXY_DIR`].
pub const PROGRAM: &str = "auditdeck";
pub const JOB: &str = "job.json";
pub const SOCKET: &str = "proxy";

/// The content of [`JOB`].
#[derive(Serialize, Deserialize)]
pub struct Request {
    pub job: Job,
    /// The endpoints that the user allowed to be private.
    pub private: Vec<Endpoint>,
}

/// The first message on standard output. The directory's stream follows `Fetched`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Fetched,
    MissingProgram(String),
    Failed(String),
}

pub fn main() -> ExitCode {
    let answer = || -> Result<()> {
        let Request { job, private } = serde_json::from_slice(&fs::read(Path::new(PROXY_DIR).join(JOB))?)?;
        let report = perform(&job, &private).unwrap_or_else(|error| Report::Failed(format!("{error:#}")));
        let mut sink =
            BufWriter::with_capacity(1 << 16, File::from(io::stdout().as_fd().try_clone_to_owned()?));
        ipc::send(&mut sink, &report)?;
        if matches!(report, Report::Fetched) {
            let root = Path::new(WORK).join(&job.result);
            dir_stream::send(&root, &mut sink, |link, target| retarget(&root, link, target))?;
        }
        Ok(sink.flush()?)
    };
    answer().map(|()| ExitCode::SUCCESS).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "{error:#}");
        ExitCode::FAILURE
    })
}

fn perform(job: &Job, private: &[Endpoint]) -> Result<Report> {
    let work = Path::new(WORK);
    let with_dirs = |path: &Path| {
        let path = work.join(path);
        fs::create_dir_all(path.parent().unwrap_or(work)).map(|()| path)
    };
    fs::create_dir_all(work.join(&job.result))?;
    for (path, content) in &job.files {
        fs::write(with_dirs(path)?, content)?;
    }
    for path in &job.links {
        std::os::unix::fs::symlink(Path::new(TARGET).join(path), with_dirs(path)?)?;
    }
    // Go never asks a proxy for a loopback address, so a mirror there gets the same port in here.
    for endpoint in private {
        if let Some(Ok(listener)) =
            endpoint.loopback().map(|address| TcpListener::bind((address, endpoint.port)))
        {
            relay(listener, Some(endpoint.clone()));
        }
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on loopback")?;
    let proxy = format!("http://{}", listener.local_addr()?);
    relay(listener, None);

    for step in &job.steps {
        let (program, arguments) = step.command.split_first().context("a step has no command")?;
        let output = match &step.output {
            Some(path) => Stdio::from(File::create(with_dirs(path)?)?),
            None => io::stderr().into(),
        };
        let mut command = Command::new(program);
        command.args(arguments).current_dir(work.join(&step.dir)).stdin(Stdio::null()).stdout(output);
        command.envs(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &proxy)));
        let status = match command.envs(job.env.iter().cloned()).status() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Report::MissingProgram(program.clone()));
            }
            status => status.with_context(|| format!("cannot run {program}"))?,
        };
        ensure!(status.success(), "{program} failed ({status})");
    }
    fs::create_dir_all(work.join(&job.result))?;
    Ok(Report::Fetched)
}

/// Passes connections to the proxy: as they are, or as a tunnel to `endpoint`.
fn relay(listener: TcpListener, endpoint: Option<Endpoint>) {
    let pass = |client: TcpStream, endpoint: Option<Endpoint>| -> io::Result<()> {
        let mut proxy_dir = UnixStream::connect(Path::new(PROXY_DIR).join(SOCKET))?;
        if let Some(endpoint) = endpoint {
            write!(proxy_dir, "CONNECT {endpoint} HTTP/1.1\r\n\r\n")?;
            if !proxy::read_head(&mut proxy_dir)?.starts_with(b"HTTP/1.1 200") {
                return Ok(());
            }
        }
        proxy::splice(&proxy_dir, &client);
        Ok(())
    };
    thread::spawn(move || {
        let mut has_reported = false;
        for client in listener.incoming() {
            let endpoint = endpoint.clone();
            // At the limit on threads the connection is dropped, and its owner tries again.
            let served =
                client.and_then(|client| thread::Builder::new().spawn(move || pass(client, endpoint)));
            if let Err(error) = served {
                if !std::mem::replace(&mut has_reported, true) {
                    let _ =
                        writeln!(io::stderr(), "the relay to the proxy cannot accept a connection: {error}");
                }
                thread::sleep(proxy::ACCEPT_PAUSE);
            }
        }
    });
}

/// A link out of `root`, as npm makes for a workspace, must lead into the target once it is mounted.
fn retarget(root: &Path, link: &Path, target: PathBuf) -> PathBuf {
    let leads_to = link.parent().and_then(|dir| normalise(&dir.join(&target)));
    let outside = leads_to.filter(|place| !place.starts_with(root));
    outside.and_then(|place| Some(Path::new(TARGET).join(place.strip_prefix(WORK).ok()?))).unwrap_or(target)
}
