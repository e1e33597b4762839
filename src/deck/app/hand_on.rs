//! Taking things out of the deck: to the clipboard, to the editor, and as exports.

use std::path::PathBuf;

use super::event::{Content, Destination, Effect, Exportable, StoreJob};
use super::list::Key;
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use super::view::View;
use super::{App, Focus};
use crate::agent::usage;
use crate::audit::run::findings::Citation;
use crate::audit::run::layout;
use crate::base::text::{self, UntrustedText};
use crate::review::export::{Format, Options};
use crate::review::outline::{self, Payloads};

impl App {
    pub(super) fn can_copy(&self) -> bool {
        match self.list().selected() {
            _ if self.view == View::Overview => true,
            Some(Key::File(_)) => matches!(self.viewer.content, Some(Ok(Content::Text { .. }))),
            Some(Key::Receipt(_)) => matches!(self.viewer.content, Some(Ok(Content::Outline(_)))),
            Some(Key::MapRow(_)) => !self.selected_cell().is_empty(),
            selected => !matches!(selected, None | Some(Key::Group(_) | Key::Proof | Key::Pane(_))),
        }
    }

    /// The thing itself rather than the screen, with hidden characters spelled out as they are there.
    pub(super) fn text_to_copy(&self) -> Option<String> {
        let unit = |unit: &crate::audit::run::ledger::Unit| match self.raw {
            true => text::inert_json(unit.excerpt.json().raw()),
            false => format!("{}\n{}", unit.name(), outline::unit(unit).plain()),
        };
        let record = |fingerprint: &UntrustedText| match self.record(fingerprint) {
            Some((record, _)) if self.raw => text::inert_json(record.excerpt.json().raw()),
            Some((record, _)) => format!(
                "{}\n{}",
                record.title,
                outline::record(record, &self.decisions, Payloads::Shown).plain()
            ),
            None => fingerprint.to_string(),
        };
        if self.view == View::Overview && (self.focus == Focus::Detail || self.list().rows.is_empty()) {
            return Some(format!(
                "{}\n{}",
                self.run.name(),
                outline::status(&self.run, &self.decisions).plain()
            ));
        }
        Some(match self.list().selected()? {
            Key::Record(_) if self.shows_marks() && !self.marks.is_empty() => {
                self.marks.iter().map(record).collect::<Vec<_>>().join("\n")
            }
            Key::Record(fingerprint) => record(fingerprint),
            Key::Unit(id) => unit(self.unit(id)?),
            Key::MapRow(_) => self.selected_cell().into_iter().map(unit).collect::<Vec<_>>().join("\n"),
            Key::Agent(id) => id.to_string(),
            Key::Subagent(id) => {
                let agent = self.subagent(id)?;
                let facts = usage::outline::subagent(self.account()?, agent, &self.run, &self.clock());
                format!("{}\n{}", agent.name(), facts.plain())
            }
            Key::Totals => usage::outline::summary(self.usage.as_ref()?, &self.run, &self.clock()).plain(),
            Key::Unwrapped => usage::outline::unwrapped(self.account()?, &self.clock()).plain(),
            Key::Check(key) => super::checks::outline(self.check(key)?).plain(),
            Key::Run(path) => text::path(path),
            Key::News(serial) => self.news(*serial)?.news.text.clone(),
            Key::Step(index) => self.step(*index)?.location(),
            Key::File(_) | Key::Receipt(_) => match &self.viewer.content {
                Some(Ok(Content::Outline(outline))) => outline.plain(),
                Some(Ok(Content::Text { text, .. })) => text.paragraphs().into_owned(),
                _ => return None,
            },
            Key::Group(_) | Key::Proof | Key::Pane(_) => return None,
        })
    }

