//! The deck before there is a run to show.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use crossterm::event::Event as Input;
use tokio::sync::mpsc;

use crate::audit::run::Run;
use crate::base::signals::{self, StopSignals};
use crate::deck::app::event::Event;
use crate::deck::config::key::KeyPress;
use crate::deck::ui::Screen;
use crate::review::session::Session;
use crate::terminal::tty::Terminal;

/// Continues with the first run that appears, or breaks with an exit status.
pub async fn wait(
    session: &Session,
    screen: &Screen,
    terminal: &mut Terminal,
    updates: &mut mpsc::Receiver<Event>,
    stops: &mut StopSignals,
) -> io::Result<ControlFlow<u8, Arc<Run>>> {
    loop {
        terminal.draw(|buffer| {
            screen.draw_waiting(&session.finder.root, buffer);
            None
        })?;
        tokio::select! {
            signal = stops.next() => return Ok(ControlFlow::Break(signals::status(signal))),
            Some(update) = updates.recv() => if let Event::Reloaded(run, ..) = update {
                return Ok(ControlFlow::Continue(run));
            },
            input = terminal.next_input() => if let Input::Key(key) = input? {
                let press = KeyPress::from(key);
                if press.typed() == Some('q') || press.control() == Some('c') {
                    return Ok(ControlFlow::Break(0));
                }
            },
        }
    }
}
