//! auditdeck's own writes to the user's clipboard. It never reads one.
//!
//! Only a desktop confirms a copy. A terminal that ignores OSC 52 says nothing, so every other route is
//! reported as sent, and never as copied.

mod osc52;
mod tmux;

use std::{env, io};

use self::osc52::Receiver;
use crate::base::log::LogError;
use crate::terminal::tty::{Terminal, is_remote};

/// The way that a copy went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Route {
    #[strum(to_string = "to the clipboard")]
    Desktop,
    #[strum(to_string = "through tmux")]
    Tmux,
    /// tmux has it, but may not or cannot pass it on.
    #[strum(to_string = "to tmux's paste buffer only")]
    TmuxBuffer(&'static str),
    #[strum(to_string = "through screen")]
    Screen,
    #[strum(to_string = "to the terminal")]
    Terminal,
}

impl Route {
    /// What to tell the user, where `what` is such as "12 lines".
    pub fn describe(self, what: &str) -> String {
        match self {
            Self::Desktop => format!("copied {what} {self}"),
            Self::TmuxBuffer(why) => format!("saved {what} {self}: {why}"),
            Self::Tmux | Self::Screen | Self::Terminal => {
                format!("sent {what} {self} (OSC 52), unconfirmed: paste to check")
            }
        }
    }

    /// The same in a few words, for a notice that also shows the text. `None` if the copy is confirmed.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Desktop => None,
            Self::TmuxBuffer(_) => Some("In tmux's buffer only"),
            Self::Tmux | Self::Screen | Self::Terminal => Some("Sent, unconfirmed"),
        }
    }
}

#[derive(Default)]
pub struct Clipboard {
    /// On X11 and Wayland a copy lasts only as long as its owner.
    desktop: Option<arboard::Clipboard>,
}

impl Clipboard {
    pub fn copy(&mut self, text: &str, terminal: &mut Terminal) -> io::Result<Route> {
        self.copy_without_terminal(text).map_or_else(|| copy_through_terminal(text, terminal), Ok)
    }

    /// Tries the desktop and then tmux, either of which may block. `None` if neither took the text.
    pub fn copy_without_terminal(&mut self, text: &str) -> Option<Route> {
        if at_a_desktop() && self.copy_to_desktop(text).or_log("copy to the desktop's clipboard").is_some() {
            return Some(Route::Desktop);
        }
        // The variable may have outlived its server.
        is_set("TMUX").then(|| tmux::copy(text)).flatten()
    }

    fn copy_to_desktop(&mut self, text: &str) -> Result<(), arboard::Error> {
        match &mut self.desktop {
            Some(desktop) => desktop.set_text(text),
            None => self.desktop.insert(arboard::Clipboard::new()?).set_text(text),
        }
    }
}

/// Sends the text as OSC 52.
pub fn copy_through_terminal(text: &str, terminal: &mut Terminal) -> io::Result<Route> {
    let mut receiver = Receiver::of(&env::var("TERM").unwrap_or_default(), std::process::id());
    if is_set("STY") {
        receiver.program = osc52::Program::Screen;
    }
    terminal.send(receiver.sequence(text).map_err(io::Error::other)?)?;
    if receiver.may_garble_the_screen() {
        terminal.invalidate();
    }
    Ok(if receiver.program == osc52::Program::Screen { Route::Screen } else { Route::Terminal })
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

fn at_a_desktop() -> bool {
    !is_remote() && (cfg!(target_os = "macos") || is_set("WAYLAND_DISPLAY") || is_set("DISPLAY"))
}
