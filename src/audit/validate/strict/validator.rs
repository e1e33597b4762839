//! The rules that both files share. Each method takes a field that may be absent, notes what is wrong
//! with it, and gives its value only if nothing was, so that one fault makes one error.

use std::borrow::Cow;

use super::lexical::{self, Flaw};
use crate::audit::run::json::{Kind, Node};
use crate::audit::run::schema::{Key, Vocabulary};
use crate::audit::validate::Rule;
use crate::base::text;

pub type Field<'a> = Option<Node<'a>>;
pub type Text<'a> = Cow<'a, str>;

pub struct Violation<'a> {
    pub node: Node<'a>,
    pub rule: Rule,
    pub message: String,
    pub fix: String,
}

pub struct Validator<'a> {
    pub violations: Vec<Violation<'a>>,
    max: usize,
}

/// Whether an object may have fields beyond those that the format names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Others {
    Refused,
    Allowed,
}

/// A value for a message: short, and safe.
pub fn quote(node: Node) -> String {
    match node.kind() {
        Kind::Array | Kind::Object => node.kind().to_string(),
        _ => text::one_line(&text::shorten(node.source(), 80)).into_owned(),
    }
}

/// The last member of exactly this name.
pub fn member(object: Node, key: Key) -> Field {
    object.members().filter(|(name, _)| name == key.name()).last().map(|(_, value)| value)
}

impl<'a> Validator<'a> {
    /// It records at most `max` violations.
    pub fn new(max: usize) -> Self {
        Self { violations: Vec::new(), max }
    }

    pub fn is_full(&self) -> bool {
        self.violations.len() >= self.max
    }

    #[cold]
    pub fn reject<T>(
        &mut self,
        node: Node<'a>,
        rule: Rule,
        message: impl ToString,
        fix: impl ToString,
    ) -> Option<T> {
        if !self.is_full() {
            self.violations.push(Violation {
                node,
                rule,
                message: message.to_string(),
                fix: fix.to_string(),
            });
        }
        None
    }

    pub fn note(&mut self, node: Node<'a>, rule: Rule, message: impl ToString, fix: impl ToString) {
        self.reject::<()>(node, rule, message, fix);
    }

