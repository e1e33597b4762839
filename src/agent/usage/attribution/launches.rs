//! Removes duplicate launches, and matches each launch to the subagent that it started.

use foldhash::HashMap;

use super::participants::Participants;
use crate::agent::transcript::key::Key;
use crate::agent::transcript::log::{Kind, Launch, Outcome, SpanId, UnixMillis};
use crate::agent::transcript::tally::Counted;

/// A fork's file can begin a little before the block that launched it.
const CLOCK_TOLERANCE: UnixMillis = 5000;

#[derive(Clone, Copy)]
pub struct Launched<'a> {
    pub span: SpanId,
    pub launch: &'a Launch,
}

pub struct Links<'a> {
    /// The earliest first.
    pub launches: Vec<Launched<'a>>,
    /// By participant.
    pub launch_of: Vec<Option<Launched<'a>>>,
    /// Those that started an agent whose transcript is missing, or not there yet.
    pub without_transcript: Vec<Launched<'a>>,
}

impl Launched<'_> {
    pub fn outcome(&self) -> Option<&Outcome> {
        Some(&self.launch.answer.as_ref()?.outcome)
    }

    fn was_answered_with_error(&self) -> bool {
        !matches!(self.outcome(), None | Some(Outcome::Started | Outcome::Finished))
    }
}

impl<'a> Links<'a> {
    pub fn new(participants: &Participants<'a>) -> Self {
        let launches = distinct(participants);
        let mut links =
            Self { launch_of: vec![None; participants.list.len()], launches, without_transcript: Vec::new() };
        let mut unclaimed = links.by_ids(participants);
        links.by_time(participants, &mut unclaimed);
        links.without_transcript = unclaimed.into_iter().filter(|it| !it.was_answered_with_error()).collect();
        links
    }

    /// Matches by id, and returns the launches that are left.
    fn by_ids(&mut self, participants: &Participants) -> Vec<Launched<'a>> {
        let by_key: HashMap<Key, Launched> = self.launches.iter().map(|it| (it.launch.key, *it)).collect();
        let mut claimed = foldhash::HashSet::default();
        for (link, participant) in self.launch_of.iter_mut().zip(&participants.list) {
            *link = participant
                .meta
                .launch
                .and_then(|key| by_key.get(&key))
                .filter(|it| !it.launch.is_workflow)
                .copied();
            claimed.extend(link.map(|it| it.launch.key));
        }
        let (mut unclaimed, mut named) = (Vec::new(), foldhash::HashSet::default());
        for launched in self.launches.iter().filter(|it| !it.launch.is_workflow) {
            let agent = launched.launch.agent.as_ref().map(|id| Key::of(id.raw()));
            match agent.and_then(|agent| participants.find(participants.log(launched.span.log).agent, agent))
            {
                // A later launch that names the same agent only resumed it.
                Some(participant) => drop(self.launch_of[participant].get_or_insert(*launched)),
                None if claimed.contains(&launched.launch.key)
                    || agent.is_some_and(|agent| !named.insert(agent)) => {}
                None => unclaimed.push(*launched),
            }
        }
        let workflows = Vec::from_iter(self.launches.iter().filter(|it| it.launch.is_workflow));
        for (participant, link) in self.launch_of.iter_mut().enumerate().filter(|(_, link)| link.is_none()) {
            let Some(directory) = participants.logs_of(participant).find_map(|(_, log)| log.related.workflow)
            else {
                continue;
            };
            let calls = || workflows.iter().filter(|it| it.launch.workflow == Some(directory));
            *link = calls()
                .rfind(|it| it.launch.at <= participants.list[participant].start)
                .or(calls().next())
                .map(|it| **it);
        }
        unclaimed
    }

    /// Matches those that no id connects: first by the same prompt, then by time alone.
    fn by_time(&mut self, participants: &Participants, unclaimed: &mut Vec<Launched<'a>>) {
        for needs_same_key in [true, false] {
            for (participant, link) in
                self.launch_of.iter_mut().enumerate().filter(|(_, link)| link.is_none())
            {
                let (about, log) = (&participants.list[participant], participants.first_log(participant));
                if about.kind != Kind::Subagent
                    || about.meta.launch.is_some()
                    || log.related.workflow.is_some()
                {
                    continue;
                }
                let match_key = log.task.as_ref().and_then(|task| task.match_key);
                let fits = |it: &Launched| {
                    (!needs_same_key || (match_key.is_some() && it.launch.task.match_key == match_key))
                        && could_have_started(participants, it, participant)
                        && (needs_same_key || is_in_same_turn(participants, it, about.start))
                };
                let distance = |it: &Launched| {
                    (
                        it.launch.at > about.start,
                        it.launch.at.zip(about.start).map(|(at, start)| at.abs_diff(start)),
                    )
                };
                let nearest = (0..unclaimed.len())
                    .filter(|it| fits(&unclaimed[*it]))
                    .min_by_key(|it| distance(&unclaimed[*it]));
                *link = nearest.map(|index| unclaimed.remove(index));
            }
        }
    }
}

