//! `run-metadata.json`, which has no schema.

mod spent;
mod state;

use serde::Serialize;
use strum::{Display, EnumString};

use self::spent::Spent;
pub use self::state::RunState;
use super::excerpt::Excerpt;
use super::json::{Kind, Node};
use super::reading::{Extra, Fields, Reader, Word, as_text, whole_number};
use super::schema::Key;
use super::source_ref::SourceRef;
use crate::base::text::UntrustedText;

#[derive(Debug)]
pub struct Metadata {
    pub repo: Option<UntrustedText>,
    /// What some runs write in place of `repo`. It helps to tell repositories apart, but never names the run:
    /// format 1 stored decisions under a name that ignored it.
    pub repository: Option<UntrustedText>,
    pub target: Option<UntrustedText>,
    pub source: SourceRef,
    pub profile: Option<Word<Profile>>,
    pub scope: Vec<UntrustedText>,
    /// Agent invocations allowed.
    pub budget: Option<u32>,
    /// Agent invocations made, as the run itself states.
    pub spent: Option<u32>,
    /// The stated figure leaves out some roles, or gives them in words.
    pub spent_is_lower_bound: bool,
    pub state: Option<Word<RunState>>,
    pub incomplete_reason: Option<UntrustedText>,
    pub extras: Vec<Extra>,
    pub excerpt: Excerpt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, Serialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Profile {
    Quick,
    Standard,
    Deep,
}

impl Metadata {
    pub fn read(reader: &mut Reader, root: Node) -> anyhow::Result<Self> {
        anyhow::ensure!(root.kind() == Kind::Object, "expected an object, found {}", root.kind());
        let mut fields = Fields::of(root);
        let source = fields.first(&[Key::SourceRef, Key::SourceCommit, Key::Commit]);
        let mut source = source.map(SourceRef::read).unwrap_or_default();
        source.dirty = source.dirty.or_else(|| SourceRef::dirtiness_among(root));
        fields.take(Key::SourceDirty);
        let budget = fields.first(&[
            Key::Budget,
            Key::AgentBudget,
            Key::AgentsBudget,
            Key::MaxAgentInvocations,
            Key::MaxAgents,
        ]);
        let spent = fields.first(&[Key::AgentsSpent, Key::AgentsUsed, Key::BudgetSpent]);
        let total = Spent::read(root);
        if let Some(budget) = budget.filter(|it| it.kind() == Kind::Number && whole_number(*it).is_none()) {
            reader.report(budget, "expected a whole number of agents");
        }
        let mut metadata = Self {
            repo: fields.label(&[Key::Repo]),
            repository: repository_name(root),
            target: fields.label(&[Key::Target]),
            source,
            profile: fields.word(Key::Profile),
            scope: fields.texts(&[Key::ScopePaths]),
            budget: budget.and_then(agent_budget),
            spent: total.map(|total| total.count),
            spent_is_lower_bound: total.is_some_and(|total| total.is_lower_bound),
            state: fields.word(Key::RunStatus).or_else(|| fields.word(Key::Status)),
            incomplete_reason: fields.text(&[Key::IncompleteReason]),
            extras: fields.rest(),
            excerpt: reader.excerpt(root),
        };
        // One number does not tell all that an object or a sentence held.
        for (name, value) in [("budget", budget), ("agents_spent", spent)] {
            let detailed = value.filter(|value| whole_number(*value).is_none());
            metadata.extras.extend(detailed.map(|value| Extra { name: name.into(), value: as_text(value) }));
        }
        Ok(metadata)
    }

    pub fn state(&self) -> RunState {
        self.state.as_ref().and_then(Word::known).unwrap_or(RunState::Unknown)
    }

    pub fn is_quick(&self) -> bool {
        self.profile == Some(Word::Known(Profile::Quick))
    }
}

/// `repository`, unless it is a path or an object. It stays among the extra fields too.
fn repository_name(root: Node) -> Option<UntrustedText> {
    let name = Fields::of(root).take(Key::Repository)?.string()?;
    let name = name.trim();
    (!name.is_empty() && !name.starts_with(['/', '~', '.', '<'])).then(|| name.into())
}

fn agent_budget(budget: Node) -> Option<u32> {
    let inner = Fields::of(budget).first(&[
        Key::MaxAgentInvocations,
        Key::MaxAgents,
        Key::Max,
        Key::Limit,
        Key::Total,
    ]);
    whole_number(inner.unwrap_or(budget))
}
