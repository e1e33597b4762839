//! Run directories as typed values. This module only ever reads, and trusts nothing that it reads.

pub mod agents;
pub mod blocker;
pub mod catalogue;
pub mod excerpt;
pub mod feed;
pub mod findings;
pub mod inventory;
pub mod json;
pub mod layout;
pub mod ledger;
mod load;
pub mod locate;
pub mod metadata;
pub mod phase;
pub mod reading;
pub mod schema;
mod search;
pub mod source_ref;
pub mod status;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use agents::{Agent, Spending};
use findings::{Finding, Findings};
use inventory::{Inventory, RunFile};
use ledger::{Ledger, Unit};
use load::Contents;
use locate::Location;
use metadata::{Metadata, RunState};
use phase::Inference;
use reading::Problem;
use source_ref::Commit;

use crate::base::text::{self, UntrustedText};

/// A run as it was at one moment.
#[derive(Clone, Debug)]
pub struct Run {
    pub location: Location,
    /// The repository's display name. Other repositories may have it too.
    pub repo: UntrustedText,
    pub contents: Contents,
    agents: Option<Arc<[Agent]>>,
    /// Fingerprints in the ledger that have no record. Sorted.
    pub candidates: Arc<[UntrustedText]>,
    phase: OnceLock<Inference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    Current,
    Legacy,
}

impl Run {
    fn assemble(location: &Location, contents: Contents) -> Self {
        let mut run = Self {
            repo: location.repository(contents.metadata.content.as_deref()),
            location: location.clone(),
            agents: agents::list_agents(contents.ledger.content.as_deref(), &contents.inventory)
                .map(Arc::from),
            contents,
            candidates: Arc::default(),
            phase: OnceLock::new(),
        };
        let results: BTreeSet<&UntrustedText> =
            run.units().iter().flat_map(|unit| &unit.work.fingerprints).collect();
        run.candidates = results.into_iter().filter(|result| run.record(result).is_none()).cloned().collect();
        run
    }

    pub fn metadata(&self) -> Option<&Metadata> {
        self.contents.metadata.content.as_deref()
    }

    pub fn ledger(&self) -> Option<&Ledger> {
        self.contents.ledger.content.as_deref()
    }

    pub fn findings(&self) -> Option<&Findings> {
        self.contents.findings.content.as_deref()
    }

    pub fn inventory(&self) -> &Inventory {
        &self.contents.inventory
    }

    pub fn units(&self) -> &[Unit] {
        self.ledger().map_or(&[], |ledger| &ledger.units)
    }

    pub fn records(&self) -> &[Finding] {
        self.findings().map_or(&[], |findings| &findings.records)
    }

    pub fn agents(&self) -> &[Agent] {
        self.agents.as_deref().unwrap_or_default()
    }

    pub fn leads(&self) -> impl Iterator<Item = &Finding> {
        self.records().iter().filter(|record| record.is_lead())
    }

    pub fn record(&self, fingerprint: &UntrustedText) -> Option<&Finding> {
        self.findings()?.get(fingerprint)
    }

    pub fn unit(&self, id: &UntrustedText) -> Option<&Unit> {
        self.ledger()?.unit(id)
    }

    pub fn agent(&self, id: &UntrustedText) -> Option<&Agent> {
        self.agents().binary_search_by(|agent| agent.id.cmp(id)).ok().map(|index| &self.agents()[index])
    }

    pub fn files_of(&self, agent: &Agent) -> impl Iterator<Item = &RunFile> {
        self.inventory().files_of(&agent.id)
    }

    pub fn producers(&self, fingerprint: &UntrustedText) -> Vec<&Unit> {
        self.ledger().map(|ledger| ledger.producers(fingerprint).collect()).unwrap_or_default()
    }

    /// False while metadata that may name another repository cannot be read.
    pub fn knows_repository(&self) -> bool {
        self.location.names_repository()
            || self.metadata().is_some()
            || self.contents.metadata.problems.is_empty()
    }

    /// `shop/run-2`, as one safe line.
    pub fn name(&self) -> String {
        format!("{}/{}", self.repo, self.directory_name())
    }

