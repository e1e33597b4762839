//! Applies each event to the state, and collects the effects that follow from it.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use crossterm::event::{Event as Input, KeyEventKind};

use super::action::Action;
use super::event::{Effect, Event, FileRequest, StoreRequest};
use super::open_run::OpenRun;
use super::views::View;
use super::{App, Focus, NoticeKind, views};
use crate::audit::run::Run;
use crate::audit::run::feed::{News, NewsKind};
use crate::audit::run::findings::VerdictKind;
use crate::audit::source::{NoTarget, Target};
use crate::base::text;
use crate::deck::config::BellEvent;
use crate::review::triage::Decisions;
use crate::sandbox::Freshness;

impl App {
    pub fn update(&mut self, event: Event) -> Vec<Effect> {
        let selection_before = (self.nav.view, self.selected().cloned());
        match event {
            Event::Input(Input::Key(key)) if key.kind != KeyEventKind::Release => self.press(key.into()),
            Event::Input(Input::Mouse(mouse)) => self.handle_mouse(mouse),
            Event::Input(Input::Paste(text)) => self.paste(&text),
            Event::Input(_) => {}
            Event::EscapeWithdrawn => self.withdraw_escape(),
            Event::NextMayBeAlt => self.keyboard.may_be_alt = true,
            Event::Tick(now) => self.tick(now),
            Event::Reloaded(run, target, news) => {
                self.set_target(target);
                self.reloaded(run, news);
            }
            Event::Opened(run, target, decisions) => {
                self.set_target(target);
                self.opened(run, decisions);
            }
            Event::NewRun(location) => {
                let name = text::path(location.path.file_name().unwrap_or_default().as_ref());
                let text =
                    format!("{name} has appeared; {} switches to it", self.how_to_run(Action::SwitchRun));
                self.announce(vec![News::general(NewsKind::Phase, text)]);
                self.runs.offered_run = Some(location);
            }
            Event::Polling(reason) => self.open.polling = Some(reason),
            Event::Listed(listings) => views::runs::listed(self, listings),
            Event::Compared(comparison) => views::compare::finished(self, comparison),
            Event::UnionLoaded(union) => {
                self.views.union = Some(union);
                self.rebuild_list();
            }
            Event::Fetched(request, content) if self.viewer.wanted.as_ref() == Some(&request) => {
                self.viewer.content = Some(content);
                self.viewer.revision += 1;
                self.revision += 1;
            }
            Event::Decisions(run, decisions) if run == self.open.run.location.path => {
                self.decisions_changed(decisions)
            }
            Event::Pocs(run, pocs) if run == self.open.run.location.path => self.pocs_changed(pocs),
            Event::EarlierRuns(run, earlier) if run == self.open.run.location.path => {
                self.open.earlier = earlier;
                self.refresh(self.shows_marks());
            }
            Event::Checked(run, checks) if run == self.open.run.location.path => {
                self.open.checks = Some(checks);
                self.refresh(self.nav.view == View::Checks);
            }
            Event::Usage(run, usage) if run == self.open.run.location.path => self.usage_changed(usage),
            Event::Coverage(run, coverage) if run == self.open.run.location.path => {
                views::tree::computed(self, coverage)
            }
            Event::AgentStatus(run, status) if run == self.open.run.location.path => {
                self.agent_status_changed(status)
            }
            Event::AgentPlanned(task, offer) => self.agent_planned(task, offer),
            Event::Fetched(..)
            | Event::AgentStatus(..)
            | Event::Coverage(..)
            | Event::Decisions(..)
            | Event::Pocs(..)
            | Event::EarlierRuns(..)
            | Event::Checked(..)
            | Event::Usage(..) => {}
            Event::Recorded(outcome) => self.recorded(outcome),
            Event::Undone(outcome) => self.undone(outcome),
            Event::NoteWritten(records, note) => self.save_note(records, &note),
            Event::Proved(target, _) if target.as_deref() != self.open.target_root() => {}
            Event::Proved(_, proof) => {
                (self.panes.proof, self.panes.is_proving) = (Some(proof.map(|proof| *proof)), false);
                self.revision += 1;
            }
            Event::Prepared(serial, prepared) => self.prepared(serial, prepared),
            Event::Harnesses(harnesses) => self.harnesses_listed(harnesses),
            Event::Exported(text) => self.effects.push(Effect::Copy(text)),
            Event::HarnessEdited => self.harness_edited(),
            Event::PocStarted { record, folder, files } => self.poc_started(&record, folder, files),
            Event::PocEdited => self.poc_edited(),
            Event::PocsPlanned(serial, order) => self.pocs_planned(serial, order),
            Event::PocAdvanced(index, step) => self.poc_advanced(index, step),
            Event::PocsEnded => self.pocs_ended(),
            Event::Pane(id, stage) => self.pane_advanced(id, stage),
            Event::PaneNotice(id, notice) => self.pane_noticed(id, notice),
            Event::TypedInPane => (self.notice, self.keyboard.undo_escape) = (None, None),
            Event::Action(action) => self.perform(action),
            Event::Finished(outcome) => self.notify_result(outcome),
        }
        if selection_before != (self.nav.view, self.selected().cloned()) {
            self.geometry.forget_detail();
        }
        self.fetch_what_is_shown();
        self.drop_forbidden_effects();
        std::mem::take(&mut self.effects)
    }

