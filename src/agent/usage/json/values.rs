//! The kinds of field that a record is made of.

use std::borrow::Cow;

use super::{Cursor, Field};

/// A list's items beyond these are checked and not kept, so that a line's memory is bounded.
const MAX_LIST: usize = 4096;
/// No response is this long, and sums of such counts cannot overflow.
const MAX_COUNT: u64 = (1 << 40) - 1;

/// A string, decoded only on demand.
#[derive(Clone, Copy, Debug, Default)]
pub struct Text<'a>(Option<&'a str>);

/// A number that is not negative. Any other value but null is held as NaN.
#[derive(Clone, Copy, Debug, Default)]
pub struct Number(Option<f64>);

/// The keys of an object.
#[derive(Debug, Default)]
pub struct Keys(pub Vec<String>);

impl<'a> Text<'a> {
    #[inline]
    pub fn get(self) -> Option<Cow<'a, str>> {
        self.0.map(decode)
    }

    /// Empty when absent.
    #[inline]
    pub fn text(self) -> Cow<'a, str> {
        self.get().unwrap_or_default()
    }

    /// What about the first `bytes` spell.
    pub fn start(self, bytes: usize) -> Cow<'a, str> {
        let raw = self.raw();
        decode(&raw[..raw.floor_char_boundary(bytes)])
    }

    /// With its escapes as written, which no keyword or id has.
    pub fn raw(self) -> &'a str {
        self.0.unwrap_or_default()
    }

    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }
}

impl Number {
    pub fn get(self) -> Option<f64> {
        self.0.filter(|number| !number.is_nan())
    }

    /// Something is there, and it is no count. Taking that for zero would hide a change of format.
    #[inline]
    pub fn is_no_count(self) -> bool {
        self.0.is_some() && self.count().is_none()
    }

    /// `None` unless it is whole and of a believable size.
    #[inline]
    pub fn count(self) -> Option<u64> {
        let number = self.0.filter(|number| *number <= MAX_COUNT as f64)?;
        Some(number as i64).filter(|count| *count as f64 == number).map(|count| count as u64)
    }
}

#[inline]
fn decode(raw: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\\', raw.as_bytes()).is_some() { unescape(raw).into() } else { raw.into() }
}

/// A lone surrogate becomes U+FFFD, and an escape that was cut short is dropped.
fn unescape(mut raw: &str) -> String {
    let mut text = String::with_capacity(raw.len());
    let unit = |escape: &str| u16::from_str_radix(escape.strip_prefix("\\u")?.get(..4)?, 16).ok();
    while let Some(at) = memchr::memchr(b'\\', raw.as_bytes()) {
        text.push_str(&raw[..at]);
        raw = &raw[at..];
        let (character, length) = match (raw.as_bytes().get(1), unit(raw)) {
            (_, Some(first)) => {
                match char::decode_utf16([first, raw.get(6..).and_then(unit).unwrap_or(0)]).next() {
                    Some(Ok(character)) => (character, 6 * character.len_utf16()),
                    _ => (char::REPLACEMENT_CHARACTER, 6),
                }
            }
            (Some(b'n'), _) => ('\n', 2),
            (Some(b't'), _) => ('\t', 2),
            (Some(b'r'), _) => ('\r', 2),
            (Some(b'b'), _) => ('\x08', 2),
            (Some(b'f'), _) => ('\x0c', 2),
            (Some(same @ (b'"' | b'\\' | b'/')), _) => (char::from(*same), 2),
            _ => return text,
        };
        text.push(character);
        raw = &raw[length..];
    }
    text + raw
}

impl<'a> Field<'a> for Text<'a> {
    #[inline(always)]
    fn read(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        self.0 =
            if cursor.is_at(b'"') { Some(cursor.string()?) } else { cursor.skip_other().map(|()| None)? };
        Some(())
    }
}

impl<'a> Field<'a> for Number {
    #[inline]
    fn read(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        self.0 = match cursor.peek() {
            b'0'..=b'9' => Some(cursor.number()?),
            first => cursor.skip().map(|()| (first != b'n').then_some(f64::NAN))?,
        };
        Some(())
    }
}

impl<'a> Field<'a> for bool {
    #[inline]
    fn read(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        *self = cursor.peek() == b't';
        cursor.skip()
    }
}

/// Present with any value but null.
impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    #[inline]
    fn read(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        *self = None;
        if cursor.peek() == b'n' { cursor.skip() } else { self.insert(T::default()).read(cursor) }
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn read(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        self.clear();
        cursor.items(|cursor| {
            if self.len() == MAX_LIST {
                return cursor.skip();
            }
            self.push(T::default());
            self.last_mut()?.read(cursor)
        })
    }
}

impl<'a> Field<'a> for Keys {
    fn read(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        cursor.members(|cursor, key| {
            if self.0.len() < MAX_LIST {
                self.0.push(decode(key).into());
            }
            cursor.skip()
        })
    }
}

/// A string, or the first `text` in a list of blocks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Words<'a>(pub Text<'a>);

impl<'a> Field<'a> for Words<'a> {
    fn read(&mut self, cursor: &mut Cursor<'a>) -> Option<()> {
        if cursor.peek() != b'[' {
            return self.0.read(cursor);
        }
        cursor.items(|cursor| {
            cursor.members(|cursor, key| {
                if key == "text" && !self.0.is_present() { self.0.read(cursor) } else { cursor.skip() }
            })
        })
    }
}
