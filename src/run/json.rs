//! JSON as JavaScript reads it, with the position of every value.
//!
//! serde_json refuses lone surrogates and `1e999`, both of which the skill's validators accept, and it
//! forgets where a value stood. This parser checks the grammar once and leaves values as slices of the
//! text; they are decoded only when asked for.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

pub const MAX_BYTES: u64 = 64 << 20;
pub const MAX_DEPTH: usize = 128;
/// Twenty times what the skill allows. It bounds the memory that a file of `0,0,0` can claim.
const MAX_TOKENS: usize = 10_000_000;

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

#[derive(Clone, Copy)]
struct Token {
    kind: Kind,
    escaped: bool,
    start: u32,
    end: u32,
    /// The index of the first token after this one and all that it holds.
    next: u32,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub position: Position,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the file is empty")]
    Empty,
    #[error("the file ends in the middle of a value; it may be half written")]
    CutOff,
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("JSON allows no comma before a closing bracket")]
    TrailingComma,
    #[error("JSON allows no comments")]
    Comment,
    #[error("the JSON is inside a Markdown fence, which has to go")]
    Fence,
    #[error("JSON has no NaN or Infinity")]
    NotANumber,
    #[error("a string holds a raw line break or control character, which must be escaped")]
    RawControl,
    #[error("a backslash starts no valid escape; write a literal one as \\\\")]
    BadEscape,
    #[error("values are nested deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    #[error("the file holds more than the limit of {MAX_TOKENS} keys and values")]
    TooManyValues,
}

impl Position {
    pub fn of(offset: usize, text: &str) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |at| at + 1);
        let line = memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1;
        Self { line, column: before[line_start..].chars().count() + 1 }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {}, column {}", self.line, self.column)
    }
}

impl<'a> Document<'a> {
    /// `text` comes from a file of at most [`MAX_BYTES`], so its offsets fit 32 bits.
    pub fn parse(text: &'a str) -> Result<Self, SyntaxError> {
        let mut parser = Parser { bytes: text.as_bytes(), at: 0, tokens: Vec::new() };
        match parser.document() {
            Ok(()) => Ok(Self { text, tokens: parser.tokens }),
            Err(fault) => Err(SyntaxError { position: Position::of(parser.at, text), fault }),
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

    pub fn kind(self) -> Kind {
        self.token().kind
    }

    pub fn span(self) -> Range<usize> {
        self.token().start as usize..self.token().end as usize
    }

    /// The value as the file spells it.
    pub fn source(self) -> &'a str {
        &self.document.text[self.span()]
    }

    /// A string's characters. A lone surrogate becomes U+FFFD.
    pub fn string(self) -> Option<Cow<'a, str>> {
        let source = self.source();
        let inner = (self.kind() == Kind::String).then(|| &source[1..source.len() - 1])?;
        Some(if self.token().escaped { unescape(inner).into() } else { inner.into() })
    }

    /// An array's items; nothing for any other value.
    pub fn items(self) -> impl Iterator<Item = Node<'a>> {
        self.children(Kind::Array)
    }

    /// An object's members in the order written, repeated keys included; nothing for any other value.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Node<'a>)> {
        let mut children = self.children(Kind::Object);
        std::iter::from_fn(move || Some((children.next()?.string()?, children.next()?)))
    }

    fn children(self, of: Kind) -> impl Iterator<Item = Node<'a>> {
        let end = if self.kind() == of { self.token().next as usize } else { 0 };
        let at = move |index| (index < end).then_some(Node { document: self.document, index });
        std::iter::successors(at(self.index + 1), move |child| at(child.token().next as usize))
    }
}

