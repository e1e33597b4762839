//! The thread that talks to the decision store. Requests run in order, so an undo or an export sees every
//! decision made before it, and a lock or a slow disk never holds up a key.

use std::cell::LazyCell;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::SystemTime;

use anyhow::{Context, bail, ensure};

use super::{Outbox, pocs};
use crate::audit::repository::Relation;
use crate::audit::run::Run;
use crate::audit::source::Target;
use crate::base::log::LogError;
use crate::base::text::{self, UntrustedText, count};
use crate::deck::app::event::{Destination, Event, Exportable, Request, StoreRequest};
use crate::review::export::{self, Document, Existing, Export, Written};
use crate::review::repro::Archive;
use crate::review::session::{Session, exact_record};
use crate::review::triage::basis::{Basis, CitedCode};
use crate::review::triage::entry::{Act, Entry};
use crate::review::triage::{Decisions, exchange};

/// Changes whenever anyone stores a decision or a receipt, or edits a PoC.
type Stamp = (Option<(SystemTime, u64)>, [Option<SystemTime>; 2]);

pub struct StoreHandle {
    requests: mpsc::Sender<StoreRequest>,
    thread: JoinHandle<()>,
}

pub struct StoreWorker {
    session: Session,
    run: Arc<Run>,
    code: CitedCode,
    /// As last sent to the app.
    decisions: Arc<Decisions>,
    stamp: Stamp,
    /// This deck's changes to the open repository, oldest first.
    undoable: Vec<Vec<Entry>>,
}

impl StoreHandle {
    pub(super) fn start(mut worker: StoreWorker, outbox: Outbox) -> Self {
        let (requests, queue) = mpsc::channel();
        let events = queue.into_iter().flat_map(move |request| worker.handle(request));
        Self { requests, thread: std::thread::spawn(move || events.for_each(|event| outbox.send(event))) }
    }

    pub fn send(&self, request: StoreRequest) {
        self.requests.send(request).or_log("reach the decision store's thread");
    }

    /// Waits for the requests that are still queued.
    pub fn close(self) {
        drop(self.requests);
        if self.thread.join().is_err() {
            tracing::warn!("the decision store's thread panicked");
        }
    }
}

impl StoreWorker {
    pub fn new(session: Session, run: Arc<Run>, target: Option<Target>) -> Self {
        let code = CitedCode::new(target);
        Self { session, run, code, decisions: Arc::default(), stamp: Stamp::default(), undoable: Vec::new() }
    }

    /// A change is answered after the decisions that include it.
    pub fn handle(&mut self, request: StoreRequest) -> Vec<Event> {
        let answer = match request {
            StoreRequest::Follow(run, target) => return self.follow(run, target),
            StoreRequest::ForgetTarget => {
                self.session.chosen_target = None;
                return Vec::new();
            }
            StoreRequest::ReloadIfChanged if self.stamp == self.stamp() => return Vec::new(),
            StoreRequest::ReloadIfChanged | StoreRequest::Reload => return self.reload(),
            StoreRequest::Record(requests) => Event::Recorded(self.record(requests)),
            StoreRequest::Undo => Event::Undone(self.undo()),
            StoreRequest::DeleteReceipt(id) => {
                Event::Finished(self.session.delete_receipt(&id).map(|()| format!("deleted receipt {id}")))
            }
            StoreRequest::Import(path) => Event::Finished(self.import(&path)),
            StoreRequest::Export { what, options, to } => match self.export(what, &options, to) {
                Ok(copied @ Event::Exported(_)) => return vec![copied],
                outcome => outcome.unwrap_or_else(|error| Event::Finished(Err(error))),
            },
        };
        self.reload().into_iter().chain([answer]).collect()
    }

    fn reload(&mut self) -> Vec<Event> {
        vec![Event::Decisions(self.run.location.path.clone(), self.load())]
    }

    fn follow(&mut self, run: Arc<Run>, target: Option<Target>) -> Vec<Event> {
        let is_same = run.location == self.run.location
            && run.contents.findings.is_same(&self.run.contents.findings)
            && run.contents.metadata.is_same(&self.run.contents.metadata);
        let before = self.decisions.repository.identity.clone();
        self.code.set_target(target);
        self.run = run;
        let events = if is_same { Vec::new() } else { self.reload() };
        if self.decisions.repository.relation(&before) != Relation::Same {
            self.undoable.clear();
        }
        events
    }

    fn stamp(&self) -> Stamp {
        (
            self.session.store().stamp(),
            [Archive::stamp(self.session.data.as_deref()), pocs::stamp(&self.decisions.pocs)],
        )
    }

    fn decisions(&mut self) -> Decisions {
        self.session.decisions_with(&self.run, &mut self.code)
    }

    pub fn load(&mut self) -> Arc<Decisions> {
        self.stamp = self.stamp();
        self.decisions = Arc::new(self.decisions());
        Arc::clone(&self.decisions)
    }

