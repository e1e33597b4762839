//! What the filter sees of each kind of row.

use super::App;
use super::list::Key;
use crate::base::text;
use crate::review::filter::{self, Field, Values, words};

impl App {
    /// `None` stands for the row's text.
    pub(super) fn values<'a>(&'a self, key: &'a Key, field: Option<Field>) -> Values<'a> {
        match (key, field) {
            (Key::Record(fingerprint), Some(Field::Change)) => {
                words(self.comparison.iter().filter_map(|comparison| comparison.changes.get(fingerprint)))
            }
            (Key::Record(fingerprint), _) => match (self.record(fingerprint), field) {
                (Some((record, run)), _) => filter::record_values(record, run, &self.decisions, field),
                (None, Some(Field::Verdict)) => words(["candidate"]),
                (None, None | Some(Field::Fingerprint | Field::Title)) => words([fingerprint]),
                (None, _) => self
                    .run
                    .producers(fingerprint)
                    .into_iter()
                    .flat_map(|it| filter::unit_values(it, field))
                    .collect(),
            },
            (Key::Unit(id), _) => {
                self.unit(id).map(|unit| filter::unit_values(unit, field)).unwrap_or_default()
            }
            (Key::Agent(id), None | Some(Field::Agent)) => words([id]),
            (Key::Agent(id), Some(Field::Role)) => words(self.run.agent(id).map(|agent| agent.role)),
            (Key::Agent(id), Some(Field::Wave)) => {
                words(self.run.agent(id).into_iter().flat_map(|agent| &agent.waves))
            }
            (Key::Subagent(id), _) => match (self.subagent(id), field) {
                (Some(agent), None) => {
                    let tool = agent.tool.as_ref().map(|tool| &tool.subject);
                    words(
                        [agent.name()].into_iter().chain(&agent.description).chain(&agent.model).chain(tool),
                    )
                }
                (Some(agent), Some(Field::Agent)) => words([agent.name(), id]),
                (Some(agent), Some(Field::Role)) => words([agent.role]),
                (Some(agent), Some(Field::Status)) => words([self.state_of(agent)]),
                _ => Vec::new(),
            },
            (Key::Check(key), None | Some(Field::Fingerprint)) => {
                words(self.check(key).into_iter().flat_map(|item| [key, &item.message]))
            }
            (Key::Check(key), Some(Field::Status)) => words(self.check(key).map(|item| item.level)),
            (Key::File(path), None | Some(Field::Path | Field::Agent)) => words([text::path(path)]),
            (Key::Run(path), None | Some(Field::Path)) => words(
                self.listing(path)
                    .map(|it| format!("{}/{} {}", it.status.run.repo, it.folder_name, text::path(path))),
            ),
            (Key::Run(path), Some(Field::Status)) => {
                words(self.listing(path).map(|listing| &listing.state_label))
            }
            (Key::Receipt(id), None | Some(Field::Fingerprint)) => {
                words(self.receipt(id).map(|it| format!("{} {}", it.fingerprint, it.summary())))
            }
            (Key::Pane(id), None | Some(Field::Fingerprint)) => {
                words(self.pane(*id).map(|it| &it.order.prepared.subject.fingerprint))
            }
            (Key::News(serial), None) => words(self.news(*serial).map(|item| &item.news.text)),
            (Key::Step(index), None | Some(Field::Path)) => {
                words(self.step(*index).map(|step| step.location()))
            }
            _ => Vec::new(),
        }
    }
}
