//! Why an action cannot run now, in words for the hint bar and the palette.

use super::App;
use super::action::Action;
use super::views::View;
use crate::deck::list::Key;

impl App {
    pub fn why_disabled(&self, action: Action) -> Option<String> {
        use Action::*;
        let unless = |holds: bool, reason: &str| (!holds).then(|| reason.to_owned());
        let selected = self.selected();
        match action {
            _ if self.is_forbidden(action) => Some(super::read_only::REASON.into()),
            Trace if self.nav.view == View::Trace => Some("this is the trace".into()),
            Trace => self
                .without_record()
                .or_else(|| unless(self.current_record()?.place().is_some(), "the record cites no file")),
            Decide | DecideReproduced | DecideRefuted | DecideAccepted | DecideFixed | DecideAskOwner
            | DecideInvestigating | DecideOpen | Note | NoteInEditor | Priority | Assign => self
                .without_record()
                .filter(|_| self.chosen_records().is_empty())
                .or(self.open.decisions.unavailable.clone()),
            Match => self.without_record().or_else(|| {
                let suggested = self.open_match(&self.current_record()?.fingerprint);
                unless(suggested.is_some(), "no record of an earlier run looks like this one")
            }),
            FirstStep | SecondStep | ThirdStep => unless(self.nav.view == View::Overview, "only in Overview")
                .or_else(|| unless(self.step_for(action).is_some(), "there is no such step to take")),
            Reproduce | WritePoc | RunPoc | CheckFix | CopyPoc
                if let Some(run) = self
                    .current_record()
                    .and_then(|it| self.open.earlier.left_behind.get(&it.fingerprint)) =>
            {
                Some(format!("only {run} has this record; open that run"))
            }
            Reproduce => {
                self.without_record().or_else(|| self.open.target.as_ref().err().map(ToString::to_string))
            }
            WritePoc => self.why_disabled(Reproduce),
            RunPoc | CheckFix if self.running_batch().is_some() => None,
            RunPoc | CheckFix => {
                let records = self.chosen_records();
                let has_poc = records.iter().any(|record| self.open.decisions.pocs.has_poc(record));
                let none = || format!("there is no PoC yet; {} writes one", self.how_to_run(WritePoc));
                (self.without_record().filter(|_| records.is_empty()))
                    .or_else(|| self.open.target.as_ref().err().map(ToString::to_string))
                    .or_else(|| (!has_poc).then(none))
            }
            StartAudit | Settle if self.open.is_planning_agent => {
                Some("the container is being proven".into())
            }
            Settle => self.open.target.as_ref().err().map(ToString::to_string),
            ShowAgent | StopAgent | ResumeAgent | RaiseCap => self.why_agent_cannot(action),
            ShowPoc => self.without_record(),
            CopyPoc => self.without_record().or_else(|| {
                let pocs = &self.open.decisions.pocs;
                unless(!pocs.has_poc(&self.current_record()?.fingerprint), "the record has a PoC already")
                    .or_else(|| {
                        unless(pocs.states.keys().any(|it| pocs.has_poc(it)), "no other record has a PoC")
                    })
            }),
            DeleteReceipt => unless(
                matches!(selected, Some(Key::Receipt(_) | Key::PocReceipt(_))),
                "select a receipt first",
            ),
            ClosePane => unless(self.selected_pane().is_some(), "select a pane in Sandbox first"),
            CompareReceipts => {
                unless(matches!(selected, Some(Key::Receipt(_))), "select a receipt in Sandbox first")
                    .or_else(|| unless(self.earlier_receipt().is_some(), "its record has no earlier receipt"))
            }
            Edit if self.selected_pane().is_some() => self.without_record(),
            Blockers | BlockerKind => self
                .without_record()
                .or_else(|| {
                    unless(!self.current_record()?.blockers().is_empty(), "the record has no blockers")
                })
                .or(self.open.decisions.unavailable.clone()),
            NextUndecided | MarkAll => unless(self.shows_marks(), "only in Findings and Leads"),
            Mark => {
                unless(self.shows_marks(), "only in Findings and Leads").or_else(|| self.without_record())
            }
            Undo | ImportDecisions => self.open.decisions.unavailable.clone(),
            ToggleMap | ToggleTree => unless(self.nav.view.tab() == Some(View::Map), "only in Coverage"),
            AgentsLayout => {
                unless(self.nav.view.tab() == Some(View::Agents), "only in Agents").or_else(|| {
                    unless(
                        self.open.account().is_some(),
                        "the tree and the timeline need the run's transcripts",
                    )
                })
            }
            MapAxis => unless(self.nav.view == View::Map, "only on the coverage map"),
            Compare | Union if self.selected_listing().is_none() => Some("select a run in Runs first".into()),
            Compare => unless(
                !self.runs.others_like(self.selected_listing()?).is_empty(),
                "this repository has no other run",
            ),
            SwitchRun => unless(self.runs.offered_run.is_some(), "no new run has appeared"),
            Open => unless(selected.is_some(), "the list is empty"),
            Related => unless(!self.links().is_empty(), "nothing in this run is linked to the selection"),
            Sort => unless(!self.view().sorts.is_empty(), "this list has one order"),
            Fold => unless(self.list().heading_of(self.list().cursor).is_some(), "this list has no groups"),
            Raw if self.nav.view == View::Overview => None,
            Raw => match selected {
                Some(Key::Record(_)) if self.shows_marks() => self.without_record(),
                _ => unless(
                    matches!(selected, Some(Key::Record(_) | Key::Unit(_) | Key::File(_))),
                    "select a record, a unit or a file first",
                ),
            },
            Copy => unless((self.view().can_copy)(self), "there is no text here to copy"),
            Edit => (self.view().edit)(self).err().map(|why| why.to_string()),
            _ => None,
        }
    }

    fn without_record(&self) -> Option<String> {
        let reason = match self.selected() {
            _ if self.current_record().is_some() => return None,
            Some(Key::Record(_)) if self.shows_marks() => "this candidate has no record yet",
            _ if self.shows_marks() => "select a record first",
            Some(Key::Pane(_) | Key::Receipt(_)) => "its record is not in this run",
            _ => "select a record in Findings or Leads first",
        };
        Some(reason.into())
    }
}
