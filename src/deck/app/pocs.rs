//! Writing, running and checking the records' PoCs. A verdict suggests a decision, and never records one.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crossterm::event::KeyCode;

use super::action::Action;
use super::event::{Effect, StoreRequest};
use super::overlay::{Choice, Entry, Menu, Overlay};
use super::views::{self, View};
use super::{App, NoticeKind};
use crate::base::text::{self, UntrustedText};
use crate::deck::config::key::KeyPress;
use crate::deck::list::Key;
use crate::review::poc::{FixOutcome, Poc, PocReceipt, Purpose, Site, Source, StoredPocs};
use crate::review::repro::{Clearance, ReceiptId};
use crate::review::triage::entry::State;
use crate::sandbox::Proof;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Run,
    /// At the audited commit, and then on the working tree.
    CheckFix,
}

/// Exactly what would run. The PoCs are read whole, so a later edit does not change it.
#[derive(Debug)]
pub struct Order {
    pub records: Vec<UntrustedText>,
    /// One for each record.
    pub pocs: Vec<Poc>,
    pub site: Site,
    pub source: Source,
    /// The code with the fix, if one is to be checked.
    pub fixed: Option<Source>,
    pub proof: Proof,
    pub clearance: Clearance,
}

/// How far one record's PoC has come in the last batch.
#[derive(Debug)]
pub enum Step {
    Waiting,
    Trials {
        done: usize,
        all: usize,
    },
    Ended(ReceiptId),
    /// It has no verdict, or no receipt of one.
    Failed(String),
}

#[derive(Default)]
pub struct Pocs {
    /// The answer to the newest [`Effect::PlanPocs`]. `None` while it is awaited.
    pub order: Option<anyhow::Result<Arc<Order>>>,
    serial: u64,
    pub batch: Option<Batch>,
}

pub struct Batch {
    /// The path of the run that it was started in.
    run: PathBuf,
    pub steps: Vec<(UntrustedText, Step)>,
    pub is_running: bool,
}

/// The popup that shows [`Pocs::order`].
#[derive(Clone, Copy, Default)]
pub struct OrderPopup {
    pub scroll: usize,
    /// A frame has shown its last line.
    pub(super) is_seen: bool,
}

impl Batch {
    /// "2 of 5".
    pub fn progress(&self) -> String {
        let ended = self.steps.iter().filter(|(_, step)| matches!(step, Step::Ended(_) | Step::Failed(_)));
        format!("{} of {}", ended.count(), self.steps.len())
    }
}

impl App {
    pub fn running_batch(&self) -> Option<&Batch> {
        self.pocs.batch.as_ref().filter(|batch| batch.is_running)
    }

    pub fn poc_step(&self, record: &UntrustedText) -> Option<&Step> {
        let batch = self.pocs.batch.as_ref().filter(|batch| batch.run == self.open.run.location.path)?;
        batch.steps.iter().find(|(own, _)| own == record).map(|(_, step)| step)
    }

    pub fn selected_poc_receipt(&self) -> Option<&PocReceipt> {
        if let Key::PocReceipt(id) = self.selected()? { self.open.decisions.pocs.receipt(id) } else { None }
    }

    /// The decision that a receipt speaks for. A failed attack refutes nothing, so it suggests none.
    pub fn suggested_decision(&self, record: &UntrustedText, receipt: &PocReceipt) -> Option<State> {
        match receipt.purpose {
            _ if self.open.decisions.pocs.is_outdated(record, receipt) => None,
            Purpose::AfterFix { outcome: FixOutcome::Fixed, .. } => Some(State::Fixed),
            _ => receipt.verdict.shows_the_fault().then_some(State::Reproduced),
        }
    }

    /// The PoC receipt that speaks for this decision: the selected one, or else one of the record's latest.
    pub(super) fn poc_evidence(&self, record: &UntrustedText, state: State) -> Option<&PocReceipt> {
        let latest = self
            .open
            .decisions
            .pocs
            .states
            .get(record)
            .into_iter()
            .flat_map(|it| it.verdict.iter().chain(&it.fix));
        let selected = self.selected_poc_receipt().filter(|_| self.views.poc_of.as_ref() == Some(record));
        let receipt =
            selected.into_iter().chain(latest).find(|it| self.suggested_decision(record, it) == Some(state));
        receipt.filter(|_| state != State::Fixed || self.open.decisions.pocs.against_fixed(record).is_none())
    }

