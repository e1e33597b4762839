//! Lenient reading of JSON that a model wrote. It handles the mistakes that occur in all three files.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{bail, ensure};
use foldhash::HashMap;
use serde::Serialize;

use super::excerpt::Excerpt;
use super::json::{Kind, Node, Position};
use super::schema::Key;
use crate::base::text::{self, UntrustedText};

/// Ten times what the skill allows in a ledger.
const MAX_RECORDS: usize = 100_000;
const MAX_PROBLEMS: usize = 200;

/// Something in a file that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub file: &'static str,
    /// A JSON path, or a line and column where the file is not JSON.
    pub location: String,
    pub message: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, location, message } = self;
        match location.as_str() {
            _ if *file == "." => write!(formatter, "{message}"),
            "$" => write!(formatter, "{file}: {message}"),
            _ => write!(formatter, "{file}, {location}: {message}"),
        }
    }
}

/// A member that the format does not define, or that does not belong where it stood.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Extra {
    pub name: UntrustedText,
    pub value: UntrustedText,
}

/// An enumerated word, or what stood in its place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Word<T> {
    Known(T),
    Other(UntrustedText),
}

impl<T: FromStr + Copy> Word<T> {
    pub fn of(word: UntrustedText) -> Self {
        word.raw()
            .parse()
            .or_else(|_| text::keyword(word.raw()).parse())
            .map_or(Self::Other(word), Self::Known)
    }

    pub fn known(&self) -> Option<T> {
        match self {
            Self::Known(value) => Some(*value),
            Self::Other(_) => None,
        }
    }
}

impl<T: fmt::Display> fmt::Display for Word<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(value) => value.fmt(formatter),
            Self::Other(word) => word.fmt(formatter),
        }
    }
}

/// The state of reading one file, with the problems found so far.
pub struct Reader {
    file: &'static str,
    /// The list's path and the index of the record that is being read.
    item: Option<(Arc<str>, usize)>,
    /// The offset and the position of the last excerpt. Records are read in order, so lines are counted once.
    counted: (usize, Position),
    pub problems: Vec<Problem>,
}

/// The records of a file, and how many of its items were not records.
pub struct Records<T> {
    pub read: Vec<T>,
    pub lost: usize,
}

impl Reader {
    pub fn new(file: &'static str) -> Self {
        Self { file, item: None, counted: (0, Position::START), problems: Vec::new() }
    }

    /// What `read` gives, and whether it is known to have met no problem.
    pub fn without_new_problems<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> (T, bool) {
        let before = self.problems.len();
        (read(self), self.problems.len() == before && before <= MAX_PROBLEMS)
    }

    pub fn report(&mut self, node: Node, message: impl ToString) {
        let message = match self.problems.len() {
            ..MAX_PROBLEMS => message.to_string(),
            MAX_PROBLEMS => "further problems are not listed".into(),
            _ => return,
        };
        self.problems.push(Problem { file: self.file, location: node.path(), message });
    }

    pub fn excerpt(&mut self, node: Node) -> Excerpt {
        self.excerpt_with_text(node, node.source().into())
    }

    /// Like [`Reader::excerpt`], but shares an existing copy of the node's text.
    pub fn excerpt_with_text(&mut self, node: Node, text: Arc<str>) -> Excerpt {
        let (offset, position) = self.counted;
        self.counted = (node.start(), position.after(node.text_since(offset)));
        Excerpt { text, start: self.counted.1, item: self.item.clone(), places: Default::default() }
    }

    /// Reads the file's list of records, which may be wrapped in an object: under one of the
    /// `wrappers`, or under any key if its first item has the `marker_field` field.
    pub fn records<T>(
        &mut self,
        root: Node,
        wrappers: &[Key],
        marker_field: Key,
        mut read: impl FnMut(&mut Self, Node) -> Option<T>,
    ) -> anyhow::Result<Records<T>> {
        let list = unwrap_list(root, wrappers, marker_field)?;
        let count = list.items().count();
        ensure!(count <= MAX_RECORDS, "it holds more than the limit of {MAX_RECORDS} records");
        let path = Arc::<str>::from(list.path());
        let mut records = Records { read: Vec::with_capacity(count), lost: 0 };
        for (index, item) in list.items().enumerate() {
            self.item = Some((Arc::clone(&path), index));
            let record = (item.kind() == Kind::Object).then(|| read(self, item)).flatten();
            if record.is_none() {
                let start = text::one_line(&text::shorten(item.source(), 60)).into_owned();
                self.report(item, format_args!("skipped {} that is not a record: {start}", item.kind()));
                records.lost += 1;
            }
            records.read.extend(record);
        }
        Ok(records)
    }

    /// Reads a member that should be a list of objects. A lone object or string counts as a list of one.
    pub fn list<T>(
        &mut self,
        fields: &mut Fields,
        name: Key,
        mut read: impl FnMut(&mut Self, Node) -> T,
    ) -> Vec<T> {
        let Some(value) = fields.take(name) else { return Vec::new() };
        let mut list = Vec::with_capacity(one_or_many(value).filter(is_entry).count());
        for item in one_or_many(value) {
            if is_entry(&item) {
                list.push(read(self, item));
            } else {
                self.report(item, format_args!("skipped {} where objects were expected", item.kind()));
            }
        }
        list
    }
}

/// Whether [`Reader::list`] takes this item.
pub fn is_entry(item: &Node) -> bool {
    matches!(item.kind(), Kind::Object | Kind::String)
}

