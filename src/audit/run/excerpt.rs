//! The original JSON text of a record, so that nothing the typed model leaves out is lost.

use std::sync::{Arc, OnceLock};

use super::json::{Document, Kind, Node, Position, member_step};
use super::reading::is_entry;
use super::schema::Key;
use crate::base::text::UntrustedText;

/// The index of positions takes many times the record's size. In a larger record, every position is reported as its
/// start.
const MAX_SEARCHED: usize = 128 << 10;

#[derive(Clone, Debug)]
pub struct Excerpt {
    /// Its own copy, so that the file's text need not be kept and later readings can share it.
    pub(super) text: Arc<str>,
    pub(super) start: Position,
    /// The path of the list that holds it, and its index there.
    pub(super) item: Option<(Arc<str>, usize)>,
    /// Worked out when the first is asked for.
    pub(super) places: OnceLock<Option<Box<Place>>>,
}

/// Where a value stands, and the values in it that a [`Step`] can reach.
#[derive(Clone, Debug)]
pub(super) struct Place {
    /// Its own part of the JSON path.
    step: String,
    position: Position,
    is_entry: bool,
    /// The last member of each name. `None` for a null.
    members: Vec<(Key, Option<Place>)>,
    entries: Vec<Place>,
}

/// A step from a record to a value in it, as the readers take it.
#[derive(Clone, Copy)]
pub enum Step {
    Field(Key),
    /// An entry of a list, by its index in the typed model.
    Entry(Key, usize),
}

impl Excerpt {
    /// The JSON, moved to the left margin by as much as its closing bracket is indented.
    pub fn json(&self) -> UntrustedText {
        let last = self.text.lines().next_back().unwrap_or_default();
        let indent = &last[..last.len() - last.trim_start_matches([' ', '\t']).len()];
        let lines = self.text.lines().map(|line| line.strip_prefix(indent).unwrap_or(line));
        lines.collect::<Vec<_>>().join("\n").into()
    }

    pub fn line(&self) -> usize {
        self.start.line
    }

    /// Where the record stands in its file's list.
    pub fn index(&self) -> Option<usize> {
        self.item.as_ref().map(|(_, index)| *index)
    }

    /// The JSON path and the position of the value that `steps` lead to, or of the last on the way that exists.
    pub fn locate(&self, steps: &[Step]) -> (String, Position) {
        let mut path = self.item.as_ref().map_or("$".into(), |(list, index)| format!("{list}[{index}]"));
        let places = self.places.get_or_init(|| {
            let document = (self.text.len() <= MAX_SEARCHED).then(|| Document::parse(&self.text).ok())??;
            Some(Box::new(Place::of(document.root(), String::new(), &mut (0, self.start))))
        });
        let Some(mut place) = places.as_deref() else { return (path, self.start) };
        for step in steps {
            let (Step::Field(key) | Step::Entry(key, _)) = step;
            let member = place.members.iter().find(|(name, _)| name == key).and_then(|(_, it)| it.as_ref());
            let Some(member) = member else { break };
            let entry = match step {
                Step::Field(_) => None,
                // A lone value counts as a list of one.
                Step::Entry(_, 0) if member.is_entry => None,
                Step::Entry(_, index) if *index < member.entries.len() => Some(&member.entries[*index]),
                Step::Entry(..) => break,
            };
            path.extend([member].into_iter().chain(entry).map(|it| it.step.as_str()));
            place = entry.unwrap_or(member);
        }
        (path, place.position)
    }
}

impl Place {
    /// `counted` is the offset and the position of the value before, so that lines are counted once.
    fn of(node: Node, step: String, counted: &mut (usize, Position)) -> Self {
        *counted = (node.start(), counted.1.after(node.text_since(counted.0)));
        let position = counted.1;
        let mut members = Vec::new();
        for (name, value) in node.members() {
            let Some(key) = Key::loosely(&name) else { continue };
            members.retain(|(earlier, _)| *earlier != key);
            members.push((
                key,
                (value.kind() != Kind::Null).then(|| Self::of(value, member_step(&name), counted)),
            ));
        }
        let entries = node.items().enumerate().filter(|(_, item)| is_entry(item));
        let entries = entries.map(|(index, item)| Self::of(item, format!("[{index}]"), counted)).collect();
        Self { step, position, is_entry: is_entry(&node), members, entries }
    }
}
