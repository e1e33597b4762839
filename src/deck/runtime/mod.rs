//! The deck's loop: the real terminal, the clock, the watcher and the workers around the app.
//!
//! After the first frame, the thread that runs the loop reads no file and waits for no process, except while
//! an editor has the terminal.

mod agent;
mod copier;
mod editor;
mod effects;
pub mod jobs;
mod panes;
mod pocs;
pub mod store_worker;
mod transcripts;
mod waiting;
mod watch;
mod worker;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use crossterm::event::Event as Input;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;
pub use transcripts::TranscriptOptions;

use crate::audit::run::Run;
use crate::audit::source::{NoTarget, Target};
use crate::base::signals::{self, StopSignals};
use crate::deck::app::event::{Event, StoreRequest};
use crate::deck::app::{App, Setup};
use crate::deck::config::Settings;
use crate::deck::list::PaneId;
use crate::deck::ui::Screen;
use crate::review::session::Session;
use crate::review::triage::Decisions;
use crate::terminal::clipboard::Route;
use crate::terminal::tty::decoder::{self, LateBytes};
use crate::terminal::tty::{self, Terminal};

/// Bounds the work between two frames, so that a noisy source cannot freeze the screen.
const MAX_EVENTS_PER_FRAME: usize = 256;

/// The least time between two frames that only a pane's output asks for.
const PANE_FRAME: Duration = Duration::from_millis(16);
/// For this long after a key, changes to the run get no frame of their own, which could delay the next key.
const TYPING_PAUSE: Duration = Duration::from_millis(40);
const HIDDEN_PANE_POLL_INTERVAL: Duration = Duration::from_millis(200);
/// A sandbox that is told to stop is killed after ten seconds.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);

/// What workers send back. Each message answers a request, so the queue stays short.
enum Message {
    Event(Event),
    /// To a start, a stop or a resume.
    AgentAnswered(anyhow::Result<String>),
    Copied(copier::CopyRequest, Option<Route>),
    Edit(editor::EditorFile, anyhow::Result<PathBuf>),
    Pane(PaneId, panes::Report),
    Opened {
        run: Arc<Run>,
        target: Result<Target, NoTarget>,
        decisions: Arc<Decisions>,
        /// What `--target` is from now on.
        chosen_target: Option<PathBuf>,
    },
}

impl Message {
    fn is_news_of_the_run(&self) -> bool {
        matches!(
            self,
            Self::Event(
                Event::Decisions(..)
                    | Event::Pocs(..)
                    | Event::EarlierRuns(..)
                    | Event::Checked(..)
                    | Event::Usage(..)
                    | Event::AgentStatus(..)
            )
        )
    }
}

impl From<Event> for Message {
    fn from(event: Event) -> Self {
        Self::Event(event)
    }
}

/// The way from any thread back to the loop.
#[derive(Clone)]
struct Outbox(mpsc::UnboundedSender<Message>);

impl Outbox {
    /// Sending fails only after the loop has ended, when nobody needs the message.
    fn send(&self, message: impl Into<Message>) {
        let _ = self.0.send(message.into());
    }

    /// Runs `job` on a new thread, and sends its result.
    fn spawn<T: Into<Message>>(&self, job: impl FnOnce() -> T + Send + 'static) {
        let outbox = self.clone();
        std::thread::spawn(move || outbox.send(job()));
    }
}

struct Deck {
    app: App,
    screen: Screen,
    session: Session,
    /// Given up for an editor or a suspension.
    terminal: Option<Terminal>,
    stops: StopSignals,
    suspensions: Signal,
    updates: mpsc::Receiver<Event>,
    copier: copier::Copier,
    panes: panes::Panes,
    batch: Option<pocs::RunningBatch>,
    planned_agent: agent::Planned,
    store: store_worker::StoreHandle,
    workers: effects::Workers,
    outbox: Outbox,
    /// A worker is finding the file that the editor is to open.
    awaits_editor: bool,
    exit: Option<u8>,
}

