//! The panes' terminals and their sandboxed commands, from launch to receipt.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crossterm::event::{Event as Input, KeyCode, KeyEvent, KeyModifiers, MouseEventKind};
use ratatui::layout::{Position, Size};
use tokio::sync::Notify;

use super::{Deck, Message};
use crate::deck::app::action::Action;
use crate::deck::app::event::{Event, StoreRequest};
use crate::deck::app::launcher::Confirmed;
use crate::deck::app::panes::Stage;
use crate::deck::config::key::KeyPress;
use crate::deck::list::PaneId;
use crate::review::repro::Finished;
use crate::sandbox::{Stopper, Streams};
use crate::terminal::pane::{ClipboardMode, Outcome, Pane};

/// Longer than any clipboard write is held.
const PAST_EXPIRY: Duration = Duration::from_secs(60);

pub struct Panes {
    pub terminals: BTreeMap<PaneId, Pane>,
    /// Those whose receipt is not stored yet.
    jobs: BTreeMap<PaneId, Job>,
    pub woken: Arc<Notify>,
    pub next_poll: Instant,
    /// When a held write's countdown next changes.
    deadline: Option<Instant>,
    mode: ClipboardMode,
}

#[derive(Default)]
struct Job {
    /// Keeps the PTY from hanging up before the command has opened it.
    slave: Option<OwnedFd>,
    stopper: Option<Stopper>,
    is_told_to_stop: bool,
    finished: Option<Box<Finished>>,
}

/// What a pane's thread reports.
pub enum Report {
    Started(Stopper, Duration),
    Finished(Box<Finished>),
    /// The receipt is stored, or something failed.
    Settled(Stage),
}

impl Panes {
    pub fn new(mode: ClipboardMode) -> Self {
        Self {
            terminals: BTreeMap::new(),
            jobs: BTreeMap::new(),
            woken: Arc::default(),
            next_poll: Instant::now(),
            deadline: None,
            mode,
        }
    }

    /// Waits until the panes should be polled. It locks no pane, since that could delay a key.
    pub async fn news(&self) {
        tokio::time::sleep_until(self.next_poll.into()).await;
        match self.deadline {
            Some(deadline) => drop(tokio::time::timeout_at(deadline.into(), self.woken.notified()).await),
            None => self.woken.notified().await,
        }
    }

    pub fn are_settled(&self) -> bool {
        self.jobs.is_empty()
    }

    /// Stops the command, or drops the terminal if the command has already ended.
    pub fn close(&mut self, id: PaneId) {
        match self.jobs.get_mut(&id) {
            Some(job) => {
                job.is_told_to_stop = true;
                job.stopper.iter().for_each(Stopper::stop);
            }
            None => drop(self.terminals.remove(&id)),
        }
    }

    pub fn close_all(&mut self) {
        self.jobs.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.close(id));
    }
}

impl Deck {
    pub(super) fn launch(&mut self, id: PaneId, confirmed: Confirmed) -> anyhow::Result<()> {
        let (woken, size) = (
            Arc::clone(&self.panes.woken),
            self.app.geometry.pane.map_or(Size::new(80, 24), |area| area.as_size()),
        );
        let (pane, slave) = Pane::open(size, self.panes.mode, move || woken.notify_one())?;
        let streams = Streams::terminal(slave.try_clone()?, "xterm-256color")?;
        self.panes.terminals.insert(id, pane);
        self.panes.jobs.insert(id, Job { slave: Some(slave), ..Job::default() });
        let (snapshot, outbox) = (self.snapshot(), self.outbox.clone());
        self.outbox.spawn(move || {
            tracing::info!("launching pane {} for {}", id.0, confirmed.prepared.subject.fingerprint);
            let order = snapshot.order(&confirmed);
            drop(snapshot);
            let finished =
                order.and_then(|order| confirmed.prepared.launch(order, streams)).and_then(|running| {
                    outbox.send(Message::Pane(id, Report::Started(running.stopper(), running.wall_clock())));
                    running.wait()
                });
            drop(confirmed);
            Message::Pane(id, finished.map_or_else(failure, |finished| Report::Finished(Box::new(finished))))
        });
        Ok(())
    }

    pub(super) fn pane_reported(&mut self, id: PaneId, report: Report) -> Option<Event> {
        let (job, pane) = self.panes.jobs.get_mut(&id).zip(self.panes.terminals.get_mut(&id))?;
        let stage = match report {
            Report::Started(stopper, limit) => {
                if job.is_told_to_stop {
                    stopper.stop();
                }
                job.stopper = Some(stopper);
                Stage::Running { until: SystemTime::now().checked_add(limit)? }
            }
            Report::Finished(finished) => {
                (job.finished, job.slave) = (Some(finished), None);
                pane.finish();
                self.panes.woken.notify_one();
                Stage::Ending
            }
            Report::Settled(stage) => {
                pane.finish();
                self.panes.jobs.remove(&id);
                self.store.send(StoreRequest::Reload);
                stage
            }
        };
        Some(Event::Pane(id, stage))
    }