/// The parser has checked every escape.
fn unescape(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(at) = rest.find('\\') {
        text.push_str(&rest[..at]);
        rest = &rest[at..];
        let unit = || {
            let (digits, after) = rest.strip_prefix("\\u")?.split_at_checked(4)?;
            rest = after;
            u16::from_str_radix(digits, 16).ok()
        };
        let units = std::iter::from_fn(unit).fuse();
        let length = text.len();
        text.extend(char::decode_utf16(units).map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER)));
        if text.len() == length {
            text.push(match rest.as_bytes()[1] {
                b'b' => '\x08',
                b'f' => '\x0c',
                b'n' => '\n',
                b'r' => '\r',
                b't' => '\t',
                literal => char::from(literal),
            });
            rest = &rest[2..];
        }
    }
    text + rest
}

struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    tokens: Vec<Token>,
}

impl Parser<'_> {
    fn document(&mut self) -> Result<(), Fault> {
        self.skip_space().ok_or(Fault::Empty)?;
        self.value(1)?;
        match self.skip_space() {
            None => Ok(()),
            Some(_) => Err(self.expected("the end of the file after the first value")),
        }
    }

    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.at).copied()
    }

    fn eat(&mut self, wanted: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| wanted.contains(&byte));
        self.at += usize::from(found);
        found
    }

    fn skip_space(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.peek() {
            self.at += 1;
        }
        self.peek()
    }

    fn expected(&self, what: &'static str) -> Fault {
        match self.peek() {
            None => Fault::CutOff,
            Some(b'/' | b'#') => Fault::Comment,
            Some(b'`') => Fault::Fence,
            Some(_)
                if [&b"NaN"[..], b"Infinity"].iter().any(|word| self.bytes[self.at..].starts_with(word)) =>
            {
                Fault::NotANumber
            }
            Some(_) => Fault::Expected(what),
        }
    }

    fn value(&mut self, depth: usize) -> Result<(), Fault> {
        let first = self.skip_space();
        let (index, start) = (self.tokens.len(), self.at as u32);
        if index == MAX_TOKENS {
            return Err(Fault::TooManyValues);
        }
        self.tokens.push(Token { kind: Kind::Null, escaped: false, start, end: start, next: 0 });
        let mut escaped = false;
        let kind = match first {
            Some(b'"') => {
                escaped = self.string()?;
                Kind::String
            }
            Some(b'[' | b'{') if depth > MAX_DEPTH => return Err(Fault::TooDeep),
            Some(b'[') => self.container(Kind::Array, b']', depth)?,
            Some(b'{') => self.container(Kind::Object, b'}', depth)?,
            Some(b'-' | b'0'..=b'9') => self.number()?,
            Some(b't') => self.word(b"true", Kind::Boolean)?,
            Some(b'f') => self.word(b"false", Kind::Boolean)?,
            Some(b'n') => self.word(b"null", Kind::Null)?,
            _ => return Err(self.expected("a JSON value")),
        };
        self.tokens[index] =
            Token { kind, escaped, start, end: self.at as u32, next: self.tokens.len() as u32 };
        Ok(())
    }

    fn container(&mut self, kind: Kind, close: u8, depth: usize) -> Result<Kind, Fault> {
        self.at += 1;
        self.skip_space();
        while !self.eat(&[close]) {
            if kind == Kind::Object {
                self.key(depth)?;
            }
            self.value(depth + 1)?;
            if self.skip_space() != Some(close) {
                if !self.eat(b",") {
                    return Err(self.expected("a comma or a closing bracket"));
                }
                if self.skip_space() == Some(close) {
                    return Err(Fault::TrailingComma);
                }
            }
        }
        Ok(kind)
    }

    fn key(&mut self, depth: usize) -> Result<(), Fault> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        self.value(depth)?;
        self.skip_space();
        if self.eat(b":") { Ok(()) } else { Err(self.expected("a colon after the key")) }
    }

    /// Returns whether the string holds an escape.
    fn string(&mut self) -> Result<bool, Fault> {
        let mut escaped = false;
        self.at += 1;
        loop {
            let rest = &self.bytes[self.at..];
            let plain = &rest[..memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len())];
            // Without an early exit the scan vectorises.
            if plain.iter().fold(false, |found, &byte| found | (byte < b' ')) {
                self.at += plain.iter().take_while(|&&byte| byte >= b' ').count();
                return Err(Fault::RawControl);
            }
            self.at += plain.len();
            if self.eat(b"\"") {
                return Ok(escaped);
            }
            escaped = true;
            let valid = self.eat(b"\\")
                && (self.eat(b"\"\\/bfnrt")
                    || (self.eat(b"u") && (0..4).all(|_| self.eat(b"0123456789abcdefABCDEF"))));
            if !valid {
                return Err(if self.peek().is_none() { Fault::CutOff } else { Fault::BadEscape });
            }
        }
    }

    fn number(&mut self) -> Result<Kind, Fault> {
        self.eat(b"-");
        if !self.eat(b"0") {
            self.digits()?;
        }
        if self.eat(b".") {
            self.digits()?;
        }
        if self.eat(b"eE") {
            self.eat(b"+-");
            self.digits()?;
        }
        Ok(Kind::Number)
    }

    fn digits(&mut self) -> Result<(), Fault> {
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.expected("a digit")) } else { Ok(()) }
    }

    fn word(&mut self, word: &[u8], kind: Kind) -> Result<Kind, Fault> {
        if word.iter().all(|&letter| self.eat(&[letter])) {
            Ok(kind)
        } else {
            Err(self.expected("a JSON value"))
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fault(text: &str) -> Option<(Fault, usize, usize)> {
        Document::parse(text).err().map(|error| (error.fault, error.position.line, error.position.column))
    }

    #[test]
    fn what_javascript_accepts_is_read() {
        let document = Document::parse(r#"["a\ud800b\ud83d\ude00\n\u00e9\\u", 1e999]"#).unwrap();
        let items: Vec<_> = document.root().items().collect();
        assert_eq!(items[0].string().unwrap(), "a\u{fffd}b😀\né\\u");
        assert_eq!(items[1].source(), "1e999");
    }

    #[test]
    fn faults_name_their_place_and_cause() {
        assert_eq!(fault(" "), Some((Fault::Empty, 1, 2)));
        assert_eq!(fault("```json\n[]\n```"), Some((Fault::Fence, 1, 1)));
        assert_eq!(fault("[-Infinity]"), Some((Fault::NotANumber, 1, 3)));
        assert_eq!(fault("[1,\n ]"), Some((Fault::TrailingComma, 2, 2)));
        assert_eq!(fault("[ // é\n]"), Some((Fault::Comment, 1, 3)));
        assert_eq!(fault("[\"é\n\"]"), Some((Fault::RawControl, 1, 4)));
        assert_eq!(fault(r#"["C:\work"]"#), Some((Fault::BadEscape, 1, 6)));
        assert_eq!(fault(r#"{"a": tru"#), Some((Fault::CutOff, 1, 10)));
    }

    #[test]
    fn depth_is_limited_to_128() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(fault(&nested(128)), None);
        assert_eq!(fault(&nested(129)), Some((Fault::TooDeep, 1, 129)));
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(4000))]

        #[test]
        fn the_grammar_is_serde_jsons(text in r#"([\[\]{},: ]|[\[\],]|"a":|"\\?[bx\n]"|-?[01]|\.5|e\+?1|null|true){0,8}"#) {
            let theirs = serde_json::from_str::<serde::de::IgnoredAny>(&text);
            prop_assert_eq!(fault(&text).is_none(), theirs.is_ok());
        }

        #[test]
        fn strings_round_trip(text in "(?s).{0,20}") {
            for json in [serde_json::to_string(&text)?, crate::text::inert_json(&serde_json::to_string(&text)?)] {
                let document = Document::parse(&json).unwrap();
                prop_assert_eq!(document.root().string().unwrap(), text.as_str());
            }
        }
    }
}
