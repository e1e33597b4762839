//! Copying from inside tmux: into its paste buffer, and on to the terminal of the attached client.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Command, Stdio};

use super::Route;
use super::osc52::{Program, Receiver, Unsendable};
use crate::base::log::LogError;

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
    load_buffer(text, is_allowed && tmux_can_send).or_log("load tmux's paste buffer")?;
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

fn tmux() -> Command {
    let mut tmux = Command::new("tmux");
    tmux.env("PATH", crate::base::paths::absolute_search_path()).stderr(Stdio::null());
    tmux
}

fn ask(arguments: &[&str]) -> Option<String> {
    let answer = tmux().args(arguments).output().ok().filter(|answer| answer.status.success())?;
    Some(String::from_utf8_lossy(&answer.stdout).trim().to_owned())
}

fn load_buffer(text: &str, sets_clipboard: bool) -> io::Result<()> {
    let mut command = tmux();
    command.arg("load-buffer").args(sets_clipboard.then_some("-w")).arg("-");
    let mut loading = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
    let written = loading.stdin.take().map_or(Ok(()), |mut input| input.write_all(text.as_bytes()));
    if loading.wait()?.success() { written } else { Err(io::Error::other("tmux did not take the text")) }
}