    pub(super) fn place_to_edit(&self) -> Result<Effect, String> {
        let source = |citation: Option<&Citation>| {
            let (file, line) =
                citation.and_then(|it| Some((it.file.clone()?, it.line))).ok_or("no file is cited")?;
            self.target.as_ref().map(|_| Effect::EditSource { file, line }).map_err(ToString::to_string)
        };
        match self.list().selected() {
            Some(Key::Step(index)) => source(self.step(*index)),
            Some(Key::File(path)) => Ok(Effect::EditRunFile { path: path.clone(), line: None }),
            Some(Key::Check(key)) => {
                let place = self.check(key).map(|item| &item.place);
                let path =
                    place.and_then(|place| place.file.as_ref()).ok_or("no file is concerned")?.raw().into();
                Ok(Effect::EditRunFile {
                    path,
                    line: place.and_then(|place| place.position?.line.try_into().ok()),
                })
            }
            Some(Key::Unit(id)) if self.view != View::Compare => {
                let path = self.run.unit(id).and_then(|unit| unit.starting_paths.first().cloned());
                source(Some(&Citation { file: path, ..Citation::default() }))
            }
            _ => match self.current_record() {
                Some(record) if self.raw => Ok(Effect::EditRunFile {
                    path: layout::FINDINGS.into(),
                    line: record.excerpt.line().try_into().ok(),
                }),
                Some(record) => source(record.place()),
                None => Err("select a record, a unit or a file first".into()),
            },
        }
    }

    pub(super) fn offer_exports(&mut self) {
        let mut options = Options::default();
        let scope = if self.shows_marks() && !self.marks.is_empty() {
            options.fingerprints = self.chosen_records();
            text::count(options.fingerprints.len(), "marked record")
        } else if self.shows_marks() && !self.list().filter.is_empty() {
            let view = if self.view == View::Leads { "verdict:lead " } else { "" };
            let filter = format!("{view}{}", self.list().filter_text);
            options.filter = crate::review::filter::Filter::parse(&filter);
            format!("records matching {}", text::one_line(&filter))
        } else {
            "the whole run".into()
        };
        let document = |key, label, format, options: &Options| {
            Entry::new(key, label, Choice::Export(Exportable::Document(format), options.clone()))
        };
        let record = self.current_record().map(|record| record.fingerprint.clone());
        let one_record = Options { fingerprints: record.iter().cloned().collect(), ..Options::default() };
        let entries = vec![
            document('m', "Markdown report", Format::Markdown, &options),
            Entry {
                disabled: record.is_none(),
                aside: if record.is_none() {
                    "select a record in Findings or Leads first".into()
                } else {
                    String::new()
                },
                ..document('i', "Issue draft for the selected record", Format::Issue, &one_record)
            },
            document('o', "Questionnaire for the system's owner", Format::Questionnaire, &options),
            document('f', "Follow-up request for the next run", Format::FollowUp, &options),
            document('s', "SARIF of the live confirmed findings", Format::Sarif, &options),
            document('a', "SARIF of all records", Format::Sarif, &Options { all: true, ..options.clone() }),
            document('c', "CSV", Format::Csv, &options),
            document('n', "JSON", Format::Json, &options),
            Entry::new(
                'd',
                "Decisions of this repository, to keep in git",
                Choice::Export(Exportable::Decisions, options),
            ),
        ];
        self.overlay = Some(Overlay::Menu(Menu::keyed(format!("Export {scope}"), entries)));
    }

    pub(super) fn ask_for_destination(&mut self, what: Exportable, options: Options) {
        let name = match what {
            Exportable::Decisions => format!("{}-decisions.jsonl", self.run.repo),
            Exportable::Document(format @ (Format::Issue | Format::Questionnaire | Format::FollowUp)) => {
                format!("{}-{format}.md", self.run.name())
            }
            Exportable::Document(format) => format!("{}.{}", self.run.name(), format.extension()),
        };
        // The run chose its own name, and may not choose a directory with it.
        let name = name.replace(|it: char| !it.is_alphanumeric() && !"._-".contains(it), "-");
        let path = self.setup.export_folder.join(name.trim_start_matches(['.', '-']));
        self.overlay =
            Some(Overlay::Prompt(Prompt::new(&path.to_string_lossy(), Question::ExportTo(what, options))));
    }

    pub(super) fn export(&mut self, what: Exportable, options: Options, path: &str) {
        let to = if path.trim().is_empty() {
            Destination::Clipboard
        } else {
            Destination::File(PathBuf::from(path.trim()))
        };
        self.effects.push(Effect::Store(StoreJob::Export { what, options, to }));
    }
}