fn could_have_started(participants: &Participants, launched: &Launched, participant: usize) -> bool {
    let (launch, about, related) =
        (launched.launch, &participants.list[participant], &participants.first_log(participant).related);
    let is_in_time = about.start.is_none_or(|start| {
        let was_over = launch
            .answer
            .as_ref()
            .is_some_and(|it| it.outcome != Outcome::Started && it.at.is_some_and(|at| at < start));
        launch.at.is_none_or(|at| at <= start + CLOCK_TOLERANCE) && !was_over
    });
    if !is_in_time || launch.agent.is_some() || launched.outcome() == Some(&Outcome::RefusedAtCap) {
        return false;
    }
    let launcher = participants.log(launched.span.log);
    let mut sessions = [Some(launcher.key()), launcher.related.directory]
        .into_iter()
        .flatten()
        .chain(launcher.related.sessions.iter().copied());
    participants.participant_of(launched.span.log) != participant
        && match related.parent.or(about.meta.parent) {
            Some(parent) => launcher.key() == parent,
            None => sessions
                .any(|session| related.directory == Some(session) || related.sessions.contains(&session)),
        }
}

/// Keeps a launch that was never answered from being matched to a much later agent.
fn is_in_same_turn(participants: &Participants, launched: &Launched, start: Option<UnixMillis>) -> bool {
    let turn = |span| participants.status(span).turn;
    participants
        .span_at(launched.span.log, start)
        .is_none_or(|span| !participants.is_conversation(span.log) || turn(span) == turn(launched.span))
}

fn distinct<'a>(participants: &Participants<'a>) -> Vec<Launched<'a>> {
    let mut all = Vec::from_iter(participants.logs().flat_map(|(number, log)| {
        log.launches
            .iter()
            .map(move |launch| Launched { span: SpanId { log: number, index: launch.span }, launch })
    }));
    all.sort_by_key(|it| it.launch.key);
    let original = |copies: &[Launched<'a>]| {
        let span = *participants.owners(copies.iter().map(|it| (it.span, Counted::ById))).first()?;
        // A fork subagent's copy is answered with a placeholder, but a forked conversation's may have the real answer.
        let is_peer = |it: &&Launched| {
            participants.participant_of(it.span.log) == participants.participant_of(span.log)
                || (participants.is_conversation(it.span.log) && participants.is_conversation(span.log))
        };
        let completeness = |it: &&Launched| {
            (it.launch.agent.is_some() || it.launch.workflow.is_some(), it.launch.answer.is_some())
        };
        Some(Launched { span, launch: copies.iter().filter(is_peer).max_by_key(completeness)?.launch })
    };
    let mut launches: Vec<_> =
        all.chunk_by(|a, b| a.launch.key == b.launch.key).filter_map(original).collect();
    launches.sort_by_key(|it| (it.launch.at, participants.participant_of(it.span.log), it.span.index));
    launches
}
