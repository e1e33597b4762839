//! Events in, effects out.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use crossterm::event::{Event as Input, KeyEventKind};

use super::event::{Effect, Event, Urgency, Want};
use super::list::{Key, List};
use super::view::View;
use super::{App, FeedItem, Focus, Tone};
use crate::audit::run::Run;
use crate::audit::run::feed::{News, NewsKind};
use crate::audit::run::findings::VerdictKind;
use crate::audit::source::{NoTarget, Target};
use crate::base::text;
use crate::deck::action::Action;
use crate::deck::config::Alarm;
use crate::sandbox::Freshness;

const MAX_FEED_ITEMS: usize = 1000;

impl App {
    pub fn update(&mut self, event: Event) -> Vec<Effect> {
        let looked_at = (self.view, self.list().selected().cloned());
        match event {
            Event::Input(Input::Key(key)) if key.kind != KeyEventKind::Release => self.press(key.into()),
            Event::Input(Input::Mouse(mouse)) => self.point(mouse),
            Event::Input(Input::Paste(text)) => self.paste(&text),
            Event::Input(_) => {}
            Event::EscapeWithdrawn => self.withdraw_escape(),
            Event::NextMayBeAlt => self.may_be_alt = true,
            Event::Tick(now) => self.tick(now),
            Event::Reloaded(run, target, news) => {
                self.set_target(target);
                self.reloaded(run, news);
            }
            Event::Opened(run, target, decisions) => {
                self.set_target(target);
                self.decisions = decisions;
                self.opened(run);
            }
            Event::NewRun(location) => {
                let name = text::path(location.path.file_name().unwrap_or_default().as_ref());
                let text = format!("{name} has appeared; {} switches to it", self.way_to(Action::SwitchRun));
                self.publish(vec![News::general(NewsKind::Phase, text)]);
                self.offered_run = Some(location);
            }
            Event::Polling(reason) => self.polling = Some(reason),
            Event::Listed(listings) => {
                let is_first = self.listings.replace(listings).is_none();
                self.relist();
                if is_first {
                    let open = Key::Run(self.run.location.path.clone());
                    self.lists[View::Runs as usize].select(&open);
                }
            }
            Event::Compared(Ok(comparison)) => {
                self.comparison = Some(comparison);
                self.relist();
            }
            Event::Compared(Err(reason)) => {
                if self.view == View::Compare && self.comparison.is_none() {
                    self.retrace();
                }
                self.tell(Tone::Failed, reason);
            }
            Event::United(union) => {
                self.union = Some(union);
                self.relist();
            }
            Event::Fetched(want, content) if self.viewer.wanted.as_ref() == Some(&want) => {
                self.viewer.content = Some(content);
                self.viewer.revision += 1;
                self.revision += 1;
            }
            Event::Decisions(run, decisions) if run == self.run.location.path => {
                self.decisions_changed(decisions)
            }
            Event::Checked(run, checks) if run == self.run.location.path => {
                self.checks = Some(checks);
                self.refresh(self.view == View::Checks);
            }
            Event::Usage(run, usage) if run == self.run.location.path => self.usage_changed(usage),
            Event::Fetched(..) | Event::Decisions(..) | Event::Checked(..) | Event::Usage(..) => {}
            Event::Recorded(outcome) => self.recorded(outcome),
            Event::Undone(outcome) => self.undone(outcome),
            Event::NoteWritten(records, note) => self.save_note(records, &note),
            Event::Proved(target, _) if target.as_deref() != self.target_root() => {}
            Event::Proved(_, proof) => {
                (self.proof, self.is_proving) = (Some(proof.map(|proof| *proof)), false);
                self.revision += 1;
            }
            Event::Prepared(serial, prepared) => self.prepared(serial, prepared),
            Event::Harnesses(harnesses) => self.harnesses_listed(harnesses),
            Event::HarnessEdited => self.harness_edited(),
            Event::Pane(id, stage) => self.pane_advanced(id, stage),
            Event::PaneNotice(id, notice) => self.pane_noticed(id, notice),
            Event::TypedInPane => (self.notice, self.undo_escape) = (None, None),
            Event::Action(action) => self.perform(action),
            Event::Told(outcome) => self.tell_outcome(outcome),
        }
        if looked_at != (self.view, self.list().selected().cloned()) {
            self.geometry.forget_detail();
        }
        self.fetch_what_is_shown();
        std::mem::take(&mut self.effects)
    }

    /// The age of the last change, as the header shows it.
    pub fn age(&self) -> Option<String> {
        self.run.quiet_for(self.now).map(text::age)
    }

    /// All else that a tick can change on the screen. While it stays the same, no frame is needed.
    pub fn clock_face(&self) -> impl PartialEq + use<> {
        (
            self.selected_listing()
                .and_then(|it| self.now.duration_since(it.last_change?).ok())
                .map(|age| age.as_secs() / 60),
            self.notice.is_some(),
            (self.was_stalled, self.stalled_for().map(text::age)),
            self.usage_face(),
            (self.view == View::Sandbox && !self.panes.is_empty()).then_some(self.now),
        )
    }

