//! What each action does.

use super::event::{Effect, StoreJob};
use super::navigation::Stride;
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use super::view::View;
use super::{App, Focus, Tone};
use crate::audit::run::catalogue::Listing;
use crate::deck::action::Action;
use crate::review::triage::entry::State;
use crate::sandbox::Freshness;

impl App {
    pub(super) fn perform(&mut self, action: Action) {
        use Action::*;
        self.list_mut().displaced = None;
        if let Some(reason) = self.obstacle(action) {
            return self.tell(Tone::Refused, format!("{}: {reason}", action.hint()));
        }
        match action {
            Down => self.travel(self.focus, Stride::Lines(1)),
            Up => self.travel(self.focus, Stride::Lines(-1)),
            Top => self.travel(self.focus, Stride::Lines(isize::MIN)),
            Bottom => self.travel(self.focus, Stride::Lines(isize::MAX)),
            PageDown => self.travel(self.focus, Stride::HalfPages(2)),
            PageUp => self.travel(self.focus, Stride::HalfPages(-2)),
            HalfPageDown => self.travel(self.focus, Stride::HalfPages(1)),
            HalfPageUp => self.travel(self.focus, Stride::HalfPages(-1)),
            ScrollDetailDown => self.travel(Focus::Detail, Stride::Lines(3)),
            ScrollDetailUp => self.travel(Focus::Detail, Stride::Lines(-3)),
            Left => self.sidestep(-1),
            Right => self.sidestep(1),
            SwitchPanel => self.focus = if self.focus == Focus::List { Focus::Detail } else { Focus::List },
            Overview | Coverage | Findings | Leads | Agents | Documents | Runs | Sandbox => {
                self.show_tab(action)
            }
            Checks if self.view == View::Checks => self.retrace(),
            Checks => self.enter(View::Checks),
            NextView => self.turn_tab(1),
            PreviousView => self.turn_tab(-1),

            Open => self.open(),
            Back => self.back(),
            Related => self.offer_links(),
            Filter => {
                let before = self.list().filter_text.clone();
                self.focus = Focus::List;
                self.overlay =
                    Some(Overlay::Prompt(Prompt::new(&before.clone(), Question::Filter { before })));
            }
            Sort | MapAxis => self.next_sort(),
            Fold => self.fold(self.list().cursor),
            Raw => (self.raw, self.list_mut().scroll) = (!self.raw, None),
            Zoom => self.zoomed = !self.zoomed,
            AgentsLayout => self.next_agents_view(),
            ToggleMap => self.toggle_map(),
            Copy => self.effects.extend(self.text_to_copy().map(Effect::Copy)),
            Edit if self.selected_pane().is_some() => self.edit_and_rerun(),
            Edit => self.effects.extend(self.place_to_edit().ok()),
            Export => self.offer_exports(),
            ImportDecisions => self.overlay = Some(Overlay::Prompt(Prompt::new("", Question::ImportFrom))),

            Reproduce => self.open_launcher(),
            ClosePane => self.close_pane(),
            CompareReceipts => {
                self.compared_receipt =
                    self.list().selected().cloned().filter(|key| Some(key) != self.compared_receipt.as_ref())
            }
            CheckSandbox => self.check_sandbox(Freshness::Fresh),

            Trace => self.trace(),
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
                    self.tell(Tone::Done, "nothing else in this list is undecided");
                }
            }
            Note => self.ask_for_note(),
            NoteInEditor => self.edit_note(),
            Blockers => self.offer_blockers(),
            BlockerKind => self.correct_kind(),
            Priority => self.offer_priorities(),
            Mark => self.mark(),
            MarkAll => self.mark_all(),
            Undo => self.effects.push(Effect::Store(StoreJob::Undo)),

            Compare => self.offer_comparisons(),
            Union => {
                self.effects
                    .extend(self.selected_listing().map(|listing| Effect::Unite(listing.location.clone())));
                self.union = None;
                self.enter(View::Union);
            }
            SwitchRun => self.effects.extend(self.offered_run.clone().map(Effect::Open)),

            Palette => self.offer_commands(),
            Help => self.overlay = Some(Overlay::Help { scroll: 0 }),
            ToggleMouse => {
                let mouse = !self.setup.settings.mouse;
                self.setup.settings.mouse = mouse;
                self.effects.push(Effect::CaptureMouse(mouse));
                self.tell(
                    Tone::Done,
                    if mouse { "mouse on" } else { "mouse off: the terminal selects text again" },
                );
            }
            Redraw => self.effects.push(Effect::Redraw),
            Suspend => self.effects.push(Effect::Suspend),
            Quit => self.quit(),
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
            Choice::Go(key) => self.jump(&key),
            Choice::Decide(records, state) => self.decide_records(records, state),
            Choice::Priority(records, priority) => self.prioritize(records, priority),
            Choice::Blocker { lead, blocker } => self.tick_blocker(lead, blocker),
            Choice::KindOf { lead, blocker } => self.offer_kinds(lead, blocker),
            Choice::Kind { lead, blocker, kind } => self.classify(lead, blocker, kind),
            Choice::Export(what, options) => self.ask_for_destination(what, options),
            Choice::Compare { old, new } => {
                self.effects.push(Effect::Compare { old, new });
                self.comparison = None;
                self.lists[View::Compare as usize] = Default::default();
                self.enter(View::Compare);
            }
        }
    }

    fn trace(&mut self) {
        self.traced = self.current_record().map(|record| record.fingerprint.clone());
        self.lists[View::Trace as usize] = Default::default();
        self.enter(View::Trace);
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
            aside: self.obstacle(*action).unwrap_or_default(),
            disabled: self.obstacle(*action).is_some(),
            name: action.name(),
            ..Entry::new(
                self.key_for(*action).unwrap_or_default(),
                action.description(),
                Choice::Action(*action),
            )
        };
        let mut entries: Vec<Entry> = Action::ALL.iter().map(entry).collect();
        entries.sort_by_key(|entry| entry.disabled);
        self.overlay = Some(Overlay::Menu(Menu::searchable("Commands", entries)));
    }

    fn offer_comparisons(&mut self) {
        let Some(chosen) = self.selected_listing() else { return };
        let mut others = self.comparable_runs();
        // The run just before is the usual choice.
        others.sort_by_key(|other| other.seniority() > chosen.seniority());
        let entry = |other: &&Listing| {
            let (old, new) =
                if other.seniority() < chosen.seniority() { (*other, chosen) } else { (chosen, *other) };
            let choice = Choice::Compare { old: old.location.clone(), new: new.location.clone() };
            Entry::new("", format!("{} → {}", old.folder_name, new.folder_name), choice)
        };
        match others.iter().map(entry).collect::<Vec<_>>().as_slice() {
            [only] => self.choose(only.choice.clone()),
            entries => self.overlay = Some(Overlay::Menu(Menu::searchable("Compare", entries.to_vec()))),
        }
    }

    /// The other runs of the selected run's repository, newest first.
    pub(super) fn comparable_runs(&self) -> Vec<&Listing> {
        let Some(chosen) = self.selected_listing() else { return Vec::new() };
        let related = self.listings.iter().flatten().rev().filter(|it| it.repository == chosen.repository);
        related.filter(|listing| listing.location.path != chosen.location.path).collect()
    }
}
