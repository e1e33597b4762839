//! The deck's state, and how events change it. Nothing here does I/O or reads a clock.

mod blockers;
pub mod checks;
mod commands;
mod escape;
pub mod event;
mod hand_on;
pub mod input;
mod keyboard;
pub mod launcher;
pub mod links;
pub mod list;
pub mod mouse;
mod navigation;
mod notes;
mod obstacles;
pub mod overlay;
pub mod panes;
pub mod rows;
mod searchable;
mod selection;
#[cfg(test)]
mod tests;
mod triage;
mod update;
mod usage;
pub mod view;

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use event::{Content, Effect, Want};
use list::{Key, List};
use mouse::Geometry;
use overlay::Overlay;
use strum::EnumCount;
use view::View;

use crate::agent::usage::Usage;
use crate::audit::compare::{Comparison, Union};
use crate::audit::run::Run;
use crate::audit::run::catalogue::Listing;
use crate::audit::run::feed::News;
use crate::audit::run::locate::Location;
use crate::audit::source::{NoTarget, Target};
use crate::base::text::UntrustedText;
use crate::deck::action::Action;
use crate::deck::config::Settings;
use crate::deck::config::key::Press;
use crate::deck::config::keymap::Keymap;
use crate::review::triage::Decisions;
use crate::sandbox::Proof;
use crate::terminal::pane::ClipboardMode;

const NOTICE_LIFETIME: Duration = Duration::from_secs(5);

pub struct App {
    pub setup: Setup,
    pub now: SystemTime,

    pub run: Arc<Run>,
    pub target: Result<Target, NoTarget>,
    pub decisions: Arc<Decisions>,
    /// `None` until the run has been checked.
    pub checks: Option<Arc<checks::Checks>>,
    /// `None` until the transcripts have been searched.
    pub usage: Option<Arc<Usage>>,
    /// Oldest first.
    pub feed: VecDeque<FeedItem>,
    was_stalled: bool,
    /// Why file events are not in use, where they were meant to be.
    pub polling: Option<String>,
    pub offered_run: Option<Location>,
    /// `None` until the runs have been looked for.
    pub listings: Option<Vec<Listing>>,
    pub comparison: Option<Arc<Comparison>>,
    pub union: Option<Arc<Union>>,
    pub viewer: Viewer,

    pub view: View,
    lists: [List; View::COUNT],
    summary_scroll: Option<usize>,
    pub map: rows::Map,
    /// The map or the list, whichever the Coverage tab last showed.
    coverage_view: View,
    /// Likewise for the Agents tab.
    agents_view: View,
    traced: Option<UntrustedText>,
    /// Where each jump came from.
    trail: Vec<(View, Option<Key>)>,
    pub focus: Focus,
    pub zoomed: bool,
    pub raw: bool,
    pub marks: BTreeSet<UntrustedText>,
    marked_in: View,
    triage: triage::InFlight,

    /// The last proof of the sandbox, for this target.
    pub proof: Option<Result<Proof, String>>,
    pub is_proving: bool,
    pub launcher: Option<launcher::Launcher>,
    /// The serial of the preparation that the launcher is waiting for.
    preparation: u64,
    pub panes: Vec<panes::PaneInfo>,
    panes_opened: u32,
    /// The receipt that is shown as its difference from the one before.
    compared_receipt: Option<Key>,

    pub overlay: Option<Overlay>,
    pub pending_keys: Vec<Press>,
    /// Kept from an Esc until the next key.
    undo_escape: Option<escape::BeforeEscape>,
    /// The next key follows an Esc so closely that it must not store or run anything.
    may_be_alt: bool,
    pub notice: Option<Notice>,
    pub geometry: Geometry,
    /// Rises whenever a detail that was laid out earlier may be out of date.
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
    pub export_folder: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    List,
    Detail,
}

pub struct FeedItem {
    pub serial: u64,
    pub at: SystemTime,
    pub news: News,
}

/// The file behind the selection.
#[derive(Default)]
pub struct Viewer {
    wanted: Option<Want>,
    /// `None` while it is being read.
    pub content: Option<Result<Content, String>>,
    /// Rises whenever the content changes.
    pub revision: u64,
}

pub struct Notice {
    pub text: String,
    pub tone: Tone,
    since: SystemTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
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
        let mut app = Self {
            now,
            was_stalled: run.stalled_for(now, setup.settings.stall_after).is_some(),
            setup,
            run,
            target,
            decisions,
            checks: None,
            usage: None,
            feed: VecDeque::new(),
            polling: None,
            offered_run: None,
            listings: None,
            comparison: None,
            union: None,
            viewer: Viewer::default(),
            view: View::Overview,
            lists: Default::default(),
            summary_scroll: None,
            map: rows::Map::default(),
            coverage_view: View::Map,
            agents_view: View::Agents,
            traced: None,
            trail: Vec::new(),
            focus: Focus::Detail,
            zoomed: false,
            raw: false,
            marks: BTreeSet::new(),
            marked_in: View::Leads,
            triage: triage::InFlight::default(),
            proof: None,
            is_proving: false,
            launcher: None,
            preparation: 0,
            panes: Vec::new(),
            panes_opened: 0,
            compared_receipt: None,
            overlay: None,
            pending_keys: Vec::new(),
            undo_escape: None,
            may_be_alt: false,
            notice: None,
            geometry: Geometry::default(),
            revision: 0,
            effects: Vec::new(),
        };
        if let Some(mistake) = app.setup.mistakes.first().cloned() {
            app.tell(Tone::Failed, mistake);
        }
        app
    }

    pub fn list(&self) -> &List {
        &self.lists[self.view as usize]
    }

    fn list_mut(&mut self) -> &mut List {
        &mut self.lists[self.view as usize]
    }

    /// The key that hints show for an action here, if it has one.
    pub fn key_for(&self, action: Action) -> Option<String> {
        self.setup.keymap.keys(self.view.scopes(), action).into_iter().next()
    }

    /// How to run an action, for use in a sentence.
    pub fn way_to(&self, action: Action) -> String {
        self.key_for(action).unwrap_or_else(|| format!(":{}", action.name()))
    }

    fn tell(&mut self, tone: Tone, text: impl Into<String>) {
        self.notice = Some(Notice { text: text.into(), tone, since: self.now });
    }

    fn tell_outcome(&mut self, outcome: Result<String, String>) {
        match outcome {
            Ok(text) => self.tell(Tone::Done, text),
            Err(text) => self.tell(Tone::Failed, text),
        }
    }
}

impl Notice {
    fn has_expired(&self, now: SystemTime) -> bool {
        self.tone != Tone::Failed && !now.duration_since(self.since).is_ok_and(|age| age < NOTICE_LIFETIME)
    }
}
