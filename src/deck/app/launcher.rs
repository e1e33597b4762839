//! The launcher, where the user chooses what to run for a record.
//! Nothing runs until the command and its settings have been shown in full.

use std::sync::Arc;

use anyhow::{bail, ensure};
use crossterm::event::KeyCode;

use super::event::Effect;
use super::overlay::{Choice, Entry, Menu, Overlay, Prompt, Question};
use super::{App, NoticeKind};
use crate::base::quoting::{parse_command, show_command};
use crate::base::text::UntrustedText;
use crate::deck::config::key::KeyPress;
use crate::deck::list::Key;
use crate::review::repro::{
    At, Clearance, Harness, Offer, Origin, Prepared, Receipt, ReceiptId, offer_tests, offers,
};
use crate::sandbox::{BackendKind, Choices, Proof, ServiceChoices};

#[derive(Clone)]
pub struct Launcher {
    pub fingerprint: UntrustedText,
    /// The command, as one editable line.
    pub line: String,
    pub keep: Vec<String>,
    pub offers: Vec<Offer>,
    pub harness: Option<Harness>,
    /// Other records' harnesses, to start from.
    others: Vec<Harness>,
    /// `harness`, `others` and `offers` may be out of date until the worker answers.
    pub(super) awaits_harnesses: bool,
    /// The receipt whose stored harness and payloads are used instead of today's.
    pub stored: Option<ReceiptId>,
    /// The receipt whose files are laid over `/src`. Editing the harness does not change that.
    pub overlay_of: Option<ReceiptId>,
    /// `None` while the checkout and the proof are being made.
    pub prepared: Option<Result<Box<Prepared>, Arc<anyhow::Error>>>,
    /// `None` takes the commit where there is one.
    at: Option<At>,
    setup: Setup,
    /// It started from a pane or a receipt, whose files then stay unless an offer needs others.
    is_rerun: bool,
    pub scroll: usize,
    /// A frame has shown the order as it is now, to its last line.
    pub(super) is_seen: bool,
}

/// What the command finds when it starts. `None` leaves a choice to the receipt that is rerun, or to the defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setup {
    pub writable: Option<bool>,
    pub services: Option<Vec<String>>,
    /// The services of the offer that was taken last. They add to the defaults.
    offered: Vec<String>,
}

/// What the user confirmed.
#[derive(Clone, Debug)]
pub struct Confirmed {
    pub prepared: Box<Prepared>,
    pub command: Vec<String>,
    pub keep: Vec<String>,
    pub stored: Option<ReceiptId>,
    pub overlay_of: Option<ReceiptId>,
    pub has_harness: bool,
    pub accepts_weaker_limits: bool,
}

pub const KEYS: [(&str, &str); 11] = [
    ("enter", "run"),
    ("i", "edit"),
    ("j k", "offers"),
    ("e", "harness"),
    ("w", "commit/tree"),
    ("esc", "cancel"),
    ("J K", "scroll"),
    ("s", "services"),
    ("r", "read-only/writable"),
    ("f", "keep files"),
    ("c", "copy a harness"),
];

impl App {
    /// On a pane or a receipt, it starts from what ran there.
    pub(super) fn open_launcher(&mut self) {
        let Some(fingerprint) = self.current_record().map(|record| record.fingerprint.clone()) else {
            return;
        };
        let earlier = match (self.selected_pane(), self.selected()) {
            (Some(pane), _) => Some((
                &pane.order.command,
                &pane.order.keep,
                pane.order.prepared.revision.at(),
                pane.order.stored.clone(),
            )),
            (_, Some(Key::Receipt(id))) => {
                self.open.receipt(id).map(|it| (&it.command, &it.keep, it.revision.at(), Some(id.clone())))
            }
            _ => None,
        };
        let (line, keep, at, stored) = earlier
            .map(|(command, keep, at, stored)| (show_command(command), keep.clone(), Some(at), stored))
            .unwrap_or_default();
        let (offers, others) = (Vec::new(), Vec::new());
        let (setup, overlay_of) = match self.selected_pane().map(|pane| &pane.order) {
            Some(order) => {
                (Setup::of(order.prepared.proof(), &order.prepared.services), order.overlay_of.clone())
            }
            None => self.selected_receipt().map_or_else(Default::default, |receipt| {
                let overlay_of = (!receipt.overlay.is_empty()).then(|| receipt.id.clone());
                (Setup::of(&receipt.proof, &receipt.services), overlay_of)
            }),
        };
        let launcher = Launcher {
            fingerprint,
            line,
            keep,
            offers,
            harness: None,
            awaits_harnesses: true,
            others,
            stored,
            overlay_of,
            prepared: None,
            at,
            setup,
            is_rerun: at.is_some(),
            scroll: 0,
            is_seen: false,
        };
        self.launcher = Some(launcher);
        self.effects.push(Effect::ListHarnesses);
        self.prepare();
    }

