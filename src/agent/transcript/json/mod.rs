//! Lenient field types for reading transcript records with serde_json.
//!
//! The formats are undocumented and change between releases. So a field of an unexpected type reads as absent, and
//! the rest of its line still counts. Strings are borrowed, and decoded only on demand.

#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// Further items of a list or an object are checked but not kept, so that a line's memory is bounded.
const MAX_ITEMS: usize = 4096;
/// No response is this long, and sums of such counts cannot overflow.
const MAX_COUNT: u64 = (1 << 40) - 1;

/// `None` unless `bytes` are UTF-8 and one JSON value.
pub fn parse<'a, T: Field<'a>>(bytes: &'a [u8]) -> Option<T> {
    let text = simdutf8::basic::from_utf8(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes)).ok()?;
    serde_json::from_str(text).ok().map(|Lenient(value)| value)
}

/// A type that any JSON value can be read into. A kind of value that it does not override reads as its default.
pub trait Field<'a>: Default {
    /// Where an object or a list is expected, serde_json refuses a number beyond `f64` and a string with a lone
    /// surrogate. A field that is often a string is therefore an [`Unparsed`] or a [`TextOrList`].
    fn read<D: Deserializer<'a>>(value: D) -> Result<Self, D::Error> {
        value.deserialize_any(FieldVisitor(PhantomData))
    }

    fn from_object<A: MapAccess<'a>>(object: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_map(object).map(|_| Self::default())
    }

    fn from_list<A: SeqAccess<'a>>(list: A) -> Result<Self, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| Self::default())
    }
}

/// Declares structs that are read from objects, as `"key" => field: Type`. Unlike with `derive(Deserialize)`, a
/// repeated key is no error, and a list is not taken for the fields in order.
macro_rules! records {
    ($($(#[$doc:meta])* $name:ident$(<$life:lifetime>)? { $($key:literal => $field:ident: $kind:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Default)]
        pub struct $name$(<$life>)? { $(pub $field: $kind,)* }

        impl<'a> $crate::agent::transcript::json::Field<'a> for $name$(<$life>)? {
            fn from_object<A: serde::de::MapAccess<'a>>(mut object: A) -> Result<Self, A::Error> {
                use $crate::agent::transcript::json::{Lenient, Text};
                let mut record = Self::default();
                while let Some(Lenient::<Text>(key)) = object.next_key()? {
                    match &*key.text() {
                        $($key => Lenient(record.$field) = object.next_value()?,)*
                        _ => serde::de::IgnoredAny = object.next_value()?,
                    }
                }
                Ok(record)
            }
        }
    )*};
}
pub(crate) use records;

/// Makes a [`Field`] `Deserialize`.
pub struct Lenient<T>(pub T);

impl<'a, T: Field<'a>> Deserialize<'a> for Lenient<T> {
    fn deserialize<D: Deserializer<'a>>(value: D) -> Result<Self, D::Error> {
        T::read(value).map(Self)
    }
}

struct FieldVisitor<T>(PhantomData<T>);

macro_rules! visit_as_default {
    ($($method:ident($($scalar:ty)?)),*) => {$(
        fn $method<E: Error>(self $(, _: $scalar)?) -> Result<T, E> {
            Ok(T::default())
        }
    )*};
}

impl<'a, T: Field<'a>> Visitor<'a> for FieldVisitor<T> {
    type Value = T;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any value")
    }

    fn visit_map<A: MapAccess<'a>>(self, object: A) -> Result<T, A::Error> {
        T::from_object(object)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, list: A) -> Result<T, A::Error> {
        T::from_list(list)
    }

    visit_as_default! { visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str) }
}

/// The JSON text of a value, to be given to [`parse`] if it turns out to be needed.
#[derive(Clone, Copy, Default)]
pub struct Unparsed<'a>(pub &'a str);

impl<'a> Field<'a> for Unparsed<'a> {
    fn read<D: Deserializer<'a>>(value: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(value).map(|json| Self(json.get()))
    }
}

/// A string, held with its escapes as written.
#[derive(Clone, Copy, Debug, Default)]
pub struct Text<'a>(Option<&'a str>);

impl<'a> Text<'a> {
    fn from_json(json: &'a str) -> Self {
        Self(json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')))
    }

    pub fn get(self) -> Option<Cow<'a, str>> {
        decode(self.0?)
    }

    /// Empty when absent.
    pub fn text(self) -> Cow<'a, str> {
        self.get().unwrap_or_default()
    }

    /// Decodes only the first `bytes`, less an escape or a character that they would cut in two.
    pub fn start(self, bytes: usize) -> Cow<'a, str> {
        let escaped = self.0.unwrap_or_default();
        (0..=bytes.min(escaped.len())).rev().find_map(|end| decode(escaped.get(..end)?)).unwrap_or_default()
    }

    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }
}

