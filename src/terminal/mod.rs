//! Terminals: the user's own (`tty`), a child's (`pane`), the clipboard and notifications.
//!
//! A child's bytes only ever become cells. They never reach the user's terminal.

pub mod clipboard;
pub mod notification;
pub mod pane;
mod tmux;
pub mod tty;