    pub(super) fn prepare(&mut self) {
        let Some(launcher) = &mut self.launcher else { return };
        launcher.prepared = None;
        self.panes.preparation += 1;
        let Launcher { fingerprint, at, stored, setup, .. } = &*launcher;
        self.effects.push(Effect::Prepare {
            serial: self.panes.preparation,
            fingerprint: fingerprint.clone(),
            at: *at,
            like: stored.clone(),
            setup: setup.clone(),
        });
    }

    pub(super) fn prepared(&mut self, serial: u64, prepared: anyhow::Result<Box<Prepared>>) {
        if serial == self.panes.preparation {
            self.panes.proof =
                prepared.as_ref().ok().map(|it| Ok(it.proof().clone())).or(self.panes.proof.take());
            self.update_launcher(|launcher| {
                launcher.prepared = Some(prepared.map_err(Arc::new));
                launcher.fit_offers();
            });
        }
    }

    pub(super) fn harnesses_listed(&mut self, harnesses: Vec<Harness>) {
        let Some(launcher) = &mut self.launcher else { return };
        launcher.awaits_harnesses = false;
        let Some(record) = self.open.decisions.record(&self.open.run, &launcher.fingerprint) else { return };
        let (own, others): (Vec<_>, Vec<_>) =
            harnesses.into_iter().partition(|it| it.fingerprint == launcher.fingerprint);
        (launcher.harness, launcher.others) = (own.into_iter().next(), others);
        (launcher.is_seen, launcher.scroll) = (false, 0);
        launcher.offers = offers(record, &self.open.decisions.receipts, launcher.harness.as_ref());
        launcher.fit_offers();
        if launcher.line.is_empty() {
            launcher.line = launcher.offers.first().map(|offer| offer.line.clone()).unwrap_or_default();
            self.follow_offer();
        }
    }

    fn take_offer(&mut self, by: isize) {
        self.update_launcher(|launcher| launcher.take_offer(by));
        self.follow_offer();
    }

    /// An offer brings the files that its command needs, and its services unless the user has chosen some.
    fn follow_offer(&mut self) {
        let Some(launcher) = &mut self.launcher else { return };
        let Some(offer) = launcher.offers.iter().find(|offer| offer.line == launcher.line) else { return };
        let earlier = if let Origin::Earlier(id) = &offer.origin { self.open.receipt(id) } else { None };
        // A receipt's harness is used unless the record's own has taken its place under the same name.
        let own_name = launcher.harness.as_ref().and_then(|harness| harness.path.file_name());
        let has_other_harness = |receipt: &&Receipt| {
            receipt.harness.as_ref().is_some_and(|it| own_name != Some(it.name.as_ref()))
        };
        if earlier.is_some() || offer.origin == Origin::Harness || !launcher.is_rerun {
            let is_rerun = launcher.is_rerun;
            launcher.stored = earlier.filter(|it| is_rerun || has_other_harness(it)).map(|it| it.id.clone());
        }
        if earlier.is_some() || !launcher.is_rerun {
            launcher.overlay_of = earlier.filter(|it| !it.overlay.is_empty()).map(|it| it.id.clone());
        }
        let before = launcher.setup.clone();
        launcher.setup.offered = offer.services.clone();
        launcher.setup.writable = launcher.setup.writable.filter(|it| *it || launcher.overlay_of.is_none());
        if launcher.setup != before {
            self.prepare();
        }
    }

