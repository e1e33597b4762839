//! The phase that each subagent, and each span of a conversation, worked in.

use std::time::SystemTime;

use super::membership::Membership;
use super::time;
use super::tree::Tree;
use crate::agent::transcript::log::{Trigger, UnixMillis};
use crate::agent::transcript::run_paths::{WriteTarget, Written};
use crate::audit::run::agents::Role;
use crate::audit::run::phase::Phase;

/// From each time on, the run was in this phase.
pub struct Phases(Vec<(Option<SystemTime>, Phase)>);

#[derive(Clone, Copy)]
enum Event {
    Wrote(Written),
    /// A position in the tree.
    Launched(usize),
}

impl Phases {
    /// Also sets each agent's phase. A verifier that starts after the findings are written is a final verifier.
    pub fn trace(membership: &Membership, tree: &mut Tree) -> Self {
        let participants = &membership.participants;
        let spans = participants.logs().flat_map(|(log, _)| participants.spans(log));
        let writes = spans.filter_map(|(_, span)| match span.trigger {
            Trigger::Write(WriteTarget::Ours(written)) => Some((span.start.map(time), Event::Wrote(written))),
            _ => None,
        });
        let launches = tree.agents.iter().enumerate().filter(|(_, agent)| agent.depth == 0);
        let mut events: Vec<_> =
            writes.chain(launches.map(|(position, it)| (it.started(), Event::Launched(position)))).collect();
        events.sort_by_key(|event| event.0);

        let (mut steps, mut phase) = (Vec::new(), Phase::Reconnaissance);
        for (at, event) in events {
            phase = match event {
                // Before any hunting, these files are only placeholders.
                Event::Wrote(Written::Findings) if phase >= Phase::Hunting => phase.max(Phase::Output),
                Event::Wrote(Written::Report) if phase >= Phase::Hunting => Phase::Reporting,
                Event::Wrote(_) => phase,
                Event::Launched(position) => {
                    let agent = &mut tree.agents[position];
                    if agent.role == Role::Verifier && phase >= Phase::Output {
                        agent.role = Role::FinalVerifier;
                    }
                    agent.phase = phase_of(agent.role);
                    agent.phase.unwrap_or(phase)
                }
            };
            steps.push((at, phase));
        }
        for (position, parent) in
            tree.parents.iter().enumerate().filter_map(|(position, parent)| Some((position, (*parent)?)))
        {
            tree.agents[position].phase = tree.agents[parent].phase.or(phase_of(tree.agents[position].role));
        }
        Self(steps)
    }

    pub fn at(&self, moment: Option<UnixMillis>) -> Phase {
        let past = self.0.partition_point(|step| step.0 <= moment.map(time));
        self.0[..past].last().map_or(Phase::Reconnaissance, |step| step.1)
    }
}

fn phase_of(role: Role) -> Option<Phase> {
    match role {
        Role::Recon => Some(Phase::Reconnaissance),
        Role::Hunter | Role::Critic => Some(Phase::Hunting),
        Role::Verifier => Some(Phase::Validation),
        Role::FinalVerifier => Some(Phase::Verification),
        Role::Parent | Role::Unknown => None,
    }
}
