//! A list's rows and its cursor. The selection is held by key, never by row number: rows move while an
//! audit runs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use crate::audit::run::feed::Subject;
use crate::base::text::UntrustedText;
use crate::review::filter::Filter;
use crate::review::repro::ReceiptId;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Group(String),
    /// A record or a candidate, by fingerprint.
    Record(UntrustedText),
    Unit(UntrustedText),
    /// By its id in the ledger.
    Agent(UntrustedText),
    /// By its id in the transcripts.
    Subagent(UntrustedText),
    /// The usage of the whole run.
    Totals,
    /// The shell calls outside the sandbox wrapper.
    Unwrapped,
    /// An item of the integrity report.
    Check(UntrustedText),
    /// Relative to the run directory.
    File(PathBuf),
    Run(PathBuf),
    News(u64),

    Proof,
    Pane(PaneId),
    Receipt(ReceiptId),
    PocReceipt(ReceiptId),
    /// This and `Index` serve any view for rows that only it has to understand.
    Label(UntrustedText),
    Index(usize),
}

/// Counts from 1, and is shown to the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PaneId(pub u32);

/// A row that the selection leads to.
#[derive(Clone, Debug)]
pub struct Link {
    pub key: Key,
    /// "unit", "agent", "lead".
    pub kind: &'static str,
    /// One safe line.
    pub label: String,
}

/// Rows under one heading, or under none.
pub struct Group {
    pub heading: Option<String>,
    pub keys: Vec<Key>,
}

#[derive(Debug)]
pub struct Row {
    pub key: Key,
    /// For a heading, the number of rows below it.
    pub members: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub group: (i32, &'static str),
    pub position: usize,
}

#[derive(Debug, Default)]
pub struct List {
    pub rows: Vec<Row>,
    pub cursor: usize,
    selected: Option<Key>,
    /// A selection whose row went away, with its scroll. Until the user acts again it is restored if the
    /// row returns, as it does when a file is deleted and written anew.
    pub displaced: Option<(Key, Option<usize>)>,
    /// A row, and the line of the panel that it was last drawn at.
    pub anchor: (usize, u16),
    /// `None` until the user scrolls the detail.
    pub scroll: Option<usize>,
    pub filter: Filter,
    pub filter_text: String,
    /// Rows that stay although they no longer match, since the user is working on them.
    pub pinned: HashSet<Key>,
    /// The filter was set by a jump, and goes when the view is next chosen.
    pub has_passing_filter: bool,
    /// For an order that the user's own work would change, each record's place as it was first listed.
    pub places: HashMap<UntrustedText, Place>,
    pub folded: HashSet<String>,
    /// An index into the view's sorts.
    pub sort: usize,
    /// Rows before and after the filter, headings aside.
    pub total: usize,
    pub matching: usize,
}

impl From<Subject> for Key {
    fn from(subject: Subject) -> Self {
        match subject {
            Subject::Unit(id) => Self::Unit(id),
            Subject::Record(fingerprint) => Self::Record(fingerprint),
            Subject::Agent(id) => Self::Agent(id),
            Subject::Subagent(id) => Self::Subagent(id),
            Subject::File(path) => Self::File(path),
        }
    }
}

impl List {
    pub fn selected(&self) -> Option<&Key> {
        self.rows.get(self.cursor).map(|row| &row.key)
    }

    pub fn position(&self, key: &Key) -> Option<usize> {
        self.rows.iter().position(|row| row.key == *key)
    }

    /// The cursor skips the heading of an unfolded group.
    pub fn is_selectable(&self, index: usize) -> bool {
        self.rows.get(index).is_some_and(|row| match &row.key {
            Key::Group(heading) => self.folded.contains(heading),
            _ => true,
        })
    }

