//! Assigns each log to a conversation, subagent or helper, marks the spans that are replays or belong to the run, and
//! decides which copy of a repeated response counts.

use foldhash::{HashMap, HashSet};

use crate::agent::Agent;
use crate::agent::transcript::format::Meta;
use crate::agent::transcript::key::Key;
use crate::agent::transcript::log::{Kind, Log, Span, SpanId, Trigger, UnixMillis};
use crate::agent::transcript::recorder::Transcripts;
use crate::agent::transcript::run_paths::WriteTarget;
use crate::agent::transcript::tally::Counted;

const MAX_ANCESTORS: usize = 64;

pub struct Participants<'a> {
    pub transcripts: &'a Transcripts,
    /// In order of priority for a response that several contain. It does not depend on the order of reading.
    pub list: Vec<Participant>,
    by_id: HashMap<(Agent, Key), usize>,
    /// By log.
    entries: Vec<LogEntry>,
}

/// One conversation, subagent or helper, in however many files.
pub struct Participant {
    pub kind: Kind,
    /// The earliest first. Never empty.
    pub logs: Vec<u32>,
    pub start: Option<UnixMillis>,
    pub meta: Meta,
    /// The threads whose history it may replay.
    ancestors: Vec<usize>,
    lacks_an_ancestor: bool,
}

#[derive(Clone, Default)]
struct LogEntry {
    participant: usize,
    /// Its position among the participant's logs.
    rank: usize,
    spans: Vec<SpanStatus>,
}

#[derive(Clone, Copy, Default)]
pub struct SpanStatus {
    pub is_replay: bool,
    /// It belongs to the run. Set only for a conversation's spans.
    pub is_ours: bool,
    pub turn: Option<Key>,
}

impl<'a> Participants<'a> {
    pub fn new<'m>(transcripts: &'a Transcripts, metas: impl Iterator<Item = (Key, &'m Meta)>) -> Self {
        let list = group_logs(&transcripts.logs, metas);
        let mut participants = Self {
            transcripts,
            list,
            by_id: HashMap::default(),
            entries: vec![LogEntry::default(); transcripts.logs.len()],
        };
        for (participant, Participant { logs, .. }) in participants.list.iter().enumerate() {
            for (rank, number) in logs.iter().enumerate() {
                let log = &transcripts.logs[*number as usize];
                participants.by_id.insert((log.agent, log.key()), participant);
                participants.entries[*number as usize] =
                    LogEntry { participant, rank, spans: vec![SpanStatus::default(); log.spans.len()] };
            }
        }
        (0..participants.list.len()).for_each(|participant| participants.trace_ancestors(participant));
        participants.mark_replays();
        for (entry, log) in participants.entries.iter_mut().zip(&transcripts.logs) {
            if participants.list[entry.participant].kind == Kind::Conversation {
                assign_turns(&log.spans, &mut entry.spans);
                if transcripts.is_contained(&log.path) {
                    entry.spans.iter_mut().for_each(|status| status.is_ours = !status.is_replay);
                }
            }
        }
        participants
    }

