//! Desktop notifications through the terminal, as OSC 9. A terminal that does not know it shows nothing.

use std::{env, io};

use super::tmux::Client;
use super::tty::Terminal;
use crate::base::log::LogError;

/// The text is fixed when auditdeck is built, so nothing from a run can get into the sequence.
pub fn send(text: &'static str, terminal: &mut Terminal) -> io::Result<()> {
    let sequence = format!("\x1b]9;auditdeck: {text}\x07");
    if env::var_os("TMUX").is_none_or(|server| server.is_empty()) {
        return terminal.send(sequence);
    }
    // tmux drops the sequence, and by default also one that asks to be passed on. It may be slow to answer.
    std::thread::spawn(move || Client::attached()?.send(sequence.as_bytes()).or_log("send a notification"));
    Ok(())
}
