//! Counts every response and shell call once, however many transcripts contain a copy of it.
//!
//! Which agent a response belongs to depends on files that may arrive later, so that is not decided here. Responses
//! that appear in the same spans form a [`Group`] with one sum, and attribution later decides for the whole group.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::counts::ShellCounts;
use super::counts::Tokens;
use super::key::Key;
use super::log::SpanId;
use crate::base::text::{self, UntrustedText};

/// The index of a response or a call in the [`Tally`]. It never changes.
pub type Slot = usize;

const MAX_MODEL_NAME: usize = 100;
/// The prompt sizes above which a provider may charge more. Responses are summed separately for each.
pub const LONG_PROMPT_SIZES: [u64; 3] = [100_000, 200_000, 272_000];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub tokens: Tokens,
    /// The part of the cache write that is kept for an hour, and costs more.
    pub cache_write_1h: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub counts: Counts,
    pub responses: u64,
    pub unfinished: u64,
    /// The largest of [`LONG_PROMPT_SIZES`] that each response's prompt exceeds, or 0.
    pub prompts_above: u64,
}

/// A model's number in the [`Tally`]. 0 is no model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Model(u16);

/// How a response or a call that appears in a span is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Counted {
    /// It has an id, and counts once wherever it is repeated.
    ById,
    /// It has no id and is known only by its token counts, which another thread may happen to share.
    ByTokenCounts,
    /// It does not count here, but shows that a descendant's copy is a replay.
    Elsewhere,
}

/// The number of a [`Group`]. 0 is the group with no spans.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GroupId(pub u32);

/// The responses and calls that appear in exactly the same spans: `member`, and those of the `earlier` group.
pub struct Group {
    earlier: GroupId,
    member: (SpanId, Counted),
    pub sums: Vec<(Model, Sum)>,
    pub shell: ShellCounts,
}

/// If copies of a call differ, the later variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CallClass {
    #[default]
    Plain,
    Wrapped,
    Unwrapped,
    Refused,
    /// A script named it but did not get that far, so it is not counted.
    NotReached,
}

#[derive(Clone, Copy, Default)]
pub struct Response {
    counts: Counts,
    is_finished: bool,
    pub model: Model,
    pub group: GroupId,
}

#[derive(Clone, Copy, Default)]
pub struct Call {
    pub class: CallClass,
    pub group: GroupId,
}

#[derive(Default)]
pub struct Tally {
    pub responses: IndexMap<Key, Response, RandomState>,
    pub calls: IndexMap<Key, Call, RandomState>,
    groups: Vec<Group>,
    extensions: HashMap<(GroupId, SpanId, Counted), GroupId>,
    models: Vec<UntrustedText>,
    model_numbers: HashMap<Key, Model>,
}

impl Counts {
    pub fn each(&mut self) -> [&mut u64; 5] {
        let Tokens { input, output, cache_write, cache_read } = &mut self.tokens;
        [input, output, cache_write, cache_read, &mut self.cache_write_1h]
    }
}

impl Sum {
    pub fn of_response(counts: Counts, is_finished: bool) -> Self {
        let prompts_above = LONG_PROMPT_SIZES.into_iter().rfind(|size| counts.tokens.prompt() > *size);
        Self {
            counts,
            responses: 1,
            unfinished: (!is_finished).into(),
            prompts_above: prompts_above.unwrap_or(0),
        }
    }

    pub fn add(&mut self, other: Self) {
        self.apply(other, u64::saturating_add);
    }

    fn apply(&mut self, mut other: Self, operation: impl Fn(u64, u64) -> u64) {
        self.counts
            .each()
            .into_iter()
            .zip(other.counts.each())
            .for_each(|(sum, part)| *sum = operation(*sum, *part));
        self.responses = operation(self.responses, other.responses);
        self.unfinished = operation(self.unfinished, other.unfinished);
    }
}

impl Response {
    pub fn sum(&self) -> Sum {
        Sum::of_response(self.counts, self.is_finished)
    }

    fn raise(&mut self, mut counts: Counts) {
        for (known, count) in self.counts.each().into_iter().zip(counts.each()) {
            *known = (*count).max(*known);
        }
    }
}