    /// The harness's command becomes the one to run, unless the user has written their own.
    pub(super) fn harness_edited(&mut self) {
        if let Some(launcher) = &mut self.launcher {
            let is_an_offer =
                |offer: &Offer| offer.line == launcher.line && !matches!(offer.origin, Origin::Earlier(_));
            if launcher.harness.is_none() || launcher.offers.iter().any(is_an_offer) {
                launcher.line.clear();
            }
            (launcher.stored, launcher.awaits_harnesses) = (None, true);
            self.effects.push(Effect::ListHarnesses);
        } else if let Some(order) = self.selected_pane().map(|pane| pane.order.clone()) {
            // The command, target, backend and limits are those already confirmed.
            self.launch(Confirmed { stored: None, ..order });
        }
    }

    /// From a pane: edits the harness, and runs again if that pane ran one.
    pub(super) fn edit_and_rerun(&mut self) {
        let Some(fingerprint) = self.current_record().map(|record| record.fingerprint.clone()) else {
            return;
        };
        if !self.selected_pane().is_some_and(|pane| pane.order.has_harness) {
            self.open_launcher();
        }
        self.effects.push(Effect::EditHarness { fingerprint, copy_of: None });
    }

    pub(super) fn update_launcher(&mut self, change: impl FnOnce(&mut Launcher)) {
        if let Some(launcher) = &mut self.launcher {
            change(launcher);
            (launcher.is_seen, launcher.scroll) = (false, 0);
        }
    }

    pub(super) fn press_in_launcher(&mut self, press: KeyPress) {
        let Some(launcher) = &mut self.launcher else { return };
        let ask = |draft: &str, question| Some(Overlay::Prompt(Prompt::new(draft, question)));
        match (press.code, press.typed()) {
            _ if super::keyboard::cancels(press) || press.typed() == Some('q') => self.launcher = None,
            (KeyCode::Enter, _) => self.confirm(),
            (KeyCode::Down, _) | (_, Some('j')) => self.take_offer(1),
            (KeyCode::Up, _) | (_, Some('k')) => self.take_offer(-1),
            (KeyCode::PageDown, _) | (_, Some('J' | ' ')) => self.scroll_launcher(5),
            (KeyCode::PageUp, _) | (_, Some('K')) => self.scroll_launcher(-5),
            (KeyCode::Tab, _) | (_, Some('i')) => self.overlay = ask(&launcher.line, Question::Command),
            (_, Some('f')) => self.overlay = ask(&shell_words::join(&launcher.keep), Question::Keep),
            (_, Some('e')) => self
                .effects
                .push(Effect::EditHarness { fingerprint: launcher.fingerprint.clone(), copy_of: None }),
            (_, Some('c')) => self.offer_harnesses(),
            (_, Some('w')) => {
                let shown = launcher.shown().map(|it| it.revision.at());
                launcher.at =
                    Some(if shown.or(launcher.at) == Some(At::Worktree) { At::Commit } else { At::Worktree });
                self.prepare();
            }
            (_, Some('r')) if launcher.overlay_of.is_some() => {
                self.notify(NoticeKind::Refused, "files are laid over /src, so it has to be writable")
            }
            (_, Some('r')) => {
                let shown = launcher.shown().map(|it| it.proof().writable);
                launcher.setup.writable = Some(!shown.or(launcher.setup.writable).unwrap_or(true));
                self.prepare();
            }
            (_, Some('s')) => {
                let names = launcher.setup.services.as_ref().or(launcher.shown().map(|it| &it.services));
                self.overlay =
                    ask(&names.map(|names| names.join(" ")).unwrap_or_default(), Question::Services);
            }
            _ => {}
        }
    }

    pub(super) fn choose_services(&mut self, names: &str) {
        let names = names.replace(',', " ").split_whitespace().map(str::to_owned).collect();
        self.update_launcher(|launcher| launcher.setup.services = Some(names));
        self.prepare();
    }

    pub(super) fn scroll_launcher(&mut self, by: isize) {
        let last = self.geometry.overlay_last;
        self.launcher
            .iter_mut()
            .for_each(|launcher| launcher.scroll = launcher.scroll.saturating_add_signed(by).min(last));
    }

