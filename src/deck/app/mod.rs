//! The deck's state, and how events change it. Nothing here does I/O or reads a clock.

pub mod action;
pub mod agent;
mod blockers;
pub mod canvas;
pub mod checks;
mod commands;
pub mod earlier_runs;
mod escape;
pub mod event;
pub mod export;
pub mod input;
mod keyboard;
pub mod keymap;
pub mod launcher;
pub mod links;
pub mod list_panel;
mod open_run;
mod read_only;
mod run_list;

mod disabled;
pub mod mouse;
mod navigation;
mod next_steps;
mod notes;
pub mod overlay;
pub mod panes;
pub mod pocs;
mod progress;

mod selection;
#[cfg(test)]
mod tests;
mod triage;
mod update;
mod usage;
pub mod views;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use action::Action;
use event::{Content, Effect, FileRequest};
use keyboard::Keyboard;
use keymap::Keymap;
use launcher::Launcher;
use mouse::Geometry;
use navigation::Navigation;
use open_run::OpenRun;
use overlay::Overlay;
use panes::Panes;
use run_list::RunList;
use views::{Definition, States};

use crate::audit::run::Run;
use crate::audit::source::{NoTarget, Target};
use crate::deck::config::Settings;
use crate::deck::list::List;
use crate::review::triage::Decisions;
use crate::terminal::pane::ClipboardMode;

const NOTICE_LIFETIME: Duration = Duration::from_secs(5);

pub struct App {
    pub setup: Setup,
    pub now: SystemTime,

    pub open: OpenRun,
    pub runs: RunList,
    pub nav: Navigation,
    pub views: States,
    pub panes: Panes,
    pub pocs: pocs::Pocs,
    pub viewer: Viewer,
    triage: triage::Unsaved,

    pub keyboard: Keyboard,
    pub launcher: Option<Launcher>,
    pub overlay: Option<Overlay>,
    pub notice: Option<Notice>,
    pub geometry: Geometry,
    /// Incremented whenever the cached layout of the detail may be out of date.
    pub revision: u64,
    effects: Vec<Effect>,
}

/// What is fixed when the deck starts.
pub struct Setup {
    pub settings: Settings,
    pub keymap: Keymap,
    pub clipboard: ClipboardMode,
    /// Mistakes in the configuration.
    pub mistakes: Vec<String>,
    pub time_zone: jiff::tz::TimeZone,
    /// Where an export is proposed to go.
    pub export_directory: PathBuf,
    pub is_read_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    List,
    Detail,
}

/// The file that the selected row refers to.
#[derive(Default)]
pub struct Viewer {
    wanted: Option<FileRequest>,
    /// `None` while it is being read.
    pub content: Option<anyhow::Result<Content>>,
    /// Incremented whenever the content changes.
    pub revision: u64,
}

pub struct Notice {
    pub text: String,
    pub kind: NoticeKind,
    since: SystemTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeKind {
    Done,
    /// An action could not run.
    Refused,
    /// It stays until the next key.
    Failed,
}

impl App {
    pub fn new(
        setup: Setup,
        run: Arc<Run>,
        target: Result<Target, NoTarget>,
        decisions: Arc<Decisions>,
        now: SystemTime,
    ) -> Self {
        let mut open = OpenRun::new(run, target, decisions);
        open.was_stalled = open.run.stalled_for(now, setup.settings.stall_after).is_some();
        open.sightings.note(&open.run, now);
        let mut app = Self {
            setup,
            now,
            open,
            runs: RunList::default(),
            nav: Navigation::default(),
            views: States::default(),
            panes: Panes::default(),
            pocs: pocs::Pocs::default(),
            viewer: Viewer::default(),
            triage: triage::Unsaved::default(),
            keyboard: Keyboard::default(),
            launcher: None,
            overlay: None,
            notice: None,
            geometry: Geometry::default(),
            revision: 0,
            effects: Vec::new(),
        };
        if let Some(mistake) = app.setup.mistakes.first().cloned() {
            app.notify(NoticeKind::Failed, mistake);
        }
        app
    }

    /// The current view.
    pub fn view(&self) -> &'static Definition {
        self.nav.view.definition()
    }

    pub fn list(&self) -> &List {
        self.nav.list()
    }

    fn list_mut(&mut self) -> &mut List {
        self.nav.list_of(self.nav.view)
    }

    /// The key that hints show for an action here, if it has one.
    pub fn key_for(&self, action: Action) -> Option<String> {
        self.setup.keymap.keys(self.nav.view.scopes(), action).into_iter().next()
    }

    /// How to run an action, for use in a sentence.
    pub fn how_to_run(&self, action: Action) -> String {
        self.key_for(action).unwrap_or_else(|| format!(":{}", action.name()))
    }

    fn notify(&mut self, kind: NoticeKind, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), kind, since: self.now });
    }

    fn notify_result(&mut self, outcome: anyhow::Result<String>) {
        match outcome {
            Ok(text) => self.notify(NoticeKind::Done, text),
            Err(error) => self.notify(NoticeKind::Failed, format!("{error:#}")),
        }
    }
}

impl Focus {
    fn other(self) -> Self {
        if self == Self::List { Self::Detail } else { Self::List }
    }
}

impl Notice {
    fn has_expired(&self, now: SystemTime) -> bool {
        self.kind != NoticeKind::Failed
            && !now.duration_since(self.since).is_ok_and(|age| age < NOTICE_LIFETIME)
    }
}
