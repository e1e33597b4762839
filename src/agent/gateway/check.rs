//! Checks a request's body against [`Rules`] in one pass, without building a tree.
//!
//! The upstream parses the same bytes again, so whatever two parsers could read differently is refused: invalid
//! UTF-8, text after the request, a field given twice, and a field's name in another case.

use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::event::{Refusal, name};

const MAX_FIELDS: usize = 64;
const MAX_MODEL_BYTES: usize = 200;

pub struct Rules {
    pub request: &'static Shape,
    /// For the fields that a shape does not list, and for those of an unknown object.
    pub anywhere: &'static [(&'static str, Rule)],
}

/// The objects that may stand in one place.
pub struct Shape {
    /// For messages.
    pub place: &'static str,
    /// The allowed values of `type`.
    pub kinds: &'static [&'static str],
    /// An object with no `type` needs one of these fields.
    pub untyped_with: &'static [&'static str],
    /// A string may stand in place of the object.
    pub takes_text: bool,
    pub fields: &'static [(&'static str, Rule)],
}

/// What a field may hold. An array's elements each follow the field's rule.
#[derive(Clone, Copy)]
pub enum Rule {
    Shape(&'static Shape),
    /// Text or JSON that the upstream never acts on, such as a tool's arguments.
    Data,
    /// Nothing but `null`, `false` or `[]`.
    Off,
    /// A `data:` URL.
    Inline,
    Model,
    /// A choice that changes the price, unless it is one of these.
    Tier(&'static [&'static str]),
    /// The makers ask gateways to pass on fields that they do not know. Those may hold anything but a URL.
    Unknown,
}

/// What the meter needs to know of a request.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Checked {
    pub model: String,
    /// Such as `fast` or `priority`, which cost more than the list price.
    pub tier: Option<String>,
}

pub fn check(rules: &Rules, body: &[u8]) -> Result<Checked, Refusal> {
    let malformed = |cause: &str| Refusal::Malformed(name(cause));
    let text = simdutf8::basic::from_utf8(body).map_err(|_| malformed("it is not UTF-8"))?;
    let (mut found, mut parser) = (Found::default(), serde_json::Deserializer::from_str(text));
    let request = Value { rules, rule: Rule::Shape(rules.request), field: "", found: &mut found };
    let parsed = de::Deserializer::deserialize_map(&mut parser, request).and_then(|()| parser.end());
    match (found.refusal, parsed) {
        (Some(refusal), _) => Err(refusal),
        (None, Err(error)) => Err(malformed(&error.to_string())),
        (None, Ok(())) if found.checked.model.is_empty() => Err(malformed("it names no model")),
        (None, Ok(())) => Ok(found.checked),
    }
}

#[derive(Default)]
struct Found {
    checked: Checked,
    refusal: Option<Refusal>,
}

/// The value of `field`, which is about to be parsed.
struct Value<'a> {
    rules: &'a Rules,
    rule: Rule,
    field: &'a str,
    found: &'a mut Found,
}

impl Value<'_> {
    fn refuse<E: de::Error>(&mut self, refusal: Refusal) -> Result<(), E> {
        self.found.refusal = Some(refusal);
        Err(E::custom("refused"))
    }

    fn refuse_field<E: de::Error>(&mut self) -> Result<(), E> {
        self.refuse(Refusal::Field(name(self.field)))
    }

    /// A number, or `true`.
    fn scalar<E: de::Error>(mut self) -> Result<(), E> {
        if matches!(self.rule, Rule::Unknown) { Ok(()) } else { self.refuse_field() }
    }

    fn child<'a>(&'a mut self, listed: &[(&str, Rule)], field: &'a str) -> Value<'a> {
        let mut known = listed.iter().chain(self.rules.anywhere);
        let rule = known.find(|it| it.0.eq_ignore_ascii_case(field)).map_or(Rule::Unknown, |it| it.1);
        Value { rules: self.rules, rule, field, found: self.found }
    }

    fn shaped<'de, M: MapAccess<'de>>(mut self, shape: &Shape, mut map: M) -> Result<(), M::Error> {
        let (mut seen, mut kind) = (Vec::<String>::new(), None);
        while let Some(field) = map.next_key::<String>()? {
            let is_plain = field.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
            if !is_plain || seen.contains(&field) {
                return self.refuse(Refusal::Ambiguous(name(&field)));
            } else if seen.len() == MAX_FIELDS {
                return Err(de::Error::custom("an object has too many fields"));
            } else if field == "type" {
                kind = map.next_value::<Option<String>>()?;
            } else {
                map.next_value_seed(self.child(shape.fields, &field))?;
            }
            seen.push(field);
        }
        match kind.as_deref() {
            Some(kind) if shape.kinds.contains(&kind) => Ok(()),
            None if seen.iter().any(|field| shape.untyped_with.contains(&&**field)) => Ok(()),
            kind => {
                let kind = name(kind.unwrap_or("an object with no type"));
                self.refuse(Refusal::Kind { place: shape.place, kind })
            }
        }
    }
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        match self.rule {
            Rule::Data => parser.deserialize_ignored_any(IgnoredAny).map(drop),
            _ => parser.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for Value<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_unit<E: de::Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        if value { self.scalar() } else { Ok(()) }
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<(), E> {
        self.scalar()
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<(), E> {
        self.scalar()
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<(), E> {
        self.scalar()
    }

    fn visit_str<E: de::Error>(mut self, text: &str) -> Result<(), E> {
        let is_url = || text.split_whitespace().next().is_some_and(|word| word.contains("://"));
        match self.rule {
            Rule::Shape(shape) if !shape.takes_text => {
                return self.refuse(Refusal::Kind { place: shape.place, kind: name(text) });
            }
            Rule::Inline if !text.starts_with("data:") => return self.refuse(Refusal::Url(name(self.field))),
            Rule::Unknown if is_url() => return self.refuse(Refusal::Url(name(self.field))),
            Rule::Off => return self.refuse_field(),
            Rule::Model | Rule::Tier(_) if text.len() > MAX_MODEL_BYTES => return self.refuse_field(),
            Rule::Model => self.found.checked.model = text.into(),
            Rule::Tier(standard) if !standard.contains(&text) => self.found.checked.tier = Some(text.into()),
            _ => {}
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(mut self, mut elements: S) -> Result<(), S::Error> {
        if matches!(self.rule, Rule::Model | Rule::Tier(_)) {
            return self.refuse_field();
        }
        while elements.next_element_seed(Value { found: &mut *self.found, ..self })?.is_some() {}
        Ok(())
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<(), M::Error> {
        match self.rule {
            Rule::Shape(shape) => self.shaped(shape, map),
            Rule::Unknown => {
                while let Some(field) = map.next_key::<String>()? {
                    map.next_value_seed(self.child(&[], &field))?;
                }
                Ok(())
            }
            _ => self.refuse_field(),
        }
    }
}
