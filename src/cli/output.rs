//! Standard output and standard error for subcommands. Nothing printed here can drive a terminal.

use std::fmt::Display;
use std::io::{self, Write};

use serde::Serialize;

use crate::export::json::versioned;
use crate::text;

/// Prints text and a line feed. A closed pipe comes back as an error that the caller passes up.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", text::visible(text.to_string().trim_end_matches('\n')))
}

/// Prints `body`, which must be a struct, as one line of JSON with the `schema` field first.
pub fn json(body: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", text::inert_json(&serde_json::to_string(&versioned(body))?))
}

/// Tells the user something on standard error. Unlike `eprintln!`, it survives a closed terminal.
pub fn notice(message: impl Display) {
    let _ = writeln!(io::stderr().lock(), "auditdeck: {}", text::visible(&message.to_string()));
}