    pub(super) fn pocs_changed(&mut self, pocs: Arc<StoredPocs>) {
        Arc::make_mut(&mut self.open.decisions).pocs = pocs;
        self.rebuild_list();
        self.revision += 1;
    }

    pub(super) fn write_poc(&mut self) {
        let record = self.current_record().map(|record| record.fingerprint.clone());
        self.effects.extend(record.map(|record| Effect::StartPoc { record, copy_of: None }));
    }

    pub(super) fn offer_pocs_to_copy(&mut self) {
        let Some(record) = self.current_record() else { return };
        let entries = self.open.decisions.pocs.states.iter().filter_map(|(other, state)| {
            Some(Entry::new(
                "",
                other.to_string(),
                Choice::CopyPoc(record.fingerprint.clone(), state.folder.clone()?),
            ))
        });
        self.overlay = Some(Overlay::Menu(Menu::searchable("Start from the PoC of", entries.collect())));
    }

    pub(super) fn poc_started(&mut self, record: &UntrustedText, folder: PathBuf, files: Vec<PathBuf>) {
        self.effects.push(Effect::Store(StoreRequest::Reload));
        let is_undisturbed =
            self.overlay.is_none() && self.launcher.is_none() && self.focused_pane().is_none();
        match &files[..] {
            _ if !is_undisturbed || self.current_record().is_none_or(|it| it.fingerprint != *record) => {
                self.notify(NoticeKind::Done, format!("the PoC is in {}", text::path(&folder)))
            }
            [only] => self.effects.push(Effect::EditPoc(only.clone())),
            _ => {
                let entries = files.iter().zip(1..).map(|(file, number)| {
                    let key = char::from_digit(number, 10).map(String::from).unwrap_or_default();
                    Entry::new(
                        key,
                        text::path(file.strip_prefix(&folder).unwrap_or(file)),
                        Choice::EditPoc(file.clone()),
                    )
                });
                self.overlay =
                    Some(Overlay::Menu(Menu::keyed("Edit which file of the PoC?", entries.collect())));
            }
        }
    }

    pub(super) fn poc_edited(&mut self) {
        self.effects.push(Effect::Store(StoreRequest::Reload));
        self.notify(NoticeKind::Done, format!("{} runs the PoC", self.how_to_run(Action::RunPoc)));
    }

    /// For the marked records that have a PoC, or else the current one. While a batch runs, offers to stop it.
    pub(super) fn plan_pocs(&mut self, task: Task) {
        if let Some(batch) = self.running_batch() {
            let entries = vec![
                Entry::new('n', "Let them run", Choice::Nothing),
                Entry::new('y', "Stop them; finished receipts are kept", Choice::StopPocs),
            ];
            let title = format!("PoCs are running, {} done", batch.progress());
            return self.overlay = Some(Overlay::Menu(Menu::keyed(title, entries)));
        }
        let records =
            self.chosen_records().into_iter().filter(|it| self.open.decisions.pocs.has_poc(it)).collect();
        (self.pocs.order, self.pocs.serial) = (None, self.pocs.serial + 1);
        self.overlay = Some(Overlay::PocOrder(OrderPopup::default()));
        self.effects.push(Effect::PlanPocs { serial: self.pocs.serial, records, task });
    }

    /// PoCs that have run before, exactly as they are now, are not shown again.
    pub(super) fn pocs_planned(&mut self, serial: u64, order: anyhow::Result<Arc<Order>>) {
        if serial != self.pocs.serial {
            return;
        }
        if let Ok(order) = &order {
            self.panes.proof = Some(Ok(order.proof.clone()));
        }
        let has_run =
            |poc: &Poc| self.open.decisions.pocs.receipts.iter().any(|receipt| receipt.digest == poc.digest);
        let known =
            order.as_ref().ok().filter(|it| it.clearance == Clearance::Ready && it.pocs.iter().all(has_run));
        if let Some(Overlay::PocOrder(popup)) = &mut self.overlay {
            *popup = OrderPopup::default();
            if let Some(order) = known.cloned() {
                self.overlay = None;
                self.run_pocs(order, false);
            }
        }
        self.pocs.order = Some(order);
    }

    /// Drops an order that was made for another run or target.
    pub(super) fn forget_poc_order(&mut self) {
        (self.pocs.order, self.pocs.serial) = (None, self.pocs.serial + 1);
        self.overlay.take_if(|overlay| matches!(overlay, Overlay::PocOrder(_)));
    }