fn unwrap_list<'a>(root: Node<'a>, wrappers: &[Key], marker_field: Key) -> anyhow::Result<Node<'a>> {
    if root.kind() == Kind::Array {
        return Ok(root);
    }
    let lists = || root.members().filter(|(_, value)| value.kind() == Kind::Array);
    let named = wrappers
        .iter()
        .find_map(|wrapper| lists().filter(|(key, _)| Key::loosely(key) == Some(*wrapper)).last());
    let is_record = |item| Fields::of(item).take(marker_field).is_some();
    let mut marked = lists().filter(|(_, list)| list.items().next().is_some_and(is_record));
    // Taking one of several lists would silently drop the others.
    match named.or_else(|| marked.next().filter(|_| marked.next().is_none())) {
        Some((_, list)) => Ok(list),
        None => bail!("expected a list of {}, found {} without one", wrappers[0], root.kind()),
    }
}

/// The fingerprints or ids of a file so far, with how often each has come.
#[derive(Default)]
pub struct Names(HashMap<UntrustedText, usize>);

impl Names {
    /// Notes the name if it has not come before, and says so.
    pub fn admit(&mut self, name: &UntrustedText) -> bool {
        !self.0.contains_key(name) && self.distinguish(name).is_none()
    }

    /// `None` for a new name. A repeated one becomes `name~2`, whatever else the file holds.
    pub fn distinguish(&mut self, name: &UntrustedText) -> Option<UntrustedText> {
        let times = self.0.entry(name.clone()).or_default();
        *times += 1;
        let distinct = (*times > 1).then(|| UntrustedText::from(format!("{}~{times}", name.raw())))?;
        Some(self.distinguish(&distinct).unwrap_or(distinct))
    }
}

/// An object's members. Each is taken once; what nobody takes is left for [`Fields::rest`].
#[derive(Default)]
pub struct Fields<'a> {
    members: Vec<(Option<Key>, Option<Node<'a>>)>,
}

impl<'a> Fields<'a> {
    /// Any other value than an object has no fields.
    pub fn of(node: Node<'a>) -> Self {
        let mut members = Vec::with_capacity(24);
        members.extend(node.members().map(|(name, value)| (Key::loosely(&name), Some(value))));
        Self { members }
    }

    /// The last member of this name, as in JavaScript. Null counts as absent.
    pub fn take(&mut self, name: Key) -> Option<Node<'a>> {
        let named = self.members.iter_mut().filter(|(key, _)| *key == Some(name));
        named.fold(None, |_, (_, value)| value.take()).filter(|value| value.kind() != Kind::Null)
    }

    pub fn first(&mut self, names: &[Key]) -> Option<Node<'a>> {
        names.iter().find_map(|name| self.take(*name))
    }

    pub fn object(&mut self, name: Key) -> Self {
        self.take(name).map(Self::of).unwrap_or_default()
    }

    /// The first of these members that is not blank.
    pub fn text(&mut self, names: &[Key]) -> Option<UntrustedText> {
        names.iter().find_map(|name| self.take(*name).map(as_text).filter(|text| !text.is_blank()))
    }

    /// Like [`Fields::text`], for an identifier or a label: surrounding white space is trimmed.
    pub fn label(&mut self, names: &[Key]) -> Option<UntrustedText> {
        self.text(names).map(trimmed)
    }

    pub fn word<T: FromStr + Copy>(&mut self, name: Key) -> Option<Word<T>> {
        self.text(&[name]).map(Word::of)
    }

    pub fn texts(&mut self, names: &[Key]) -> Vec<UntrustedText> {
        self.first(names)
            .into_iter()
            .flat_map(one_or_many)
            .map(as_text)
            .filter(|text| !text.is_blank())
            .collect()
    }

    pub fn rest(self) -> Vec<Extra> {
        let extra = |value: Node| Extra { name: value.key().into(), value: as_text(value) };
        self.members
            .into_iter()
            .filter_map(|(_, value)| value)
            .map(extra)
            .filter(|extra| !extra.value.is_blank())
            .collect()
    }
}

/// The member that [`Fields::take`] gives, or else the object.
pub fn member_or_object(object: Node, name: Key) -> Node {
    Fields::of(object).take(name).unwrap_or(object)
}

pub fn one_or_many(node: Node) -> impl Iterator<Item = Node> {
    node.items().chain((node.kind() != Kind::Array).then_some(node))
}

pub fn trimmed(text: UntrustedText) -> UntrustedText {
    if text.raw().trim().len() == text.raw().len() { text } else { text.raw().trim().into() }
}

/// Any value as text for people, so that a list or an object in a text's place loses nothing.
pub fn as_text(node: Node) -> UntrustedText {
    match node.kind() {
        Kind::Null => UntrustedText::default(),
        Kind::String => node.string().unwrap_or_default().into(),
        Kind::Boolean | Kind::Number => node.source().into(),
        Kind::Array => {
            node.items().map(|item| as_text(item).raw().to_owned()).collect::<Vec<_>>().join("\n").into()
        }
        Kind::Object => {
            let member = |(key, value)| format!("{key}: {}", as_text(value).raw());
            node.members().map(member).collect::<Vec<_>>().join("; ").into()
        }
    }
}

/// The lower-case words of a name that a model made up: `agentsUsed` and `agents_used_2` both give `agents` and `used`.
pub fn key_words(key: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for character in key.chars().take(200) {
        if character.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphabetic() { character } else { ' ' });
        previous = character;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether each of `words` is in one of `lists`, which are separated by spaces.
pub fn is_made_of(words: &[String], lists: &[&str]) -> bool {
    words.iter().all(|word| lists.iter().flat_map(|list| list.split(' ')).any(|listed| listed == word))
}

/// A whole number, in quotes or not.
pub fn whole_number(node: Node) -> Option<u32> {
    let number: f64 = node.string().unwrap_or(node.source().into()).trim().parse().ok()?;
    (number.fract() == 0.0 && (0.0..=f64::from(u32::MAX)).contains(&number)).then_some(number as u32)
}