    fn offer_harnesses(&mut self) {
        let Some(launcher) = &self.launcher else { return };
        let entry = |other: &Harness| {
            Entry::new(
                "",
                other.fingerprint.to_string(),
                Choice::CopyHarness(launcher.fingerprint.clone(), other.clone()),
            )
        };
        match (&launcher.harness, launcher.others.iter().map(entry).collect::<Vec<_>>()) {
            (Some(_), _) => self.notify(NoticeKind::Refused, "this record already has a harness; e edits it"),
            (_, entries) if entries.is_empty() => {
                self.notify(NoticeKind::Refused, "no other record has a harness yet")
            }
            (_, entries) => {
                self.overlay = Some(Overlay::Menu(Menu::searchable("Start from the harness of", entries)))
            }
        }
    }

    pub(super) fn ask_about_weaker_limits(&mut self, proof: &Proof, consented: Choice) {
        let weaker: Vec<String> = proof.shortfalls().map(|it| it.name.to_string()).collect();
        let entries = vec![
            Entry::new('n', "Do not run", Choice::Nothing),
            Entry::new('y', "Run all the same", consented),
        ];
        self.overlay =
            Some(Overlay::Menu(Menu::keyed(format!("Weaker here: {}", weaker.join(", ")), entries)));
    }

    fn confirm(&mut self) {
        let Some(launcher) = &self.launcher else { return };
        match launcher.order() {
            Err(why) => self.notify(NoticeKind::Refused, format!("{why:#}")),
            Ok(order) if order.prepared.clearance == Clearance::NeedsConsent => {
                let proof = order.prepared.proof().clone();
                self.ask_about_weaker_limits(
                    &proof,
                    Choice::Launch(Confirmed { accepts_weaker_limits: true, ..order }),
                );
            }
            Ok(order) => self.launch(order),
        }
    }
}

impl Setup {
    fn of(proof: &Proof, services: &[String]) -> Self {
        Self { writable: Some(proof.writable), services: Some(services.to_vec()), offered: Vec::new() }
    }

    pub fn choices(self) -> Choices {
        let offered = ServiceChoices { start: self.offered, ..ServiceChoices::default() };
        let services = self.services.map_or(offered, ServiceChoices::only);
        Choices { writable: self.writable, services, ..Choices::default() }
    }
}

impl Launcher {
    fn shown(&self) -> Option<&Prepared> {
        self.prepared.as_ref()?.as_deref().ok()
    }

    /// Fits the offers to the sandbox, once that is known.
    fn fit_offers(&mut self) {
        // An outside wrapper takes no files.
        if self.shown().is_some_and(|prepared| prepared.proof().backend == BackendKind::Wrapper)
            && let Some(index) = self.offers.iter().position(|offer| offer.origin == Origin::Harness)
            && self.offers.remove(index).line == self.line
        {
            self.line = self.offers.first().map(|offer| offer.line.clone()).unwrap_or_default();
        }
        self.prepared
            .iter()
            .flatten()
            .for_each(|prepared| offer_tests(&mut self.offers, prepared.proof(), &prepared.tested));
    }

    fn take_offer(&mut self, by: isize) {
        let current = self.offers.iter().position(|offer| offer.line == self.line);
        let index = current.map_or(0, |index| index.saturating_add_signed(by));
        self.offers.get(index).into_iter().for_each(|offer| self.line = offer.line.clone());
    }

    fn order(&self) -> anyhow::Result<Confirmed> {
        let prepared = match &self.prepared {
            Some(Ok(prepared)) => prepared.clone(),
            Some(Err(why)) => bail!("{why:#}"),
            None => bail!("the sandbox is still being checked"),
        };
        if let Clearance::Refused(why) = &prepared.clearance {
            bail!("{}", why.raw());
        }
        ensure!(!self.awaits_harnesses, "the harnesses are still being listed");
        let command = parse_command(&self.line)?;
        ensure!(self.is_seen, "read the whole order first (J scrolls), then press enter");
        let (keep, stored) = (self.keep.clone(), self.stored.clone());
        Ok(Confirmed {
            prepared,
            command,
            keep,
            stored,
            overlay_of: self.overlay_of.clone(),
            has_harness: self.harness.is_some(),
            accepts_weaker_limits: false,
        })
    }
}
