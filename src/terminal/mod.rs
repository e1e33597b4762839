//! Terminals: the user's own (`tty`), a child's (`pane`), and the clipboard.
//!
//! A child's bytes only ever become cells. They never reach the user's terminal.

pub mod clipboard;
pub mod pane;
pub mod tty;
