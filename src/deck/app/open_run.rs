//! The run that the deck shows, with all that has been read or computed about it.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::checks::Checks;
use super::earlier_runs::EarlierRuns;
use super::progress::Sightings;
use super::views::tree;
use crate::agent::contained::Status;
use crate::agent::usage::account::LimitHit;
use crate::agent::usage::spend::Spend;
use crate::agent::usage::subagent::Subagent;
use crate::agent::usage::{Account, Usage};
use crate::audit::run::Run;
use crate::audit::run::feed::News;
use crate::audit::run::findings::Finding;
use crate::audit::run::metadata::RunState;
use crate::audit::source::{NoTarget, Target};
use crate::audit::validate::Item;
use crate::base::text;
use crate::base::text::UntrustedText;
use crate::review::repro::{Receipt, ReceiptId};
use crate::review::triage::Decisions;

const MAX_FEED_ITEMS: usize = 1000;

pub struct OpenRun {
    pub run: Arc<Run>,
    pub target: Result<Target, NoTarget>,
    pub decisions: Arc<Decisions>,
    /// Empty until they have been read.
    pub earlier: Arc<EarlierRuns>,
    pub sightings: Sightings,
    /// `None` until the run has been checked.
    pub checks: Option<Arc<Checks>>,
    /// `None` until the transcripts have been searched.
    pub usage: Option<Arc<Usage>>,
    /// The contained agent that works on the run, or last did.
    pub agent: Option<Arc<Status>>,
    pub(super) is_planning_agent: bool,
    pub source: tree::State,
    /// The changes seen since the run was opened, oldest first.
    pub feed: VecDeque<FeedItem>,
    /// Keeps one stall from being announced twice.
    pub(super) was_stalled: bool,
    /// Why the run is polled, where file events were meant to be used.
    pub polling: Option<String>,
}

pub struct FeedItem {
    pub serial: u64,
    pub at: SystemTime,
    pub news: News,
}

impl OpenRun {
    pub fn new(run: Arc<Run>, target: Result<Target, NoTarget>, decisions: Arc<Decisions>) -> Self {
        Self {
            run,
            target,
            decisions,
            earlier: Arc::default(),
            sightings: Sightings::default(),
            checks: None,
            usage: None,
            agent: None,
            is_planning_agent: false,
            source: tree::State::default(),
            feed: VecDeque::new(),
            was_stalled: false,
            polling: None,
        }
    }

    pub(super) fn add_news(&mut self, news: Vec<News>, at: SystemTime) {
        for news in news {
            let serial = self.feed.back().map_or(0, |last| last.serial + 1);
            self.feed.push_back(FeedItem { serial, at, news });
        }
        self.feed.drain(..self.feed.len().saturating_sub(MAX_FEED_ITEMS));
    }

    pub fn check(&self, key: &UntrustedText) -> Option<&Item> {
        self.checks.as_ref()?.item(key)
    }

    /// A record of the open run, or one of an earlier run that still matters.
    pub fn own_record(&self, fingerprint: &UntrustedText) -> Option<&Finding> {
        self.decisions.record(&self.run, fingerprint).or_else(|| {
            self.earlier.left_behind.get(fingerprint)?;
            Some(self.earlier.runs.record(fingerprint)?.0)
        })
    }

    pub fn news(&self, serial: u64) -> Option<&FeedItem> {
        self.feed.get(serial.checked_sub(self.feed.front()?.serial)? as usize)
    }

    /// `None` until a transcript of the run is found.
    pub fn account(&self) -> Option<&Account> {
        self.usage.as_ref()?.account.as_ref()
    }

    pub fn subagent(&self, id: &UntrustedText) -> Option<&Subagent> {
        self.account()?.agent(id)
    }

    pub fn subagents(&self) -> &[Subagent] {
        self.account().map_or(&[], |account| &account.agents)
    }

    /// The subagents behind an id of the ledger.
    pub fn subagents_named<'a>(&'a self, id: &'a UntrustedText) -> impl Iterator<Item = &'a Subagent> {
        self.subagents().iter().filter(move |agent| agent.ledger_id.as_ref() == Some(id))
    }

    /// The limit that a run which has not ended is waiting at.
    pub fn limit(&self) -> Option<&LimitHit> {
        self.account()?.stopped_by().filter(|_| !self.run.state().is_some_and(RunState::has_ended))
    }

    /// What the agents spent on these units. `None` where the transcripts tie nothing to them.
    pub fn spend_on(&self, units: &[&UntrustedText]) -> Option<Spend> {
        let shares = self.account()?.by_unit.iter().filter(|(id, _)| units.contains(&id));
        Some(shares.map(|(_, spend)| *spend).sum::<Spend>()).filter(|spend| spend.responses > 0)
    }

    pub fn receipt(&self, id: &ReceiptId) -> Option<&Receipt> {
        self.decisions.receipts.iter().find(|receipt| receipt.id == *id)
    }

    pub fn target_root(&self) -> Option<&Path> {
        self.target.as_ref().ok().map(|target| target.root.as_path())
    }

    /// "3 records", or the one record's title.
    pub(super) fn describe(&self, records: &[UntrustedText]) -> String {
        match records {
            [only] => self.own_record(only).map_or(only, |record| &record.title).to_string(),
            _ => text::count(records.len(), "marked record"),
        }
    }
}
