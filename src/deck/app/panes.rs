//! Reproductions that are running or have just ended. The terminals themselves belong to the runtime.

use std::time::{Duration, SystemTime};

use super::action::Action;
use super::event::Effect;
use super::launcher::Confirmed;
use super::overlay::{Choice, Entry, Menu, Overlay};
use super::views::View;
use super::{App, Focus, NoticeKind};
use crate::base::text;
use crate::deck::list::{Key, PaneId};
use crate::review::repro::Receipt;
use crate::sandbox::{Freshness, Proof};

/// The panes, and the state of the sandbox that they run in.
#[derive(Default)]
pub struct Panes {
    pub all: Vec<PaneInfo>,
    opened: u32,
    /// The last proof of the sandbox, for the open run's target.
    pub proof: Option<anyhow::Result<Proof>>,
    pub is_proving: bool,
    /// The serial of the preparation that the launcher is waiting for.
    pub(super) preparation: u64,
}

impl Panes {
    pub fn get(&self, id: PaneId) -> Option<&PaneInfo> {
        self.all.iter().find(|pane| pane.id == id)
    }

    fn get_mut(&mut self, id: PaneId) -> Option<&mut PaneInfo> {
        self.all.iter_mut().find(|pane| pane.id == id)
    }

    pub fn live_count(&self) -> usize {
        self.all.iter().filter(|pane| pane.is_live()).count()
    }

    fn add(&mut self, order: Confirmed) -> PaneId {
        self.opened += 1;
        let id = PaneId(self.opened);
        self.all.push(PaneInfo { id, order, stage: Stage::Starting, notice: None });
        id
    }

    /// Drops the proof, and the answers still to come about the old target.
    pub(super) fn forget_target(&mut self) {
        (self.proof, self.is_proving) = (None, false);
        self.preparation += 1;
    }
}

pub struct PaneInfo {
    pub id: PaneId,
    pub order: Confirmed,
    pub stage: Stage,
    /// The result of the last clipboard write or selection.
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
    Failed(anyhow::Error),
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
    pub fn selected_pane(&self) -> Option<&PaneInfo> {
        if let Key::Pane(id) = self.selected()? { self.panes.get(*id) } else { None }
    }

    /// The pane that keys go to: one that is on the screen with nothing over it.
    pub fn focused_pane(&self) -> Option<&PaneInfo> {
        let is_on_top =
            self.overlay.is_none() && self.launcher.is_none() && self.keyboard.pending_keys.is_empty();
        self.selected_pane().filter(|_| self.nav.focus == Focus::Detail && is_on_top)
    }

    /// The receipt that a decision made here cites as its evidence.
    pub fn selected_receipt(&self) -> Option<&Receipt> {
        match (self.selected()?, self.selected_pane().map(|pane| &pane.stage)) {
            (Key::Receipt(id), _) => self.open.receipt(id),
            (_, Some(Stage::Ended(receipt))) => Some(receipt),
            _ => None,
        }
    }

    pub(super) fn launch(&mut self, order: Confirmed) {
        // A rerun replaces the ended pane that it was started from. That pane's receipt is kept.
        if self.selected_pane().is_some_and(|pane| matches!(pane.stage, Stage::Ended(_) | Stage::Failed(_))) {
            self.close_pane();
        }
        let id = self.panes.add(order.clone());
        self.effects.push(Effect::Launch(id, order));
        self.launcher = None;
        if self.nav.view != View::Sandbox {
            self.enter(View::Sandbox);
        }
        self.rebuild_list();
        self.reveal(&Key::Pane(id));
        self.nav.focus = Focus::Detail;
    }

    pub(super) fn pane_advanced(&mut self, id: PaneId, stage: Stage) {
        let is_watched = self.focused_pane().is_some_and(|pane| pane.id == id);
        match &stage {
            Stage::Failed(why) => self.notify(NoticeKind::Failed, format!("pane {}: {why:#}", id.0)),
            Stage::Ended(receipt) if !is_watched => {
                let way = self.how_to_run(Action::Show(View::Sandbox));
                self.notify(
                    NoticeKind::Done,
                    format!(
                        "pane {} ended with {}; {way} shows it, for your decision",
                        id.0,
                        receipt.ending()
                    ),
                );
            }
            _ => {}
        }
        if let Some(pane) = self.panes.get_mut(id) {
            pane.stage = stage;
        }
        self.revision += 1;
    }

    /// A visible pane shows the notice on its own border, so that the hint bar stays.
    pub(super) fn pane_noticed(&mut self, id: PaneId, notice: String) {
        if self.launcher.is_some()
            || self.geometry.pane.is_none()
            || self.selected_pane().is_none_or(|pane| pane.id != id)
        {
            self.notify(NoticeKind::Refused, format!("pane {}: {notice}", id.0));
        }
        if let Some(pane) = self.panes.get_mut(id) {
            pane.notice = Some(notice);
        }
    }

    /// Ends a pane that runs, and removes one that has ended.
    pub(super) fn close_pane(&mut self) {
        let Some(pane) = self.selected_pane() else { return };
        let id = pane.id;
        if matches!(pane.stage, Stage::Ended(_) | Stage::Failed(_)) {
            self.panes.all.retain(|pane| pane.id != id);
            self.nav.focus = Focus::List;
            self.rebuild_list();
        }
        self.effects.push(Effect::ClosePane(id));
    }

    pub(super) fn quit(&mut self) {
        let panes =
            Some(self.panes.live_count()).filter(|live| *live > 0).map(|live| text::count(live, "pane"));
        match Vec::from_iter(panes.into_iter().chain(self.running_batch().map(|_| "PoCs".into())))
            .join(" and ")
        {
            running if running.is_empty() => self.effects.push(Effect::Quit),
            running => {
                let entries = vec![
                    Entry::new('n', "Stay", Choice::Nothing),
                    Entry::new('y', "End them and quit; receipts are kept", Choice::Quit),
                ];
                self.overlay = Some(Overlay::Menu(Menu::keyed(format!("{running} still running"), entries)));
            }
        }
    }

    /// The record's receipt before the selected one.
    pub fn earlier_receipt(&self) -> Option<&Receipt> {
        let selected = self.selected_receipt()?;
        let mut earlier =
            self.open.decisions.receipts.iter().skip_while(|receipt| receipt.id != selected.id).skip(1);
        earlier.find(|receipt| receipt.fingerprint == selected.fingerprint)
    }

    pub(super) fn check_sandbox(&mut self, freshness: Freshness) {
        if !std::mem::replace(&mut self.panes.is_proving, true) {
            self.effects.push(Effect::Prove(freshness));
        }
        self.revision += 1;
    }
}
