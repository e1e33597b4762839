//! The agents that the ledger and `agents/` name, and the budget that they spend.

use std::collections::BTreeSet;

use foldhash::HashMap;
use strum::Display;

use super::inventory::Inventory;
use super::ledger::{Ledger, UnitStatus};
use super::metadata::Metadata;
use crate::base::text::UntrustedText;

#[derive(Clone, Debug)]
pub struct Agent {
    pub id: UntrustedText,
    pub role: Role,
    pub waves: BTreeSet<u32>,
    /// Indexes into the ledger: units that it owns, once owned, or only checked.
    pub units: Vec<(usize, Involvement)>,
    /// It owns a unit that is in progress.
    pub is_working: bool,
    pub has_directory: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Involvement {
    #[strum(to_string = "owns")]
    Owner,
    #[strum(to_string = "owned")]
    EarlierOwner,
    #[strum(to_string = "checked")]
    Checker,
}

/// A guess: no file states a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, strum::EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    Parent,
    Recon,
    Hunter,
    Critic,
    Verifier,
    #[strum(to_string = "final verifier")]
    FinalVerifier,
    Unknown,
}

impl Role {
    fn of(id: &str, units: &[(usize, Involvement)]) -> Self {
        let id = id.to_ascii_lowercase();
        match id.split(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or_default() {
            "parent" => Self::Parent,
            "recon" | "reconnaissance" => Self::Recon,
            _ if id.contains("critic") && units.is_empty() => Self::Critic,
            _ if id.starts_with("phase5") => Self::FinalVerifier,
            _ if id.starts_with("phase3") => Self::Verifier,
            "h" | "hunt" | "hunter" => Self::Hunter,
            "final" | "fv" => Self::FinalVerifier,
            "v" | "verify" | "verifier" | "validate" | "validator" | "revalidate" if id.contains("final") => {
                Self::FinalVerifier
            }
            "v" | "verify" | "verifier" | "validate" | "validator" | "revalidate" => Self::Verifier,
            _ if units.iter().any(|(_, involvement)| *involvement != Involvement::Checker) => Self::Hunter,
            _ if !units.is_empty() => Self::Verifier,
            _ => Self::Unknown,
        }
    }
}

/// Everyone named, sorted by id. `None` when there is neither a ledger nor an `agents/` to name anyone.
pub fn list_agents(ledger: Option<&Ledger>, inventory: &Inventory) -> Option<Vec<Agent>> {
    if ledger.is_none() && inventory.agent_directories.is_none() {
        return None;
    }
    let new_agent = |id: &UntrustedText| Agent {
        id: id.clone(),
        role: Role::Unknown,
        waves: BTreeSet::new(),
        units: Vec::new(),
        is_working: false,
        has_directory: false,
    };
    let mut agents = HashMap::default();
    for directory in inventory.agent_directories.iter().flatten() {
        agents.insert(&directory.id, Agent { has_directory: true, ..new_agent(&directory.id) });
    }
    for (index, unit) in ledger.iter().flat_map(|ledger| &ledger.units).enumerate() {
        for (age, work) in unit.all_work().enumerate() {
            for id in work.agents() {
                let agent = agents.entry(id).or_insert_with(|| new_agent(id));
                let involvement = match (work.owner.as_ref() == Some(id), age) {
                    (true, 0) => Involvement::Owner,
                    (true, _) => Involvement::EarlierOwner,
                    (false, _) => Involvement::Checker,
                };
                if involvement != Involvement::Checker {
                    agent.waves.extend(work.wave);
                }
                agent.is_working |=
                    involvement == Involvement::Owner && work.status() == UnitStatus::InProgress;
                if agent.units.last().is_none_or(|(last, _)| *last != index) {
                    agent.units.push((index, involvement));
                }
            }
        }
    }
    let with_role = |agent: Agent| Agent { role: Role::of(agent.id.raw(), &agent.units), ..agent };
    let mut agents: Vec<_> = agents.into_values().map(with_role).collect();
    agents.sort_by(|a, b| a.id.cmp(&b.id));
    Some(agents)
}

/// Agent invocations against the budget.
pub struct Spending {
    pub budget: Option<u32>,
    /// By the run's own account, or else the number of agents named.
    pub spent: Option<u32>,
    /// Reconnaissance agents and critics leave no name, so a count of names is too low.
    pub is_lower_bound: bool,
    pub critics_reserved: u32,
}

impl Spending {
    pub const RECON_RESERVED: u32 = 4;

    pub fn of(metadata: Option<&Metadata>, agents: Option<&[Agent]>) -> Self {
        let stated = metadata.and_then(|metadata| metadata.spent);
        let named =
            agents.map(|agents| agents.iter().filter(|agent| agent.role != Role::Parent).count() as u32);
        Self {
            budget: metadata.and_then(|metadata| metadata.budget),
            spent: stated.max(named),
            is_lower_bound: stated < named || metadata.is_some_and(|metadata| metadata.spent_is_lower_bound),
            critics_reserved: if metadata.is_some_and(Metadata::is_quick) { 1 } else { 2 },
        }
    }

    /// The skill keeps 30% of what remains after reconnaissance and the critics, and at least one verifier.
    pub fn validation_reserved(&self) -> Option<u32> {
        let remaining = self.budget?.saturating_sub(Self::RECON_RESERVED + self.critics_reserved);
        Some(((u64::from(remaining) * 3 + 5) / 10).max(1) as u32)
    }

    /// "at least 7 of 45", "35 of 35", "12, no budget".
    pub fn summary(&self) -> String {
        let spent = match self.spent {
            Some(0) if self.is_lower_bound => "unknown".into(),
            Some(spent) if self.is_lower_bound => format!("at least {spent}"),
            Some(spent) => spent.to_string(),
            None => "unknown".into(),
        };
        match self.budget {
            Some(budget) => format!("{spent} of {budget} budgeted"),
            None => format!("{spent}, no budget recorded"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_validation_reserve_is_taken_from_what_the_critics_leave() {
        let spending = |budget| Spending { budget: Some(budget), ..Spending::of(None, None) };
        assert_eq!([45, 40, 7].map(|budget| spending(budget).validation_reserved()), [12, 10, 1].map(Some));
    }

    #[test]
    fn roles_follow_the_prefix_and_then_the_ledger() {
        for (id, role) in [
            ("hunter-w2-data", Role::Hunter),
            ("h13-crosscutting", Role::Hunter),
            ("h-ios", Role::Hunter),
            ("v13-auth-reset", Role::Verifier),
            ("revalidate2", Role::Verifier),
            ("final-03", Role::FinalVerifier),
            ("final-critic", Role::Critic),
            ("phase5-login", Role::FinalVerifier),
            ("parent", Role::Parent),
            ("helper", Role::Unknown),
        ] {
            assert_eq!(Role::of(id, &[]), role, "{id}");
        }
        assert_eq!(Role::of("web", &[(0, Involvement::Owner)]), Role::Hunter);
        assert_eq!(Role::of("web", &[(0, Involvement::Checker)]), Role::Verifier);
    }
}
