//! Which rows each view lists, after its filter, in which groups and in what order.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use strum::IntoEnumIterator;

use super::App;
use super::list::{Group, Key};
use super::view::{Sort, View};
use crate::audit::compare::Change;
use crate::audit::run::findings::{Finding, VerdictKind};
use crate::audit::run::inventory::RunFile;
use crate::audit::run::layout;
use crate::audit::run::ledger::{Unit, UnitStatus};
use crate::base::text::UntrustedText;
use crate::review::filter;

/// Units by the map's axis, then by attack class, as indexes into the ledger.
#[derive(Debug, Default)]
pub struct Map {
    pub columns: Vec<UntrustedText>,
    pub cells: BTreeMap<UntrustedText, BTreeMap<UntrustedText, Vec<usize>>>,
    pub selected_column: Option<UntrustedText>,
}

impl Map {
    pub fn column(&self) -> usize {
        self.selected_column.as_ref().and_then(|class| self.columns.binary_search(class).ok()).unwrap_or(0)
    }

    pub fn cell(&self, row: &UntrustedText, column: usize) -> &[usize] {
        let units = self.columns.get(column).and_then(|class| self.cells.get(row)?.get(class));
        units.map_or(&[], Vec::as_slice)
    }
}

/// Groups by rank and then heading, and keeps the order within each.
pub(super) fn grouped<Rank: Ord>(rows: impl IntoIterator<Item = ((Rank, String), Key)>) -> Vec<Group> {
    let mut groups = BTreeMap::<_, Vec<Key>>::new();
    rows.into_iter().for_each(|(group, key)| groups.entry(group).or_default().push(key));
    groups.into_iter().map(|((_, heading), keys)| Group { heading: Some(heading), keys }).collect()
}

fn under(heading: impl Into<String>, keys: impl IntoIterator<Item = Key>) -> Group {
    Group { heading: Some(heading.into()), keys: keys.into_iter().collect() }
}

fn flat(keys: impl IntoIterator<Item = Key>) -> Vec<Group> {
    vec![Group { heading: None, keys: keys.into_iter().collect() }]
}

fn record_key(record: &Finding) -> Key {
    Key::Record(record.fingerprint.clone())
}

fn unit_key(unit: &Unit) -> Key {
    Key::Unit(unit.id.clone())
}

fn by_wave(wave: Option<u32>) -> (u32, String) {
    wave.map_or((u32::MAX, "no wave".into()), |wave| (wave, format!("wave {wave}")))
}

impl App {
    /// Lists the present view afresh. The other views do so when they are shown.
    pub(super) fn relist(&mut self) {
        if self.view == View::Map {
            self.remap();
        }
        let mut groups = self.groups();
        let total = groups.iter().map(|group| group.keys.len()).sum();
        let list = self.list();
        if !list.filter.is_empty() && self.view != View::Map {
            let stays =
                |key: &Key| list.pinned.contains(key) || list.filter.matches(|field| self.values(key, field));
            groups.iter_mut().for_each(|group| group.keys.retain(stays));
        }
        self.list_mut().total = total;
        self.list_mut().replace(groups);
        self.revision += 1;
    }

    /// After a change that may show in any detail, but in the rows of only some views.
    pub(super) fn refresh(&mut self, concerns_rows: bool) {
        if concerns_rows { self.relist() } else { self.revision += 1 }
    }

    pub fn sort(&self) -> Option<Sort> {
        self.view.sorts().get(self.list().sort).copied()
    }

