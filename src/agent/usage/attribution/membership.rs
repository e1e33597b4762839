//! Decides which subagents, helpers and responses belong to the run.

use foldhash::HashMap;

use super::launches::{Launched, Links};
use super::participants::Participants;

use crate::agent::transcript::log::{Kind, SpanId, UnixMillis};
use crate::agent::transcript::tally::{GroupId, Slot};

/// A chain of launches that is longer than this is taken to be a cycle.
const MAX_DEPTH: usize = 256;

pub struct Membership<'a> {
    pub participants: Participants<'a>,
    pub links: Links<'a>,
    owners: HashMap<GroupId, Vec<SpanId>>,
    /// By participant: the span of the conversation or agent that launched it.
    parent_spans: Vec<Option<SpanId>>,
    /// By participant: the conversation's span at the top of its chain of launches.
    root_spans: Vec<Option<SpanId>>,
}

impl<'a> Membership<'a> {
    pub fn new(participants: Participants<'a>) -> Self {
        let tally = &participants.transcripts.tally;
        let owners = tally.groups().map(|(id, _)| (id, participants.owners(tally.members(id)))).collect();
        let mut this = Self {
            links: Links::new(&participants),
            participants,
            owners,
            parent_spans: Vec::new(),
            root_spans: Vec::new(),
        };
        this.parent_spans =
            (0..this.participants.list.len()).map(|participant| this.parent_span(participant)).collect();
        let above = |span: &SpanId| this.parent_spans[this.participants.participant_of(span.log)];
        let root_span = |parent_span: &Option<SpanId>| {
            std::iter::successors(*parent_span, above)
                .take(MAX_DEPTH)
                .find(|it| this.participants.is_conversation(it.log))
        };
        this.root_spans = this.parent_spans.iter().map(root_span).collect();
        this
    }

    /// The span of a conversation that decides the run of `span`.
    pub fn root_span(&self, span: SpanId) -> Option<SpanId> {
        if self.participants.is_conversation(span.log) {
            Some(span)
        } else {
            self.root_spans[self.participants.participant_of(span.log)]
        }
    }

    pub fn is_ours(&self, span: SpanId) -> bool {
        self.root_span(span).is_some_and(|root_span| self.participants.status(root_span).is_ours)
    }

    /// Whether any span of the log belongs to the run.
    pub fn has_log(&self, log: u32) -> bool {
        self.participants.spans(log).any(|(span, _)| self.is_ours(span))
    }

    /// The run's spans that a group counts for.
    pub fn owners(&self, group: GroupId) -> impl Iterator<Item = SpanId> {
        self.owners.get(&group).into_iter().flatten().copied().filter(|span| self.is_ours(*span))
    }

    /// The subagent that launched this participant, if it was no conversation.
    pub fn parent(&self, participant: usize) -> Option<usize> {
        self.subagent_of(self.parent_spans[participant]?)
    }

    pub fn subagent_of(&self, span: SpanId) -> Option<usize> {
        Some(self.participants.participant_of(span.log))
            .filter(|participant| self.participants.list[*participant].kind == Kind::Subagent)
    }

    pub fn subagents(&self) -> impl Iterator<Item = usize> {
        let is_ours = |participant: &usize| {
            self.root_spans[*participant].is_some_and(|root_span| self.is_ours(root_span))
        };
        (0..self.participants.list.len())
            .filter(|participant| self.participants.list[*participant].kind == Kind::Subagent)
            .filter(is_ours)
    }

    pub fn ours<'l>(&self, launches: &'l [Launched<'a>]) -> impl Iterator<Item = &'l Launched<'a>> {
        launches.iter().filter(|launched| self.is_ours(launched.span))
    }

    fn parent_span(&self, participant: usize) -> Option<SpanId> {
        let (about, log) = (&self.participants.list[participant], self.participants.first_log(participant));
        let (time, parent) = match (about.kind, self.links.launch_of[participant]) {
            (Kind::Conversation, _) => return None,
            (Kind::Subagent, Some(launched)) => return Some(launched.span),
            (Kind::Subagent, None) => (about.start, log.related.parent.or(about.meta.parent)),
            (Kind::Helper, _) => (self.first_own_response(participant).or(log.now), log.related.parent),
        };
        // A helper's first records are copies, which may name an earlier session.
        let mut sessions = Vec::from_iter(log.related.sessions.iter().copied().chain(log.related.directory));
        if about.kind == Kind::Helper {
            sessions.reverse();
        }
        let named = parent
            .into_iter()
            .chain(sessions.iter().copied())
            .filter_map(|id| self.participants.find(log.agent, id));
        let logs: Vec<u32> =
            match named.into_iter().find(|it| *it != participant).map(|it| &self.participants.list[it]) {
                Some(above) if above.kind != Kind::Conversation => {
                    return Some(SpanId { log: above.logs[0], index: 0 });
                }
                Some(above) => above.logs.clone(),
                // A conversation's file need not be named after its session.
                None if !log.is_thread() => {
                    let named_so = self
                        .participants
                        .logs()
                        .filter(|(_, it)| it.related.sessions.iter().any(|id| sessions.contains(id)));
                    named_so
                        .map(|(number, _)| number)
                        .filter(|number| self.participants.is_conversation(*number))
                        .collect()
                }
                None => return None,
            };
        logs.into_iter()
            .filter_map(|log| self.participants.span_at(log, time))
            .min_by_key(|span| !self.participants.status(*span).is_ours)
    }

    fn first_own_response(&self, participant: usize) -> Option<UnixMillis> {
        let is_own = |slot: Slot| {
            let owners = self.owners.get(&self.participants.transcripts.tally.responses[slot].group);
            owners.is_some_and(|owners| {
                owners.iter().any(|span| self.participants.participant_of(span.log) == participant)
            })
        };
        self.participants
            .logs_of(participant)
            .filter_map(|(_, log)| log.responses().find(|it| is_own(it.0))?.1)
            .min()
    }
}
