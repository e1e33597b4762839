//! Who the logs are of, which of their spans are replays or the run's, and who owns what several hold.

use foldhash::{HashMap, HashSet};

use crate::agent::usage::Program;
use crate::agent::usage::read::books::Books;
use crate::agent::usage::read::claude::Meta;
use crate::agent::usage::read::keyed::Key;
use crate::agent::usage::read::log::{Kind, Log, Moment, Opening, Span, SpanId};
use crate::agent::usage::read::place::Target;
use crate::agent::usage::read::tally::Claim;

const MAX_ANCESTORS: usize = 64;

pub struct Cast<'a> {
    pub books: &'a Books,
    /// In the order in which they get what several hold, which no order of reading changes.
    pub actors: Vec<Actor>,
    by_id: HashMap<(Program, Key), usize>,
    /// By log.
    seats: Vec<Seat>,
}

/// One conversation, subagent or helper, in however many files.
pub struct Actor {
    pub kind: Kind,
    /// The earliest first. Never empty.
    pub logs: Vec<u32>,
    pub start: Option<Moment>,
    pub meta: Meta,
    /// The Codex threads whose history it may replay.
    ancestors: Vec<usize>,
    lacks_an_ancestor: bool,
}

#[derive(Clone, Default)]
struct Seat {
    actor: usize,
    /// Among the actor's logs.
    rank: usize,
    spans: Vec<Standing>,
}

#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub is_replay: bool,
    /// Only a conversation's span says so itself.
    pub is_ours: bool,
    pub turn: Option<Key>,
}

impl<'a> Cast<'a> {
    pub fn new<'m>(books: &'a Books, metas: impl Iterator<Item = (Key, &'m Meta)>) -> Self {
        let actors = actors(&books.logs, metas);
        let mut cast =
            Self { books, actors, by_id: HashMap::default(), seats: vec![Seat::default(); books.logs.len()] };
        for (actor, Actor { logs, .. }) in cast.actors.iter().enumerate() {
            for (rank, number) in logs.iter().enumerate() {
                let log = &books.logs[*number as usize];
                cast.by_id.insert((log.program, log.key()), actor);
                cast.seats[*number as usize] =
                    Seat { actor, rank, spans: vec![Standing::default(); log.spans.len()] };
            }
        }
        (0..cast.actors.len()).for_each(|actor| cast.trace_ancestors(actor));
        cast.mark_replays();
        for (seat, log) in cast.seats.iter_mut().zip(&books.logs) {
            if cast.actors[seat.actor].kind == Kind::Conversation {
                assign_turns(&log.spans, &mut seat.spans);
            }
        }
        cast
    }

    pub fn log(&self, number: u32) -> &'a Log {
        &self.books.logs[number as usize]
    }

    /// Each log, in the actors' order.
    pub fn logs(&self) -> impl Iterator<Item = (u32, &'a Log)> {
        (0..self.actors.len()).flat_map(|actor| self.logs_of(actor))
    }

    pub fn logs_of(&self, actor: usize) -> impl Iterator<Item = (u32, &'a Log)> {
        self.actors[actor].logs.iter().map(|number| (*number, self.log(*number)))
    }

    pub fn first_log(&self, actor: usize) -> &'a Log {
        self.log(self.actors[actor].logs[0])
    }

    pub fn actor_of(&self, log: u32) -> usize {
        self.seats[log as usize].actor
    }

    pub fn find(&self, program: Program, id: Key) -> Option<usize> {
        self.by_id.get(&(program, id)).copied()
    }

    pub fn is_conversation(&self, log: u32) -> bool {
        self.actors[self.actor_of(log)].kind == Kind::Conversation
    }

    pub fn standing(&self, span: SpanId) -> Standing {
        self.seats[span.log as usize].spans[span.index as usize]
    }

    /// A log's spans that are no replay.
    pub fn spans(&self, log: u32) -> impl DoubleEndedIterator<Item = (SpanId, &'a Span)> {
        let all = self
            .log(log)
            .spans
            .iter()
            .enumerate()
            .map(move |(index, span)| (SpanId { log, index: index as u32 }, span));
        all.filter(|(id, _)| !self.standing(*id).is_replay)
    }

    /// Where a conversation was at some time. Before any prompt, that is its first turn.
    pub fn span_at(&self, log: u32, time: Option<Moment>) -> Option<SpanId> {
        let mut begun = self.spans(log).skip_while(|(_, span)| span.opening == Opening::Other).peekable();
        let first = begun.peek()?.0;
        Some(
            begun
                .filter(|(_, span)| span.start.is_some() && span.start <= time)
                .last()
                .map_or(first, |it| it.0),
        )
    }

    /// The spans for which something that all these hold counts: one, unless threads only share its figures.
    pub fn owners(&self, holders: impl Iterator<Item = (SpanId, Claim)>) -> Vec<SpanId> {
        let holders: Vec<_> = holders.collect();
        let is_held_by = |actor: &usize| holders.iter().any(|(span, _)| self.actor_of(span.log) == *actor);
        let is_original = |span: &SpanId| {
            !self.standing(*span).is_replay
                && !self.actors[self.actor_of(span.log)].ancestors.iter().any(is_held_by)
        };
        let mut spans: Vec<_> =
            holders.iter().filter(|it| it.1 != Claim::Witness).map(|it| it.0).filter(is_original).collect();
        if spans.len() < 2 {
            return spans;
        }
        spans.sort_by_key(|span| (self.actor_of(span.log), self.seats[span.log as usize].rank, span.index));
        let same_log = |a: &SpanId, b: &SpanId| a.log == b.log;
        if holders.iter().any(|holder| holder.1 == Claim::ByFigures) {
            let threads = spans.chunk_by(|a, b| self.actor_of(a.log) == self.actor_of(b.log));
            return threads
                .filter_map(|it| it.chunk_by(same_log).max_by_key(|copy| copy.len()))
                .flatten()
                .copied()
                .collect();
        }
        // A response whose later block writes to another run goes with that write.
        let last_of_its_turn = |spans: &[SpanId]| {
            spans
                .iter()
                .copied()
                .take_while(|span| self.standing(*span).turn == self.standing(spans[0]).turn)
                .last()
        };
        let candidates = spans.chunk_by(same_log).filter_map(last_of_its_turn);
        candidates.min_by_key(|span| !self.standing(*span).is_ours).into_iter().collect()
    }

    fn trace_ancestors(&mut self, actor: usize) {
        let (mut lineage, mut next, mut is_lacking) = (vec![actor], 0, false);
        while let Some(log) =
            lineage.get(next).map(|it| self.first_log(*it)).filter(|log| log.program == Program::Codex)
        {
            let parent = log.ties.parent.or(self.actors[lineage[next]].meta.parent);
            for id in parent.iter().chain(&log.ties.forked_from).chain(&log.ties.sessions) {
                match self.find(Program::Codex, *id) {
                    Some(ancestor) if !lineage.contains(&ancestor) && lineage.len() <= MAX_ANCESTORS => {
                        lineage.push(ancestor)
                    }
                    ancestor => is_lacking |= ancestor.is_none(),
                }
            }
            next += 1;
        }
        let names_none = lineage.len() == 1 && self.first_log(actor).ties.quotes_another;
        self.actors[actor].lacks_an_ancestor = is_lacking || names_none;
        self.actors[actor].ancestors = lineage.split_off(1);
    }

    fn mark_replays(&mut self) {
        let mut turns = HashSet::default();
        for (seat, log) in self.seats.iter().zip(&self.books.logs) {
            turns.extend(log.spans.iter().filter_map(|span| Some((seat.actor, span.origin.turn?))));
        }
        for (seat, log) in self.seats.iter_mut().zip(&self.books.logs) {
            let actor = &self.actors[seat.actor];
            for (standing, Span { origin, .. }) in seat.spans.iter_mut().zip(&log.spans) {
                let is_an_ancestors =
                    |turn| actor.ancestors.iter().any(|ancestor| turns.contains(&(*ancestor, turn)));
                standing.is_replay = origin.is_inherited
                    || origin.turn.is_some_and(is_an_ancestors)
                    || (origin.predates_thread && actor.lacks_an_ancestor);
            }
        }
    }
}