impl Tally {
    pub fn model(&mut self, name: &str) -> Model {
        let key = Key::of(name);
        match (self.model_numbers.get(&key), u16::try_from(self.models.len() + 1)) {
            (Some(model), _) => *model,
            (None, Ok(number)) if !name.is_empty() => {
                self.models.push(text::shorten(name, MAX_MODEL_NAME).into());
                *self.model_numbers.entry(key).or_insert(Model(number))
            }
            _ => Model::default(),
        }
    }

    pub fn model_name(&self, model: Model) -> Option<&UntrustedText> {
        self.models.get(usize::from(model.0).checked_sub(1)?)
    }

    /// Adds a response or a copy of one. Each count becomes the largest among the copies.
    pub fn response(
        &mut self,
        key: Key,
        member: (SpanId, Counted),
        model: Model,
        counts: Counts,
        is_finished: bool,
    ) -> Slot {
        let entry = self.responses.entry(key);
        let (slot, before) = (entry.index(), *entry.or_default());
        let mut after = Response { group: self.extend(before.group, member), ..before };
        after.raise(counts);
        after.is_finished |= is_finished;
        // Where copies disagree, the order in which they are read must not decide.
        if model != before.model && self.model_name(model) > self.model_name(before.model) {
            after.model = model;
        }
        self.update_sum(&before, u64::wrapping_sub);
        self.update_sum(&after, u64::wrapping_add);
        self.responses[slot] = after;
        slot
    }

    fn update_sum(&mut self, response: &Response, operation: impl Fn(u64, u64) -> u64) {
        let Some(Group { sums, .. }) = self.group_mut(response.group) else { return };
        let part = response.sum();
        let fits =
            |(model, sum): &(Model, Sum)| *model == response.model && sum.prompts_above == part.prompts_above;
        let index = sums.iter().rposition(fits).unwrap_or_else(|| {
            sums.reserve_exact(1);
            sums.push((response.model, Sum { prompts_above: part.prompts_above, ..Sum::default() }));
            sums.len() - 1
        });
        sums[index].1.apply(part, operation);
    }

    /// Adds a call or a copy of one. Without a span, this only sets the class of a call that may not have been seen
    /// yet.
    pub fn call(&mut self, key: Key, span: Option<SpanId>, class: CallClass) -> Slot {
        let entry = self.calls.entry(key);
        let (slot, before) = (entry.index(), *entry.or_default());
        let group = span.map_or(before.group, |span| self.extend(before.group, (span, Counted::ById)));
        self.calls[slot] = Call { class: class.max(before.class), group };
        for (call, change) in [(before, -1), (self.calls[slot], 1)] {
            let Some(Group { shell, .. }) = self.group_mut(call.group) else { continue };
            let class = match call.class {
                CallClass::NotReached => continue,
                CallClass::Plain => None,
                CallClass::Wrapped => Some(&mut shell.wrapped),
                CallClass::Unwrapped => Some(&mut shell.unwrapped),
                CallClass::Refused => Some(&mut shell.refused),
            };
            class.into_iter().chain([&mut shell.total]).for_each(|it| *it = it.wrapping_add_signed(change));
        }
        slot
    }

    fn extend(&mut self, earlier: GroupId, member: (SpanId, Counted)) -> GroupId {
        if member.1 != Counted::ByTokenCounts && self.group(earlier).is_some_and(|last| last.member == member)
        {
            return earlier;
        }
        *self.extensions.entry((earlier, member.0, member.1)).or_insert_with(|| {
            self.groups.push(Group { earlier, member, sums: Vec::new(), shell: ShellCounts::default() });
            GroupId(self.groups.len() as u32)
        })
    }

    fn group(&self, id: GroupId) -> Option<&Group> {
        self.groups.get((id.0 as usize).checked_sub(1)?)
    }

    fn group_mut(&mut self, id: GroupId) -> Option<&mut Group> {
        self.groups.get_mut((id.0 as usize).checked_sub(1)?)
    }

    /// The groups that are not empty.
    pub fn groups(&self) -> impl Iterator<Item = (GroupId, &Group)> {
        let is_used = |it: &Group| it.shell.total > 0 || it.sums.iter().any(|sum| sum.1.responses > 0);
        (1..).map(GroupId).zip(&self.groups).filter(move |(_, group)| is_used(group))
    }

    pub fn members(&self, id: GroupId) -> impl Iterator<Item = (SpanId, Counted)> {
        std::iter::successors(self.group(id), |it| self.group(it.earlier)).map(|it| it.member)
    }
}
