//! What each action does.

use super::action::Action;
use super::event::{Effect, StoreRequest};
use super::navigation::Distance;
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use super::pocs::Task;
use super::{App, Focus, NoticeKind, views};
use crate::review::triage::entry::State;
use crate::sandbox::Freshness;

impl App {
    pub(super) fn perform(&mut self, action: Action) {
        use Action::*;
        self.list_mut().displaced = None;
        if let Some(reason) = self.why_disabled(action) {
            return self.notify(NoticeKind::Refused, format!("{}: {reason}", action.hint()));
        }
        if (self.view().perform)(self, action) {
            return;
        }
        match action {
            Down => self.move_by(self.nav.focus, Distance::Lines(1)),
            Up => self.move_by(self.nav.focus, Distance::Lines(-1)),
            Top => self.move_by(self.nav.focus, Distance::Lines(isize::MIN)),
            Bottom => self.move_by(self.nav.focus, Distance::Lines(isize::MAX)),
            PageDown => self.move_by(self.nav.focus, Distance::HalfPages(2)),
            PageUp => self.move_by(self.nav.focus, Distance::HalfPages(-2)),
            HalfPageDown => self.move_by(self.nav.focus, Distance::HalfPages(1)),
            HalfPageUp => self.move_by(self.nav.focus, Distance::HalfPages(-1)),
            ScrollDetailDown => self.move_by(Focus::Detail, Distance::Lines(3)),
            ScrollDetailUp => self.move_by(Focus::Detail, Distance::Lines(-3)),
            Left => self.nav.focus = self.nav.view.first_focus(),
            Right => self.nav.focus = self.nav.view.first_focus().other(),
            SwitchPanel => self.nav.focus = self.nav.focus.other(),
            Show(view) if view.tab().is_some() => self.show_tab(view),
            Show(view) if view == self.nav.view => self.return_to_previous(),
            Show(view) => self.enter(view),
            NextView => self.cycle_tab(1),
            PreviousView => self.cycle_tab(-1),

            Open => self.open_selection(),
            Back => self.back(),
            Related => self.offer_links(),
            Filter => {
                let before = self.list().filter_text.clone();
                self.nav.focus = Focus::List;
                self.overlay =
                    Some(Overlay::Prompt(Prompt::new(&before.clone(), Question::Filter { before })));
            }
            Sort | MapAxis => self.next_sort(),
            Fold => self.fold(self.list().cursor),
            Raw => (self.nav.raw, self.list_mut().scroll) = (!self.nav.raw, None),
            Zoom => self.nav.zoomed = !self.nav.zoomed,
            Copy => self.effects.extend((self.view().copy)(self).map(Effect::Copy)),
            Edit => self.effects.extend((self.view().edit)(self).ok()),
            Export => self.offer_exports(),
            ImportDecisions => self.overlay = Some(Overlay::Prompt(Prompt::new("", Question::ImportFrom))),

            Reproduce => self.open_launcher(),
            WritePoc => self.write_poc(),
            RunPoc => self.plan_pocs(Task::Run),
            CheckFix => self.plan_pocs(Task::CheckFix),
            ShowPoc => {
                let record = self.current_record().map(|record| record.fingerprint.clone());
                record.into_iter().for_each(|record| views::poc::show(self, record));
            }
            CopyPoc => self.offer_pocs_to_copy(),
            DeleteReceipt => self.ask_to_delete_receipt(),
            ClosePane => self.close_pane(),
            CheckSandbox => self.check_sandbox(Freshness::Fresh),

            StartAudit => self.plan_audit(),
            Settle => self.plan_settling(),
            ShowAgent | StopAgent | ResumeAgent | RaiseCap => self.control_agent(action),

            Trace => views::trace::start(self),
            Decide => self.offer_decisions(),
            DecideReproduced => self.decide(State::Reproduced),
            DecideRefuted => self.decide(State::Refuted),
            DecideAccepted => self.decide(State::Accepted),
            DecideFixed => self.decide(State::Fixed),
            DecideAskOwner => self.decide(State::AskOwner),
            DecideInvestigating => self.decide(State::Investigating),
            DecideOpen => self.decide(State::Open),
            NextUndecided => {
                if !self.go_to_next_undecided() {
                    self.notify(NoticeKind::Done, "nothing else in this list is undecided");
                }
            }
            Note => self.ask_for_note(),
            NoteInEditor => self.edit_note(),
            Blockers => self.offer_blockers(),
            BlockerKind => self.correct_kind(),
            Priority => self.offer_priorities(),
            Assign => self.ask_for_assignee(),
            Match => self.offer_match(),
            FirstStep | SecondStep | ThirdStep => {
                self.step_for(action).into_iter().for_each(|it| self.take_step(it))
            }
            Mark => self.mark(),
            MarkAll => self.mark_all(),
            Undo => self.effects.push(Effect::Store(StoreRequest::Undo)),

            SwitchRun => self.effects.extend(self.runs.offered_run.clone().map(Effect::Open)),

            Palette => self.offer_commands(),
            Help => self.overlay = Some(Overlay::Help { scroll: 0 }),
            ToggleMouse => {
                let mouse = !self.setup.settings.mouse;
                self.setup.settings.mouse = mouse;
                self.effects.push(Effect::CaptureMouse(mouse));
                self.notify(
                    NoticeKind::Done,
                    if mouse { "mouse on" } else { "mouse off: the terminal selects text again" },
                );
            }
            Redraw => self.effects.push(Effect::Redraw),
            Suspend => self.effects.push(Effect::Suspend),
            Quit => self.quit(),

            // The views that have these actions have handled them.
            AgentsLayout | ToggleMap | ToggleTree | CompareReceipts | Compare | Union => {}
        }
    }