    /// The age of the last change, as the header shows it.
    pub fn age(&self) -> Option<String> {
        self.open.run.quiet_for(self.now).map(text::age)
    }

    /// Everything else on the screen that depends on the time. While it is unchanged, a tick needs no frame.
    pub fn clock_state(&self) -> impl PartialEq + use<> {
        (
            self.selected_listing()
                .and_then(|it| self.now.duration_since(it.last_change?).ok())
                .map(|age| age.as_secs() / 60),
            self.notice.is_some(),
            (self.open.was_stalled, self.stalled_for().map(text::age)),
            self.usage_clock_state(),
            // The charts of a live run move on by the minute.
            (self.nav.view == View::Overview && !self.open.run.has_finished())
                .then(|| self.now.duration_since(SystemTime::UNIX_EPOCH).map(|it| it.as_secs() / 60).ok()),
            (self.nav.view == View::Sandbox && !self.panes.all.is_empty()).then_some(self.now),
        )
    }

    fn tick(&mut self, now: SystemTime) {
        let state = self.usage_clock_state();
        let minute =
            |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).map(|it| it.as_secs() / 60).ok();
        let is_new_minute = minute(std::mem::replace(&mut self.now, now)) != minute(now);
        if is_new_minute && self.open.checks.as_ref().is_some_and(|checks| checks.waits_for_the_clock()) {
            self.effects.push(Effect::Check);
        }
        if state != self.usage_clock_state() {
            self.refresh(self.nav.tab() == Some(View::Agents));
        }
        self.notice.take_if(|notice| notice.has_expired(now));
        let stalled = self.stalled_for();
        if let (Some(quiet), false) =
            (stalled, std::mem::replace(&mut self.open.was_stalled, stalled.is_some()))
            && self.open.limit().is_none()
        {
            self.announce(vec![News::general(
                NewsKind::Stalled,
                format!("no change for {}", text::age(quiet)),
            )]);
        }
        (self.view().on_tick)(self);
    }

    /// A proof, and one that is still being made, is about one target only.
    fn set_target(&mut self, target: Result<Target, NoTarget>) {
        let before = self.open.target_root().map(Path::to_owned);
        self.open.target = target;
        if before.as_deref() != self.open.target_root() {
            self.panes.forget_target();
            self.launcher = None;
            self.forget_poc_order();
            if self.nav.view == View::Sandbox {
                self.check_sandbox(Freshness::Cached);
            }
        }
    }

    fn reloaded(&mut self, run: Arc<Run>, news: Vec<News>) {
        self.open.sightings.note(&run, self.now);
        self.open.run = run;
        self.announce(news);
        self.open.was_stalled &= self.stalled_for().is_some();
        self.rebuild_list();
        self.refresh_blocker_menu();
        (self.view().on_reload)(self);
    }

    fn opened(&mut self, run: Arc<Run>, decisions: Arc<Decisions>) {
        self.runs
            .offered_run
            .take_if(|offered| offered.path == run.location.path || run.repo != self.open.run.repo);
        self.open = OpenRun::new(run, self.open.target.clone(), decisions);
        self.open.was_stalled = self.stalled_for().is_some();
        self.open.sightings.note(&self.open.run, self.now);
        (self.panes.proof, self.launcher) = (None, None);
        self.forget_poc_order();
        self.keyboard.undo_escape = None;
        (self.overlay, self.viewer.wanted) = (None, None);
        self.nav.forget_run();
        self.effects.push(Effect::Store(StoreRequest::Reload));
        self.show_tab(self.nav.view.tab().filter(|tab| *tab != View::Runs).unwrap_or(View::Overview));
        self.notify(NoticeKind::Done, format!("opened {}", self.open.run.name()));
    }

    pub(super) fn announce(&mut self, news: Vec<News>) {
        let alarm = |news: &News| match news.kind {
            NewsKind::Record(VerdictKind::Confirmed) => Some(BellEvent::Confirmed),
            NewsKind::Stalled => Some(BellEvent::Stall),
            NewsKind::Limit => Some(BellEvent::Limit),
            NewsKind::Ended => Some(BellEvent::End),
            _ => None,
        };
        let (alarms, settings) = (|| news.iter().filter_map(alarm), &self.setup.settings);
        self.effects.extend(alarms().find(|it| it.is_among(&settings.bell)).map(|_| Effect::Bell));
        let last = alarms().rfind(|it| it.is_among(&settings.notify));
        self.effects.extend(last.map(|it| Effect::Notify(it.notification())));
        self.open.add_news(news, self.now);
        if self.nav.view == View::Overview {
            self.rebuild_list();
            // The feed shows its newest line unless the user is reading in it.
            if self.nav.focus != Focus::List {
                self.list_mut().go_to(0);
            }
        }
    }

    fn fetch_what_is_shown(&mut self) {
        let wanted = (self.view().file)(self);
        if wanted != self.viewer.wanted {
            // While a changed file is read again, its old text stays, which keeps the scroll position.
            let is_same_file = matches!((&wanted, &self.viewer.wanted), (Some(FileRequest::RunFile(a)), Some(FileRequest::RunFile(b))) if a.path == b.path);
            self.viewer.content.take_if(|_| !is_same_file);
            self.effects.extend(wanted.clone().map(Effect::Fetch));
            self.viewer.wanted = wanted;
            self.viewer.revision += u64::from(!is_same_file);
        }
    }
}
