//! The run's subagents as a tree, each with what can be inferred of its part in the audit.

use foldhash::HashMap;

use super::launches::Launched;
use super::lifecycle::{self, lifecycle};
use super::membership::Membership;
use super::time;
use crate::agent::transcript::key::Key;
use crate::agent::transcript::log::{Ending, Log, UnixMillis};
use crate::agent::transcript::task::{Task, role_in};
use crate::agent::usage::account::ShellCounts;
use crate::agent::usage::spend::Spend;
use crate::agent::usage::subagent::{State, Subagent, ToolCall};
use crate::audit::run::Run;
use crate::audit::run::agents::Role;
use crate::base::text::UntrustedText;

pub struct Tree {
    /// Their phases and spends are still to be filled in.
    pub agents: Vec<Subagent>,
    /// By agent: its parent's position, which is always earlier.
    pub parents: Vec<Option<usize>>,
    /// Each participant's position in `agents`.
    pub positions: HashMap<usize, usize>,
}

struct Member<'a> {
    participant: Option<usize>,
    launched: Option<Launched<'a>>,
    at: Option<UnixMillis>,
}

/// The ledger's agents, by their ids in the form that Codex's task names allow.
struct LedgerAgents<'a> {
    run: &'a Run,
    ids: HashMap<String, &'a UntrustedText>,
}

impl Tree {
    pub fn new(membership: &Membership, run: &Run) -> Self {
        let (participants, links) = (&membership.participants, &membership.links);
        let mut below = HashMap::<Option<usize>, Vec<Member>>::default();
        for participant in membership.subagents() {
            let launched = links.launch_of[participant];
            let at = launched.and_then(|it| it.launch.at).or(participants.list[participant].start);
            below.entry(membership.parent(participant)).or_default().push(Member {
                participant: Some(participant),
                launched,
                at,
            });
        }
        for launched in membership.ours(&links.without_transcript) {
            let member = Member { participant: None, launched: Some(*launched), at: launched.launch.at };
            below.entry(membership.subagent_of(launched.span)).or_default().push(member);
        }
        let mut ends = HashMap::<Key, Vec<(Option<UnixMillis>, Ending)>>::default();
        for notice in participants.transcripts.logs.iter().flat_map(|log| &log.notifications) {
            ends.entry(notice.agent).or_default().push((notice.at, notice.ending));
        }
        let ledger_agents = LedgerAgents {
            run,
            ids: run.agents().iter().map(|it| (normalize_id(it.id.raw()), &it.id)).collect(),
        };

        let mut tree = Self { agents: Vec::new(), parents: Vec::new(), positions: HashMap::default() };
        let mut children = |participant, position: Option<usize>| {
            let mut members = below.remove(&participant).unwrap_or_default();
            members.sort_by_key(|member| member.at);
            members.into_iter().rev().map(move |member| (member, position))
        };
        let mut waiting: Vec<_> = children(None, None).collect();
        while let Some((member, parent)) = waiting.pop() {
            let agent =
                describe(membership, &member, parent.map(|it| &tree.agents[it]), &ledger_agents, &mut ends);
            if let Some(participant) = member.participant {
                tree.positions.insert(participant, tree.agents.len());
                waiting.extend(children(Some(participant), Some(tree.agents.len())));
            }
            tree.agents.push(agent);
            tree.parents.push(parent);
        }
        // An agent that waits for its own subagents is not stuck.
        for (position, parent) in tree
            .parents
            .iter()
            .enumerate()
            .rev()
            .filter_map(|(position, parent)| Some((position, (*parent)?)))
        {
            tree.agents[parent].last_activity =
                tree.agents[parent].last_activity.max(tree.agents[position].last_activity);
        }
        tree
    }
}