    fn groups(&self) -> Vec<Group> {
        match self.view {
            View::Overview => flat(self.feed.iter().rev().map(|item| Key::News(item.serial))),
            View::Map => flat(self.map.cells.keys().cloned().map(Key::MapRow)),
            View::Units => self.unit_groups(),
            View::Findings => {
                let mut groups = self.record_groups(self.run.records().iter().collect());
                let carried = self.decisions.carried_records(&self.run).map(record_key);
                groups.insert(0, under("reproduced, and not rechecked", carried));
                let candidates =
                    self.run.candidates.iter().filter(|it| !self.decisions.carried.contains_key(it));
                let candidates = candidates.cloned().map(Key::Record);
                groups.push(under("candidates, in the ledger only", candidates));
                groups
            }
            View::Leads => {
                let mut groups = self.record_groups(self.run.leads().collect());
                groups.extend([UnitStatus::Blocked, UnitStatus::Deferred].map(|status| {
                    let units = self.run.units().iter().filter(|unit| unit.status() == status);
                    under(format!("{status} units"), units.map(unit_key))
                }));
                groups
            }
            View::Agents => self.agent_groups(),
            View::Subagents | View::Timeline => self.subagent_groups(),
            View::Checks => self.checks.as_ref().map(|checks| checks.groups()).unwrap_or_default(),
            View::Documents => self.file_groups(),
            View::Runs => self.run_groups(),
            View::Trace => {
                let (steps, all) =
                    self.traced().map_or((0, 0), |record| (record.trace.len(), record.citations().count()));
                vec![
                    under("trace", (0..steps).map(Key::Step)),
                    under("evidence", (steps..all).map(Key::Step)),
                ]
            }
            View::Sandbox => vec![
                Group { heading: None, keys: vec![Key::Proof] },
                Group { heading: None, keys: self.panes.iter().map(|pane| Key::Pane(pane.id)).collect() },
                under(
                    "receipts",
                    self.decisions.receipts.iter().map(|receipt| Key::Receipt(receipt.id.clone())),
                ),
            ],
            View::Compare => self.change_groups(),
            View::Union => self.union_groups(),
        }
    }

    fn record_groups(&self, mut records: Vec<&Finding>) -> Vec<Group> {
        let decisions = &self.decisions;
        if self.sort() == Some(Sort::Title) {
            records.sort_by_cached_key(|record| record.title.raw().to_lowercase());
            return flat(records.into_iter().map(record_key));
        }
        records.sort_by_cached_key(|record| decisions.urgency(record));
        let group = |record: &Finding| -> (i32, String) {
            let decision = decisions.of(&record.fingerprint);
            match (self.sort(), record.blockers().first()) {
                // By the first blocker, cleared or not, so that ticking one off does not move the row.
                (Some(Sort::Blocker), Some(blocker)) => {
                    let kind = decision.kinds_of(blocker)[0];
                    (kind as i32, kind.heading().into())
                }
                (Some(Sort::Blocker), None) => (i32::MAX, "no blocker named".into()),
                (Some(Sort::Settler), _) => {
                    (decision.settler(record) as i32, decision.settler(record).heading().into())
                }
                (Some(Sort::Priority), _) => match decision.priority {
                    Some(priority) => (-(priority as i32), format!("your priority: {priority}")),
                    None => (1, "no priority from you".into()),
                },
                (Some(Sort::Decision), _) if decision.is_in_conflict() => (-2, "in conflict".into()),
                (Some(Sort::Decision), _) if decision.is_stale() => (-1, "stale".into()),
                (Some(Sort::Decision), _) => (decision.state as i32, decisions.label(&record.fingerprint)),
                (Some(Sort::File), _) => match record.place().and_then(|place| place.file.as_ref()) {
                    Some(file) => (0, file.to_string()),
                    None => (1, "no file named".into()),
                },
                _ if record.kind() == VerdictKind::Unknown => {
                    (record.kind() as i32, "unknown verdict".into())
                }
                _ => (record.kind() as i32, record.kind().label().into()),
            }
        };
        grouped(records.into_iter().map(|record| (group(record), record_key(record))))
    }

    fn unit_groups(&self) -> Vec<Group> {
        let group = |unit: &Unit| match self.sort() {
            Some(Sort::Status) => (unit.status() as u32, unit.status().label()),
            Some(Sort::Class) => (0, unit.attack_class.to_string()),
            Some(Sort::Wave) => by_wave(unit.work.wave),
            _ => (0, unit.subsystem.to_string()),
        };
        grouped(self.run.units().iter().map(|unit| (group(unit), unit_key(unit))))
    }