impl<'a> Field<'a> for Text<'a> {
    fn read<D: Deserializer<'a>>(value: D) -> Result<Self, D::Error> {
        Unparsed::read(value).map(|json| Self::from_json(json.0))
    }
}

fn decode(escaped: &str) -> Option<Cow<'_, str>> {
    if memchr::memchr(b'\\', escaped.as_bytes()).is_none() {
        return Some(escaped.into());
    }
    let quoted = ["\"", escaped, "\""].concat();
    serde_json::Deserializer::from_str(&quoted).deserialize_bytes(LossyString).ok().map(Cow::Owned)
}

/// JavaScript writes a lone surrogate where it cuts a string inside a character. serde_json accepts one only in a
/// byte string, as three bytes that begin with 0xED. It becomes U+FFFD.
struct LossyString;

impl Visitor<'_> for LossyString {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E: Error>(self, bytes: &[u8]) -> Result<String, E> {
        if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
            return Ok(text.into());
        }
        let replacement = |invalid: &[u8]| if invalid == [0xED] { "\u{fffd}" } else { "" };
        Ok(bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), replacement(chunk.invalid())]).collect())
    }
}

/// A number that is not negative. Any other value but null is held as NaN.
#[derive(Clone, Copy, Debug, Default)]
pub struct Number(Option<f64>);

impl Number {
    pub fn get(self) -> Option<f64> {
        self.0.filter(|number| !number.is_nan())
    }

    /// `None` unless it is a whole number up to [`MAX_COUNT`].
    pub fn count(self) -> Option<u64> {
        self.0.filter(|number| *number <= MAX_COUNT as f64 && number.fract() == 0.0).map(|count| count as u64)
    }

    /// Present, but not a count. Taking such a value for zero would hide a change of format.
    pub fn is_invalid_count(self) -> bool {
        self.0.is_some() && self.count().is_none()
    }
}

impl<'a> Field<'a> for Number {
    fn read<D: Deserializer<'a>>(value: D) -> Result<Self, D::Error> {
        let Unparsed(json) = Unparsed::read(value)?;
        let number = json.parse().ok().filter(|number: &f64| number.is_sign_positive());
        Ok(Self((json != "null").then_some(number.unwrap_or(f64::NAN))))
    }
}

impl<'a> Field<'a> for bool {
    fn read<D: Deserializer<'a>>(value: D) -> Result<Self, D::Error> {
        Unparsed::read(value).map(|json| json.0 == "true")
    }
}

/// `Some` for any value but null.
impl<'a, T: Field<'a>> Field<'a> for Option<T> {
    fn read<D: Deserializer<'a>>(value: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(value)?.map(|Lenient(value)| value))
    }
}

impl<'a, T: Field<'a>> Field<'a> for Vec<T> {
    fn from_list<A: SeqAccess<'a>>(mut list: A) -> Result<Self, A::Error> {
        let mut items = Vec::new();
        while let Some(Lenient(item)) = list.next_element()? {
            items.extend((items.len() < MAX_ITEMS).then_some(item));
        }
        Ok(items)
    }
}

/// An object whose keys are not known in advance.
#[derive(Default)]
pub struct Members<'a, T>(pub Vec<(Text<'a>, T)>);

impl<'a, T: Field<'a>> Field<'a> for Members<'a, T> {
    fn from_object<A: MapAccess<'a>>(mut object: A) -> Result<Self, A::Error> {
        let mut members = Vec::new();
        while let Some((Lenient(key), Lenient(value))) = object.next_entry()? {
            members.extend((members.len() < MAX_ITEMS).then_some((key, value)));
        }
        Ok(Self(members))
    }
}

/// A field that is written either as one string or as a list.
#[derive(Default)]
pub struct TextOrList<'a, T> {
    pub string: Text<'a>,
    pub items: Vec<T>,
}

impl<'a, T: Field<'a>> Field<'a> for TextOrList<'a, T> {
    fn read<D: Deserializer<'a>>(value: D) -> Result<Self, D::Error> {
        let Unparsed(json) = Unparsed::read(value)?;
        let list = if json.starts_with('[') { serde_json::from_str(json) } else { Ok(Lenient(Vec::new())) };
        Ok(Self { string: Text::from_json(json), items: list.map_err(D::Error::custom)?.0 })
    }
}

records! {
    TextBlock<'a> {
        "text" => text: Text<'a>,
    }
}

/// A message or a tool's output: one string, or blocks that each have a `text`.
pub type TextBlocks<'a> = TextOrList<'a, TextBlock<'a>>;

impl<'a> TextBlocks<'a> {
    pub fn texts(&self) -> impl Iterator<Item = Text<'a>> {
        [self.string].into_iter().chain(self.items.iter().map(|it| it.text)).filter(|it| it.is_present())
    }

    pub fn first(&self) -> Text<'a> {
        self.texts().next().unwrap_or_default()
    }
}
