//! The supervisor's socket: one order in, its status out. It lies outside everything that the container has.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::status::Status;
use crate::agent::gateway::Caps;
use crate::base::log::LogError;
use crate::base::socket::{self, SocketFile};

const NAME: &str = "control.sock";
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Report,
    Stop,
    /// Takes these caps, and ends a wait for a limit to reset.
    GoOn(Caps),
}

/// Takes no more orders once it is dropped.
pub struct Server {
    _socket: SocketFile,
}

impl Server {
    pub fn start(directory: &Path, obey: impl Fn(Order) -> Status + Send + 'static) -> io::Result<Self> {
        let (listener, socket) = socket::listen(&directory.join(NAME))?;
        let serve = move |mut client: &UnixStream| {
            client.set_read_timeout(Some(TIMEOUT))?;
            let status = obey(serde_json::from_reader(BufReader::new(client))?);
            client.write_all(&serde_json::to_vec(&status)?)
        };
        thread::Builder::new().spawn(move || {
            for client in listener.incoming() {
                if client.and_then(|client| serve(&client)).or_log("answer on the control socket").is_none() {
                    thread::sleep(Duration::from_millis(20));
                }
            }
        })?;
        Ok(Self { _socket: socket })
    }
}

/// `None` if there is no supervisor, or it ended before it answered.
pub fn send(directory: &Path, order: Order) -> io::Result<Option<Status>> {
    use io::ErrorKind::{
        BrokenPipe, ConnectionRefused, ConnectionReset, NotConnected, NotFound, UnexpectedEof,
    };

    let ask = || -> io::Result<Status> {
        // A socket's path may have only about a hundred bytes.
        let directory = File::open(directory)?;
        let mut stream = UnixStream::connect(format!("/proc/self/fd/{}/{NAME}", directory.as_raw_fd()))?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.write_all(&serde_json::to_vec(&order)?)?;
        stream.shutdown(Shutdown::Write)?;
        Ok(serde_json::from_reader(BufReader::new(stream))?)
    };
    match ask() {
        Err(error)
            if matches!(
                error.kind(),
                NotFound | ConnectionRefused | ConnectionReset | BrokenPipe | NotConnected | UnexpectedEof
            ) =>
        {
            Ok(None)
        }
        answer => answer.map(Some),
    }
}
