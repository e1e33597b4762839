//! What the selection leads to: finding to unit to agent to artifact, and back.

use std::collections::HashSet;
use std::path::Path;

use super::App;
use super::list::Key;
use super::view::View;
use crate::agent::usage::subagent::Subagent;
use crate::audit::run::Run;
use crate::audit::run::agents::Agent;
use crate::audit::run::ledger::Unit;
use crate::base::text::{self, UntrustedText};

#[derive(Clone, Debug)]
pub struct Link {
    pub key: Key,
    /// "unit", "agent", "lead".
    pub kind: &'static str,
    /// One safe line.
    pub label: String,
}

impl App {
    /// Only what the open run holds is linked.
    pub fn links(&self) -> Vec<Link> {
        let run = &*self.run;
        let keys = match self.list().selected() {
            Some(key @ (Key::Record(_) | Key::Unit(_)))
                if matches!(self.view, View::Compare | View::Union) =>
            {
                vec![key.clone()]
            }
            Some(Key::Record(fingerprint)) => {
                let units = run.producers(fingerprint);
                let people = units.iter().flat_map(|unit| agents_and_artifacts(unit));
                units
                    .iter()
                    .map(|unit| Key::Unit(unit.id.clone()))
                    .chain(people)
                    .chain(self.decisions.receipts_of(fingerprint).map(|it| Key::Receipt(it.id.clone())))
                    .collect()
            }
            Some(Key::Unit(id)) => run
                .unit(id)
                .map(|unit| results(unit).chain(agents_and_artifacts(unit)).collect())
                .unwrap_or_default(),
            Some(Key::Agent(id)) => {
                let subagents = self.subagents_named(id).map(|agent| Key::Subagent(agent.id.clone()));
                run.agent(id).into_iter().flat_map(|agent| of_agent(run, agent)).chain(subagents).collect()
            }
            Some(Key::Subagent(id)) => self.subagent(id).map(of_subagent).unwrap_or_default(),
            Some(Key::Unwrapped) => {
                let callers = self.subagents().iter().filter(|agent| agent.shell.unwrapped > 0);
                callers.map(|agent| Key::Subagent(agent.id.clone())).collect()
            }
            Some(Key::Check(key)) => Vec::from_iter(self.check(key).and_then(super::checks::subject)),

            Some(Key::File(path)) => of_file(run, path),
            Some(Key::Receipt(_) | Key::Pane(_)) => {
                Vec::from_iter(self.current_record().map(|it| Key::Record(it.fingerprint.clone())))
            }
            Some(Key::MapRow(_)) => {
                self.selected_cell().iter().map(|unit| Key::Unit(unit.id.clone())).collect()
            }
            Some(Key::News(serial)) => {
                self.news(*serial).and_then(|it| it.news.subject.clone()).map(Key::from).into_iter().collect()
            }
            _ => Vec::new(),
        };
        let mut seen = HashSet::new();
        keys.into_iter().filter(|key| seen.insert(key.clone())).filter_map(|key| link(self, key)).collect()
    }
}

fn link(app: &App, key: Key) -> Option<Link> {
    let run = &app.run;
    let (kind, label) = match &key {
        Key::Record(fingerprint) => match run.record(fingerprint) {
            Some(record) => {
                (if record.is_lead() { "lead" } else { record.kind().label() }, record.title.to_string())
            }
            None => ("candidate", run.candidates.contains(fingerprint).then(|| fingerprint.to_string())?),
        },
        Key::Unit(id) => {
            ("unit", run.unit(id).map(|unit| format!("{} ({})", unit.name(), unit.status().label()))?)
        }
        Key::Agent(id) => ("agent", run.agent(id)?.id.to_string()),
        Key::Subagent(id) => ("subagent", app.subagent(id)?.name().to_string()),
        Key::File(path) => ("file", text::path(&run.inventory().file(path)?.path)),
        Key::Receipt(id) => ("receipt", app.receipt(id).map(|it| format!("{id}, {}", it.ending()))?),
        _ => return None,
    };
    Some(Link { key, kind, label })
}

fn results(unit: &Unit) -> impl Iterator<Item = Key> {
    unit.all_work().flat_map(|work| &work.fingerprints).cloned().map(Key::Record)
}

fn artifacts(unit: &Unit) -> impl Iterator<Item = &UntrustedText> {
    unit.all_work().flat_map(|work| &work.checks).filter_map(|check| check.artifact.as_ref())
}

fn agents_and_artifacts(unit: &Unit) -> impl Iterator<Item = Key> {
    let agents = unit.all_work().flat_map(|work| work.agents()).cloned().map(Key::Agent);
    agents.chain(artifacts(unit).map(|artifact| Key::File(artifact.raw().into())))
}

fn of_agent(run: &Run, agent: &Agent) -> Vec<Key> {
    let units = || agent.units.iter().filter_map(|(index, _)| run.units().get(*index));
    let files = run.files_of(agent).map(|file| Key::File(file.path.clone()));
    units().map(|unit| Key::Unit(unit.id.clone())).chain(units().flat_map(results)).chain(files).collect()
}

fn of_subagent(agent: &Subagent) -> Vec<Key> {
    let named = agent.ledger_id.iter().cloned().map(Key::Agent);
    named
        .chain(agent.units.iter().cloned().map(Key::Unit))
        .chain(agent.parent.clone().map(Key::Subagent))
        .collect()
}

fn of_file(run: &Run, path: &Path) -> Vec<Key> {
    let owner = run
        .inventory()
        .file(path)
        .and_then(|file| file.agent())
        .map(|id| Key::Agent(id.to_string_lossy().into()));
    let citing =
        run.units().iter().filter(|unit| artifacts(unit).any(|artifact| Path::new(artifact.raw()) == path));
    owner
        .into_iter()
        .chain(citing.flat_map(|unit| [Key::Unit(unit.id.clone())].into_iter().chain(results(unit))))
        .collect()
}
