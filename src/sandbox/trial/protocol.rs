//! What auditdeck and its runner in a sandbox say to each other, over the runner's standard input and output.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::sandbox::host::ipc;
use crate::sandbox::types::{Size, Status};

/// The most bytes that follow one message.
pub const CHUNK: usize = 64 << 10;

/// How much of a phase's output is kept.
pub const MAX_OUTPUT: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    Build,
    Setup,
    Serve,
    Step,
    Observe,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Files and directories that are not to be there, by their full paths.
    Remove(Vec<OsString>),
    Start {
        role: Role,
        command: String,
        variables: Vec<(String, String)>,
        memory: Option<Size>,
    },
    Kill(Role),
    /// Answered with `Done` once the port accepts a connection, and with `Failed` if it will not.
    AwaitPort {
        port: u16,
        within: Duration,
    },
    /// Accept connections on this port, and pass them on. Answered with `Done` or `Failed`.
    Listen(u16),
    /// Answered with `Done` once all that the step sent has been passed on.
    Flush,
    /// Answered with `Done` once the server has dealt with what it got, or has died of it.
    Settle {
        has_step_failed: bool,
    },
    /// Note what `/src` and `/scratch` hold. Answered with `Done` or `Failed`.
    Remember,
    /// Send what has changed since then as `Archive` and `Deleted`. Answered with `Done` or `Failed`.
    SendChanges,
    Link(Link),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Ready,
    Done,
    Failed(String),
    Output(Role),
    Cut(Role),
    /// Comes after all that the phase wrote before it ended.
    Ended {
        role: Role,
        status: Status,
        elapsed: Duration,
    },
    PassedMemory(Role),
    Archive,
    Deleted(Vec<OsString>),
    Link(Link),
}

/// Something that happened to one of the step's connections, for its other end.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Link {
    pub connection: u64,
    pub kind: LinkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LinkKind {
    Open,
    Data,
    /// One `Data` has been written, so another may be sent.
    Written,
    Shut,
    Reset,
}

/// One direction of the conversation. Any thread may send.
#[derive(Clone)]
pub struct Sender(Arc<Mutex<Option<Box<dyn Write + Send>>>>);

impl Sender {
    pub fn new(stream: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Some(Box::new(stream)))))
    }

    /// A failure is left to the reader of the other direction, who sees its end.
    pub fn send(&self, message: &impl Serialize, bytes: &[u8]) {
        let mut frame = Vec::new();
        if ipc::send(&mut frame, &(message, bytes.len())).is_ok()
            && let Some(stream) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner)
        {
            frame.extend(bytes);
            let _ = stream.write_all(&frame);
        }
    }

    pub fn close(&self) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

pub fn receive<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<(T, Vec<u8>)> {
    let (message, length): (T, usize) = ipc::receive(&mut *stream)?;
    if length > CHUNK {
        return Err(io::Error::other("the message is too long"));
    }
    let mut bytes = vec![0; length];
    stream.read_exact(&mut bytes).map(|()| (message, bytes))
}
