//! A JSON reader that checks a whole line and decodes only the fields that a record names.
//!
//! It is our own because serde_json is several times slower than a search for a word, and gives up a whole
//! line for one field of an unexpected type. Here such a field reads as absent.

mod abridge;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod lanes;
mod scan;
#[cfg(test)]
mod tests;
mod values;

pub use abridge::Abridger;
use scan::Scan;
pub use values::{Keys, Number, Text, Words};

const DEEPEST: usize = 256;
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Something to read a JSON value into. `None` means that the text is not JSON.
pub trait Field<'a>: Default {
    fn read(&mut self, cursor: &mut Cursor<'a>) -> Option<()>;
}

/// Declares structs that are read from objects: `"key" => field: Type`.
macro_rules! records {
    ($($(#[$about:meta])* $name:ident$(<$life:lifetime>)? { $($key:literal => $field:ident: $kind:ty,)* })*) => {$(
        $(#[$about])*
        #[derive(Default)]
        pub struct $name$(<$life>)? { $(pub $field: $kind,)* }

        impl<'a> $crate::agent::usage::json::Field<'a> for $name$(<$life>)? {
            fn read(&mut self, cursor: &mut $crate::agent::usage::json::Cursor<'a>) -> Option<()> {
                cursor.members(|cursor, key| match key {
                    $($key => $crate::agent::usage::json::Field::read(&mut self.$field, cursor),)*
                    _ => cursor.skip(),
                })
            }
        }
    )*};
}
pub(super) use records;

/// Keeps its memory from line to line.
#[derive(Default)]
pub struct Parser {
    scan: Scan,
    line_length: usize,
    rewritten: Vec<u8>,
}

impl Parser {
    /// Reads the first line of `text`. `None` unless that is UTF-8 and one JSON value.
    pub fn first_line<'a>(&'a mut self, text: &'a [u8], value: &mut impl Field<'a>) -> Option<()> {
        let is_valid = self.scan.first_line(text);
        self.line_length = self.scan.length;
        let mut line = is_valid.then_some(&text[..self.line_length])?;
        // Afterwards, keys and keywords can be compared as they are written.
        if self.scan.has_disguises {
            undisguise(line, &mut self.rewritten);
            line = self.scan.first_line(&self.rewritten).then_some(&self.rewritten)?;
        }
        Cursor::read(line, &self.scan, value)
    }

    /// Of the line that [`Parser::first_line`] was last given, without its line feed.
    pub fn line_length(&self) -> usize {
        self.line_length
    }

    /// Reads a value that may take several lines.
    pub fn parse<'a, T: Field<'a>>(&'a mut self, text: &'a [u8]) -> Option<T> {
        let (mut value, mut line) = (T::default(), text);
        let mut is_valid = self.scan.first_line(line);
        if self.scan.length < text.len() || self.scan.has_disguises {
            undisguise(text, &mut self.rewritten);
            self.rewritten.iter_mut().filter(|byte| **byte == b'\n').for_each(|byte| *byte = b'\r');
            (line, is_valid) = (&self.rewritten, is_valid && self.scan.first_line(&self.rewritten));
        }
        is_valid.then(|| Cursor::read(line, &self.scan, &mut value))?.map(|()| value)
    }
}

fn undisguise(mut line: &[u8], plain: &mut Vec<u8>) {
    plain.clear();
    while let Some(at) = memchr::memchr(b'\\', line).filter(|at| at + 1 < line.len()) {
        let character = scan::disguised(&line[at + 1..]);
        let (kept, passed) = if character.is_some() { (at, at + 6) } else { (at + 2, at + 2) };
        plain.extend_from_slice(&line[..kept]);
        plain.extend(character);
        line = &line[passed..];
    }
    plain.extend_from_slice(line);
}

pub struct Cursor<'a> {
    text: &'a str,
    at: usize,
    /// Of the strings that lie ahead.
    string_ends: &'a [u32],
    depth: usize,
}

impl<'a> Cursor<'a> {
    /// `scan` is that of `line`.
    #[inline]
    fn read(line: &'a [u8], scan: &'a Scan, value: &mut impl Field<'a>) -> Option<()> {
        let text = match scan.is_ascii {
            // SAFETY: the scan saw every byte of the line, and ASCII is UTF-8.
            true => unsafe { str::from_utf8_unchecked(line) },
            false => simdutf8::basic::from_utf8(line).ok()?,
        };
        let at = if line.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        let mut cursor = Self { text, at, string_ends: scan.string_ends(), depth: 0 };
        value.read(&mut cursor)?;
        cursor.peek();
        (cursor.at == text.len()).then_some(())
    }

