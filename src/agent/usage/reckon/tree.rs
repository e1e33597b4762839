//! The run's subagents as a tree, each with what can be inferred of its part in the audit.

use foldhash::HashMap;

use super::belonging::Belonging;
use super::launches::Launched;
use super::life::{self, life};
use super::time;
use crate::agent::usage::account::ShellCounts;
use crate::agent::usage::read::brief::{Brief, role_in};
use crate::agent::usage::read::keyed::Key;
use crate::agent::usage::read::log::{Ending, Log, Moment};
use crate::agent::usage::spend::Spend;
use crate::agent::usage::subagent::{State, Subagent, ToolCall};
use crate::audit::run::Run;
use crate::audit::run::agents::Role;
use crate::base::text::UntrustedText;

pub struct Tree {
    /// Their phases and spends are still to be filled in.
    pub agents: Vec<Subagent>,
    /// By agent: where its parent is, which is always earlier.
    pub parents: Vec<Option<usize>>,
    /// Where each actor is.
    pub places: HashMap<usize, usize>,
}

struct Member<'a> {
    actor: Option<usize>,
    launched: Option<Launched<'a>>,
    at: Option<Moment>,
}

/// The ledger's agents, by their ids in the form that Codex's task names allow.
struct Roster<'a> {
    run: &'a Run,
    ids: HashMap<String, &'a UntrustedText>,
}

impl Tree {
    pub fn new(belonging: &Belonging, run: &Run) -> Self {
        let (cast, links) = (&belonging.cast, &belonging.links);
        let mut below = HashMap::<Option<usize>, Vec<Member>>::default();
        for actor in belonging.subagents() {
            let launched = links.launch_of[actor];
            let at = launched.and_then(|it| it.launch.at).or(cast.actors[actor].start);
            below.entry(belonging.parent(actor)).or_default().push(Member {
                actor: Some(actor),
                launched,
                at,
            });
        }
        for launched in belonging.ours(&links.without_transcript) {
            let member = Member { actor: None, launched: Some(*launched), at: launched.launch.at };
            below.entry(belonging.subagent_of(launched.span)).or_default().push(member);
        }
        let mut ends = HashMap::<Key, Vec<(Option<Moment>, Ending)>>::default();
        for notice in cast.books.logs.iter().flat_map(|log| &log.notifications) {
            ends.entry(notice.agent).or_default().push((notice.at, notice.ending));
        }
        let roster =
            Roster { run, ids: run.agents().iter().map(|it| (spelling(it.id.raw()), &it.id)).collect() };

        let mut tree = Self { agents: Vec::new(), parents: Vec::new(), places: HashMap::default() };
        let mut children = |actor, place: Option<usize>| {
            let mut members = below.remove(&actor).unwrap_or_default();
            members.sort_by_key(|member| member.at);
            members.into_iter().rev().map(move |member| (member, place))
        };
        let mut waiting: Vec<_> = children(None, None).collect();
        while let Some((member, parent)) = waiting.pop() {
            let agent = describe(belonging, &member, parent.map(|it| &tree.agents[it]), &roster, &mut ends);
            if let Some(actor) = member.actor {
                tree.places.insert(actor, tree.agents.len());
                waiting.extend(children(Some(actor), Some(tree.agents.len())));
            }
            tree.agents.push(agent);
            tree.parents.push(parent);
        }
        // An agent that waits for its own subagents is not stuck.
        for (place, parent) in
            tree.parents.iter().enumerate().rev().filter_map(|(place, parent)| Some((place, (*parent)?)))
        {
            tree.agents[parent].last_activity =
                tree.agents[parent].last_activity.max(tree.agents[place].last_activity);
        }
        tree
    }
}

fn describe(
    belonging: &Belonging,
    member: &Member,
    parent: Option<&Subagent>,
    roster: &Roster,
    ends: &mut HashMap<Key, Vec<(Option<Moment>, Ending)>>,
) -> Subagent {
    let cast = &belonging.cast;
    let logs: Vec<(u32, &Log)> = member.actor.into_iter().flat_map(|actor| cast.logs_of(actor)).collect();
    let latest = logs.iter().map(|it| it.1).max_by_key(|log| (log.now, log.trail.len()));
    let launch = member.launched.map(|it| it.launch).filter(|launch| !launch.is_workflow);
    let id = latest
        .map(|log| &log.id)
        .or(launch.map(|it| it.agent.as_ref().unwrap_or(&it.id)))
        .cloned()
        .unwrap_or_default();

    let spans = logs.iter().flat_map(|(number, _)| cast.spans(*number)).map(|it| *it.1).collect();
    let life = life(spans, member.launched, ends.remove(&Key::of(id.raw())).unwrap_or_default());
    let failure = latest.and_then(|log| log.failure.clone()).or_else(|| life::error_of(member.launched?));
    let call = latest.and_then(|log| log.unanswered.last()).filter(|_| life.state == State::Running);

    let briefs: Vec<&Brief> = launch
        .map(|it| &it.brief)
        .into_iter()
        .chain(logs.iter().filter_map(|it| it.1.brief.as_ref()))
        .collect();
    let from_meta = member.actor.and_then(|actor| cast.actors[actor].meta.description.as_ref());
    let description = briefs.iter().find_map(|brief| brief.description.as_ref()).or(from_meta);
    let ledger_id =
        briefs.iter().find_map(|brief| brief.ledger_id.as_ref()).or_else(|| roster.named_in(description?));
    let in_ledger = ledger_id.and_then(|id| roster.run.agent(id));
    let role =
        (in_ledger.map(|agent| agent.role).filter(|role| !matches!(role, Role::Unknown | Role::Parent)))
            .or_else(|| role_in(ledger_id?.raw()))
            .or(parent.map(|parent| parent.role).filter(|role| *role != Role::Unknown))
            .or_else(|| role_in(description?.raw()))
            .or_else(|| briefs.iter().find_map(|brief| brief.role));
    let units = in_ledger
        .map(|agent| agent.units.iter().map(|(unit, _)| roster.run.units()[*unit].id.clone()).collect());
    Subagent {
        id,
        parent: parent.map(|parent| parent.id.clone()),
        depth: parent.map_or(0, |parent| parent.depth + 1),
        description: description.or_else(|| briefs.iter().find_map(|brief| brief.opening.as_ref())).cloned(),
        ledger_id: ledger_id.cloned(),
        role: role.unwrap_or(Role::Unknown),
        phase: None,
        units: units.or_else(|| Some(parent?.units.clone())).unwrap_or_default(),
        model: latest.and_then(|log| cast.books.tally.model_name(log.model)).cloned(),
        recorded_state: life.state,
        failure: failure.filter(|_| life.state == State::Failed),
        tool: call.map(|it| ToolCall {
            name: it.name.as_str().into(),
            subject: it.subject.as_str().into(),
            since: it.at.map(time),
        }),
        stints: life.stints,
        last_activity: life.last.map(time),
        spend: latest.map(|_| Spend::default()),
        shell: ShellCounts::default(),
    }
}

impl<'a> Roster<'a> {
    fn named_in(&self, description: &UntrustedText) -> Option<&'a UntrustedText> {
        let words =
            description.raw().split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
        let named = words.filter_map(|word| self.ids.get(&spelling(word)).copied());
        named.filter(|id| id.raw() != "parent").min_by_key(|id| std::cmp::Reverse(id.raw().len()))
    }
}

fn spelling(id: &str) -> String {
    id.to_ascii_lowercase().replace('_', "-")
}
