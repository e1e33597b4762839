//! JSON as JavaScript reads it, with the position of every value.
//!
//! serde_json refuses lone surrogates and `1e999`, both of which the skill's validators accept, and it
//! forgets where a value stood. This parser checks the grammar once and leaves values as slices of the
//! text; they are decoded only when asked for.

mod parser;
mod position;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;

pub use parser::{Fault, Limits};
pub use position::{Position, Positions};

use crate::base::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Kind {
    #[strum(to_string = "null")]
    Null,
    #[strum(to_string = "a boolean")]
    Boolean,
    #[strum(to_string = "a number")]
    Number,
    #[strum(to_string = "a string")]
    String,
    #[strum(to_string = "a list")]
    Array,
    #[strum(to_string = "an object")]
    Object,
}

/// A key or a value, in eight bytes, since a file may hold a token in every two bytes. Its first byte tells its
/// kind.
#[derive(Clone, Copy)]
struct Token {
    start: u32,
    /// The [`Form`] in the top two bits. Below them a scalar's end, or the index after a container's tokens.
    rest: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Plain,
    Escaped,
    /// A string with the escape of a surrogate, which may have no partner.
    Surrogates,
    Container,
}

impl Token {
    fn new(start: usize, form: Form, end_index: usize) -> Self {
        Self { start: start as u32, rest: (form as u32) << 30 | end_index as u32 }
    }

    fn is(self, form: Form) -> bool {
        self.rest >> 30 == form as u32
    }

    fn end_index(self) -> usize {
        (self.rest & (u32::MAX >> 2)) as usize
    }
}

pub struct Document<'a> {
    text: &'a str,
    tokens: Vec<Token>,
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document<'a>,
    index: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub position: Position,
    pub fault: Fault,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        Self::parse_within(text, &Limits::GENEROUS)
    }

    /// `text` comes from a file of at most `limits.bytes`, so its offsets fit 30 bits.
    pub fn parse_within(text: &'a str, limits: &Limits) -> Result<Self, SyntaxError> {
        match parser::tokens(text.as_bytes(), limits) {
            Ok(tokens) => Ok(Self { text, tokens }),
            Err((offset, fault)) => Err(SyntaxError { position: Position::of(offset, text), fault }),
        }
    }

    pub fn root(&self) -> Node<'_> {
        Node { document: self, index: 0 }
    }
}

impl<'a> Node<'a> {
    fn token(self) -> Token {
        self.document.tokens[self.index]
    }

    /// The index of the first token after this one and all that it holds.
    fn next(self) -> usize {
        if self.token().is(Form::Container) { self.token().end_index() } else { self.index + 1 }
    }

    pub fn kind(self) -> Kind {
        match self.document.text.as_bytes()[self.token().start as usize] {
            b'"' => Kind::String,
            b'[' => Kind::Array,
            b'{' => Kind::Object,
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Boolean,
            _ => Kind::Number,
        }
    }

    pub fn start(self) -> usize {
        self.token().start as usize
    }

    /// A container ends at the first bracket after its last value.
    fn end(self) -> usize {
        if !self.token().is(Form::Container) {
            return self.token().end_index();
        }
        let inside = self.children(self.kind()).last().map_or(self.start() + 1, Self::end);
        let space =
            self.document.text.as_bytes()[inside..].iter().take_while(|byte| byte.is_ascii_whitespace());
        inside + space.count() + 1
    }

    pub fn span(self) -> Range<usize> {
        self.start()..self.end()
    }

    /// Whether `other` is this value, or lies in it.
    pub fn holds(self, other: Self) -> bool {
        (self.index..self.next()).contains(&other.index)
    }