    fn record(&mut self, requests: Vec<(UntrustedText, Request)>) -> anyhow::Result<String> {
        let (session, run, decisions) = (&self.session, &*self.run, &*self.decisions);
        let earlier = LazyCell::new(|| session.earlier(run, decisions));
        let act = |(fingerprint, request): (UntrustedText, Request)| {
            let record = || exact_record(run, decisions, &fingerprint);
            let act = match request {
                Request::Other(act) => act,
                Request::Decide(state, receipt) => {
                    let (record, run) = record()
                        .map(|it| (it, run))
                        .or_else(|why| earlier.record(&fingerprint).ok_or(why))?;
                    Act::decide(state, Basis::of(record, run, &mut self.code), None, receipt)
                }
                Request::Match { earlier, is_same: true } => {
                    session.confirm_match((run, decisions), record()?, &earlier, &mut self.code)?
                }
                Request::Match { earlier, is_same: false } => Act::Match { earlier, basis: None },
            };
            Ok((fingerprint, act))
        };
        let acts = requests.into_iter().map(act).collect::<anyhow::Result<_>>()?;
        let entries = self.session.store().append(&self.run, &self.session.repository(&self.run)?, acts)?;
        let message = describe(&entries);
        self.undoable.push(entries);
        Ok(message)
    }

    fn undo(&mut self) -> anyhow::Result<(String, UntrustedText)> {
        let Some(entries @ [first, ..]) = self.undoable.last().map(Vec::as_slice) else {
            bail!(
                "nothing to undo: this deck has changed nothing (`auditdeck triage undo` reaches further back)"
            );
        };
        let undoing =
            entries.iter().map(|entry| (entry.fingerprint.clone(), Act::Undo { undoes: entry.id.clone() }));
        self.session.store().append(&self.run, &self.session.repository(&self.run)?, undoing.collect())?;
        let message = (format!("undone: {}", describe(entries)), first.fingerprint.clone());
        self.undoable.pop();
        Ok(message)
    }

    fn import(&self, path: &Path) -> anyhow::Result<String> {
        // Standard input and a FIFO would wait for ever.
        let path = crate::base::paths::expand_home(path);
        ensure!(path.is_file(), "{}: no such file", text::path(&path));
        let imported =
            exchange::import(&self.session.store(), &self.session.repository(&self.run)?, &path, &[])?;
        Ok([imported.summary].into_iter().chain(imported.conflicts).collect::<Vec<_>>().join("; "))
    }

    fn export(
        &mut self,
        what: Exportable,
        options: &export::Options,
        to: Destination,
    ) -> anyhow::Result<Event> {
        let decisions = self.decisions();
        let export = Export { session: Some(&self.session), ..Export::new(&self.run, &decisions, options) };
        let document = match (what, &to) {
            (Exportable::Document(format), _) => export.render(format)?,
            (Exportable::Decisions, _) => {
                let content = exchange::write(&self.session.store(), &self.session.repository(&self.run)?)?;
                Document { content, remarks: Vec::new() }
            }
            (Exportable::IssueFolders, Destination::Clipboard) => {
                bail!("folders need a directory to go into")
            }
            (Exportable::IssueFolders, Destination::File(path)) => {
                let path = self.new_place(path)?;
                std::fs::create_dir(&path).with_context(|| text::path(&path))?;
                let Written { folders, remarks } = export.write_issue_folders(&path, Existing::Refuse)?;
                let done = format!("wrote {} in {}", count(folders.len(), "folder"), text::path(&path));
                return Ok(Event::Finished(Ok([&[done][..], &remarks].concat().join("; "))));
            }
        };
        Ok(match to {
            Destination::Clipboard => Event::Exported(document.content),
            Destination::File(path) => Event::Finished(self.save(&document, &path)),
        })
    }

    /// The absolute form of a path at which the deck may make something.
    fn new_place(&self, path: &Path) -> anyhow::Result<PathBuf> {
        let path = std::path::absolute(crate::base::paths::expand_home(path))?;
        let name = text::path(&path);
        let directory = path.parent().unwrap_or(&path).canonicalize().with_context(|| name.clone())?;
        ensure!(
            !self.session.is_audited(&self.run, &directory),
            "{name}: the deck never writes into the target or a run; the command line can, with --output or --dir"
        );
        Ok(path)
    }

    fn save(&self, document: &Document, path: &Path) -> anyhow::Result<String> {
        let path = self.new_place(path)?;
        let name = text::path(&path);
        let mut file =
            OpenOptions::new().write(true).create_new(true).open(&path).with_context(|| name.clone())?;
        let written = file.write_all(document.content.as_bytes());
        written
            .inspect_err(|_| _ = std::fs::remove_file(&path).or_log("remove a partial export"))
            .with_context(|| name.clone())?;
        Ok([format!("wrote {name}")].iter().chain(&document.remarks).cloned().collect::<Vec<_>>().join("; "))
    }
}

fn describe(entries: &[Entry]) -> String {
    let what =
        entries.first().map(|entry| text::one_line(&text::shorten(&entry.act.describe(), 70)).into_owned());
    match entries {
        [only] => format!("{} · {}", what.unwrap_or_default(), only.fingerprint),
        // Each has a receipt of its own.
        [Entry { act: Act::Decide { state, .. }, .. }, ..] => {
            format!("{state} · {}", count(entries.len(), "record"))
        }
        _ => format!("{} · {}", what.unwrap_or_default(), count(entries.len(), "record")),
    }
}
