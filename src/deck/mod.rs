//! The full-screen program: its state, drawing, event loop, actions and configuration.
//!
//! It holds no rule about audits. Whatever it does, the layers below also offer to a command.
//!
//! Each of these modules uses only those after it:
//! - `runtime`: the event loop, the terminal and the worker threads. All I/O is here.
//! - `settle`: joins the agent's container to the PoCs, for the deck and the command alike.
//! - `ui`: draws what surrounds a view: the header, the hint bar, the panels' frames and popups.
//! - `app`: the state, the actions that change it, and the views (`app/views`).
//! - `widgets`: text layout that knows nothing of the state.
//! - `list` and `config`: a list with a cursor; settings, themes and key names.

pub mod app;
pub mod config;
mod list;
pub mod runtime;
pub mod settle;
pub mod ui;
mod widgets;
