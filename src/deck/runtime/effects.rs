//! Performing what the app asks for. Whatever may be slow happens on another thread.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::store_worker::StoreRequest;
use super::transcripts::{self, Accounting};
use super::worker::Worker;
use super::{Deck, Message, Outbox, files, take_terminal};
use crate::audit::compare::Union;
use crate::audit::repository::Relation;
use crate::audit::run::Run;
use crate::audit::run::catalogue::Catalogue;
use crate::audit::run::locate::Location;
use crate::audit::source::{NoTarget, Target};
use crate::audit::validate::Checker;
use crate::base::throttle::Throttle;
use crate::base::{signals, text};
use crate::deck::app::checks::Checks;
use crate::deck::app::event::{Effect, Event, Urgency, Want};
use crate::deck::app::panes::Stage;
use crate::review::session::Session;
use crate::terminal::clipboard::Route;

/// Lets a burst of writes end, and the frame that shows them go first.
const CHECK_DELAY: Duration = Duration::from_millis(200);

pub struct Workers {
    /// With the path of the open run.
    fetch: Worker<(Want, PathBuf)>,
    list: Worker<(Arc<Run>, Urgency)>,
    compare: Worker<(Location, Location)>,
    unite: Worker<Location>,
    check: Worker<(Arc<Run>, Result<Target, NoTarget>)>,
    pub transcripts: Worker<Arc<Run>>,
}

impl Workers {
    pub fn start(session: &Session, accounting: Accounting, outbox: &Outbox) -> Self {
        let teller = || {
            let outbox = outbox.clone();
            move |event| drop(outbox.send(Message::Event(event)))
        };
        let (fetched, listed, compared, united) = (teller(), teller(), teller(), teller());
        let [for_list, for_compare, for_union] = [(); 3].map(|()| session.without_chosen_target());
        let session = session.clone();
        let (mut catalogue, mut throttle, mut known) = (Catalogue::default(), Throttle::default(), None);
        let (checked, mut checker, mut last) = (teller(), Checker::default(), None);
        Self {
            check: Worker::start_unhurried(CHECK_DELAY, move |(run, target): (Arc<Run>, _)| {
                let (path, checks) =
                    (run.location.path.clone(), Arc::new(Checks::of(checker.check(&run, &target))));
                let is_known = |(known, earlier): (PathBuf, Arc<Checks>)| {
                    known == path && earlier.report == checks.report
                };
                if !last.replace((path.clone(), Arc::clone(&checks))).is_some_and(is_known) {
                    checked(Event::Checked(path, checks));
                }
            }),
            transcripts: transcripts::start(accounting, outbox.clone()),
            fetch: Worker::start(move |(want, run): (Want, PathBuf)| {
                files::fetch(&want, &session, &run, |content| fetched(Event::Fetched(want.clone(), content)));
            }),
            list: Worker::start(move |(open, urgency): (Arc<Run>, _)| {
                let look = || {
                    let listings = Some(catalogue.list(&for_list.finder, Some(&open)));
                    std::mem::replace(&mut known, listings) != known
                };
                if (urgency == Urgency::Now || throttle.is_due()) && throttle.spend(look) {
                    let mut listings = known.clone().unwrap_or_default();
                    for_list.label(&mut listings);
                    listed(Event::Listed(listings));
                }
            }),
            compare: Worker::start(move |(old, new)| {
                compared(Event::Compared(
                    for_compare.compare(Run::load(&old), Run::load(&new)).map(Arc::new),
                ));
            }),
            unite: Worker::start(move |location| {
                united(Event::United(Arc::new(Union::of(for_union.history(&Run::load(&location)).runs))));
            }),
        }
    }
}

impl Deck {
    /// Has all that depends on the open run worked out again.
    pub(super) fn study(&self) {
        self.store_worker.send(StoreRequest::Follow(Arc::clone(&self.app.run)));
        self.workers.check.request((Arc::clone(&self.app.run), self.app.target.clone()));
        self.workers.transcripts.request(Arc::clone(&self.app.run));
    }

