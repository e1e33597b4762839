//! A shell call as a transcript records it.

use std::borrow::Cow;

use super::tally::CallClass;
use crate::agent::shell_line::{Class, Line};

#[derive(Clone, Copy)]
pub enum Command<'a> {
    Line(&'a str),
    Words(&'a [Cow<'a, str>]),
}

impl Command<'_> {
    /// As a person would type it.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Line(text) => (*text).into(),
            Self::Words(words) => shell_words::join(*words).into(),
        }
    }

    /// Its class, and the paths that it writes.
    pub fn classify(self) -> (CallClass, Vec<String>) {
        let line = match self {
            Self::Line(text) => Line::parse(text),
            Self::Words(words) => Line::of_words(words),
        };
        let class = match line.class() {
            Class::Plain => CallClass::Plain,
            Class::Wrapped => CallClass::Wrapped,
            Class::Unwrapped => CallClass::Unwrapped,
        };
        (class, line.writes().into())
    }
}
