//! What the selection leads to: finding to unit to agent to artifact, and back.

use std::collections::HashSet;

use super::App;
use crate::base::text;
use crate::deck::list::{Key, Link};

impl App {
    /// Only what the open run holds is linked.
    pub fn links(&self) -> Vec<Link> {
        let keys = (self.view().links)(self);
        let mut seen = HashSet::new();
        keys.into_iter().filter(|key| seen.insert(key.clone())).filter_map(|key| link(self, key)).collect()
    }
}

fn link(app: &App, key: Key) -> Option<Link> {
    let run = &app.open.run;
    let (kind, label) = match &key {
        Key::Record(fingerprint) => match app.open.own_record(fingerprint) {
            Some(record) => {
                (if record.is_lead() { "lead" } else { record.kind().label() }, record.title.to_string())
            }
            None => ("candidate", run.candidates.contains(fingerprint).then(|| fingerprint.to_string())?),
        },
        Key::Unit(id) => {
            ("unit", run.unit(id).map(|unit| format!("{} ({})", unit.name(), unit.status().label()))?)
        }
        Key::Agent(id) => ("agent", run.agent(id)?.id.to_string()),
        Key::Subagent(id) => ("subagent", app.open.subagent(id)?.name().to_string()),
        Key::File(path) => ("file", text::path(&run.inventory().file(path)?.path)),
        Key::Receipt(id) => ("receipt", app.open.receipt(id).map(|it| format!("{id}, {}", it.ending()))?),
        _ => return None,
    };
    Some(Link { key, kind, label })
}
