//! Runs and keys in, screens and effects out, with a fixed clock.

mod checks;
mod coverage;
mod cut_keys;
mod following;
mod overview;
mod random;
mod screens;
mod triage;
mod usage;

use std::time::Duration;

use crossterm::event::{self as input, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::event::{Event, StoreRequest};
use super::overlay::Overlay;
use super::*;
use crate::agent::Agent;
use crate::agent::usage::{Prices, Reader, Sources};
use crate::audit::run::feed::Reporter;
use crate::deck::app::views::View;
use crate::deck::config::key::KeyPress;
use crate::deck::config::theme::Theme;
use crate::deck::list::Key;
use crate::deck::runtime::jobs::{self, RunChecker, RunLister};
use crate::deck::runtime::store_worker::StoreWorker;
use crate::deck::ui::{Capabilities, Screen};
use crate::review::coverage::TreeCache;
use crate::testing::Workspace;

struct Deck {
    workspace: Workspace,
    app: App,
    reporter: Reporter,
    store: StoreWorker,
    lister: RunLister,
    checker: RunChecker,
    trees: TreeCache,
    screen: Screen,
    buffer: Buffer,
    /// Those that reach outside the workspace, which are kept instead of performed, and each undo.
    effects: Vec<Effect>,
}

impl Deck {
    fn open(run: &str) -> Self {
        Self::open_in(Workspace::with(run.split('/').next().unwrap()), run)
    }

    fn open_in(workspace: Workspace, run: &str) -> Self {
        let run = Arc::new(workspace.run(run));
        let setup = Setup {
            is_read_only: false,
            settings: Settings::default(),
            keymap: Keymap::load("default", None, &mut Vec::new()),
            mistakes: Vec::new(),
            clipboard: ClipboardMode::default(),
            time_zone: jiff::tz::TimeZone::UTC,
            export_directory: "/exports".into(),
        };
        let target = Target::of(&run, Some(&workspace.at("shop/target"))).map_err(|_| NoTarget::Unrecorded);
        let now = run.inventory().last_change().unwrap() + Duration::from_millis(12_500);
        let screen = Screen::new(
            Theme::load("dark", None, &mut Vec::new()),
            Capabilities { ascii: false, colour: true },
        );
        let reporter = Reporter::new(&run);
        let store = StoreWorker::new(workspace.session(), Arc::clone(&run), target.clone().ok());
        let (lister, checker) = (RunLister::new(&workspace.session()), RunChecker::default());
        let app = App::new(setup, run, target, Arc::default(), now);
        Self {
            workspace,
            app,
            reporter,
            store,
            lister,
            checker,
            trees: TreeCache::default(),
            screen,
            buffer: Buffer::default(),
            effects: Vec::new(),
        }
        .size(80, 24)
    }

    fn size(mut self, width: u16, height: u16) -> Self {
        self.buffer = Buffer::empty(Rect::new(0, 0, width, height));
        self.send(Event::Tick(self.app.now));
        self
    }

    /// Runs at once the jobs that the runtime gives to its threads.
    fn send(&mut self, event: Event) {
        for effect in self.app.update(event) {
            self.run_effect(effect);
        }
        self.buffer.reset();
        self.screen.draw(&mut self.app, &Default::default(), std::time::Instant::now(), &mut self.buffer);
    }

    fn run_effect(&mut self, effect: Effect) {
        let (open, session, mut events) = (&self.app.open, self.workspace.session(), Vec::new());
        match effect {
            Effect::Fetch(file) => {
                jobs::fetch(&file, &session, &open.run.location.path, |event| events.push(event))
            }
            Effect::ListRuns(urgency) => events.extend(self.lister.list(&open.run, urgency)),
            Effect::Compare { old, new } => events.push(jobs::compare(&session, &old, &new)),
            Effect::LoadUnion(location) => events.push(jobs::load_union(&session, &location)),
            Effect::ReadEarlierRuns => {
                let (run, decisions) = (Arc::clone(&open.run), Arc::clone(&open.decisions));
                events.push(jobs::EarlierReader::default().read(&jobs::Snapshot { session, run, decisions }));
            }
            Effect::ComputeCoverage => {
                events.push(jobs::coverage(&open.run, &open.decisions, &open.target, &mut self.trees))
            }
            Effect::Check => events.extend(self.checker.check(&open.run, &open.target)),
            Effect::Store(request)
                if !matches!(request, StoreRequest::Export { .. } | StoreRequest::Import(_)) =>
            {
                self.effects.extend(
                    matches!(request, StoreRequest::Undo).then_some(Effect::Store(StoreRequest::Undo)),
                );
                events =
                    self.store.handle(StoreRequest::Follow(Arc::clone(&open.run), open.target.clone().ok()));
                events.extend(self.store.handle(request));
            }
            other => self.effects.push(other),
        }
        events.into_iter().for_each(|event| self.send(event));
    }

    /// Keys as a keymap spells them.
    fn keys(&mut self, keys: &str) -> &mut Self {
        for press in keys.split(' ').map(|key| key.parse::<KeyPress>().unwrap()) {
            let modifiers = if press.ctrl { KeyModifiers::CONTROL } else { KeyModifiers::NONE };
            self.send(Event::Input(input::Event::Key(KeyEvent::new(press.code, modifiers))));
        }
        self
    }

    fn paste(&mut self, text: &str) -> &mut Self {
        self.send(Event::Input(input::Event::Paste(text.into())));
        self
    }

    fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) {
        self.send(Event::Input(input::Event::Mouse(MouseEvent {
            kind,
            column,
            row,
            modifiers: KeyModifiers::NONE,
        })));
    }

    fn click(&mut self, text: &str) {
        let screen = self.text();
        let (row, line) = screen.lines().enumerate().find(|(_, line)| line.contains(text)).expect(&screen);
        let column = line[..line.find(text).unwrap()].chars().count();
        self.mouse(MouseEventKind::Down(MouseButton::Left), column as u16, row as u16);
    }

    fn reload(&mut self) {
        let run = Arc::new(self.app.open.run.reload());
        let news = self.reporter.report(&self.app.open.run, &run);
        self.send(Event::Reloaded(run, self.app.open.target.clone(), news));
    }

    fn check(&mut self) {
        self.run_effect(Effect::Check);
    }

    /// Reads a sample's transcripts as if they were the open run's, and sets the clock to just after their end.
    fn read_transcripts(&mut self, sample: &str) {
        let directory = |name| crate::testing::fixture("transcripts").join(sample).join(name);
        let agents = [(Agent::Claude, directory("claude")), (Agent::Codex, directory("codex"))];
        let sources = Sources::new(&agents, jiff::tz::TimeZone::UTC);
        let mut reader = Reader::new(
            &sources,
            &Run::load(
                &self.workspace.finder().require(Some(&directory("home/security-audit-skill"))).unwrap(),
            ),
        );
        reader.refresh();
        let usage = reader.usage(&self.app.open.run, &Prices::load(None, &mut Vec::new()));
        let end = usage.account.as_ref().and_then(|account| account.last_activity);
        self.send(Event::Tick(end.map_or(self.app.now, |end| end + Duration::from_secs(12))));
        self.send(Event::Usage(self.app.open.run.location.path.clone(), Arc::new(usage)));
    }

    fn pass(&mut self, time: Duration) {
        self.send(Event::Tick(self.app.now + time));
    }

    fn text(&self) -> String {
        let row = |row: Rect| {
            let (mut line, mut x) = (String::new(), 0);
            while x < row.width {
                let symbol = self.buffer[(x, row.y)].symbol();
                line += symbol;
                x += unicode_width::UnicodeWidthStr::width(symbol).max(1) as u16;
            }
            line.trim_end().to_owned() + "\n"
        };
        self.buffer.area.rows().map(row).collect()
    }

    /// The screen, with the temporary directory's name made the same on every machine.
    fn snapshot(&self) -> String {
        let directory = self.workspace.path.to_str().unwrap();
        let lines = self.text();
        let steady = |line: &str| match line.find(directory) {
            Some(start) => format!("{}(a temporary directory)\n", &line[..start]),
            None => format!("{line}\n"),
        };
        lines.lines().map(steady).collect()
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        assert!(self.text().contains(text), "no {text:?} in\n{}", self.text());
    }

    fn selected(&self) -> &str {
        match self.app.list().selected() {
            Some(Key::Record(name) | Key::Unit(name) | Key::Agent(name)) => name.raw(),
            Some(Key::File(path)) => path.to_str().unwrap(),
            other => panic!("{other:?} is selected"),
        }
    }

    fn decision(&self, fingerprint: &str) -> String {
        self.app.open.decisions.label(&fingerprint.into())
    }
}