    pub fn replace(&mut self, groups: Vec<Group>) {
        self.matching = groups.iter().map(|group| group.keys.len()).sum();
        self.rows.clear();
        for Group { heading, keys } in groups.into_iter().filter(|group| !group.keys.is_empty()) {
            let is_folded = heading.as_ref().is_some_and(|heading| self.folded.contains(heading));
            self.rows.extend(heading.map(|heading| Row { key: Key::Group(heading), members: keys.len() }));
            self.rows.extend(keys.into_iter().filter(|_| !is_folded).map(|key| Row { key, members: 0 }));
        }
        let was_drawn = self.anchor.0 == self.cursor;
        let wanted = self.displaced.take().or_else(|| Some((self.selected.clone()?, self.scroll)));
        match wanted.as_ref().and_then(|(key, scroll)| Some((self.position(key)?, *scroll))) {
            Some((index, scroll)) => {
                self.select_near(index, Direction::Down);
                self.scroll = scroll;
            }
            None => {
                let kept = self.selected.as_ref().and_then(|key| self.position(key));
                self.select_near(kept.unwrap_or(self.cursor), Direction::Down);
                self.displaced = wanted;
            }
        }
        if was_drawn {
            self.anchor.0 = self.cursor;
        }
    }

    /// Returns whether `key` is there.
    pub fn select(&mut self, key: &Key) -> bool {
        let position = self.position(key);
        position.into_iter().for_each(|index| self.select_near(index, Direction::Down));
        position.is_some()
    }

    pub fn step(&mut self, rows: isize) {
        let direction = if rows < 0 { Direction::Up } else { Direction::Down };
        self.select_near(self.cursor.saturating_add_signed(rows), direction);
    }

    pub fn go_to(&mut self, index: usize) {
        self.select_near(index, Direction::Down);
    }

    pub fn set_filter(&mut self, text: &str) {
        (self.filter, self.filter_text) = (Filter::parse(text), text.into());
        self.has_passing_filter = false;
        self.pinned.clear();
    }

    /// The heading at or above a row.
    pub fn heading_of(&self, index: usize) -> Option<&String> {
        let mut above = self.rows.get(..=index)?.iter().rev();
        above.find_map(|row| if let Key::Group(heading) = &row.key { Some(heading) } else { None })
    }

    /// Drops the rows, and keeps the sort, the filter and the selected key.
    pub fn reset(&mut self) {
        let filter_text = std::mem::take(&mut self.filter_text);
        *self = Self { sort: self.sort, selected: self.selected.take(), ..Self::default() };
        self.set_filter(&filter_text);
    }

    fn select_near(&mut self, index: usize, direction: Direction) {
        self.displaced = None;
        let index = index.min(self.rows.len().saturating_sub(1));
        let below = (index..self.rows.len()).find(|index| self.is_selectable(*index));
        let above = (0..=index).rev().find(|index| self.is_selectable(*index));
        self.cursor =
            if direction == Direction::Down { below.or(above) } else { above.or(below) }.unwrap_or(0);
        if let Some(key) = self.selected().filter(|key| Some(*key) != self.selected.as_ref()) {
            (self.selected, self.scroll) = (Some(key.clone()), None);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Up,
    Down,
}

/// Groups by rank and then heading, and keeps the order within each.
pub fn grouped<Rank: Ord>(rows: impl IntoIterator<Item = ((Rank, String), Key)>) -> Vec<Group> {
    let mut groups = BTreeMap::<_, Vec<Key>>::new();
    rows.into_iter().for_each(|(group, key)| groups.entry(group).or_default().push(key));
    groups.into_iter().map(|((_, heading), keys)| Group { heading: Some(heading), keys }).collect()
}

pub fn under(heading: impl Into<String>, keys: impl IntoIterator<Item = Key>) -> Group {
    Group { heading: Some(heading.into()), keys: keys.into_iter().collect() }
}

pub fn flat(keys: impl IntoIterator<Item = Key>) -> Vec<Group> {
    vec![Group { heading: None, keys: keys.into_iter().collect() }]
}
