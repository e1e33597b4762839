//! Asking tmux, and writing past it to the terminal that is attached.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;
use std::time::Duration;

use crate::base::{child, paths};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: u64 = 64 << 10;

/// The terminal that is attached to our session.
pub struct Client {
    tty: String,
    pub term: String,
    pub process: u32,
    /// tmux knows that it takes OSC 52.
    pub has_clipboard: bool,
}

impl Client {
    pub fn attached() -> Option<Self> {
        let format = "#{client_pid} #{client_tty} #{client_termname} features:#{client_termfeatures}";
        let answer = ask(&["display-message", "-p", format])?;
        let [process, tty, term, features] = answer.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            tty: tty.to_owned(),
            term: term.to_owned(),
            process: process.parse().ok()?,
            has_clipboard: features.contains("clipboard"),
        })
    }

    /// Writes past tmux, in one call, so that tmux's own output cannot come between the sequence's bytes.
    pub fn send(&self, sequence: &[u8]) -> io::Result<()> {
        let mut tty = File::options().write(true).custom_flags(libc::O_NOCTTY).open(&self.tty)?;
        if !tty.is_terminal() {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        tty.write_all(sequence)?;
        // We may have cut into one of tmux's own sequences, or have had screen print a part of ours.
        ask(&["refresh-client", "-t", &self.tty]);
        Ok(())
    }
}

pub fn ask(arguments: &[&str]) -> Option<String> {
    tmux(arguments, "").inspect_err(|error| tracing::debug!("cannot ask tmux: {error}")).ok()
}

pub fn tmux(arguments: &[&str], input: &str) -> anyhow::Result<String> {
    let mut tmux = Command::new("tmux");
    tmux.env("PATH", paths::absolute_search_path()).args(arguments);
    let answer = child::run(&mut tmux, input.as_bytes(), TIMEOUT, MAX_ANSWER_BYTES)?;
    anyhow::ensure!(answer.status.success(), "it ended with {}", answer.status);
    Ok(String::from_utf8_lossy(&answer.stdout).trim().to_owned())
}