    fn remap(&mut self) {
        let mut cells = BTreeMap::<UntrustedText, BTreeMap<UntrustedText, Vec<usize>>>::new();
        let mut units: Vec<_> = self.run.units().iter().enumerate().collect();
        units.retain(|(_, unit)| self.list().filter.matches(|field| filter::unit_values(unit, field)));
        // A cell that cannot show all of its units shows those that need attention.
        units.sort_by_key(|(_, unit)| unit.status());
        for (index, unit) in units {
            let row = match self.sort() {
                Some(Sort::Surface) => &unit.surface,
                Some(Sort::Boundary) => &unit.boundary,
                _ => &unit.subsystem,
            };
            cells.entry(row.clone()).or_default().entry(unit.attack_class.clone()).or_default().push(index);
        }
        let columns: std::collections::BTreeSet<&UntrustedText> =
            cells.values().flat_map(BTreeMap::keys).collect();
        self.map.columns = columns.into_iter().cloned().collect();
        self.map.cells = cells;
        self.map.selected_column =
            self.map.selected_column.take().or_else(|| self.map.columns.first().cloned());
    }

    fn agent_groups(&self) -> Vec<Group> {
        let agents = self.run.agents().iter().map(|agent| (agent, Key::Agent(agent.id.clone())));
        match self.sort() {
            Some(Sort::Role) => {
                grouped(agents.map(|(agent, key)| ((agent.role, agent.role.to_string()), key)))
            }
            Some(Sort::Wave) => {
                grouped(agents.map(|(agent, key)| (by_wave(agent.waves.first().copied()), key)))
            }
            _ => flat(agents.map(|(_, key)| key)),
        }
    }

    fn file_groups(&self) -> Vec<Group> {
        let mut files: Vec<&RunFile> = self.run.inventory().files.iter().collect();
        if self.sort() == Some(Sort::Newest) {
            files.sort_by_key(|file| Reverse(file.modified));
            return flat(files.into_iter().map(|file| Key::File(file.path.clone())));
        }
        files.sort_by_key(|file| file.path != std::path::Path::new(layout::REPORT));
        let group = |file: &RunFile| match file.agent() {
            Some(_) => (2, "artifacts and agents' files".into()),
            None if file.is_markdown() => (0, "documents".into()),
            None => (1, "data".into()),
        };
        grouped(files.into_iter().map(|file| (group(file), Key::File(file.path.clone()))))
    }

    fn run_groups(&self) -> Vec<Group> {
        let mut listings: Vec<_> = self.listings.iter().flatten().rev().collect();
        if self.sort() == Some(Sort::Newest) {
            listings.sort_by_key(|listing| Reverse(listing.last_change));
            return flat(listings.into_iter().map(|listing| Key::Run(listing.location.path.clone())));
        }
        grouped(
            listings
                .into_iter()
                .map(|it| (((), it.repository.to_string()), Key::Run(it.location.path.clone()))),
        )
    }

    fn change_groups(&self) -> Vec<Group> {
        let Some(comparison) = &self.comparison else { return Vec::new() };
        let changes = Change::iter()
            .map(|change| under(change.label(), comparison.having(change).cloned().map(Key::Record)));
        let coverage =
            [("coverage won", comparison.coverage_won()), ("coverage lost", comparison.coverage_lost())];
        changes
            .chain(coverage.map(|(heading, units)| under(heading, units.into_iter().flatten().map(unit_key))))
            .collect()
    }

    fn union_groups(&self) -> Vec<Group> {
        let Some(union) = &self.union else { return Vec::new() };
        let added = |(index, run): (usize, &crate::audit::run::Run)| {
            under(
                format!("first found by {}", run.folder_name()),
                union.added_by(index).cloned().map(Key::Record),
            )
        };
        union.runs.iter().enumerate().map(added).collect()
    }
}
