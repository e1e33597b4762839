//! Runs and keys in, screens and effects out, with a fixed clock.

mod checks;
mod cut_keys;
mod following;
mod random;
mod screens;
mod triage;
mod usage;

use std::time::Duration;

use crossterm::event::{self as input, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::event::{Event, Request, StoreJob};
use super::*;
use crate::agent::Agent;
use crate::agent::usage::{Prices, Reader, Sources};
use crate::audit::run::catalogue::Catalogue;
use crate::audit::run::feed::Reporter;
use crate::audit::validate::Checker;
use crate::deck::config::theme::Theme;
use crate::deck::ui::{Repertoire, Screen};
use crate::review::triage::basis::{Basis, CitedCode};
use crate::review::triage::entry::Act;
use crate::testing::Workspace;

struct Deck {
    workspace: Workspace,
    app: App,
    reporter: Reporter,
    screen: Screen,
    buffer: Buffer,
    /// Those that the runtime would show to the outside world.
    effects: Vec<Effect>,
}

impl Deck {
    fn open(run: &str) -> Self {
        Self::open_in(Workspace::with(run.split('/').next().unwrap()), run)
    }

    fn open_in(workspace: Workspace, run: &str) -> Self {
        let run = Arc::new(workspace.run(run));
        let setup = Setup {
            settings: Settings::default(),
            keymap: Keymap::load("default", None, &mut Vec::new()),
            mistakes: Vec::new(),
            clipboard: ClipboardMode::default(),
            time_zone: jiff::tz::TimeZone::UTC,
            export_folder: "/exports".into(),
        };
        let target = Target::of(&run, Some(&workspace.at("shop/target"))).map_err(|_| NoTarget::Unrecorded);
        let now = run.inventory().last_change().unwrap() + Duration::from_millis(12_500);
        let screen = Screen::new(
            Theme::load("dark", None, &mut Vec::new()),
            Repertoire { ascii: false, colour: true },
        );
        let reporter = Reporter::new(&run);
        let app = App::new(setup, run, target, Arc::default(), now);
        Self { workspace, app, reporter, screen, buffer: Buffer::default(), effects: Vec::new() }.size(80, 24)
    }

    fn size(mut self, width: u16, height: u16) -> Self {
        self.buffer = Buffer::empty(Rect::new(0, 0, width, height));
        self.send(Event::Tick(self.app.now));
        self
    }

    /// Does at once, with the real readers and store, what the runtime does on its threads.
    fn send(&mut self, event: Event) {
        for effect in self.app.update(event) {
            let (run, session) = (Arc::clone(&self.app.run), self.workspace.session());
            match effect {
                Effect::Fetch(want) => {
                    let last = std::cell::RefCell::new(None);
                    crate::deck::runtime::files::fetch(&want, &session, &run.location.path, |content| {
                        drop(last.replace(Some(content)))
                    });
                    self.send(Event::Fetched(want, last.take().unwrap()));
                }
                Effect::ListRuns(_) => {
                    let mut listings = Catalogue::default().list(&session.finder, None);
                    session.label(&mut listings);
                    self.send(Event::Listed(listings));
                }
                Effect::Compare { old, new } => self.send(Event::Compared(
                    Comparison::of(Run::load(&old), Run::load(&new))
                        .map(Arc::new)
                        .map_err(|error| error.to_string()),
                )),
                Effect::Unite(_) => self.send(Event::United(Arc::new(Union::of(session.history(&run).runs)))),
                Effect::Store(StoreJob::Record(requests)) => self.record(&run, requests),
                other => self.effects.push(other),
            }
        }
        self.buffer.reset();
        self.screen.draw(&mut self.app, &Default::default(), std::time::Instant::now(), &mut self.buffer);
    }

    fn record(&mut self, run: &Run, requests: Vec<(UntrustedText, Request)>) {
        let act = |(fingerprint, request): (UntrustedText, Request)| match request {
            Request::Other(act) => (fingerprint, act),
            Request::Decide(state, receipt) => {
                let basis = Basis::of(run.record(&fingerprint).unwrap(), run, &mut CitedCode::default());
                (fingerprint, Act::decide(state, basis, None, receipt))
            }
        };
        let outcome = self.workspace.append(run, requests.into_iter().map(act).collect());
        if outcome.is_ok() {
            let decisions = self.workspace.session().decisions(run);
            self.send(Event::Decisions(run.location.path.clone(), Arc::new(decisions)));
        }
        self.send(Event::Recorded(outcome.map(|_| "recorded".into()).map_err(|error| error.to_string())));
    }

    /// Keys as a keymap spells them.
    fn keys(&mut self, keys: &str) -> &mut Self {
        for press in keys.split(' ').map(|key| key.parse::<Press>().unwrap()) {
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
        let run = Arc::new(self.app.run.reload());
        let news = self.reporter.report(&self.app.run, &run);
        self.send(Event::Reloaded(run, self.app.target.clone(), news));
    }

    fn check(&mut self) {
        let report = Checker::default().check(&self.app.run, &self.app.target);
        self.send(Event::Checked(
            self.app.run.location.path.clone(),
            Arc::new(super::checks::Checks::of(report)),
        ));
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
        let usage = reader.usage(&self.app.run, &Prices::load(None, &mut Vec::new()));
        let end = usage.account.as_ref().and_then(|account| account.last_activity);
        self.send(Event::Tick(end.map_or(self.app.now, |end| end + Duration::from_secs(12))));
        self.send(Event::Usage(self.app.run.location.path.clone(), Arc::new(usage)));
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
        let folder = self.workspace.path.to_str().unwrap();
        let lines = self.text();
        let steady = |line: &str| match line.find(folder) {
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
        self.app.decisions.label(&fingerprint.into())
    }
}