    pub(super) fn press_in_poc_order(&mut self, mut popup: OrderPopup, press: KeyPress) {
        let page = (self.geometry.overlay.height as isize - 3).max(1);
        let by = match (press.code, press.typed()) {
            _ if super::keyboard::cancels(press) || press.typed() == Some('q') => return,
            (KeyCode::Enter, _) => return self.confirm_pocs(popup),
            (KeyCode::Down, _) | (_, Some('j')) => 1,
            (KeyCode::Up, _) | (_, Some('k')) => -1,
            (KeyCode::PageDown, _) | (_, Some('J' | ' ')) => page,
            (KeyCode::PageUp, _) | (_, Some('K')) => -page,
            _ => 0,
        };
        popup.scroll = popup.scroll.saturating_add_signed(by).min(self.geometry.overlay_last);
        self.overlay = Some(Overlay::PocOrder(popup));
    }

    fn confirm_pocs(&mut self, popup: OrderPopup) {
        let refusal = match &self.pocs.order {
            None => "the sandbox is still being checked".into(),
            Some(Err(_)) => "nothing can run; esc closes this".into(),
            Some(Ok(order)) => match &order.clearance {
                Clearance::Refused(why) => why.raw().to_owned(),
                _ if !popup.is_seen => "read every command first (space scrolls), then press enter".into(),
                Clearance::Ready => return self.run_pocs(Arc::clone(order), false),
                Clearance::NeedsConsent => {
                    return self
                        .ask_about_weaker_limits(&order.proof.clone(), Choice::RunPocs(Arc::clone(order)));
                }
            },
        };
        self.notify(NoticeKind::Refused, refusal);
        self.overlay = Some(Overlay::PocOrder(popup));
    }

    pub(super) fn run_pocs(&mut self, order: Arc<Order>, accepts_weaker_limits: bool) {
        let steps = order.records.iter().map(|record| (record.clone(), Step::Waiting)).collect();
        self.pocs.batch = Some(Batch { run: self.open.run.location.path.clone(), steps, is_running: true });
        self.nav.marks.clear();
        if let [only] = &order.records[..] {
            views::poc::show(self, only.clone());
            self.reveal(&views::poc::OWN_ROW);
        }
        self.revision += 1;
        self.effects.push(Effect::RunPocs { order, accepts_weaker_limits });
    }

    pub(super) fn poc_advanced(&mut self, index: usize, step: Step) {
        if let Some((_, own)) = self.pocs.batch.as_mut().and_then(|batch| batch.steps.get_mut(index)) {
            *own = step;
        }
        self.revision += 1;
    }

    /// The batch's receipts have arrived before this.
    pub(super) fn pocs_ended(&mut self) {
        let Some(batch) = &mut self.pocs.batch else { return };
        batch.is_running = false;
        self.revision += 1;
        let failure = batch.steps.iter().find_map(|(record, step)| match step {
            Step::Failed(why) => Some(format!("the PoC of {record} has no verdict: {why}")),
            _ => None,
        });
        let ended = batch.steps.iter().filter_map(|(_, step)| match step {
            Step::Ended(id) => self.open.decisions.pocs.receipt(id),
            _ => None,
        });
        let mut counts = BTreeMap::<_, usize>::new();
        ended.for_each(|receipt| *counts.entry(views::poc::result(receipt)).or_default() += 1);
        let counts: Vec<_> = counts.iter().map(|(result, count)| format!("{count} {result}")).collect();
        let is_watched = self.nav.view == View::Poc && self.selected() == Some(&views::poc::OWN_ROW);
        match (self.current_record().and_then(|record| self.poc_step(&record.fingerprint)), failure) {
            (Some(Step::Ended(id)), None) if is_watched => self.reveal(&Key::PocReceipt(id.clone())),
            (_, Some(failure)) => self.notify(NoticeKind::Failed, failure),
            (_, None) => self.notify(NoticeKind::Done, format!("the PoCs have ended: {}", counts.join(", "))),
        }
    }

    pub(super) fn ask_to_delete_receipt(&mut self) {
        let Some(Key::Receipt(id) | Key::PocReceipt(id)) = self.selected() else { return };
        let entries = vec![
            Entry::new('n', "Keep it", Choice::Nothing),
            Entry::new('y', "Delete it, with its output and files", Choice::DeleteReceipt(id.clone())),
        ];
        self.overlay =
            Some(Overlay::Menu(Menu::keyed(format!("Delete receipt {id}? This cannot be undone"), entries)));
    }
}
