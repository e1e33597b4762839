//! Which subagents, helpers and responses are the run's.

use foldhash::HashMap;

use super::cast::Cast;
use super::launches::{Launched, Links};
use crate::agent::usage::Program;
use crate::agent::usage::read::keyed::Slot;
use crate::agent::usage::read::log::{Kind, Moment, SpanId};
use crate::agent::usage::read::tally::HoldingId;

/// A chain of launches that is longer than this is a circle.
const DEEPEST: usize = 256;

pub struct Belonging<'a> {
    pub cast: Cast<'a>,
    pub links: Links<'a>,
    owners: HashMap<HoldingId, Vec<SpanId>>,
    /// By actor: the span of the conversation or agent that it comes from.
    anchors: Vec<Option<SpanId>>,
    /// By actor: the span of the conversation that it comes from in the end.
    homes: Vec<Option<SpanId>>,
}

impl<'a> Belonging<'a> {
    pub fn new(cast: Cast<'a>) -> Self {
        let tally = &cast.books.tally;
        let owners = tally.holdings().map(|(id, _)| (id, cast.owners(tally.holders(id)))).collect();
        let mut this =
            Self { links: Links::new(&cast), cast, owners, anchors: Vec::new(), homes: Vec::new() };
        this.anchors = (0..this.cast.actors.len()).map(|actor| this.anchor(actor)).collect();
        let above = |span: &SpanId| this.anchors[this.cast.actor_of(span.log)];
        let home = |anchor: &Option<SpanId>| {
            std::iter::successors(*anchor, above).take(DEEPEST).find(|it| this.cast.is_conversation(it.log))
        };
        this.homes = this.anchors.iter().map(home).collect();
        this
    }

    /// The span of a conversation that decides the run of `span`.
    pub fn home(&self, span: SpanId) -> Option<SpanId> {
        if self.cast.is_conversation(span.log) {
            Some(span)
        } else {
            self.homes[self.cast.actor_of(span.log)]
        }
    }

    pub fn is_ours(&self, span: SpanId) -> bool {
        self.home(span).is_some_and(|home| self.cast.standing(home).is_ours)
    }

    /// Whether any of it is the run's.
    pub fn has_log(&self, log: u32) -> bool {
        self.cast.spans(log).any(|(span, _)| self.is_ours(span))
    }

    /// The run's spans for which a holding counts.
    pub fn owners(&self, holding: HoldingId) -> impl Iterator<Item = SpanId> {
        self.owners.get(&holding).into_iter().flatten().copied().filter(|span| self.is_ours(*span))
    }

    /// The run's subagent that launched this actor.
    pub fn parent(&self, actor: usize) -> Option<usize> {
        self.subagent_of(self.anchors[actor]?)
    }

    pub fn subagent_of(&self, span: SpanId) -> Option<usize> {
        Some(self.cast.actor_of(span.log)).filter(|actor| self.cast.actors[*actor].kind == Kind::Subagent)
    }

    pub fn subagents(&self) -> impl Iterator<Item = usize> {
        let is_ours = |actor: &usize| self.homes[*actor].is_some_and(|home| self.is_ours(home));
        (0..self.cast.actors.len())
            .filter(|actor| self.cast.actors[*actor].kind == Kind::Subagent)
            .filter(is_ours)
    }

    pub fn ours<'l>(&self, launches: &'l [Launched<'a>]) -> impl Iterator<Item = &'l Launched<'a>> {
        launches.iter().filter(|launched| self.is_ours(launched.span))
    }

    fn anchor(&self, actor: usize) -> Option<SpanId> {
        let (about, log) = (&self.cast.actors[actor], self.cast.first_log(actor));
        let (time, parent) = match (about.kind, self.links.launch_of[actor]) {
            (Kind::Conversation, _) => return None,
            (Kind::Subagent, Some(launched)) => return Some(launched.span),
            (Kind::Subagent, None) => (about.start, log.ties.parent.or(about.meta.parent)),
            (Kind::Helper, _) => (self.first_own_response(actor).or(log.now), log.ties.parent),
        };
        // A helper's first records are copies, which may name an earlier session.
        let mut sessions = Vec::from_iter(log.ties.sessions.iter().copied().chain(log.ties.folder));
        if about.kind == Kind::Helper {
            sessions.reverse();
        }
        let named = parent
            .into_iter()
            .chain(sessions.iter().copied())
            .filter_map(|id| self.cast.find(log.program, id));
        let logs: Vec<u32> = match named.into_iter().find(|it| *it != actor).map(|it| &self.cast.actors[it]) {
            Some(above) if above.kind != Kind::Conversation => {
                return Some(SpanId { log: above.logs[0], index: 0 });
            }
            Some(above) => above.logs.clone(),
            // A conversation's file need not be named after its session.
            None if log.program == Program::ClaudeCode => {
                let named_so = self
                    .cast
                    .logs()
                    .filter(|(_, it)| it.ties.sessions.iter().any(|id| sessions.contains(id)));
                named_so
                    .map(|(number, _)| number)
                    .filter(|number| self.cast.is_conversation(*number))
                    .collect()
            }
            None => return None,
        };
        logs.into_iter()
            .filter_map(|log| self.cast.span_at(log, time))
            .min_by_key(|span| !self.cast.standing(*span).is_ours)
    }

    fn first_own_response(&self, actor: usize) -> Option<Moment> {
        let is_own = |slot: Slot| {
            let owners = self.owners.get(&self.cast.books.tally.responses[slot].holding);
            owners.is_some_and(|owners| owners.iter().any(|span| self.cast.actor_of(span.log) == actor))
        };
        self.cast.logs_of(actor).filter_map(|(_, log)| log.responses().find(|it| is_own(it.0))?.1).min()
    }
}
