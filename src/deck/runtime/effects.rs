//! Performs what the app asks for. Anything that reads the disk or waits for a process goes to another thread.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;

use super::editor::EditorFile;
use super::jobs::{self, EarlierReader, RunChecker, RunLister, Snapshot};
use super::pocs::RunningBatch;
use super::transcripts::{self, TranscriptOptions};
use super::worker::Worker;
use super::{Deck, Message, Outbox, take_terminal};
use crate::audit::repository::Relation;
use crate::audit::run::Run;
use crate::audit::run::locate::Location;
use crate::audit::source::{NoTarget, Target};
use crate::base::{signals, text};
use crate::deck::app::event::{Effect, Event, FileRequest, StoreRequest, Urgency};
use crate::deck::app::panes::Stage;
use crate::review::coverage::TreeCache;
use crate::review::session::Session;
use crate::terminal::notification;

/// Lets a burst of writes end, and the frame that shows them go first.
const CHECK_DELAY: Duration = Duration::from_millis(200);
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
const EARLIER_INTERVAL: Duration = Duration::from_millis(500);

pub struct Workers {
    /// With the path of the open run.
    fetch: Worker<(FileRequest, PathBuf)>,
    list: Worker<(Arc<Run>, Urgency)>,
    compare: Worker<(Location, Location)>,
    load_union: Worker<Location>,
    check: Worker<(Arc<Run>, Result<Target, NoTarget>)>,
    coverage: Worker<(Snapshot, Result<Target, NoTarget>)>,
    harnesses: Worker<Snapshot>,
    earlier: Worker<Snapshot>,
    pub agent: Worker<PathBuf>,
    pub transcripts: Worker<Arc<Run>>,
}

impl Workers {
    pub fn start(session: &Session, transcript_options: TranscriptOptions, outbox: &Outbox) -> Self {
        let [for_fetch, for_compare, for_union] = [(); 3].map(|()| session.clone());
        let (mut lister, mut checker, fetched) =
            (RunLister::new(session), RunChecker::default(), outbox.clone());
        let mut reader = EarlierReader::default();
        let mut trees = TreeCache::default();
        Self {
            fetch: Worker::start(outbox, move |(request, run): (FileRequest, PathBuf)| {
                jobs::fetch(&request, &for_fetch, &run, |event| fetched.send(event));
                None
            }),
            list: Worker::start(outbox, move |(open, urgency): (Arc<Run>, _)| lister.list(&open, urgency)),
            compare: Worker::start(outbox, move |(old, new)| Some(jobs::compare(&for_compare, &old, &new))),
            load_union: Worker::start(outbox, move |location| Some(jobs::load_union(&for_union, &location))),
            check: Worker::start_paced(
                outbox,
                CHECK_DELAY,
                CHECK_INTERVAL,
                move |(run, target): (Arc<Run>, _)| checker.check(&run, &target),
            ),
            coverage: Worker::start(outbox, move |(open, target): (Snapshot, _)| {
                Some(jobs::coverage(&open.run, &open.decisions, &target, &mut trees))
            }),
            harnesses: Worker::start(outbox, |snapshot: Snapshot| Some(snapshot.list_harnesses())),
            earlier: Worker::start_paced(outbox, Duration::ZERO, EARLIER_INTERVAL, move |it| {
                Some(reader.read(&it))
            }),
            agent: super::agent::follow(outbox),
            transcripts: transcripts::start(transcript_options, outbox),
        }
    }
}

impl Deck {
    /// Gives the open run to the workers whose results depend on it.
    pub(super) fn share_run(&self) {
        let open = &self.app.open;
        self.store.send(StoreRequest::Follow(Arc::clone(&open.run), open.target.clone().ok()));
        self.workers.check.request((Arc::clone(&open.run), open.target.clone()));
        self.workers.earlier.request(self.snapshot());
        self.workers.agent.request(open.run.location.path.clone());
        self.workers.transcripts.request(Arc::clone(&open.run));
    }

    pub(super) fn snapshot(&self) -> Snapshot {
        let open = &self.app.open;
        Snapshot {
            session: self.session.clone(),
            run: Arc::clone(&open.run),
            decisions: Arc::clone(&open.decisions),
        }
    }