fn describe(
    membership: &Membership,
    member: &Member,
    parent: Option<&Subagent>,
    ledger_agents: &LedgerAgents,
    ends: &mut HashMap<Key, Vec<(Option<UnixMillis>, Ending)>>,
) -> Subagent {
    let participants = &membership.participants;
    let logs: Vec<(u32, &Log)> =
        member.participant.into_iter().flat_map(|participant| participants.logs_of(participant)).collect();
    let latest = logs.iter().map(|it| it.1).max_by_key(|log| (log.now, log.response_times.len()));
    let launch = member.launched.map(|it| it.launch).filter(|launch| !launch.is_workflow);
    let id = latest
        .map(|log| &log.id)
        .or(launch.map(|it| it.agent.as_ref().unwrap_or(&it.id)))
        .cloned()
        .unwrap_or_default();

    let spans = logs.iter().flat_map(|(number, _)| participants.spans(*number)).map(|it| *it.1).collect();
    let lifecycle = lifecycle(spans, member.launched, ends.remove(&Key::of(id.raw())).unwrap_or_default());
    let failure =
        latest.and_then(|log| log.failure.clone()).or_else(|| lifecycle::error_of(member.launched?));
    let call = latest.and_then(|log| log.unanswered.last()).filter(|_| lifecycle.state == State::Running);

    let tasks: Vec<&Task> = launch
        .map(|it| &it.task)
        .into_iter()
        .chain(logs.iter().filter_map(|it| it.1.task.as_ref()))
        .collect();
    let from_meta =
        member.participant.and_then(|participant| participants.list[participant].meta.description.as_ref());
    let description = tasks.iter().find_map(|task| task.description.as_ref()).or(from_meta);
    let ledger_id = tasks
        .iter()
        .find_map(|task| task.ledger_id.as_ref())
        .or_else(|| ledger_agents.named_in(description?));
    let in_ledger = ledger_id.and_then(|id| ledger_agents.run.agent(id));
    let role =
        (in_ledger.map(|agent| agent.role).filter(|role| !matches!(role, Role::Unknown | Role::Parent)))
            .or_else(|| role_in(ledger_id?.raw()))
            .or(parent.map(|parent| parent.role).filter(|role| *role != Role::Unknown))
            .or_else(|| role_in(description?.raw()))
            .or_else(|| tasks.iter().find_map(|task| task.role));
    let units = in_ledger.map(|agent| {
        agent.units.iter().map(|(unit, _)| ledger_agents.run.units()[*unit].id.clone()).collect()
    });
    Subagent {
        id,
        parent: parent.map(|parent| parent.id.clone()),
        depth: parent.map_or(0, |parent| parent.depth + 1),
        description: description.or_else(|| tasks.iter().find_map(|task| task.first_line.as_ref())).cloned(),
        ledger_id: ledger_id.cloned(),
        role: role.unwrap_or(Role::Unknown),
        phase: None,
        units: units.or_else(|| Some(parent?.units.clone())).unwrap_or_default(),
        model: latest.and_then(|log| participants.transcripts.tally.model_name(log.model)).cloned(),
        recorded_state: lifecycle.state,
        failure: failure.filter(|_| lifecycle.state == State::Failed),
        tool: call.map(|it| ToolCall {
            name: it.name.as_str().into(),
            subject: it.subject.as_str().into(),
            since: it.at.map(time),
        }),
        work_periods: lifecycle.work_periods,
        last_activity: lifecycle.last.map(time),
        spend: latest.map(|_| Spend::default()),
        shell: ShellCounts::default(),
    }
}

impl<'a> LedgerAgents<'a> {
    fn named_in(&self, description: &UntrustedText) -> Option<&'a UntrustedText> {
        let words =
            description.raw().split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
        let named = words.filter_map(|word| self.ids.get(&normalize_id(word)).copied());
        named.filter(|id| id.raw() != "parent").min_by_key(|id| std::cmp::Reverse(id.raw().len()))
    }
}

fn normalize_id(id: &str) -> String {
    id.to_ascii_lowercase().replace('_', "-")
}