    fn tick(&mut self, now: SystemTime) {
        let face = self.usage_face();
        let minute =
            |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).map(|it| it.as_secs() / 60).ok();
        let is_new_minute = minute(std::mem::replace(&mut self.now, now)) != minute(now);
        if is_new_minute && self.checks.as_ref().is_some_and(|checks| checks.waits_for_the_clock()) {
            self.effects.push(Effect::Check);
        }
        if face != self.usage_face() {
            self.refresh(self.tab() == Some(Action::Agents));
        }
        self.notice.take_if(|notice| notice.has_expired(now));
        let stalled = self.stalled_for();
        if let (Some(quiet), false) = (stalled, std::mem::replace(&mut self.was_stalled, stalled.is_some()))
            && self.limit().is_none()
        {
            self.publish(vec![News::general(
                NewsKind::Stalled,
                format!("no change for {}", text::age(quiet)),
            )]);
        }
        if self.view == View::Runs {
            self.effects.push(Effect::ListRuns(Urgency::Routine));
        }
    }

    pub fn target_root(&self) -> Option<&Path> {
        self.target.as_ref().ok().map(|target| target.root.as_path())
    }

    /// A proof, and one that is still being made, is about one target only.
    fn set_target(&mut self, target: Result<Target, NoTarget>) {
        let before = self.target_root().map(Path::to_owned);
        self.target = target;
        if before.as_deref() != self.target_root() {
            (self.proof, self.is_proving, self.launcher) = (None, false, None);
            self.preparation += 1;
            if self.view == View::Sandbox {
                self.check_sandbox(Freshness::Cached);
            }
        }
    }

    fn reloaded(&mut self, run: Arc<Run>, news: Vec<News>) {
        self.run = run;
        self.publish(news);
        self.was_stalled &= self.stalled_for().is_some();
        self.relist();
        self.refresh_blocker_menu();
        match (self.view, &self.comparison) {
            (View::Runs, _) => self.effects.push(Effect::ListRuns(Urgency::Now)),
            (View::Compare, Some(it)) => {
                self.effects
                    .push(Effect::Compare { old: it.old.location.clone(), new: it.new.location.clone() });
            }
            (View::Union, _) => self.effects.extend(
                self.union.iter().filter_map(|it| Some(Effect::Unite(it.runs.last()?.location.clone()))),
            ),
            _ => {}
        }
    }

    fn opened(&mut self, run: Arc<Run>) {
        self.offered_run.take_if(|offered| offered.path == run.location.path || run.repo != self.run.repo);
        (self.run, self.checks, self.usage, self.agents_view) = (run, None, None, View::Agents);
        self.was_stalled = self.stalled_for().is_some();
        (self.proof, self.launcher) = (None, None);
        self.undo_escape = None;
        self.feed.clear();
        self.trail.clear();
        self.marks.clear();
        (self.overlay, self.viewer.wanted, self.polling) = (None, None, None);
        self.lists.iter_mut().for_each(List::reset);
        self.show_tab(self.view.tab().filter(|tab| *tab != Action::Runs).unwrap_or(Action::Overview));
        self.tell(Tone::Done, format!("opened {}", self.run.name()));
    }

    pub(super) fn publish(&mut self, news: Vec<News>) {
        let alarm = |news: &News| match news.kind {
            NewsKind::Record(VerdictKind::Confirmed) => Some(Alarm::Confirmed),
            NewsKind::Stalled => Some(Alarm::Stall),
            NewsKind::Ended => Some(Alarm::End),
            _ => None,
        };
        if news.iter().filter_map(alarm).any(|alarm| self.setup.settings.bell.contains(&alarm)) {
            self.effects.push(Effect::Bell);
        }
        for news in news {
            let serial = self.feed.back().map_or(0, |last| last.serial + 1);
            self.feed.push_back(FeedItem { serial, at: self.now, news });
        }
        self.feed.drain(..self.feed.len().saturating_sub(MAX_FEED_ITEMS));
        if self.view == View::Overview {
            self.relist();
            // The feed shows its newest line unless the user is reading in it.
            if self.focus != Focus::List {
                self.list_mut().go_to(0);
            }
        }
    }

    fn fetch_what_is_shown(&mut self) {
        let wanted = match self.list().selected() {
            Some(Key::File(path)) => self.run.inventory().file(path).cloned().map(Want::RunFile),
            Some(key @ Key::Receipt(id)) => {
                let since = self.earlier_receipt().filter(|_| self.compared_receipt.as_ref() == Some(key));
                Some(Want::Receipt { id: id.clone(), since: since.map(|receipt| receipt.id.clone()) })
            }
            Some(Key::Step(index)) => {
                let file = self.step(*index).and_then(|step| step.file.clone());
                self.target.clone().ok().zip(file).map(|(target, file)| Want::Source(target, file))
            }
            _ => None,
        };
        if wanted != self.viewer.wanted {
            // While a file that has grown is read again, its earlier text holds the reader's place.
            let is_same_file = matches!((&wanted, &self.viewer.wanted), (Some(Want::RunFile(a)), Some(Want::RunFile(b))) if a.path == b.path);
            self.viewer.content.take_if(|_| !is_same_file);
            self.effects.extend(wanted.clone().map(Effect::Fetch));
            self.viewer.wanted = wanted;
            self.viewer.revision += u64::from(!is_same_file);
        }
    }
}