    pub fn log(&self, number: u32) -> &'a Log {
        &self.transcripts.logs[number as usize]
    }

    /// Each log, in the order of the participants.
    pub fn logs(&self) -> impl Iterator<Item = (u32, &'a Log)> {
        (0..self.list.len()).flat_map(|participant| self.logs_of(participant))
    }

    pub fn logs_of(&self, participant: usize) -> impl Iterator<Item = (u32, &'a Log)> {
        self.list[participant].logs.iter().map(|number| (*number, self.log(*number)))
    }

    pub fn first_log(&self, participant: usize) -> &'a Log {
        self.log(self.list[participant].logs[0])
    }

    pub fn participant_of(&self, log: u32) -> usize {
        self.entries[log as usize].participant
    }

    pub fn find(&self, agent: Agent, id: Key) -> Option<usize> {
        self.by_id.get(&(agent, id)).copied()
    }

    pub fn is_conversation(&self, log: u32) -> bool {
        self.list[self.participant_of(log)].kind == Kind::Conversation
    }

    pub fn status(&self, span: SpanId) -> SpanStatus {
        self.entries[span.log as usize].spans[span.index as usize]
    }

    /// A log's spans, without the replays.
    pub fn spans(&self, log: u32) -> impl DoubleEndedIterator<Item = (SpanId, &'a Span)> {
        let all = self
            .log(log)
            .spans
            .iter()
            .enumerate()
            .map(move |(index, span)| (SpanId { log, index: index as u32 }, span));
        all.filter(|(id, _)| !self.status(*id).is_replay)
    }

    /// The span that a conversation was in at `time`. Before any prompt, that is its first turn.
    pub fn span_at(&self, log: u32, time: Option<UnixMillis>) -> Option<SpanId> {
        let mut begun = self.spans(log).skip_while(|(_, span)| span.trigger == Trigger::Other).peekable();
        let first = begun.peek()?.0;
        Some(
            begun
                .filter(|(_, span)| span.start.is_some() && span.start <= time)
                .last()
                .map_or(first, |it| it.0),
        )
    }

    /// Of the spans that contain a copy of one thing, those that it counts for. That is one span, unless several
    /// threads merely have the same token counts.
    pub fn owners(&self, members: impl Iterator<Item = (SpanId, Counted)>) -> Vec<SpanId> {
        let members: Vec<_> = members.collect();
        let is_held_by = |participant: &usize| {
            members.iter().any(|(span, _)| self.participant_of(span.log) == *participant)
        };
        let is_original = |span: &SpanId| {
            !self.status(*span).is_replay
                && !self.list[self.participant_of(span.log)].ancestors.iter().any(is_held_by)
        };
        let mut spans: Vec<_> = members
            .iter()
            .filter(|it| it.1 != Counted::Elsewhere)
            .map(|it| it.0)
            .filter(is_original)
            .collect();
        if spans.len() < 2 {
            return spans;
        }
        spans.sort_by_key(|span| {
            (self.participant_of(span.log), self.entries[span.log as usize].rank, span.index)
        });
        let same_log = |a: &SpanId, b: &SpanId| a.log == b.log;
        if members.iter().any(|member| member.1 == Counted::ByTokenCounts) {
            let threads = spans.chunk_by(|a, b| self.participant_of(a.log) == self.participant_of(b.log));
            return threads
                .filter_map(|it| it.chunk_by(same_log).max_by_key(|copy| copy.len()))
                .flatten()
                .copied()
                .collect();
        }
        // If a later block of a response writes to another run, the response counts for that run.
        let last_of_its_turn = |spans: &[SpanId]| {
            spans
                .iter()
                .copied()
                .take_while(|span| self.status(*span).turn == self.status(spans[0]).turn)
                .last()
        };
        let candidates = spans.chunk_by(same_log).filter_map(last_of_its_turn);
        candidates.min_by_key(|span| !self.status(*span).is_ours).into_iter().collect()
    }

    fn trace_ancestors(&mut self, participant: usize) {
        let (mut lineage, mut next, mut is_lacking) = (vec![participant], 0, false);
        while let Some(log) = lineage.get(next).map(|it| self.first_log(*it)).filter(|log| log.is_thread()) {
            let parent = log.related.parent.or(self.list[lineage[next]].meta.parent);
            for id in parent.iter().chain(&log.related.forked_from).chain(&log.related.sessions) {
                match self.find(log.agent, *id) {
                    Some(ancestor) if !lineage.contains(&ancestor) && lineage.len() <= MAX_ANCESTORS => {
                        lineage.push(ancestor)
                    }
                    ancestor => is_lacking |= ancestor.is_none(),
                }
            }
            next += 1;
        }
        let names_none = lineage.len() == 1 && self.first_log(participant).related.has_foreign_header;
        self.list[participant].lacks_an_ancestor = is_lacking || names_none;
        self.list[participant].ancestors = lineage.split_off(1);
    }

    fn mark_replays(&mut self) {
        let mut turns = HashSet::default();
        for (entry, log) in self.entries.iter().zip(&self.transcripts.logs) {
            turns.extend(log.spans.iter().filter_map(|span| Some((entry.participant, span.origin.turn?))));
        }
        for (entry, log) in self.entries.iter_mut().zip(&self.transcripts.logs) {
            let participant = &self.list[entry.participant];
            for (status, Span { origin, .. }) in entry.spans.iter_mut().zip(&log.spans) {
                let is_an_ancestors =
                    |turn| participant.ancestors.iter().any(|ancestor| turns.contains(&(*ancestor, turn)));
                status.is_replay = origin.is_inherited
                    || origin.turn.is_some_and(is_an_ancestors)
                    || (origin.predates_thread && participant.lacks_an_ancestor);
            }
        }
    }
}

fn group_logs<'m>(logs: &[Log], metas: impl Iterator<Item = (Key, &'m Meta)>) -> Vec<Participant> {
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
        (log(it).agent, &log(it).id, log(it).start.unwrap_or(UnixMillis::MAX), &log(it).path)
    });
    let copies = numbers.chunk_by(|a, b| (log(a).agent, &log(a).id) == (log(b).agent, &log(b).id));
    let mut list = Vec::from_iter(copies.map(|copies| Participant {
        kind: copies.iter().map(|it| log(it).kind).max().unwrap_or(Kind::Helper),
        logs: copies.into(),
        start: log(&copies[0]).start,
        meta: merged.remove(&log(&copies[0]).key()).unwrap_or_default(),
        ancestors: Vec::new(),
        lacks_an_ancestor: false,
    }));
    // A thread whose first line is damaged is still known by its launch.
    for participant in list
        .iter_mut()
        .filter(|it| it.logs.iter().map(log).all(|it| it.is_thread() && !it.related.has_header))
    {
        let id = Some(&log(&participant.logs[0]).id);
        let launchers =
            logs.iter().filter(|log| log.launches.iter().any(|launch| launch.agent.as_ref() == id));
        if let Some(launcher) = launchers.min_by_key(|log| (log.start, &log.id)) {
            (participant.kind, participant.meta.parent) = (Kind::Subagent, Some(launcher.key()));
        }
    }
    // A fork may begin at the very time of the agent that it copies.
    list.sort_by_key(|participant| {
        (
            participant.kind,
            participant.start.unwrap_or(UnixMillis::MAX),
            participant.meta.depth,
            participant.meta.is_fork,
        )
    });
    list
}

/// A turn belongs to the first run that it writes to. A turn that writes to none stays with the previous turn's run.
fn assign_turns(spans: &[Span], statuses: &mut [SpanStatus]) {
    let mut own: Vec<_> =
        spans.iter().map(|span| span.trigger).zip(statuses).filter(|it| !it.1.is_replay).collect();
    let writes_ours = |trigger| {
        if let Trigger::Write(target) = trigger { Some(target != WriteTarget::AnotherRun) } else { None }
    };
    let mut is_ours = false;
    for turn in own.chunk_by_mut(|_, next| !matches!(next.0, Trigger::Prompt(_))) {
        let key = if let Trigger::Prompt(key) = turn[0].0 { Some(key) } else { None };
        is_ours = turn.iter().find_map(|span| writes_ours(span.0)).unwrap_or(is_ours);
        for (trigger, status) in turn {
            is_ours = writes_ours(*trigger).unwrap_or(is_ours);
            (status.is_ours, status.turn) = (is_ours, key);
        }
    }
}
