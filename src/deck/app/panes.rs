//! Reproductions that are running or have just ended. The terminals themselves belong to the runtime.

use std::time::{Duration, SystemTime};

use super::event::Effect;
use super::launcher::Confirmed;
use super::list::Key;
use super::overlay::{Choice, Entry, Menu, Overlay};
use super::view::View;
use super::{App, Focus, Tone};
use crate::base::text;
use crate::deck::action::Action;
use crate::review::repro::{Receipt, ReceiptId};

/// Counts from 1, and is shown to the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PaneId(pub u32);

pub struct PaneInfo {
    pub id: PaneId,
    pub order: Confirmed,
    pub stage: Stage,
    /// What last became of a clipboard write or a selection.
    pub notice: Option<String>,
}

pub enum Stage {
    Starting,
    Running {
        until: SystemTime,
    },
    /// The command has ended, and a clipboard write may still be held.
    Ending,
    Ended(Box<Receipt>),
    Failed(String),
}

impl PaneInfo {
    pub fn is_live(&self) -> bool {
        matches!(self.stage, Stage::Starting | Stage::Running { .. })
    }

    /// "9:41 left", "exit 0".
    pub fn status(&self, now: SystemTime) -> String {
        match &self.stage {
            Stage::Starting => "starting".into(),
            Stage::Running { until } => {
                let left = until.duration_since(now).unwrap_or(Duration::ZERO).as_secs();
                format!("{}:{:02} left", left / 60, left % 60)
            }
            Stage::Ending => "ended".into(),
            Stage::Ended(receipt) => receipt.ending(),
            Stage::Failed(_) => "failed".into(),
        }
    }
}

impl App {
    pub fn pane(&self, id: PaneId) -> Option<&PaneInfo> {
        self.panes.iter().find(|pane| pane.id == id)
    }

    pub fn selected_pane(&self) -> Option<&PaneInfo> {
        if let Key::Pane(id) = self.list().selected()? { self.pane(*id) } else { None }
    }

    /// The pane that keys go to: one that is on the screen with nothing over it.
    pub fn focused_pane(&self) -> Option<&PaneInfo> {
        let is_on_top = self.overlay.is_none() && self.launcher.is_none() && self.pending_keys.is_empty();
        self.selected_pane().filter(|_| self.focus == Focus::Detail && is_on_top)
    }

    pub fn receipt(&self, id: &ReceiptId) -> Option<&Receipt> {
        self.decisions.receipts.iter().find(|receipt| receipt.id == *id)
    }

    /// The receipt that a decision made here rests on.
    pub fn selected_receipt(&self) -> Option<&Receipt> {
        match (self.list().selected()?, self.selected_pane().map(|pane| &pane.stage)) {
            (Key::Receipt(id), _) => self.receipt(id),
            (_, Some(Stage::Ended(receipt))) => Some(receipt),
            _ => None,
        }
    }

    pub(super) fn launch(&mut self, order: Confirmed) {
        self.panes_opened += 1;
        let id = PaneId(self.panes_opened);
        // A rerun takes the place of the ended pane that it came from; its receipt stays.
        if self.selected_pane().is_some_and(|pane| matches!(pane.stage, Stage::Ended(_) | Stage::Failed(_))) {
            self.close_pane();
        }
        self.effects.push(Effect::Launch(id, order.clone()));
        self.panes.push(PaneInfo { id, order, stage: Stage::Starting, notice: None });
        self.launcher = None;
        if self.view != View::Sandbox {
            self.enter(View::Sandbox);
        }
        self.relist();
        self.reveal(&Key::Pane(id));
        self.focus = Focus::Detail;
    }

    pub(super) fn pane_advanced(&mut self, id: PaneId, stage: Stage) {
        let is_watched = self.focused_pane().is_some_and(|pane| pane.id == id);
        match &stage {
            Stage::Failed(why) => self.tell(Tone::Failed, format!("pane {}: {why}", id.0)),
            Stage::Ended(receipt) if !is_watched => {
                let way = self.way_to(Action::Sandbox);
                self.tell(
                    Tone::Done,
                    format!(
                        "pane {} ended with {}; {way} shows it, for your decision",
                        id.0,
                        receipt.ending()
                    ),
                );
            }
            _ => {}
        }
        if let Some(pane) = self.panes.iter_mut().find(|pane| pane.id == id) {
            pane.stage = stage;
        }
        self.revision += 1;
    }

    /// A pane in view tells it on its own border, and leaves the hints where they are.
    pub(super) fn pane_noticed(&mut self, id: PaneId, notice: String) {
        if self.launcher.is_some()
            || self.geometry.pane.is_none()
            || self.selected_pane().is_none_or(|pane| pane.id != id)
        {
            self.tell(Tone::Refused, format!("pane {}: {notice}", id.0));
        }
        self.panes
            .iter_mut()
            .filter(|pane| pane.id == id)
            .for_each(|pane| pane.notice = Some(notice.clone()));
    }

    /// Ends a pane that runs, and removes one that has ended.
    pub(super) fn close_pane(&mut self) {
        let Some(pane) = self.selected_pane() else { return };
        let id = pane.id;
        if matches!(pane.stage, Stage::Ended(_) | Stage::Failed(_)) {
            self.panes.retain(|pane| pane.id != id);
            self.focus = Focus::List;
            self.relist();
        }
        self.effects.push(Effect::ClosePane(id));
    }

    pub(super) fn quit(&mut self) {
        match self.panes.iter().filter(|pane| pane.is_live()).count() {
            0 => self.effects.push(Effect::Quit),
            live => {
                let entries = vec![
                    Entry::new('n', "Stay", Choice::Nothing),
                    Entry::new('y', "End them and quit; receipts are kept", Choice::Quit),
                ];
                self.overlay = Some(Overlay::Menu(Menu::keyed(
                    format!("{} still running", text::count(live, "pane")),
                    entries,
                )));
            }
        }
    }

    /// The record's receipt before the selected one.
    pub fn earlier_receipt(&self) -> Option<&Receipt> {
        let selected = self.selected_receipt()?;
        let mut earlier =
            self.decisions.receipts.iter().skip_while(|receipt| receipt.id != selected.id).skip(1);
        earlier.find(|receipt| receipt.fingerprint == selected.fingerprint)
    }
}
