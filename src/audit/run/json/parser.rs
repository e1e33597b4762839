//! The grammar and the limits: from bytes to a flat list of tokens.

use super::{Form, Token};

/// All inclusive, and counted on the file as written, so a repeated key counts each time.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: u64,
    /// Nested arrays and objects, the outermost being 1.
    pub depth: usize,
    /// Items in the outermost array.
    pub records: usize,
    /// Items in any other array.
    pub items: usize,
    pub members: usize,
    /// Arrays and objects count, and keys do not.
    pub values: usize,
}

impl Limits {
    /// For reading. The count of values bounds the memory that a file of `0,0,0` can claim.
    pub const GENEROUS: Self = Self {
        bytes: 64 << 20,
        depth: 128,
        records: usize::MAX,
        items: usize::MAX,
        members: usize::MAX,
        values: 10_000_000,
    };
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
    #[error("values are nested deeper than the limit of {0}")]
    TooDeep(usize),
    #[error("a list holds more than the limit of {0} items")]
    TooManyItems(usize),
    #[error("an object holds more than the limit of {0} fields")]
    TooManyMembers(usize),
    #[error("the file holds more than the limit of {0} values")]
    TooManyValues(usize),
}

/// The tokens, or the offset of the first fault.
pub(super) fn tokens(bytes: &[u8], limits: &Limits) -> Result<Vec<Token>, (usize, Fault)> {
    // Enough for any usual file, and the pages that stay unused cost nothing.
    let tokens = Vec::with_capacity(bytes.len() / 8);
    let mut parser = Parser { bytes, limits, at: 0, values: 0, tokens };
    match parser.document() {
        Ok(()) => Ok(parser.tokens),
        Err(fault) => Err((parser.at, fault)),
    }
}

struct Parser<'a> {
    bytes: &'a [u8],
    limits: &'a Limits,
    at: usize,
    values: usize,
    tokens: Vec<Token>,
}

/// `byte`, eight times.
const fn repeat_byte(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// How many bytes come before the first quote, backslash or control character. Most strings are too
/// short for a call of memchr to pay, so this looks at eight bytes at a time.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().copied().map(u64::from_le_bytes).enumerate() {
        // The subtraction sets the high bit of the first byte below the bound, and of none before it.
        let below = |word: u64, bound| word.wrapping_sub(repeat_byte(bound)) & !word;
        let stops =
            below(word, b' ') | below(word ^ repeat_byte(b'"'), 1) | below(word ^ repeat_byte(b'\\'), 1);
        if stops & repeat_byte(0x80) != 0 {
            return index * 8 + (stops & repeat_byte(0x80)).trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|byte| !matches!(byte, ..b' ' | b'"' | b'\\')).count()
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

    #[inline]
    fn eat(&mut self, wanted: &[u8]) -> bool {
        let found = self.peek().is_some_and(|byte| wanted.contains(&byte));
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn skip_space(&mut self) -> Option<u8> {
        let mut at = self.at;
        while let Some(b' ' | b'\n' | b'\r' | b'\t') = self.bytes.get(at) {
            at += 1;
        }
        self.at = at;
        self.peek()
    }

    #[cold]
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
        let (first, start) = (self.skip_space(), self.at);
        if self.values == self.limits.values {
            return Err(Fault::TooManyValues(self.limits.values));
        }
        self.values += 1;
        match first {
            Some(b'"') => return self.string(),
            Some(b'[') => return self.container(b']', depth),
            Some(b'{') => return self.container(b'}', depth),
            Some(b'-' | b'0'..=b'9') => self.number()?,
            Some(b't') => self.word(b"true")?,
            Some(b'f') => self.word(b"false")?,
            Some(b'n') => self.word(b"null")?,
            _ => return Err(self.expected("a JSON value")),
        }
        self.tokens.push(Token::new(start, Form::Plain, self.at));
        Ok(())
    }

    fn container(&mut self, close: u8, depth: usize) -> Result<(), Fault> {
        if depth > self.limits.depth {
            return Err(Fault::TooDeep(self.limits.depth));
        }
        let (index, start, is_object) = (self.tokens.len(), self.at, close == b'}');
        let max = match depth {
            _ if is_object => self.limits.members,
            1 => self.limits.records,
            _ => self.limits.items,
        };
        self.tokens.push(Token::new(start, Form::Container, 0));
        self.at += 1;
        self.skip_space();
        let mut count = 0;
        while !self.eat(&[close]) {
            if count == max {
                return Err(if is_object { Fault::TooManyMembers(max) } else { Fault::TooManyItems(max) });
            }
            count += 1;
            if is_object {
                self.key()?;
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
        self.tokens[index] = Token::new(start, Form::Container, self.tokens.len());
        Ok(())
    }

    fn key(&mut self) -> Result<(), Fault> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("a key in double quotes"));
        }
        self.string()?;
        self.skip_space();
        if self.eat(b":") { Ok(()) } else { Err(self.expected("a colon after the key")) }
    }

    #[inline]
    fn string(&mut self) -> Result<(), Fault> {
        let (start, mut form) = (self.at, Form::Plain);
        self.at += 1;
        loop {
            self.at += plain_length(&self.bytes[self.at..]);
            if self.eat(b"\"") {
                self.tokens.push(Token::new(start, form, self.at));
                return Ok(());
            }
            form = form.max(self.escape()?);
        }
    }

    fn escape(&mut self) -> Result<Form, Fault> {
        let (length, outcome) = match &self.bytes[self.at..] {
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => (2, Ok(Form::Escaped)),
            [b'\\', b'u', rest @ ..] => {
                match rest.iter().take(4).take_while(|it| it.is_ascii_hexdigit()).count() {
                    4 if matches!(rest, [b'd' | b'D', (b'8'..), ..]) => (6, Ok(Form::Surrogates)),
                    4 => (6, Ok(Form::Escaped)),
                    digits => (2 + digits, Err(Fault::BadEscape)),
                }
            }
            [b'\\', ..] => (1, Err(Fault::BadEscape)),
            _ => (0, Err(Fault::RawControl)),
        };
        self.at += length;
        outcome.map_err(|fault| if self.peek().is_none() { Fault::CutOff } else { fault })
    }

    fn number(&mut self) -> Result<(), Fault> {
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
        Ok(())
    }

    fn digits(&mut self) -> Result<(), Fault> {
        let count = self.bytes[self.at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.expected("a digit")) } else { Ok(()) }
    }

    fn word(&mut self, word: &[u8]) -> Result<(), Fault> {
        if word.iter().all(|&letter| self.eat(&[letter])) {
            Ok(())
        } else {
            Err(self.expected("a JSON value"))
        }
    }
}
