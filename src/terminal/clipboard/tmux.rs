//! Copying from inside tmux: into its paste buffer, and on to the terminal of the attached client.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;
use std::time::Duration;

use super::Route;
use super::osc52::{Program, Receiver, Unsendable};
use crate::base::log::LogError;
use crate::base::{child, paths};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: u64 = 64 << 10;

/// The terminal that is attached to our session.
struct Client {
    tty: String,
    receiver: Receiver,
    /// tmux knows that it takes OSC 52.
    has_clipboard: bool,
}

/// `None` if no tmux server answers.
pub fn copy(text: &str) -> Option<Route> {
    let is_allowed = ask(&["show-options", "-sv", "set-clipboard"])? != "off";
    let client = Client::attached();
    // tmux sends nothing to a terminal that it does not know, and what it sends, mosh drops.
    let tmux_can_send = client.as_ref().is_some_and(|client| {
        client.has_clipboard
            && client.receiver.program == Program::Terminal
            && !client.receiver.is_behind_mosh
    });
    let load: &[&str] =
        if is_allowed && tmux_can_send { &["load-buffer", "-w", "-"] } else { &["load-buffer", "-"] };
    tmux(load, text).or_log("load tmux's paste buffer")?;
    Some(match client {
        _ if !is_allowed => Route::TmuxBuffer("set-clipboard is off"),
        None => Route::TmuxBuffer("no terminal is attached"),
        Some(_) if tmux_can_send => Route::Tmux,
        Some(client) => match client.receiver.sequence(text).map(|sequence| client.send(&sequence)) {
            Ok(Ok(())) => Route::Tmux,
            Ok(Err(_)) => Route::TmuxBuffer("its terminal is not writable"),
            Err(Unsendable::TooLongForMosh) => Route::TmuxBuffer("too long for mosh"),
            Err(Unsendable::LinuxConsole) => Route::TmuxBuffer("the console has no clipboard"),
        },
    })
}

impl Client {
    fn attached() -> Option<Self> {
        let format = "#{client_pid} #{client_tty} #{client_termname} features:#{client_termfeatures}";
        let answer = ask(&["display-message", "-p", format])?;
        let [process, tty, term, features] = answer.split(' ').collect::<Vec<_>>()[..] else { return None };
        Some(Self {
            tty: tty.to_owned(),
            receiver: Receiver::of(term, process.parse().ok()?),
            has_clipboard: features.contains("clipboard"),
        })
    }

    /// Writes past tmux, in one call, so that tmux's own output cannot come between the sequence's bytes.
    fn send(&self, sequence: &[u8]) -> io::Result<()> {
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

fn ask(arguments: &[&str]) -> Option<String> {
    tmux(arguments, "").inspect_err(|error| tracing::debug!("cannot ask tmux: {error}")).ok()
}

fn tmux(arguments: &[&str], input: &str) -> anyhow::Result<String> {
    let mut tmux = Command::new("tmux");
    tmux.env("PATH", paths::absolute_search_path()).args(arguments);
    let answer = child::run(&mut tmux, input.as_bytes(), TIMEOUT, MAX_ANSWER_BYTES)?;
    anyhow::ensure!(answer.status.success(), "it ended with {}", answer.status);
    Ok(String::from_utf8_lossy(&answer.stdout).trim().to_owned())
}