    pub(super) fn choose(&mut self, choice: Choice) {
        match choice {
            Choice::Action(action) => self.perform(action),
            Choice::Nothing => {}
            Choice::Quit => self.effects.push(Effect::Quit),
            Choice::Launch(order) => self.launch(order),
            Choice::CopyHarness(fingerprint, other) => {
                self.effects.push(Effect::EditHarness { fingerprint, copy_of: Some(other) })
            }
            Choice::CopyPoc(record, folder) => {
                self.effects.push(Effect::StartPoc { record, copy_of: Some(folder) })
            }
            Choice::EditPoc(file) => self.effects.push(Effect::EditPoc(file)),
            Choice::RunPocs(order) => self.run_pocs(order, true),
            Choice::StartAgent(caps) => self.start_agent(caps),
            Choice::StopPocs => self.effects.push(Effect::StopPocs),
            Choice::DeleteReceipt(id) => self.effects.push(Effect::Store(StoreRequest::DeleteReceipt(id))),
            Choice::DecideFixedAnyway(records) => self.record_decision(records, State::Fixed),
            Choice::Go(key) => self.jump(&key),
            Choice::Decide(records, state) => self.decide_records(records, state),
            Choice::Match(suggested, is_same) => self.answer_match(suggested, is_same),
            Choice::Priority(records, priority) => self.prioritize(records, priority),
            Choice::Blocker { lead, blocker } => self.tick_blocker(lead, blocker),
            Choice::KindOf { lead, blocker } => self.offer_kinds(lead, blocker),
            Choice::Kind { lead, blocker, kind } => self.classify(lead, blocker, kind),
            Choice::Export(what, options) => self.ask_for_destination(what, options),
            Choice::Compare { old, new } => views::compare::start(self, old, new),
        }
    }

    fn offer_links(&mut self) {
        match self.links().as_slice() {
            [only] => self.jump(&only.key),
            links => {
                let entries =
                    links.iter().map(|link| Entry::new(link.kind, &link.label, Choice::Go(link.key.clone())));
                self.overlay = Some(Overlay::Menu(Menu::searchable("Go to", entries.collect())));
            }
        }
    }

    fn offer_commands(&mut self) {
        let entry = |action: &Action| Entry {
            aside: self.why_disabled(*action).unwrap_or_default(),
            disabled: self.why_disabled(*action).is_some(),
            name: action.name(),
            ..Entry::new(
                self.key_for(*action).unwrap_or_default(),
                action.description(),
                Choice::Action(*action),
            )
        };
        let mut entries: Vec<Entry> = Action::all().iter().map(entry).collect();
        entries.sort_by_key(|entry| entry.disabled);
        self.overlay = Some(Overlay::Menu(Menu::searchable("Commands", entries)));
    }
}