    /// The value's original text.
    pub fn source(self) -> &'a str {
        &self.document.text[self.span()]
    }

    /// The text from `offset` up to this value.
    pub fn text_since(self, offset: usize) -> &'a str {
        &self.document.text[offset..self.start()]
    }

    /// A string's characters. A lone surrogate becomes U+FFFD.
    #[inline]
    pub fn string(self) -> Option<Cow<'a, str>> {
        let raw = self.raw_string()?;
        Some(if self.token().is(Form::Plain) { raw.into() } else { unescape(raw).into() })
    }

    /// What stands between a string's quotes.
    #[inline]
    pub fn raw_string(self) -> Option<&'a str> {
        (self.kind() == Kind::String)
            .then(|| &self.document.text[self.start() + 1..self.token().end_index() - 1])
    }

    /// A string as JavaScript holds it, lone surrogates included; nothing for any other value.
    pub fn utf16(self) -> Vec<u16> {
        let mut units = Vec::new();
        let mut rest = self.raw_string().unwrap_or_default();
        while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
            units.extend(rest[..at].encode_utf16());
            rest = &rest[at..];
            units.extend(take_escape(&mut rest));
        }
        units.extend(rest.encode_utf16());
        units
    }

    #[inline]
    pub fn has_lone_surrogate(self) -> bool {
        if !self.token().is(Form::Surrogates) {
            return false;
        }
        let mut rest = self.raw_string().unwrap_or_default();
        while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
            rest = &rest[at..];
            if char::decode_utf16(std::iter::from_fn(|| take_escape(&mut rest))).any(|it| it.is_err()) {
                return true;
            }
        }
        false
    }

    /// A number, rounded to the nearest double.
    pub fn number(self) -> Option<f64> {
        (self.kind() == Kind::Number).then(|| self.source().parse().ok())?
    }

    /// An array's items; nothing for any other value.
    pub fn items(self) -> impl Iterator<Item = Node<'a>> + Clone {
        self.children(Kind::Array)
    }

    /// An object's members in the order written, repeated keys included; nothing for any other value.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Node<'a>)> {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || Some((children.next()?.string()?, children.next()?)))
    }

    /// The key of a value that [`Node::members`] gave.
    pub fn key(self) -> Cow<'a, str> {
        Self { index: self.index.saturating_sub(1), ..self }.string().unwrap_or_default()
    }

    /// `$[3].trace[0].line`, as one safe line. It is searched for, so it suits an error and not a loop.
    pub fn path(self) -> String {
        let (mut path, mut at) = (String::from("$"), self.document.root());
        while at.index < self.index {
            if let Some((index, item)) = at.items().enumerate().find(|(_, item)| item.holds(self)) {
                path += &format!("[{index}]");
                at = item;
            } else if let Some((key, value)) = at.members().find(|(_, value)| value.holds(self)) {
                path += &member_step(&key);
                at = value;
            } else {
                break;
            }
        }
        path
    }

    fn children(self, of: Kind) -> impl Iterator<Item = Node<'a>> + Clone {
        let (mut index, end) = (self.index + 1, if self.kind() == of { self.next() } else { 0 });
        std::iter::from_fn(move || {
            let child = (index < end).then_some(Node { index, ..self })?;
            index = child.next();
            Some(child)
        })
    }
}

fn unescape(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = memchr::memchr(b'\\', rest.as_bytes()) {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        for decoded in char::decode_utf16(std::iter::from_fn(|| take_escape(&mut rest))) {
            text.push(decoded.unwrap_or(char::REPLACEMENT_CHARACTER));
        }
    }
    text + rest
}

/// The code unit of the escape that `rest` starts with, if it does. The parser has checked every escape.
#[inline]
fn take_escape(rest: &mut &str) -> Option<u16> {
    let (unit, length) = match rest.strip_prefix('\\')?.as_bytes()[0] {
        b'u' => (u16::from_str_radix(&rest[2..6], 16).unwrap_or_default(), 6),
        b'b' => (0x08, 2),
        b't' => (0x09, 2),
        b'n' => (0x0a, 2),
        b'f' => (0x0c, 2),
        b'r' => (0x0d, 2),
        literal => (literal.into(), 2),
    };
    *rest = &rest[length..];
    Some(unit)
}

/// A member's part of a JSON path: `.name`, or `["odd name"]`.
pub fn member_step(key: &str) -> String {
    let key = text::shorten(key, 60);
    let is_plain = !key.is_empty() && key.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    if is_plain { format!(".{key}") } else { format!("[\"{}\"]", text::one_line(&key)) }
}