    #[inline]
    pub fn of_kind(&mut self, field: Field<'a>, kind: Kind) -> Field<'a> {
        let node = field?;
        if node.kind() == kind { field } else { self.wrong_kind(node, kind) }
    }

    #[cold]
    fn wrong_kind(&mut self, node: Node<'a>, kind: Kind) -> Field<'a> {
        let fix = match (kind, node.kind()) {
            (Kind::Number, Kind::String) => "Write one number, without quotes.".into(),
            (Kind::Array, Kind::Null) => "Write a list, even an empty one: [].".into(),
            (Kind::Array, Kind::String) => "Put it in square brackets.".into(),
            (_, Kind::Null) => format!("Write {kind}. An optional field is left out, never null."),
            _ => format!("Write {kind} here."),
        };
        self.reject(node, Rule::Type, format_args!("expected {kind}, found {}", quote(node)), fix)
    }

    /// The values of `keys`, of which the last `optional` may be absent. Of two equal keys the last counts.
    pub fn fields<const N: usize>(
        &mut self,
        field: Field<'a>,
        keys: [Key; N],
        optional: usize,
        others: Others,
    ) -> Option<[Field<'a>; N]> {
        let object = self.of_kind(field, Kind::Object)?;
        let (names, mut found, mut next) = (keys.map(Key::name), [None; N], 0);
        for (name, value) in object.members() {
            // Fields mostly come in the format's order, so the search starts after the last one.
            match (next..N).chain(0..next).find(|index| names[*index] == name) {
                Some(index) => (found[index], next) = (Some(value), index + 1),
                None if others == Others::Refused => self.unexpected(value, &name, &names),
                None => {}
            }
        }
        for (key, _) in keys.iter().zip(&found).take(N - optional).filter(|(_, value)| value.is_none()) {
            self.missing(object, *key);
        }
        Some(found)
    }

    #[cold]
    pub fn missing(&mut self, object: Node<'a>, key: Key) {
        if self.is_full() {
            return;
        }
        let fix = match object.members().find(|(name, _)| Key::loosely(name) == Some(key)) {
            Some((name, _)) => {
                format!("Rename \"{}\" to \"{key}\".", text::one_line(&text::shorten(&name, 60)))
            }
            None => format!("Add \"{key}\"."),
        };
        self.note(object, Rule::MissingField, format_args!("the field \"{key}\" is missing"), fix);
    }

    #[cold]
    fn unexpected(&mut self, value: Node<'a>, name: &str, allowed: &[&str]) {
        if self.is_full() {
            return;
        }
        let message =
            format!("the field \"{}\" is not allowed here", text::one_line(&text::shorten(name, 60)));
        self.note(
            value,
            Rule::UnexpectedField,
            message,
            format_args!("Remove it. The fields here are {}.", allowed.join(", ")),
        );
    }

    /// A string that has no lone surrogate, and in which `flaw` finds nothing.
    #[inline]
    pub fn string(
        &mut self,
        field: Field<'a>,
        rule: Rule,
        flaw: impl Fn(&str) -> Option<Flaw>,
    ) -> Option<Text<'a>> {
        let node = self.of_kind(field, Kind::String)?;
        let text = node.string()?;
        let half =
            ("holds half of a surrogate pair", "Remove the \\uD800 to \\uDFFF escape, or complete it.");
        match node.has_lone_surrogate().then_some(half).or_else(|| flaw(&text)) {
            None => Some(text),
            Some((what, fix)) => self.reject(node, rule, format_args!("{} {what}", quote(node)), fix),
        }
    }

    pub fn decoded_text(&mut self, field: Field<'a>) -> Option<Text<'a>> {
        self.string(field, Rule::Text, lexical::blank)
    }

    /// For a text that nothing is compared with. If it starts with a letter or a digit it is not blank, and need
    /// not be decoded.
    pub fn text(&mut self, field: Field<'a>) {
        let starts_visibly =
            |text: &str| text.starts_with(|first: char| first.is_alphanumeric() && !text::is_hidden(first));
        if !field
            .is_some_and(|node| node.raw_string().is_some_and(starts_visibly) && !node.has_lone_surrogate())
        {
            self.decoded_text(field);
        }
    }

    pub fn path(&mut self, field: Field<'a>) -> Option<Text<'a>> {
        self.string(field, Rule::Path, lexical::path)
    }

    /// A line or a wave.
    pub fn ordinal(&mut self, field: Field<'a>) -> Option<f64> {
        let node = self.of_kind(field, Kind::Number)?;
        // The fraction of an infinity is NaN.
        node.number().filter(|number| *number >= 1.0 && number.fract() == 0.0).or_else(|| {
            let message = format!("{} is not a positive integer", quote(node));
            self.reject(node, Rule::Integer, message, "Write a whole number, counting from 1.")
        })
    }

    pub fn word<T: Vocabulary>(&mut self, field: Field<'a>) -> Option<T> {
        let node = self.of_kind(field, Kind::String)?;
        let (written, words) = (node.string()?, || T::iter().filter(|word| word.is_defined()));
        words().find(|word| (*word).into() == written).or_else(|| {
            let words: Vec<&str> = words().map(Into::into).collect();
            let fix = match text::keyword(&written) {
                meant if words.contains(&&*meant) => format!("Write \"{meant}\" exactly."),
                _ => format!("Write one of {}.", words.join(", ")),
            };
            self.reject(node, Rule::Word, format_args!("{} is not an allowed value", quote(node)), fix)
        })
    }

    /// Notes a list that is empty, and passes the field on.
    pub fn filled(&mut self, field: Field<'a>) -> Field<'a> {
        if let Some(list) = field.filter(|list| list.kind() == Kind::Array && list.items().next().is_none()) {
            self.note(list, Rule::EmptyList, "the list is empty", "Give it at least one item.");
        }
        field
    }

    pub fn items(&mut self, field: Field<'a>) -> impl Iterator<Item = Node<'a>> + use<'a> {
        self.of_kind(field, Kind::Array).into_iter().flat_map(Node::items)
    }

    /// The valid items of a list in which none may repeat, sorted by what `read` makes of them.
    pub fn distinct<T: Ord>(
        &mut self,
        field: Field<'a>,
        mut read: impl FnMut(&mut Self, Field<'a>) -> Option<T>,
    ) -> Vec<(T, Node<'a>)> {
        let mut items: Vec<_> =
            self.items(field).filter_map(|item| Some((read(self, Some(item))?, item))).collect();
        items.sort_by(|a, b| a.0.cmp(&b.0));
        for pair in items.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            if !self.is_full() {
                self.note(
                    pair[1].1,
                    Rule::Duplicate,
                    format_args!("it repeats {}", pair[0].1.path()),
                    "Remove one of the two.",
                );
            }
        }
        items
    }
}

/// The fingerprints or ids of a file, which must be in ascending order.
#[derive(Default)]
pub struct Sequence<'a>(Vec<(Text<'a>, Node<'a>)>);

impl<'a> Sequence<'a> {
    pub fn push(&mut self, name: Option<Text<'a>>, field: Field<'a>) {
        self.0.extend(name.zip(field));
    }

    /// Valid names are ASCII, so the order of their bytes is that of their UTF-16 units.
    pub fn validate(mut self, validator: &mut Validator<'a>, key: Key) {
        for pair in self.0.windows(2).filter(|pair| pair[0].0 > pair[1].0).take(validator.max) {
            let message = format!("it belongs before {}", pair[0].1.path());
            validator.note(
                pair[1].1,
                Rule::Order,
                message,
                format_args!("Sort the file by {key}, in byte order: upper case comes first."),
            );
        }
        self.0.sort_by(|a, b| a.0.cmp(&b.0));
        for pair in self.0.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            if !validator.is_full() {
                let fix = format!("Merge the two, or give each its own {key}.");
                validator.note(
                    pair[1].1,
                    Rule::Duplicate,
                    format_args!("it repeats {}", pair[0].1.path()),
                    fix,
                );
            }
        }
    }
}
