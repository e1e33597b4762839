//! Runs target code for a contained agent, which cannot start a sandbox itself.
//!
//! A client sends a [`Request`], which has no way to name a backend, a mount or a variable. The broker checks it,
//! copies the directories that it names, and runs `auditdeck sandbox run` or `auditdeck poc run` on the copies. So a
//! launch is proven and limited like any other, and never opens a path that the agent can change.

mod launch;
mod protocol;
mod shared;

use std::fs;
use std::io::{self, Read};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use self::launch::Launch;
use self::protocol::Ending;
pub use self::protocol::{Client, Command, Pocs, Request, Work};
use self::shared::Shared;
use crate::base::log::LogError;
use crate::base::socket::{self, SocketFile};
use crate::base::text;
use crate::sandbox::FAILURE_STATUS;

/// Inside the container, the path of the broker's socket.
pub const SOCKET_VARIABLE: &str = "AUDITDECK_BROKER";

/// Further clients wait their turn.
const MAX_LAUNCHES: usize = 8;
/// Further clients wait to be accepted.
const MAX_CLIENTS: usize = 64;
/// How long a launch has to clean up before it is killed. Its sandbox ends either way.
const GRACE: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_millis(20);

pub struct Config {
    pub target: PathBuf,
    /// The one directory that a request may name paths in: the run, or the drafts of `settle`.
    pub writable: PathBuf,
    pub socket: PathBuf,
    /// For copies. The container must not see it. It is emptied first.
    pub staging: PathBuf,
    /// The run whose PoCs may be tried.
    pub pocs_of: Option<PathBuf>,
    pub allow_weaker_limits: bool,
}

/// Dropping it ends every launch.
pub struct Broker {
    server: Arc<Server>,
    thread: Option<JoinHandle<()>>,
    _socket: SocketFile,
}

struct Server {
    config: Config,
    shared: Shared,
    is_stopping: AtomicBool,
    clients: AtomicUsize,
    launches: AtomicUsize,
}

impl Broker {
    pub fn start(mut config: Config) -> Result<Self> {
        config.target = config.target.canonicalize().with_context(|| text::path(&config.target))?;
        let shared = Shared::open(&config.writable).with_context(|| text::path(&config.writable))?;
        let _ = fs::remove_dir_all(&config.staging);
        fs::create_dir_all(&config.staging).with_context(|| text::path(&config.staging))?;
        let (listener, socket_file) = socket::listen(&config.socket)
            .with_context(|| format!("cannot listen on {}", text::path(&config.socket)))?;
        let server = Arc::new(Server {
            config,
            shared,
            is_stopping: false.into(),
            clients: 0.into(),
            launches: 0.into(),
        });
        let serving = server.clone();
        let thread = thread::Builder::new().name("broker".into()).spawn(move || serving.accept(&listener))?;
        Ok(Self { server, thread: Some(thread), _socket: socket_file })
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.server.is_stopping.store(true, Ordering::SeqCst);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// One of a limited number of places.
struct Place<'a>(&'a AtomicUsize);

impl<'a> Place<'a> {
    fn take(taken: &'a AtomicUsize, limit: usize) -> Option<Self> {
        let place = Self(taken);
        (taken.fetch_add(1, Ordering::SeqCst) < limit).then_some(place)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Server {
    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }

    /// Returns once it has been told to stop, and every client's thread has ended.
    fn accept(&self, listener: &UnixListener) {
        thread::scope(|scope| {
            while !self.is_stopping() {
                let Some(place) = Place::take(&self.clients, MAX_CLIENTS) else {
                    thread::sleep(TICK);
                    continue;
                };
                if is_readable(listener, 10 * TICK) {
                    let serve = |(client, _)| {
                        thread::Builder::new().spawn_scoped(scope, move || {
                            self.serve(&client);
                            drop(place);
                        })
                    };
                    if listener.accept().and_then(serve).or_log("accept a client of the broker").is_none() {
                        thread::sleep(50 * TICK);
                    }
                }
            }
        });
    }

    fn serve(&self, client: &UnixStream) {
        let ending = self.run(client).unwrap_or_else(|error| {
            tracing::warn!("the broker did not run a request: {error:#}");
            Ending { status: FAILURE_STATUS, notices: vec![format!("{error:#}")] }
        });
        // The client may have gone.
        let _ = protocol::send_ending(client, &ending);
    }

    fn run(&self, client: &UnixStream) -> Result<Ending> {
        let request = protocol::receive_request(TimedReader { server: self, client, since: Instant::now() })?;
        // A client says nothing after its request, so anything more is its end.
        let has_gone = || is_readable(client, TICK) || self.is_stopping();
        let _place = loop {
            match Place::take(&self.launches, MAX_LAUNCHES) {
                Some(place) => break place,
                None => ensure!(!has_gone(), "it was stopped while it waited its turn"),
            }
        };
        let launch = Launch::prepare(&self.config, &self.shared, request)?;
        let (mut child, pipes) = launch.spawn().context("cannot start the launch")?;
        // If this fails, the client has gone, which the loop sees.
        let _ = protocol::send_pipes(client, pipes);
        let mut stopped_at = None;
        let status = loop {
            match (child.try_wait(), stopped_at) {
                (Ok(Some(status)), _) => break status,
                (Err(error), _) => bail!("cannot wait for the launch: {error}"),
                (Ok(None), None) if has_gone() => {
                    launch::terminate(&child);
                    stopped_at = Some(Instant::now());
                }
                (Ok(None), None) => {}
                (Ok(None), Some(at)) if at.elapsed() < GRACE => thread::sleep(TICK),
                (Ok(None), Some(_)) => break child.kill().and_then(|()| child.wait())?,
            }
        };
        Ok(launch.finish(status))
    }
}

fn is_readable(socket: impl std::os::fd::AsFd, wait: Duration) -> bool {
    let wait = Timespec::try_from(wait).unwrap_or_default();
    poll(&mut [PollFd::new(&socket, PollFlags::IN)], Some(&wait)).is_ok_and(|ready| ready > 0)
}

/// Reads a request, but gives up when the broker stops or the client takes too long.
struct TimedReader<'a> {
    server: &'a Server,
    client: &'a UnixStream,
    since: Instant,
}

impl Read for TimedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.server.is_stopping() && self.since.elapsed() < protocol::TIMEOUT {
            if is_readable(self.client, TICK) {
                return self.client.read(buffer);
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}