    /// An error means that the terminal is lost. Any other failure is an event for the user.
    pub(super) async fn perform(&mut self, effect: Effect) -> io::Result<Option<Event>> {
        let run = Arc::clone(&self.app.open.run);
        match effect {
            Effect::Copy(text) => self.copier.copy(text, None),
            Effect::EditSource { file, line } => {
                let target = self.app.open.target.clone();
                self.edit_when_found(EditorFile::Other { line }, move || jobs::source_path(&target, &file));
            }
            Effect::EditRunFile { path, line } => {
                self.edit_when_found(EditorFile::Other { line }, move || {
                    jobs::run_file_path(&run.location.path, &path)
                });
            }
            Effect::EditHarness { fingerprint, copy_of } => {
                let snapshot = self.snapshot();
                self.edit_when_found(EditorFile::Harness, move || {
                    snapshot.start_harness(&fingerprint, copy_of.as_ref())
                });
            }
            Effect::EditNote { records, draft } => {
                let note = self.edit_text(&draft).await?;
                return Ok(Some(note.map_or_else(
                    |why| Event::Finished(Err(why)),
                    |note| Event::NoteWritten(records, note),
                )));
            }
            Effect::Fetch(request) => self.workers.fetch.request((request, run.location.path.clone())),
            Effect::ListRuns(urgency) => self.workers.list.request((run, urgency)),
            Effect::Compare { old, new } => self.workers.compare.request((old, new)),
            Effect::LoadUnion(location) => self.workers.load_union.request(location),
            Effect::Check => self.workers.check.request((run, self.app.open.target.clone())),
            Effect::ReadEarlierRuns => self.workers.earlier.request(self.snapshot()),
            Effect::ComputeCoverage => {
                self.workers.coverage.request((self.snapshot(), self.app.open.target.clone()))
            }
            Effect::ListHarnesses => self.workers.harnesses.request(self.snapshot()),
            Effect::Store(request) => self.store.send(request),
            Effect::Open(location) => {
                let session = self.session.clone();
                self.outbox.spawn(move || open_run(session, &run, &location));
            }
            Effect::Prove(freshness) => {
                let target = self.app.open.target_root().map(PathBuf::from);
                self.outbox.spawn(move || jobs::prove(target, freshness));
            }
            Effect::Prepare { serial, fingerprint, at, like, setup } => {
                let receipt = like.and_then(|id| self.app.open.receipt(&id));
                let choices = receipt.iter().fold(setup.choices(), |chosen, receipt| receipt.choices(chosen));
                let snapshot = self.snapshot();
                self.outbox.spawn(move || {
                    Event::Prepared(serial, snapshot.prepare(&fingerprint, at, choices).map(Box::new))
                });
            }
            Effect::StartPoc { record, copy_of } => {
                let snapshot = self.snapshot();
                self.outbox.spawn(move || {
                    snapshot
                        .start_poc(record, copy_of.as_deref())
                        .unwrap_or_else(|why| Event::Finished(Err(why)))
                });
            }
            Effect::EditPoc(file) => self.edit_when_found(EditorFile::Poc, move || Ok(file)),
            Effect::PlanPocs { serial, records, task } => {
                let snapshot = self.snapshot();
                self.outbox.spawn(move || {
                    Event::PocsPlanned(serial, snapshot.plan_pocs(records, task).map(Arc::new))
                });
            }
            Effect::RunPocs { order, accepts_weaker_limits } => {
                self.batch = Some(RunningBatch::start(
                    order,
                    accepts_weaker_limits,
                    self.snapshot(),
                    self.outbox.clone(),
                ));
            }
            Effect::PlanAgent(wish) => self.plan_agent(wish),
            Effect::StartAgent(caps) => self.start_agent(caps),
            Effect::StopAgent(task) => self.order_agent(task, |agent| agent.stop()),
            Effect::ResumeAgent(task, caps) => self.order_agent(task, move |agent| agent.resume(caps)),
            Effect::StopPocs => self.batch.iter().for_each(RunningBatch::stop),
            Effect::Launch(id, order) => {
                return Ok(self.launch(id, order).err().map(|error| Event::Pane(id, Stage::Failed(error))));
            }
            Effect::ClosePane(id) => self.panes.close(id),
            Effect::CaptureMouse(true) => self.terminal()?.capture_mouse()?,
            Effect::CaptureMouse(false) => self.terminal()?.release_mouse()?,
            Effect::Bell => self.terminal()?.send("\x07")?,
            Effect::Notify(text) => notification::send(text, self.terminal()?)?,
            Effect::Redraw => self.terminal()?.invalidate(),
            Effect::Suspend => self.suspend()?,
            Effect::Quit => self.exit = Some(0),
        }
        Ok(None)
    }

    pub(super) fn terminal(&mut self) -> io::Result<&mut crate::terminal::tty::Terminal> {
        self.terminal.as_mut().ok_or(io::ErrorKind::NotConnected.into())
    }

    pub(super) fn suspend(&mut self) -> io::Result<()> {
        if !signals::has_job_control() {
            self.outbox.send(Event::Finished(Err(anyhow!("there is no shell to suspend to"))));
            return Ok(());
        }
        self.terminal = None;
        signals::stop_job()?;
        self.terminal = Some(take_terminal(&self.app.setup.settings)?);
        Ok(())
    }
}

pub(super) fn open_run(mut session: Session, current: &Run, location: &Location) -> Message {
    tracing::info!("opening {}", text::path(&location.path));
    let run = Run::load(location);
    // `--target` names the checkout of one repository.
    if session.chosen_target.is_some() && session.relation(current, &run) != Relation::Same {
        session.chosen_target = None;
    }
    let (target, decisions) = (session.target(&run), Arc::new(session.decisions(&run)));
    Message::Opened { run: Arc::new(run), target, decisions, chosen_target: session.chosen_target }
}