    /// The next byte that is no white space, or 0 at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            let byte = self.text.as_bytes().get(self.at).copied().unwrap_or(0);
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\r' | b'\n') {
                return byte;
            }
            self.at += 1;
        }
    }

    /// Looks past white space only when it must.
    #[inline(always)]
    fn is_at(&mut self, wanted: u8) -> bool {
        self.text.as_bytes().get(self.at) == Some(&wanted) || self.peek() == wanted
    }

    #[inline(always)]
    fn take(&mut self, wanted: u8) -> bool {
        let is_there = self.is_at(wanted);
        if is_there {
            self.at += 1;
        }
        is_there
    }

    /// The string whose opening quotation mark was just peeked at, with its escapes as written.
    #[inline(always)]
    fn string(&mut self) -> Option<&'a str> {
        let inside = self.text.as_bytes().get(self.at + 1..self.pass_string()?)?;
        // SAFETY: it is cut from UTF-8 between two quotation marks, which are whole characters.
        Some(unsafe { str::from_utf8_unchecked(inside) })
    }

    /// Gives where it ends.
    #[inline(always)]
    fn pass_string(&mut self) -> Option<usize> {
        let (end, rest) = self.string_ends.split_first()?;
        (self.at, self.string_ends) = (*end as usize + 1, rest);
        Some(*end as usize)
    }

    /// Reads the members of an object, or skips any other value.
    #[inline(always)]
    pub fn members(&mut self, mut each: impl FnMut(&mut Self, &str) -> Option<()>) -> Option<()> {
        if !self.take(b'{') {
            return self.skip();
        }
        self.separated(b'}', |cursor| {
            let key = cursor.key()?;
            each(cursor, key)
        })
    }

    /// Passes its colon too.
    #[inline(always)]
    fn key(&mut self) -> Option<&'a str> {
        let (end, rest) = self.string_ends.split_first()?;
        let after = *end as usize + 2;
        let Some([b'"', key @ .., _, b':']) = self.text.as_bytes().get(self.at..after) else {
            return self.spaced_key();
        };
        (self.at, self.string_ends) = (after, rest);
        // SAFETY: it is cut from UTF-8 between two quotation marks, which are whole characters.
        Some(unsafe { str::from_utf8_unchecked(key) })
    }

    #[cold]
    fn spaced_key(&mut self) -> Option<&'a str> {
        let key = (self.peek() == b'"').then(|| self.string())??;
        self.take(b':').then_some(key)
    }

    /// Reads the items of an array, or skips any other value.
    #[inline(always)]
    pub fn items(&mut self, each: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.take(b'[') { self.separated(b']', each) } else { self.skip() }
    }

    #[inline(always)]
    fn separated(&mut self, closer: u8, mut each: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        if self.take(closer) {
            return Some(());
        }
        loop {
            each(self)?;
            if !self.take(b',') {
                return self.take(closer).then_some(());
            }
        }
    }

    #[inline(always)]
    pub fn skip(&mut self) -> Option<()> {
        if self.is_at(b'"') { self.pass_string().map(drop) } else { self.skip_other() }
    }

    fn skip_other(&mut self) -> Option<()> {
        let (opener, rest) = (self.peek(), self.text.as_bytes().get(self.at..)?);
        match opener {
            b'{' | b'[' if self.depth < DEEPEST => {
                (self.at, self.depth) = (self.at + 1, self.depth + 1);
                if opener == b'[' {
                    self.separated(b']', Self::skip)?;
                } else {
                    self.separated(b'}', |cursor| cursor.key().and_then(|_| cursor.skip()))?;
                }
                self.depth -= 1;
            }
            _ if rest.starts_with(b"null") || rest.starts_with(b"true") => self.at += 4,
            _ if rest.starts_with(b"false") => self.at += 5,
            _ => _ = self.number()?,
        }
        Some(())
    }

    #[inline]
    fn number(&mut self) -> Option<f64> {
        let (rest, mut whole, mut digits) = (self.text.as_bytes().get(self.at..)?, 0u64, 0);
        while let Some(digit @ b'0'..=b'9') = rest.get(digits) {
            (whole, digits) = (whole.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), digits + 1);
        }
        if !matches!((rest, digits), ([b'1'..=b'9', ..], ..=15) | (_, 1))
            || matches!(rest.get(digits), Some(b'.' | b'e' | b'E'))
        {
            return self.any_number();
        }
        self.at += digits;
        Some(whole as i64 as f64)
    }

    fn any_number(&mut self) -> Option<f64> {
        let (bytes, start) = (self.text.as_bytes(), self.at);
        let is = |at: usize, wanted: &[u8]| bytes.get(at).is_some_and(|byte| wanted.contains(byte));
        let digits = |from: usize| {
            let count = bytes.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
            (count > 0).then_some(from + count)
        };
        let whole = start + usize::from(is(start, b"-"));
        let mut end = if is(whole, b"0") { whole + 1 } else { digits(whole)? };
        if is(end, b".") {
            end = digits(end + 1)?;
        }
        if matches!(bytes.get(end), Some(b'e' | b'E')) {
            end = digits(end + 1 + usize::from(is(end + 1, b"+-")))?;
        }
        self.at = end;
        self.text.get(start..end)?.parse().ok()
    }
}
