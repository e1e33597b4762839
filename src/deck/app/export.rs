//! The export menu, and the question where an export goes.

use std::path::PathBuf;

use super::App;
use super::event::{Destination, Effect, Exportable, StoreRequest};
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use super::views::View;
use crate::base::text;
use crate::review::export::{Format, Options};

impl App {
    pub(super) fn offer_exports(&mut self) {
        let mut options = Options::default();
        let scope = if self.shows_marks() && !self.nav.marks.is_empty() {
            options.fingerprints = self.chosen_records();
            text::count(options.fingerprints.len(), "marked record")
        } else if self.shows_marks() && !self.list().filter.is_empty() {
            let view = if self.nav.view == View::Leads { "verdict:lead " } else { "" };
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
            Exportable::Decisions => format!("{}-decisions.jsonl", self.open.run.repo),
            Exportable::Document(format @ (Format::Issue | Format::Questionnaire | Format::FollowUp)) => {
                format!("{}-{format}.md", self.open.run.name())
            }
            Exportable::Document(format) => format!("{}.{}", self.open.run.name(), format.extension()),
        };
        // The run's name is untrusted, so it must not be able to name another directory.
        let name = name.replace(|it: char| !it.is_alphanumeric() && !"._-".contains(it), "-");
        let path = self.setup.export_directory.join(name.trim_start_matches(['.', '-']));
        self.overlay =
            Some(Overlay::Prompt(Prompt::new(&path.to_string_lossy(), Question::ExportTo(what, options))));
    }

    pub(super) fn export(&mut self, what: Exportable, options: Options, path: &str) {
        let to = if path.trim().is_empty() {
            Destination::Clipboard
        } else {
            Destination::File(PathBuf::from(path.trim()))
        };
        self.effects.push(Effect::Store(StoreRequest::Export { what, options, to }));
    }
}
