//! What a trial runs, and what came of it.

use std::time::Duration;

use crate::sandbox::types::{Control, Size, Status};

/// Each command is a line for `sh -c`, and starts in `/src`.
#[derive(Clone, Debug)]
pub struct Trial {
    /// `/src` has only the PoC's overlay. The step then runs even if the setup or the server fails.
    pub is_blank: bool,
    pub setup: Option<String>,
    pub serve: Option<Serve>,
    pub step: String,
    pub observe: Option<String>,
    /// `POC_SECRET`, which only the setup and the server get.
    pub secret: String,
    /// `POC_TOKEN`, which only the step gets.
    pub token: String,
    /// The step is ended when it has run this long.
    pub step_time: Option<Duration>,
    /// The server, or without one the step, is ended when it uses more than this.
    pub memory: Option<Size>,
}

#[derive(Clone, Debug)]
pub struct Serve {
    pub command: String,
    pub port: u16,
}

/// A phase is `None` if it was not run.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub setup: Option<Phase>,
    pub serve: Option<Phase>,
    pub step: Option<Phase>,
    pub observe: Option<Phase>,
    pub port_opened: bool,
    pub isolation: Isolation,
    /// The step ran for all of [`Trial::step_time`].
    pub outlasted: bool,
    /// [`Trial::memory`] was passed.
    pub passed_memory: bool,
    /// A limit of the sandbox that ended the trial, or that something in it ran into.
    pub limit: Option<Control>,
    /// Why the trial broke off, if no phase and no limit explains it. It may quote a service's log.
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    /// The step's place is a sandbox of its own, which reaches only the server's port.
    Isolated,
    #[default]
    NoServe,
    /// There is a server, but the step ran beside it, for this reason.
    Unavailable(String),
}

#[derive(Clone, Debug, Default)]
pub struct Phase {
    /// `None` if it did not end by itself. A shell that outlives its program reports signal N as `Exited(128 + N)`.
    pub status: Option<Status>,
    /// Standard output and error, in order.
    pub output: Vec<u8>,
    /// There was more output than is kept.
    pub cut: bool,
    pub elapsed: Duration,
}

impl Phase {
    pub fn has_succeeded(&self) -> bool {
        self.status == Some(Status::Exited(0))
    }
}
