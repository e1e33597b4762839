//! One line of the history. The serde form of these types is stored and exchanged, so it only ever grows.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, VariantNames};

use super::basis::Basis;
use crate::audit::run::blocker::BlockerKind;
use crate::audit::run::findings::Severity;
use crate::base::text::{self, UntrustedText};
use crate::review::repro::ReceiptId;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumIter,
    EnumString,
    VariantNames,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum State {
    #[default]
    Open,
    Investigating,
    AskOwner,
    Reproduced,
    Refuted,
    Accepted,
    Fixed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub fingerprint: UntrustedText,
    pub at: Timestamp,
    pub who: UntrustedText,
    #[serde(flatten)]
    pub act: Act,
    /// The directory name of the run that was open.
    pub run: UntrustedText,
    /// Orders a history: the time in milliseconds, raised where needed to follow all earlier entries.
    /// Merged histories so interleave by time, and a clock that is set back reorders nothing.
    pub position: i64,
    pub id: EntryId,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EntryId(pub UntrustedText);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "snake_case")]
pub enum Act {
    Decide {
        state: State,
        note: Option<UntrustedText>,
        basis: Box<Basis>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        receipt: Option<ReceiptId>,
        /// The decisions that counted when this one was made. The store fills it in; format 1 did not.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replaces: Option<Vec<EntryId>>,
    },
    Note {
        note: UntrustedText,
    },
    Prioritize {
        priority: Option<Severity>,
    },
    Tick {
        blocker: UntrustedText,
        cleared: bool,
    },
    Answer {
        blocker: UntrustedText,
        answer: UntrustedText,
    },
    /// Corrects a blocker's guessed kind, or with `None` goes back to the guess.
    Classify {
        blocker: UntrustedText,
        kind: Option<BlockerKind>,
    },
    /// With `None`, nobody has it.
    Assign {
        assignee: Option<UntrustedText>,
    },
    /// Waits for the owner, or stops waiting, and leaves the state as it is.
    Ask {
        waiting: bool,
    },
    /// Says whether the record is the finding that an earlier run had under another fingerprint.
    Match {
        earlier: UntrustedText,
        /// If it is, the record as it was worded when the operator said so.
        basis: Option<Box<Basis>>,
    },
    Undo {
        undoes: EntryId,
    },
}

impl State {
    /// Forgives letter case and `_` for `-`.
    pub fn from_word(word: &str) -> anyhow::Result<Self> {
        let parsed = text::keyword(word).replace('_', "-").parse();
        parsed.map_err(|_| anyhow::anyhow!(text::unknown("state", word, Self::VARIANTS.iter().copied())))
    }
}

impl Act {
    pub fn decide(
        state: State,
        basis: Basis,
        note: Option<UntrustedText>,
        receipt: Option<ReceiptId>,
    ) -> Self {
        let basis = if state == State::Reproduced { basis } else { basis.without_summary() };
        Self::Decide { state, note, basis: Box::new(basis), receipt, replaces: None }
    }

    /// A blank name takes the assignment away.
    pub fn assign(name: &str) -> Self {
        Self::Assign { assignee: Some(name.trim()).filter(|name| !name.is_empty()).map(UntrustedText::from) }
    }

    /// The oldest format of the decisions file that can hold it.
    pub fn format(&self) -> u32 {
        match self {
            Self::Classify { .. } | Self::Assign { .. } | Self::Ask { .. } | Self::Match { .. } => 2,
            _ => 1,
        }
    }

    pub fn state(&self) -> Option<State> {
        if let Self::Decide { state, .. } = self { Some(*state) } else { None }
    }

    pub fn basis(&self) -> Option<&Basis> {
        if let Self::Decide { basis, .. } = self { Some(basis) } else { None }
    }

    pub fn undoes(&self) -> Option<&EntryId> {
        if let Self::Undo { undoes } = self { Some(undoes) } else { None }
    }

    /// What was done, as safe text.
    pub fn describe(&self) -> String {
        let brief = |blocker: &UntrustedText| text::shorten(&blocker.to_string(), 50).into_owned();
        match self {
            Self::Decide { state, note, receipt, .. } => {
                let receipt = receipt.as_ref().map(|id| format!(", on receipt {id}")).unwrap_or_default();
                format!(
                    "{state}{receipt}{}",
                    note.as_ref().map(|note| format!(": {}", note.paragraphs())).unwrap_or_default()
                )
            }
            Self::Note { note } if note.is_blank() => "note removed".into(),
            Self::Note { note } => format!("note: {}", note.paragraphs()),
            Self::Prioritize { priority: Some(priority) } => format!("priority {priority}"),
            Self::Prioritize { priority: None } => "priority removed".into(),
            Self::Tick { blocker, cleared: true } => format!("cleared \"{}\"", brief(blocker)),
            Self::Tick { blocker, cleared: false } => format!("reopened \"{}\"", brief(blocker)),
            Self::Answer { blocker, answer } => {
                format!("answered \"{}\": {}", brief(blocker), answer.paragraphs())
            }
            Self::Classify { blocker, kind: Some(kind) } => format!("kind {kind} for \"{}\"", brief(blocker)),
            Self::Classify { blocker, kind: None } => {
                format!("kind guessed again for \"{}\"", brief(blocker))
            }
            Self::Assign { assignee: Some(assignee) } => format!("assigned to {assignee}"),
            Self::Assign { assignee: None } => "assignee removed".into(),
            Self::Ask { waiting: true } => "waiting for the owner".into(),
            Self::Ask { waiting: false } => "no longer waiting for the owner".into(),
            Self::Match { earlier, basis: Some(_) } => format!("the same finding as {earlier}"),
            Self::Match { earlier, basis: None } => format!("not the same finding as {earlier}"),
            Self::Undo { .. } => "undo".into(),
        }
    }
}

impl Entry {
    /// Whether both are one entry. Passing through an auditdeck that knows only format 1 drops the newer fields.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let in_format_1 = |entry: &Self| {
            let mut entry = entry.clone();
            if let Act::Decide { basis, replaces, .. } = &mut entry.act {
                (**basis, *replaces) = (basis.clone().in_format_1(), None);
            }
            entry
        };
        self == other || in_format_1(self) == *other || *self == in_format_1(other)
    }

    /// "2026-11-03 09:12 UTC", the same for everyone who shares the history.
    pub fn when(&self) -> String {
        self.at.strftime("%Y-%m-%d %H:%M UTC").to_string()
    }
}

/// The name that new entries carry.
pub fn operator() -> UntrustedText {
    let named = ["AUDITDECK_USER", "USER", "LOGNAME"].into_iter().filter_map(|name| std::env::var(name).ok());
    let name = named.into_iter().find(|name| !name.trim().is_empty());
    name.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw())).into()
}
