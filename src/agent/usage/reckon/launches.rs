//! Each launch once, and the agent that it started.

use foldhash::HashMap;

use super::cast::Cast;
use crate::agent::usage::read::keyed::Key;
use crate::agent::usage::read::log::{Kind, Launch, Moment, Outcome, SpanId};
use crate::agent::usage::read::tally::Claim;

/// A fork's file can begin a little before the block that launched it.
const SLACK: Moment = 5000;

#[derive(Clone, Copy)]
pub struct Launched<'a> {
    pub span: SpanId,
    pub launch: &'a Launch,
}

pub struct Links<'a> {
    /// The earliest first.
    pub launches: Vec<Launched<'a>>,
    /// By actor.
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
    pub fn new(cast: &Cast<'a>) -> Self {
        let launches = distinct(cast);
        let mut links =
            Self { launch_of: vec![None; cast.actors.len()], launches, without_transcript: Vec::new() };
        let mut unclaimed = links.by_ids(cast);
        links.by_time(cast, &mut unclaimed);
        links.without_transcript = unclaimed.into_iter().filter(|it| !it.was_answered_with_error()).collect();
        links
    }

    /// Gives the launches that are left.
    fn by_ids(&mut self, cast: &Cast) -> Vec<Launched<'a>> {
        let by_key: HashMap<Key, Launched> = self.launches.iter().map(|it| (it.launch.key, *it)).collect();
        let mut claimed = foldhash::HashSet::default();
        for (link, actor) in self.launch_of.iter_mut().zip(&cast.actors) {
            *link = actor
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
            match agent.and_then(|agent| cast.find(cast.log(launched.span.log).program, agent)) {
                // A later launch that names the same agent only resumed it.
                Some(actor) => drop(self.launch_of[actor].get_or_insert(*launched)),
                None if claimed.contains(&launched.launch.key)
                    || agent.is_some_and(|agent| !named.insert(agent)) => {}
                None => unclaimed.push(*launched),
            }
        }
        let workflows = Vec::from_iter(self.launches.iter().filter(|it| it.launch.is_workflow));
        for (actor, link) in self.launch_of.iter_mut().enumerate().filter(|(_, link)| link.is_none()) {
            let Some(folder) = cast.logs_of(actor).find_map(|(_, log)| log.ties.workflow) else { continue };
            let calls = || workflows.iter().filter(|it| it.launch.workflow == Some(folder));
            *link = calls()
                .rfind(|it| it.launch.at <= cast.actors[actor].start)
                .or(calls().next())
                .map(|it| **it);
        }
        unclaimed
    }

    /// Pairs what no id links: first by the same prompt, then by time alone.
    fn by_time(&mut self, cast: &Cast, unclaimed: &mut Vec<Launched<'a>>) {
        for wants_likeness in [true, false] {
            for (actor, link) in self.launch_of.iter_mut().enumerate().filter(|(_, link)| link.is_none()) {
                let (about, log) = (&cast.actors[actor], cast.first_log(actor));
                if about.kind != Kind::Subagent || about.meta.launch.is_some() || log.ties.workflow.is_some()
                {
                    continue;
                }
                let likeness = log.brief.as_ref().and_then(|brief| brief.likeness);
                let fits = |it: &Launched| {
                    (!wants_likeness || (likeness.is_some() && it.launch.brief.likeness == likeness))
                        && could_have_started(cast, it, actor)
                        && (wants_likeness || is_in_same_turn(cast, it, about.start))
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

fn could_have_started(cast: &Cast, launched: &Launched, actor: usize) -> bool {
    let (launch, about, ties) = (launched.launch, &cast.actors[actor], &cast.first_log(actor).ties);
    let is_in_time = about.start.is_none_or(|start| {
        let was_over = launch
            .answer
            .as_ref()
            .is_some_and(|it| it.outcome != Outcome::Started && it.at.is_some_and(|at| at < start));
        launch.at.is_none_or(|at| at <= start + SLACK) && !was_over
    });
    if !is_in_time || launch.agent.is_some() || launched.outcome() == Some(&Outcome::RefusedAtCap) {
        return false;
    }
    let launcher = cast.log(launched.span.log);
    let mut sessions = [Some(launcher.key()), launcher.ties.folder]
        .into_iter()
        .flatten()
        .chain(launcher.ties.sessions.iter().copied());
    cast.actor_of(launched.span.log) != actor
        && match ties.parent.or(about.meta.parent) {
            Some(parent) => launcher.key() == parent,
            None => sessions.any(|session| ties.folder == Some(session) || ties.sessions.contains(&session)),
        }
}

/// So that a launch that was never answered does not draw a much later agent into its run.
fn is_in_same_turn(cast: &Cast, launched: &Launched, start: Option<Moment>) -> bool {
    let turn = |span| cast.standing(span).turn;
    cast.span_at(launched.span.log, start)
        .is_none_or(|span| !cast.is_conversation(span.log) || turn(span) == turn(launched.span))
}

fn distinct<'a>(cast: &Cast<'a>) -> Vec<Launched<'a>> {
    let mut all = Vec::from_iter(cast.logs().flat_map(|(number, log)| {
        log.launches
            .iter()
            .map(move |launch| Launched { span: SpanId { log: number, index: launch.span }, launch })
    }));
    all.sort_by_key(|it| it.launch.key);
    let original = |copies: &[Launched<'a>]| {
        let span = *cast.owners(copies.iter().map(|it| (it.span, Claim::ById))).first()?;
        // A fork subagent's copy is answered with a placeholder, but a forked conversation's may have the real answer.
        let is_peer = |it: &&Launched| {
            cast.actor_of(it.span.log) == cast.actor_of(span.log)
                || (cast.is_conversation(it.span.log) && cast.is_conversation(span.log))
        };
        let fullness = |it: &&Launched| {
            (it.launch.agent.is_some() || it.launch.workflow.is_some(), it.launch.answer.is_some())
        };
        Some(Launched { span, launch: copies.iter().filter(is_peer).max_by_key(fullness)?.launch })
    };
    let mut launches: Vec<_> =
        all.chunk_by(|a, b| a.launch.key == b.launch.key).filter_map(original).collect();
    launches.sort_by_key(|it| (it.launch.at, cast.actor_of(it.span.log), it.span.index));
    launches
}
