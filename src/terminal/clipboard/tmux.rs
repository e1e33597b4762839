//! Copying from inside tmux: into its paste buffer, and on to the terminal of the attached client.

use super::Route;
use super::osc52::{Program, Receiver, Unsendable};
use crate::base::log::LogError;
use crate::terminal::tmux::{Client, ask, tmux};

/// `None` if no tmux server answers.
pub fn copy(text: &str) -> Option<Route> {
    let is_allowed = ask(&["show-options", "-sv", "set-clipboard"])? != "off";
    let client = Client::attached().map(|client| (Receiver::of(&client.term, client.process), client));
    // tmux sends nothing to a terminal that it does not know, and what it sends, mosh drops.
    let tmux_can_send = client.as_ref().is_some_and(|(receiver, client)| {
        client.has_clipboard && receiver.program == Program::Terminal && !receiver.is_behind_mosh
    });
    let load: &[&str] =
        if is_allowed && tmux_can_send { &["load-buffer", "-w", "-"] } else { &["load-buffer", "-"] };
    tmux(load, text).or_log("load tmux's paste buffer")?;
    Some(match client {
        _ if !is_allowed => Route::TmuxBuffer("set-clipboard is off"),
        None => Route::TmuxBuffer("no terminal is attached"),
        Some(_) if tmux_can_send => Route::Tmux,
        Some((receiver, client)) => match receiver.sequence(text).map(|sequence| client.send(&sequence)) {
            Ok(Ok(())) => Route::Tmux,
            Ok(Err(_)) => Route::TmuxBuffer("its terminal is not writable"),
            Err(Unsendable::TooLongForMosh) => Route::TmuxBuffer("too long for mosh"),
            Err(Unsendable::LinuxConsole) => Route::TmuxBuffer("the console has no clipboard"),
        },
    })
}
