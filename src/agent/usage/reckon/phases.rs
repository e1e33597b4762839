//! The phase that each subagent, and each stretch of a conversation, worked in.

use std::time::SystemTime;

use super::belonging::Belonging;
use super::time;
use super::tree::Tree;
use crate::agent::usage::read::log::{Moment, Opening};
use crate::agent::usage::read::place::{Target, Written};
use crate::audit::run::agents::Role;
use crate::audit::run::phase::Phase;

/// From each time on, the run was in this phase.
pub struct Phases(Vec<(Option<SystemTime>, Phase)>);

#[derive(Clone, Copy)]
enum Sign {
    Wrote(Written),
    /// A place in the tree.
    Launched(usize),
}

impl Phases {
    /// Also gives the agents theirs. A verifier that starts once the records are written is a final one.
    pub fn trace(belonging: &Belonging, tree: &mut Tree) -> Self {
        let cast = &belonging.cast;
        let spans = cast.logs().flat_map(|(log, _)| cast.spans(log));
        let writes = spans.filter_map(|(_, span)| match span.opening {
            Opening::Write(Target::Ours(written)) => Some((span.start.map(time), Sign::Wrote(written))),
            _ => None,
        });
        let launches = tree.agents.iter().enumerate().filter(|(_, agent)| agent.depth == 0);
        let mut signs: Vec<_> =
            writes.chain(launches.map(|(place, it)| (it.started(), Sign::Launched(place)))).collect();
        signs.sort_by_key(|sign| sign.0);

        let (mut steps, mut phase) = (Vec::new(), Phase::Reconnaissance);
        for (at, sign) in signs {
            phase = match sign {
                // Before any hunting, these files are only placeholders.
                Sign::Wrote(Written::Findings) if phase >= Phase::Hunting => phase.max(Phase::Output),
                Sign::Wrote(Written::Report) if phase >= Phase::Hunting => Phase::Reporting,
                Sign::Wrote(_) => phase,
                Sign::Launched(place) => {
                    let agent = &mut tree.agents[place];
                    if agent.role == Role::Verifier && phase >= Phase::Output {
                        agent.role = Role::FinalVerifier;
                    }
                    agent.phase = phase_of(agent.role);
                    agent.phase.unwrap_or(phase)
                }
            };
            steps.push((at, phase));
        }
        for (place, parent) in
            tree.parents.iter().enumerate().filter_map(|(place, parent)| Some((place, (*parent)?)))
        {
            tree.agents[place].phase = tree.agents[parent].phase.or(phase_of(tree.agents[place].role));
        }
        Self(steps)
    }

    pub fn at(&self, moment: Option<Moment>) -> Phase {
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
