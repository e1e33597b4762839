//! The Overview's next steps, and where each one's key leads.

use super::App;
use super::action::Action;
use super::event::Exportable;
use super::views::View;
use crate::review::export::{Format, Options};
use crate::review::standing::{Assessment, Step, Task};

pub const STEP_ACTIONS: [Action; 3] = [Action::FirstStep, Action::SecondStep, Action::ThirdStep];

impl App {
    pub fn all_findings(&self) -> Vec<Assessment<'_>> {
        let decisions = &self.open.decisions;
        let assess = |(record, name)| Assessment { last_seen_in: Some(name), ..decisions.assess(record) };
        decisions.assess_with(&self.open.run, self.left_behind().map(assess))
    }

    pub fn next_steps(&self, findings: &[Assessment]) -> Vec<Step> {
        Step::all(&self.open.run, findings, self.open_matches().count()).take(STEP_ACTIONS.len()).collect()
    }

    pub(super) fn step_for(&self, action: Action) -> Option<Step> {
        let index = STEP_ACTIONS.iter().position(|it| *it == action)?;
        self.next_steps(&self.all_findings()).get(index).copied()
    }

    pub(super) fn take_step(&mut self, step: Step) {
        let records = if step.is_among_leads { View::Leads } else { View::Findings };
        let filter = step.filter.unwrap_or_default();
        match step.task {
            Task::ConfirmMatches => self.offer_next_match(),
            Task::AskOwner => {
                self.ask_for_destination(Exportable::Document(Format::Questionnaire), Options::default())
            }
            Task::FollowUp => {
                self.ask_for_destination(Exportable::Document(Format::FollowUp), Options::default())
            }
            Task::WatchAgents => self.show_tab(View::Agents),
            Task::WatchCoverage => {
                self.enter_filtered(View::Units, "status:planned,in_progress,blocked,deferred,unknown")
            }
            Task::ReadCandidates => self.enter_filtered(View::Findings, "verdict:candidate"),
            Task::RunPocs => {
                self.enter_filtered(records, filter);
                self.mark_all();
                self.perform(Action::RunPoc);
            }
            Task::HandOver => {
                self.enter_filtered(records, filter);
                self.perform(Action::Export);
            }
            Task::DecideAnswered
            | Task::DecideAgain
            | Task::DecideFixed
            | Task::DecideReproduced
            | Task::Prioritize
            | Task::SettleOpen
            | Task::Assign => self.enter_filtered(records, filter),
        }
    }
}
