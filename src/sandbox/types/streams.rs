//! A command's standard streams. They are always pipes or a PTY made for it, never the caller's own.

use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::OwnedFd;

use serde::{Deserialize, Serialize};

use super::Environment;

/// Which kind of streams a proof was made with, and holds for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attachment {
    Pipes,
    Terminal,
}

/// The command's side of its streams.
pub struct Streams {
    pub(in crate::sandbox) ends: [OwnedFd; 3],
    term: Option<String>,
}

/// The caller's side of [`Streams::pipes`].
pub struct Pipes {
    pub stdin: PipeWriter,
    pub stdout: PipeReader,
    /// `None` if it was merged into `stdout`.
    pub stderr: Option<PipeReader>,
}

impl Streams {
    pub fn pipes() -> io::Result<(Self, Pipes)> {
        let (mut streams, mut pipes) = Self::merged_pipes()?;
        let (stderr, error) = io::pipe()?;
        (streams.ends[2], pipes.stderr) = (error.into(), Some(stderr));
        Ok((streams, pipes))
    }

    /// Output and errors share one pipe, which keeps their order.
    pub fn merged_pipes() -> io::Result<(Self, Pipes)> {
        let ((input, stdin), (stdout, output)) = (io::pipe()?, io::pipe()?);
        let ends = [input.into(), output.try_clone()?.into(), output.into()];
        Ok((Self { ends, term: None }, Pipes { stdin, stdout, stderr: None }))
    }

    /// The slave side of a fresh PTY, which becomes the command's controlling terminal. `term` is its `TERM`.
    pub fn terminal(slave: OwnedFd, term: &str) -> io::Result<Self> {
        // This call succeeds only on the caller's own terminal.
        if !rustix::termios::isatty(&slave) || rustix::termios::tcgetsid(&slave).is_ok() {
            return Err(io::Error::other("a sandbox needs a PTY of its own"));
        }
        Ok(Self { ends: [slave.try_clone()?, slave.try_clone()?, slave], term: Some(term.to_owned()) })
    }

    pub(in crate::sandbox) fn attachment(&self) -> Attachment {
        if self.term.is_some() { Attachment::Terminal } else { Attachment::Pipes }
    }

    /// What the user has allowlisted stays.
    pub(in crate::sandbox) fn add_variables(&self, environment: &mut Environment) {
        if let Some(term) = &self.term {
            environment.entry("TERM".to_owned()).or_insert_with(|| term.into());
            environment.entry("LANG".to_owned()).or_insert_with(|| "C.UTF-8".into());
        }
    }
}
