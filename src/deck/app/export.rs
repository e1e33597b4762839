//! The export menu, and the question where an export goes.

use std::path::PathBuf;

use super::App;
use super::event::{Destination, Effect, Exportable, StoreRequest};
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use super::views::View;
use crate::agent::usage::Usage;
use crate::base::text;
use crate::review::export::{Cost, Format, Options};

/// `None` without a transcript of the run.
pub fn cost_of(usage: &Usage) -> Option<Cost> {
    let total = usage.account.as_ref()?.total;
    let is_lower_bound = total.cost_is_lower_bound() || !usage.unread.is_empty();
    (total.responses > 0).then(|| Cost {
        dollars: total.dollars(),
        tokens: total.tokens.total(),
        is_lower_bound,
    })
}

impl App {
    pub(super) fn offer_exports(&mut self) {
        let mut options = Options::default();
        let scope = if self.shows_marks() && !self.nav.marks.is_empty() {
            options.fingerprints = self.chosen_records().into_iter().collect();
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
        let folders = match options.chooses_every_record() {
            true => "Issues with evidence, a folder for each real finding",
            false => "Issues with evidence, a folder for each record",
        };
        let entries = vec![
            document('m', "Markdown report", Format::Markdown, &options),
            document('u', "Summary of one page, for a manager", Format::Summary, &options),
            document('h', "HTML report, with charts and source", Format::Html, &options),
            Entry::new('I', folders, Choice::Export(Exportable::IssueFolders, options.clone())),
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
            document('s', "SARIF of the real findings", Format::Sarif, &options),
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
            Exportable::IssueFolders => format!("{}-issues", self.open.run.name()),
            Exportable::Document(
                format @ (Format::Summary | Format::Issue | Format::Questionnaire | Format::FollowUp),
            ) => {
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
        let options = Options { cost: self.open.usage.as_deref().and_then(cost_of), ..options };
        self.effects.push(Effect::Store(StoreRequest::Export { what, options, to }));
    }
}