fn actors<'m>(logs: &[Log], metas: impl Iterator<Item = (Key, &'m Meta)>) -> Vec<Actor> {
    let mut merged = HashMap::<Key, Meta>::default();
    for (id, meta) in metas {
        let known = merged.entry(id).or_default();
        if known.launch.is_none() {
            *known = meta.clone();
        }
    }
    let log = |number: &u32| &logs[*number as usize];
    let mut numbers = Vec::from_iter(0..logs.len() as u32);
    numbers.sort_by_key(|it| {
        (log(it).program, &log(it).id, log(it).start.unwrap_or(Moment::MAX), &log(it).path)
    });
    let copies = numbers.chunk_by(|a, b| (log(a).program, &log(a).id) == (log(b).program, &log(b).id));
    let mut actors = Vec::from_iter(copies.map(|copies| Actor {
        kind: copies.iter().map(|it| log(it).kind).max().unwrap_or(Kind::Helper),
        logs: copies.into(),
        start: log(&copies[0]).start,
        meta: merged.remove(&log(&copies[0]).key()).unwrap_or_default(),
        ancestors: Vec::new(),
        lacks_an_ancestor: false,
    }));
    // A thread whose first line is damaged is still known by its launch.
    for actor in actors
        .iter_mut()
        .filter(|it| it.logs.iter().map(log).all(|it| it.program == Program::Codex && !it.ties.is_described))
    {
        let id = Some(&log(&actor.logs[0]).id);
        let launchers =
            logs.iter().filter(|log| log.launches.iter().any(|launch| launch.agent.as_ref() == id));
        if let Some(launcher) = launchers.min_by_key(|log| (log.start, &log.id)) {
            (actor.kind, actor.meta.parent) = (Kind::Subagent, Some(launcher.key()));
        }
    }
    // A fork may begin at the very time of the agent that it copies.
    actors.sort_by_key(|actor| {
        (actor.kind, actor.start.unwrap_or(Moment::MAX), actor.meta.depth, actor.meta.is_fork)
    });
    actors
}

/// A turn belongs, from its prompt on, to the first run that it writes, and without a write to the run before.
fn assign_turns(spans: &[Span], standings: &mut [Standing]) {
    let mut own: Vec<_> =
        spans.iter().map(|span| span.opening).zip(standings).filter(|it| !it.1.is_replay).collect();
    let writes_ours = |opening| {
        if let Opening::Write(target) = opening { Some(target != Target::AnotherRun) } else { None }
    };
    let mut is_ours = false;
    for turn in own.chunk_by_mut(|_, next| !matches!(next.0, Opening::Prompt(_))) {
        let key = if let Opening::Prompt(key) = turn[0].0 { Some(key) } else { None };
        is_ours = turn.iter().find_map(|span| writes_ours(span.0)).unwrap_or(is_ours);
        for (opening, standing) in turn {
            is_ours = writes_ours(*opening).unwrap_or(is_ours);
            (standing.is_ours, standing.turn) = (is_ours, key);
        }
    }
}
