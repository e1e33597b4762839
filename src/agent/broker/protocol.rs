//! What a client and the broker say to each other.
//!
//! The client sends one line of JSON. If the launch starts, the broker passes the client's ends of its pipes. Last comes
//! the [`Ending`], as JSON. The broker takes no descriptor from a client.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use serde::{Deserialize, Serialize};

use crate::sandbox::{LimitChoices, Pipes};

/// For a request to arrive, and for an ending to be taken.
pub const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REQUEST_BYTES: usize = 1 << 20;

/// Its paths are absolute.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// None may be above the operator's.
    pub limits: LimitChoices,
    pub no_dependencies: bool,
    /// Output and errors share one pipe, which keeps their order.
    pub merges_output: bool,
    pub work: Work,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Command(Command),
    Pocs(Pocs),
}

/// As the flags of `sandbox run`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    pub target: PathBuf,
    pub words: Vec<OsString>,
    pub writable: Option<bool>,
    pub services: Vec<String>,
    pub only_these_services: bool,
    pub overlay: Option<PathBuf>,
    pub scratch: Option<PathBuf>,
    pub keep: Option<crate::sandbox::Keep>,
}

/// As the flags of `poc run`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pocs {
    pub target: Option<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub json: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ending {
    pub status: u8,
    /// What the broker itself has to say.
    pub notices: Vec<String>,
}

pub fn receive_request(client: impl Read) -> Result<Request> {
    let mut line = Vec::new();
    let mut client = BufReader::new(client.take(MAX_REQUEST_BYTES as u64));
    client.read_until(b'\n', &mut line).context("the request did not arrive")?;
    ensure!(line.len() < MAX_REQUEST_BYTES, "the request is longer than {} MiB", MAX_REQUEST_BYTES >> 20);
    // The parser's own message could quote the whole request.
    serde_json::from_slice(&line).ok().context("the request is not understood")
}

/// They travel with one byte, which JSON takes for white space.
pub fn send_pipes(client: &UnixStream, pipes: Pipes) -> io::Result<()> {
    let mut ends = vec![pipes.stdin.as_fd(), pipes.stdout.as_fd()];
    ends.extend(pipes.stderr.as_ref().map(AsFd::as_fd));
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&ends));
    rustix::net::sendmsg(client, &[IoSlice::new(b" ")], &mut control, SendFlags::empty())?;
    Ok(())
}

pub fn send_ending(mut client: &UnixStream, ending: &Ending) -> io::Result<()> {
    client.set_write_timeout(Some(TIMEOUT))?;
    client.write_all(format!(" {}\n", serde_json::to_string(ending)?).as_bytes())
}

/// A request that has been sent. Dropping it ends the launch.
pub struct Client(UnixStream);

impl Client {
    /// Blocks until the launch starts. There are no pipes if it was refused.
    pub fn send(socket: &Path, request: &Request) -> Result<(Self, Option<Pipes>)> {
        let line = serde_json::to_string(request)? + "\n";
        ensure!(
            line.len() < MAX_REQUEST_BYTES,
            "the command is too long; put it in a file, and use --scratch"
        );
        let mut broker = UnixStream::connect(socket).context("cannot reach the broker")?;
        broker.write_all(line.as_bytes()).context("cannot reach the broker")?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(3))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        rustix::net::recvmsg(&broker, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::empty())
            .context("the broker did not answer")?;
        let pipes = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut ends) => Some(Pipes {
                stdin: ends.next()?.into(),
                stdout: ends.next()?.into(),
                stderr: ends.next().map(Into::into),
            }),
            _ => None,
        });
        Ok((Self(broker), pipes))
    }

    pub fn wait(self) -> Result<Ending> {
        let mut line = String::new();
        let _ = BufReader::new(self.0).read_line(&mut line);
        serde_json::from_str(&line).ok().context("the broker went away")
    }
}