/// Shows `run`, or waits for one. Returns the exit status.
pub fn show(
    session: Session,
    run: Option<Run>,
    transcript_options: TranscriptOptions,
    setup: Setup,
    screen: Screen,
) -> io::Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(async {
        let mut stops = StopSignals::listen()?;
        let mut terminal = take_terminal(&setup.settings)?;
        let run = run.map(Arc::new);
        let mut updates = watch::watch(&session, run.clone(), setup.settings.method());
        let run = match run {
            Some(run) => run,
            None => match waiting::wait(&session, &screen, &mut terminal, &mut updates, &mut stops).await? {
                std::ops::ControlFlow::Continue(run) => run,
                std::ops::ControlFlow::Break(status) => return Ok(status),
            },
        };
        let (sender, inbox) = mpsc::unbounded_channel();
        let outbox = Outbox(sender);
        // The first frame needs these two, so they are read here, before any key is.
        let target = session.target(&run);
        let mut store =
            store_worker::StoreWorker::new(session.clone(), Arc::clone(&run), target.clone().ok());
        let decisions = store.load();
        let deck = Deck {
            store: store_worker::StoreHandle::start(store, outbox.clone()),
            panes: panes::Panes::new(setup.clipboard),
            batch: None,
            planned_agent: agent::Planned::default(),
            workers: effects::Workers::start(&session, transcript_options, &outbox),
            app: App::new(setup, run, target, decisions, SystemTime::now()),
            terminal: Some(terminal),
            copier: copier::Copier::start(outbox.clone()),
            awaits_editor: false,
            suspensions: signal(SignalKind::from_raw(libc::SIGTSTP))?,
            exit: None,
            screen,
            session,
            stops,
            updates,
            outbox,
        };
        deck.run(inbox).await
    });
    // A read that hangs on a dead network mount must not keep the user from their shell.
    runtime.shutdown_background();
    status
        .or_else(|error| tty::has_hung_up(&error).then(|| signals::status(SignalKind::hangup())).ok_or(error))
}

fn take_terminal(settings: &Settings) -> io::Result<Terminal> {
    let mut terminal = Terminal::take(settings.link())?;
    if settings.mouse {
        terminal.capture_mouse()?;
    }
    Ok(terminal)
}