    /// An error means that the terminal is lost. Any other failure is an event for the user.
    pub(super) async fn perform(&mut self, effect: Effect) -> io::Result<Option<Event>> {
        let run = Arc::clone(&self.app.run);
        match effect {
            Effect::Copy(text) => return Ok(Some(self.copy(&text))),
            Effect::EditSource { file, line } => {
                let target = self.app.target.as_ref().map_err(ToString::to_string);
                let path = target
                    .and_then(|target| target.resolve(&file).map_err(|error| format!("{file}: {error}")));
                return self.edit_file(path, line).await;
            }
            Effect::EditRunFile { path, line } => {
                let opened = crate::base::files::Folder::open(&run.location.path)
                    .and_then(|folder| folder.file(&path));
                let path = opened
                    .map(|_| run.location.path.join(&path))
                    .map_err(|error| format!("{}: {error}", text::path(&path)));
                return self.edit_file(path, line).await;
            }
            Effect::EditNote { records, draft } => {
                let note = self.edit_text(&draft).await?;
                return Ok(Some(
                    note.map_or_else(|why| Event::Told(Err(why)), |note| Event::NoteWritten(records, note)),
                ));
            }
            Effect::Fetch(want) => self.workers.fetch.request((want, run.location.path.clone())),
            Effect::ListRuns(urgency) => self.workers.list.request((run, urgency)),
            Effect::Compare { old, new } => self.workers.compare.request((old, new)),
            Effect::Unite(location) => self.workers.unite.request(location),
            Effect::Open(location) => self.open(location),
            Effect::Check => self.workers.check.request((run, self.app.target.clone())),
            Effect::Store(job) => self.store_worker.send(StoreRequest::Job(job)),
            Effect::Prove(freshness) => self.prove(freshness),
            Effect::Prepare { serial, fingerprint, at, like } => {
                self.prepare(serial, &fingerprint, at, like.as_ref())
            }
            Effect::ListHarnesses => return Ok(Some(self.list_harnesses())),
            Effect::ListReceipts => self.store_worker.send(StoreRequest::Publish),
            Effect::EditHarness { fingerprint, copy_of } => {
                return self.edit_harness(&fingerprint, copy_of.as_ref()).await.map(Some);
            }
            Effect::Launch(id, order) => {
                return Ok(self
                    .launch(id, &order)
                    .err()
                    .map(|error| Event::Pane(id, Stage::Failed(format!("{error:#}")))));
            }
            Effect::ClosePane(id) => self.panes.close(id),
            Effect::CaptureMouse(true) => self.terminal()?.capture_mouse()?,
            Effect::CaptureMouse(false) => self.terminal()?.release_mouse()?,
            Effect::Bell => self.terminal()?.send("\x07")?,
            Effect::Redraw => self.terminal()?.invalidate(),
            Effect::Suspend => self.suspend()?,
            Effect::Quit => self.exit = Some(0),
        }
        Ok(None)
    }

    fn terminal(&mut self) -> io::Result<&mut crate::terminal::tty::Terminal> {
        self.terminal.as_mut().ok_or(io::ErrorKind::NotConnected.into())
    }

    pub(super) fn send_to_clipboard(&mut self, text: &str) -> anyhow::Result<Route> {
        let terminal = self.terminal.as_mut().ok_or(io::ErrorKind::NotConnected.into());
        let route = terminal.and_then(|terminal| self.clipboard.copy(text, terminal));
        route.map_err(|error| anyhow::anyhow!("nothing was copied: {error}"))
    }

    pub(super) fn copy(&mut self, text: &str) -> Event {
        let lines = text::count(text.lines().count(), "line");
        let route = self.send_to_clipboard(text);
        Event::Told(route.map(|route| route.describe(&lines)).map_err(|error| error.to_string()))
    }

    fn open(&self, location: Location) {
        let (mut session, outbox, open) =
            (self.session.clone(), self.outbox.clone(), Arc::clone(&self.app.run));
        std::thread::spawn(move || {
            let run = Run::load(&location);
            // `--target` names the checkout of one repository.
            if session.chosen_target.is_some() && session.relation(&open, &run) != Relation::Same {
                session.chosen_target = None;
            }
            let decisions = session.decisions(&run);
            let _ = outbox.send(Message::Open(Arc::new(run), Arc::new(decisions), session.chosen_target));
        });
    }

    async fn edit_file(
        &mut self,
        path: Result<PathBuf, String>,
        line: Option<u32>,
    ) -> io::Result<Option<Event>> {
        let outcome = match path {
            Ok(path) => self.edit(Path::new(&path), line).await?,
            Err(why) => Err(why),
        };
        Ok(outcome.err().map(|why| Event::Told(Err(why))))
    }

    pub(super) fn suspend(&mut self) -> io::Result<()> {
        if !signals::has_job_control() {
            let refusal = Event::Told(Err("there is no shell to suspend to".into()));
            let _ = self.outbox.send(Message::Event(refusal));
            return Ok(());
        }
        self.terminal = None;
        signals::stop_job()?;
        self.terminal = Some(take_terminal(&self.app.setup.settings)?);
        Ok(())
    }
}