    /// Polls each pane, and stores the receipt of any that has ended and holds no clipboard write.
    pub(super) fn poll_panes(&mut self) -> Vec<Event> {
        let mut outcomes = Vec::new();
        for (&id, pane) in &mut self.panes.terminals {
            let job = self.panes.jobs.get_mut(&id).filter(|_| pane.output_has_ended());
            let is_dismissed = job.as_ref().is_some_and(|job| job.is_told_to_stop && job.finished.is_some());
            let now = Instant::now() + if is_dismissed { PAST_EXPIRY } else { Duration::ZERO };
            outcomes.extend(pane.poll(now).into_iter().map(|outcome| (id, outcome)));
            if let Some(finished) =
                job.filter(|_| pane.held(now).is_none()).and_then(|job| job.finished.take())
            {
                let (transcript, counts) = (pane.transcript(), pane.counts());
                self.outbox.spawn(move || {
                    let stored = finished.store(&transcript, Some(counts));
                    let report = stored
                        .map_or_else(failure, |receipt| Report::Settled(Stage::Ended(Box::new(receipt))));
                    Message::Pane(id, report)
                });
            }
        }
        self.panes.deadline =
            self.panes.terminals.values().filter_map(|pane| pane.deadline(Instant::now())).min();
        outcomes.into_iter().filter_map(|(id, outcome)| self.outcome(id, outcome)).collect()
    }

    fn outcome(&mut self, id: PaneId, outcome: Outcome) -> Option<Event> {
        Some(match outcome {
            Outcome::Copy { text, notice } => {
                // Once the deck has given up the terminal to exit, nothing more is copied.
                if self.terminal.is_some() {
                    self.copier.copy(text, Some((id, notice)));
                }
                return None;
            }
            Outcome::Notice(notice) => Event::PaneNotice(id, notice.to_string()),
            Outcome::Leave => Event::Action(Action::SwitchPanel),
            Outcome::Key(key) => {
                self.panes.terminals.get_mut(&id)?.resume();
                Event::Input(Input::Key(key))
            }
        })
    }

    pub(super) fn is_typing_in_pane(&self) -> bool {
        let live = self.app.focused_pane().filter(|pane| pane.is_live());
        live.and_then(|pane| self.panes.terminals.get(&pane.id)).is_some_and(Pane::is_typing)
    }

    /// A focused pane takes every key. Whatever it does not take goes to the app.
    pub(super) fn route(&mut self, input: Input) -> Vec<Event> {
        let focused =
            self.app.focused_pane().map(|pane| (pane.id, pane.is_live())).zip(self.app.geometry.pane);
        let Some((((id, is_live), area), pane)) =
            focused.and_then(|it| Some((it, self.panes.terminals.get_mut(&it.0.0)?)))
        else {
            return vec![Event::Input(input)];
        };
        let now = Instant::now();
        match &input {
            Input::Resize(..) => return vec![Event::Input(input)],
            Input::Mouse(mouse)
                if matches!(mouse.kind, MouseEventKind::Down(_))
                    && !area.contains(Position::new(mouse.column, mouse.row)) =>
            {
                return vec![Event::Input(input)];
            }
            // After the program has ended, keys are pane commands without the prefix key.
            Input::Key(key) if !is_live => {
                if pane.is_typing()
                    && KeyPress::from(*key).control().is_none_or(|letter| !"\\4".contains(letter))
                {
                    let _ = pane.handle(
                        &Input::Key(KeyEvent::new(KeyCode::Char('\\'), KeyModifiers::CONTROL)),
                        area,
                        now,
                    );
                }
                if matches!(key.code, KeyCode::Enter | KeyCode::Esc) && pane.awaits_a_command() {
                    // Moving on gives up a held write, so that the receipt need not wait for it.
                    return match self.panes.jobs.contains_key(&id) {
                        true => vec![Event::Action(Action::ClosePane)],
                        false => vec![Event::Input(input)],
                    };
                }
            }
            _ => {}
        }
        let outcomes = pane.handle(&input, area, now);
        let dismissal = matches!(input, Input::Key(_)).then_some(Event::TypedInPane);
        dismissal
            .into_iter()
            .chain(outcomes.into_iter().filter_map(|outcome| self.outcome(id, outcome)))
            .collect()
    }

    /// Gives the pane on the screen the size that it was drawn at.
    pub(super) fn fit_pane(&mut self) -> io::Result<()> {
        let shown = self.app.selected_pane().zip(self.app.geometry.pane);
        for (id, pane) in &self.panes.terminals {
            pane.set_in_view(shown.is_some_and(|(info, _)| info.id == *id));
        }
        match shown.and_then(|(info, area)| Some((self.panes.terminals.get_mut(&info.id)?, area))) {
            Some((pane, area)) => pane.resize(area.as_size()),
            None => Ok(()),
        }
    }
}

fn failure(error: anyhow::Error) -> Report {
    Report::Settled(Stage::Failed(error))
}