    pub fn directory_name(&self) -> String {
        text::path(self.location.path.file_name().unwrap_or_default().as_ref())
    }

    pub fn number(&self) -> Option<u32> {
        layout::run_number(&self.location.path)
    }

    /// `None` without readable metadata.
    pub fn state(&self) -> Option<RunState> {
        self.metadata().map(Metadata::state)
    }

    pub fn state_label(&self) -> String {
        match (self.state(), self.format()) {
            (None, Format::Legacy) => "earlier format".into(),
            (None | Some(RunState::Unknown), _) => "state unknown".into(),
            (Some(state), _) => state.to_string(),
        }
    }

    /// Whether the agent is known to have stopped writing results.
    pub fn has_finished(&self) -> bool {
        let has = |name| self.inventory().file(name).is_some();
        match self.state() {
            Some(RunState::Unknown) => has(layout::REPORT) && has(layout::FINDINGS),
            Some(state) => state.has_ended(),
            // The earlier format has no metadata, and people pass on a `findings.json` by itself.
            None => {
                self.contents.metadata.is_missing()
                    && has(layout::FINDINGS)
                    && (has(layout::REPORT) || !has(layout::LEDGER))
            }
        }
    }

    /// Whether even the last phase is over.
    pub fn has_reported(&self) -> bool {
        let has = |name| self.inventory().file(name).is_some();
        has(layout::REPORT) && self.state().map_or(has(layout::FINDINGS), RunState::has_ended)
    }

    pub fn commit(&self) -> Option<&Commit> {
        self.metadata()?.source.commit.as_ref()
    }

    pub fn format(&self) -> Format {
        let has = |name| self.inventory().file(name).is_some();
        let has_modern_record = self.records().iter().any(|record| !record.fingerprint_derived);
        let has_old_files = [layout::FINDINGS, layout::ARCHITECTURE, layout::REPORT].into_iter().any(has);
        let is_modern = has(layout::METADATA) || has(layout::LEDGER) || has_modern_record;
        if has_old_files && !is_modern { Format::Legacy } else { Format::Current }
    }

    pub fn phase(&self) -> Inference {
        self.phase.get_or_init(|| phase::infer(self)).clone()
    }

    pub fn spending(&self) -> Spending {
        Spending::of(self.metadata(), self.agents.as_deref())
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        let Contents { metadata, ledger, findings, lost, .. } = &self.contents;
        lost.iter().chain(&metadata.problems).chain(&ledger.problems).chain(&findings.problems)
    }

    /// The files whose content is from an earlier reading.
    pub fn stale_files(&self) -> Vec<&'static str> {
        let Contents { metadata, ledger, findings, lost, .. } = &self.contents;
        let files = [
            (layout::METADATA, metadata.stale, metadata.content.is_some()),
            (layout::LEDGER, ledger.stale, ledger.content.is_some()),
            (layout::FINDINGS, findings.stale, findings.content.is_some()),
        ];
        files
            .into_iter()
            .filter(|(_, stale, held)| *stale || (*held && lost.is_some()))
            .map(|file| file.0)
            .collect()
    }

    /// A clock that was set back makes this zero, not an error.
    pub fn quiet_for(&self, now: SystemTime) -> Option<Duration> {
        Some(now.duration_since(self.inventory().last_change()?).unwrap_or_default())
    }

    /// How long a run in progress has been quiet, once that is longer than `timeout`.
    pub fn stalled_for(&self, now: SystemTime, timeout: Duration) -> Option<Duration> {
        self.quiet_for(now).filter(|quiet| *quiet >= timeout && self.state() == Some(RunState::InProgress))
    }

    /// Like [`Run::absence`], with the place and the cause where there are any.
    pub fn why_no(&self, file: &str) -> String {
        self.problems()
            .find(|problem| problem.file == file)
            .map_or_else(|| self.absence(file), ToString::to_string)
    }

    /// Why a file's content is unknown, to show in place of a count.
    pub fn absence(&self, file: &str) -> String {
        if self.problems().any(|problem| problem.file == file) {
            format!("{file} cannot be read")
        } else if self.state() == Some(RunState::InProgress) {
            format!("no {file} yet")
        } else {
            format!("no {file}")
        }
    }
}