impl Deck {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Message>) -> io::Result<u8> {
        self.share_run();
        let outcome = self.run_until_exit(&mut inbox).await;
        self.terminal = None;
        self.batch.take().into_iter().for_each(pocs::RunningBatch::end);
        if tokio::time::timeout(SHUTDOWN_TIMEOUT, self.end_panes(&mut inbox)).await.is_err() {
            tracing::warn!("exiting before every pane has stored its receipt");
        }
        // The last keys before quitting may still be on their way to the disk.
        self.store.close();
        while let Ok(message) = inbox.try_recv() {
            if let Message::Event(Event::Recorded(Err(failure))) = message {
                return Err(io::Error::other(format!("{failure:#}")));
            }
        }
        outcome
    }

    /// Ends every pane and waits for its receipt. Other messages go back into the queue.
    async fn end_panes(&mut self, inbox: &mut mpsc::UnboundedReceiver<Message>) {
        self.panes.close_all();
        let (woken, mut others) = (Arc::clone(&self.panes.woken), Vec::new());
        while !self.panes.are_settled() {
            self.poll_panes();
            tokio::select! {
                () = woken.notified() => {}
                Some(message) = inbox.recv() => match message {
                    Message::Pane(id, report) => drop(self.pane_reported(id, report)),
                    other => others.push(other),
                },
            }
        }
        others.into_iter().for_each(|message| self.outbox.send(message));
    }

    async fn run_until_exit(&mut self, inbox: &mut mpsc::UnboundedReceiver<Message>) -> io::Result<u8> {
        let mut clock = tokio::time::interval(Duration::from_secs(1));
        clock.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (mut undrawn, mut news, mut typing_until) = (1, 0, None);
        loop {
            if let Some(status) = self.exit.filter(|_| self.copier.pending == 0 || self.terminal.is_none()) {
                return Ok(status);
            }
            let late = if self.is_typing_in_pane() { LateBytes::PassOn } else { LateBytes::Join };
            let terminal = self.terminal.as_mut().ok_or(io::ErrorKind::NotConnected)?;
            let waits_until = terminal.busy_until().max(typing_until.filter(|_| undrawn == news));
            let frame_is_due = async {
                if let Some(until) = waits_until.filter(|until| *until > Instant::now()) {
                    tokio::time::sleep_until(until.into()).await;
                }
            };
            let has_room = undrawn < MAX_EVENTS_PER_FRAME;
            let reads_keys = has_room && !self.awaits_editor && self.exit.is_none();
            tokio::select! {
                biased;
                signal = self.stops.next() => return Ok(signals::status(signal)),
                _ = self.suspensions.recv() => self.suspend()?,
                _ = clock.tick() => if !self.tick(undrawn == 0).await? {
                    continue;
                },
                Some(message) = inbox.recv(), if has_room => {
                    news += usize::from(message.is_news_of_the_run());
                    self.receive(message).await?;
                }
                input = terminal.next_deck_input(late), if reads_keys => {
                    typing_until = Some(Instant::now() + TYPING_PAUSE);
                    match input? {
                        decoder::Input::Event(input) => self.take_input(input).await?,
                        other => self.dispatch(other.into()).await?,
                    }
                }
                Some(update) = self.updates.recv(), if has_room => {
                    news += 1;
                    if matches!(update, Event::Reloaded(..)) {
                        // Its news gets the present time.
                        self.dispatch(Event::Tick(SystemTime::now())).await?;
                    }
                    self.dispatch(update).await?;
                }
                () = frame_is_due, if undrawn > 0 => {
                    self.draw().await?;
                    (undrawn, news) = (0, 0);
                    continue;
                }
                () = self.panes.news(), if undrawn == news && !self.panes.terminals.is_empty() => {
                    if self.app.selected_pane().is_none() && !self.take_pane_news(HIDDEN_PANE_POLL_INTERVAL).await? {
                        continue;
                    }
                }
            }
            undrawn += 1;
        }
    }

    /// Returns whether a frame is needed.
    async fn tick(&mut self, is_drawn: bool) -> io::Result<bool> {
        let (age, state) = (self.app.age(), self.app.clock_state());
        self.store.send(StoreRequest::ReloadIfChanged);
        self.workers.agent.request(self.app.open.run.location.path.clone());
        self.workers.transcripts.request(Arc::clone(&self.app.open.run));
        self.dispatch(Event::Tick(SystemTime::now())).await?;
        let needs_frame = state != self.app.clock_state();
        if let Some(terminal) =
            self.terminal.as_mut().filter(|_| is_drawn && !needs_frame && age != self.app.age())
        {
            terminal.draw_first_line(|area, line| {
                self.screen.draw_first_line(&self.app, Instant::now(), area, line)
            })?;
        }
        Ok(needs_frame)
    }

    async fn take_input(&mut self, input: Input) -> io::Result<()> {
        // Keys that follow the one that focused a pane go to that pane, which must have been drawn first.
        if self.app.focused_pane().is_some() && self.app.geometry.pane.is_none() {
            self.draw().await?;
        }
        for event in self.route(input) {
            self.dispatch(event).await?;
        }
        Ok(())
    }

    /// Polls the panes, delays the next poll by `pause`, and returns whether anything happened.
    async fn take_pane_news(&mut self, pause: Duration) -> io::Result<bool> {
        let events = self.poll_panes();
        let has_news = !events.is_empty();
        for event in events {
            self.dispatch(event).await?;
        }
        self.panes.next_poll = Instant::now() + pause;
        Ok(has_news)
    }

    async fn draw(&mut self) -> io::Result<()> {
        if self.app.selected_pane().is_some() {
            self.take_pane_news(PANE_FRAME).await?;
        }
        let (terminal, before) =
            (self.terminal.as_mut().ok_or(io::ErrorKind::NotConnected)?, self.app.geometry.pane);
        terminal
            .draw(|buffer| self.screen.draw(&mut self.app, &self.panes.terminals, Instant::now(), buffer))?;
        // The next frame shows the pane at its new size.
        if self.app.geometry.pane != before {
            self.panes.woken.notify_one();
        }
        self.fit_pane()
    }

    async fn receive(&mut self, message: Message) -> io::Result<()> {
        let event = match message {
            Message::Event(event) => Some(event),
            Message::AgentAnswered(outcome) => {
                self.workers.agent.request(self.app.open.run.location.path.clone());
                Some(Event::Finished(outcome))
            }
            Message::Copied(request, route) => Some(self.finish_copy(request, route)),
            Message::Edit(file, path) => self.edit_found(file, path).await?,
            Message::Pane(id, report) => self.pane_reported(id, report),
            Message::Opened { run, target, decisions, chosen_target } => {
                if self.session.chosen_target.take_if(|_| chosen_target.is_none()).is_some() {
                    self.store.send(StoreRequest::ForgetTarget);
                }
                self.updates =
                    watch::watch(&self.session, Some(Arc::clone(&run)), self.app.setup.settings.method());
                Some(Event::Opened(run, target, decisions))
            }
        };
        match event {
            Some(event) => self.dispatch(event).await,
            None => Ok(()),
        }
    }

    /// An effect's outcome, where it has one at once, returns as the next event.
    async fn dispatch(&mut self, event: Event) -> io::Result<()> {
        let mut events = std::collections::VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            let brings_a_run = matches!(event, Event::Reloaded(..) | Event::Opened(..));
            let effects = self.app.update(event);
            if brings_a_run {
                self.share_run();
            }
            for effect in effects {
                events.extend(self.perform(effect).await?);
            }
        }
        Ok(())
    }
}
