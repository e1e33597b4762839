//! The full-screen program: its state, drawing, event loop, actions and configuration.
//!
//! It holds no rule about audits. Whatever it does, the layers below also offer to a command.

pub mod action;
pub mod app;
pub mod config;
pub mod runtime;
pub mod ui;
